// The value of a tensor with one element.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// Nothing if `value` is null, has another number of elements, or is no known integer.
inline std::optional<Expr> scalar_of(const Value* value) {
  const auto known = value && value->contents ? integers_of(*value->contents) : std::nullopt;
  return known && known->size() == 1 ? std::optional(known->front()) : std::nullopt;
}

}  // namespace shapewright

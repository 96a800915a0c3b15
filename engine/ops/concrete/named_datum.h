// An input or an output of a run.
#pragma once

#include "engine/ops/concrete/datum.h"

namespace shapewright {

struct NamedDatum {
  std::string name;
  Datum datum;
};

/// A sequence or optional of this type that holds nothing.
inline Datum empty_container(const Type& type) {
  const Type* innermost = &type;
  while (!innermost->inner.empty()) innermost = innermost->inner.data();
  return Datum::holding(type.kind, innermost->element, {});
}

}  // namespace shapewright

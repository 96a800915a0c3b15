// Looking for the weakest simple assumption under which a size is a constant. We offer it, and never make it.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Under `condition`, which `--assume` accepts, the size is `value`.
struct StaticOffer {
  Expr condition;
  int64_t value;
};

/// `size` is a function of the inputs' sizes that is not constant in `scope`.
std::optional<StaticOffer> weakest_offer(Scope& scope, Expr size);

/// The condition that each symbol of `size` is at least 1.
Expr symbols_are_positive(Expr size);

}  // namespace shapewright

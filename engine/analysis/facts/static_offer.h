// Looking for the weakest simple assumption under which a size is a constant. We offer it, and never make it.
#pragma once

#include "engine/analysis/facts/explain.h"

namespace shapewright {

/// `size` is a function of the inputs' sizes that is not constant in `scope`.
std::optional<DimensionStory::Offer> weakest_offer(Scope& scope, Expr size);

}  // namespace shapewright

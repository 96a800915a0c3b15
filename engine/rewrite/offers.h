// Which assumption would buy more. We offer it, and never make it.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// "With `assumption`, `slices` more slices become constant."
struct Offer {
  Expr assumption;
  size_t slices = 0;
  size_t reshapes = 0;  // whose targets become constant
};

/// For a graph that has been rewritten. The best first. Each count is proved, and counts nodes of this graph.
std::vector<Offer> find_offers(Analysis& analysis);

}  // namespace shapewright

// Which assumption would buy more. We offer it, and never make it.
#pragma once

#include "engine/rewrite/demands.h"

namespace shapewright {

/// "With `assumption`, `slices` more slices become constant."
struct Offer {
  Expr assumption;
  size_t slices = 0;
  size_t reshapes = 0;  // whose targets become constant
  size_t checks = 0;    // that need not be kept
  size_t ranks = 0;     // nodes that leave a rank open, and would not

  size_t gains() const { return slices + reshapes + checks + ranks; }
};

struct Offers {
  std::vector<Offer> assumptions;  // the best first
  /// What `trust_names` would buy, if anything.
  std::optional<Offer> names;
};

/// For a graph that has been rewritten. Each count is proved, and counts nodes of this graph.
Offers find_offers(Analysis& analysis, std::span<const KeptCheck> checks);

}  // namespace shapewright

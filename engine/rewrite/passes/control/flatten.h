// Control flow that constants decide, and that is still there after the rewrites: a short Loop, or an If that
// stayed for a check in its branch. Taking it away changes no refusal, so the graph that is left is rewritten
// as a model of its own. The change stands only if the result has no more nodes, or the
// target lacks the op.
#pragma once

#include "engine/rewrite/editor/journal.h"
#include "engine/rewrite/optimize.h"
#include "engine/rewrite/passes/folding/fold_constants.h"

namespace shapewright {

/// What a rewrite leaves besides the graph and the journal.
struct Rewritten {
  Folding folding;
  std::vector<KeptCheck> checks = {};
};
using Rewrite = std::function<void(Journal&, Rewritten&)>;

/// `state` is that of the rewrite so far, and becomes that of the last one that stands.
void flatten_control_flow(Analysis& analysis, Journal& journal, const OptimizeOptions& options,
                          const Rewrite& rewrite, Rewritten& state);

}  // namespace shapewright

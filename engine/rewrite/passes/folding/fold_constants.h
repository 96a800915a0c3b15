// The pass that runs the nodes whose inputs are all constant, and stores their results.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/passes/folding/runner.h"

namespace shapewright {

/// The least that the nodes of the main graph take in a file, without their attributes.
int64_t bytes_of_nodes(const Model& model);

/// What lasts from one round of a rewrite to the next, and from one attempt to the next.
struct Folding {
  /// `model` is inferred. `given_bytes` is what `bytes_of_nodes` said before any change.
  static Folding of(const Model& model, int64_t given_bytes, std::optional<size_t> max_growth,
                    bool only_exact);

  int64_t given_bytes;
  bool only_exact;
  GrowthBudget budget;
  ConstantRunner runner;
  /// Why constant nodes stayed the last time, if the journal records.
  std::vector<NearMiss> misses = {};
};

/// Returns whether inference could now know more.
bool fold_constants(Editor& editor, Folding& folding);

}  // namespace shapewright

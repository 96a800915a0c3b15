// Cuts a graph at tensors.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

struct Piece {
  /// What held of the inputs' sizes in the whole graph, as `--assume` takes it.
  std::vector<std::string> facts;
  std::vector<std::string> warnings;
};

/// Leaves of the annotated model of `whole`, which is used up, what lies between `inputs` and `outputs`. Its
/// own inputs stay where they are still needed, and its outputs if `outputs` is empty. Throws Error.
Piece extract_piece(Analysis& whole, std::span<const std::string> inputs,
                    std::span<const std::string> outputs);

}  // namespace shapewright

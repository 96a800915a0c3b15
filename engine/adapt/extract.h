// Cuts a graph at tensors.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

struct Piece {
  /// Not inferred. Its inputs have the annotations of their tensors.
  std::unique_ptr<Model> model;
  /// What held of their sizes in the whole graph, as `--assume` takes it.
  std::vector<std::string> facts;
  std::vector<std::string> warnings;
};

/// What lies between `inputs` and `outputs` in the annotated model of `whole`. Its own inputs stay where they
/// are still needed, and its outputs if `outputs` is empty. Throws Error.
Piece extract_piece(const Analysis& whole, std::span<const std::string> inputs,
                    std::span<const std::string> outputs);

}  // namespace shapewright

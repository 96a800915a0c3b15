// The axes that pass through a node untouched: those along which it treats each index by itself, and alike.
#pragma once

#include "engine/analysis/inference_context.h"

namespace shapewright {

/// Index `i` of the outputs, along their axes here, is computed from index `i` of the inputs along theirs.
struct Way {
  /// An input that every index reads whole.
  static constexpr int kWhole = -1;

  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Whether an input of extent 1 stands for every index.
  bool broadcasts = false;
  /// Set if input 0 is not read in step, but at the places that this column of the indices in input 1 names.
  std::optional<size_t> column = {};
};

/// None for an op that is not known to have any. Those with `Trait::reshape` merge and split axes, and have
/// none.
std::vector<Way> ways_through(Analysis& analysis, const Node& node);

/// Whether the op reads this operand as sizes or bounds, or for its type alone, and not as data.
bool is_parameter(const Node& node, size_t index);

}  // namespace shapewright

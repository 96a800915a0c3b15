// Running a node on constants, with account taken of how another runtime may round.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

struct Estimate {
  Tensor value;
  /// Whether every runtime gives these very bits.
  bool is_exact = true;
  /// If not: the least and the greatest that each element may be, where that is known.
  std::optional<std::pair<Tensor, Tensor>> bounds = {};
};

/// One entry for each output. Nothing if runtimes may disagree by more than a rounding error: on an integer,
/// a truth value or a float that has been cut to a whole number. Throws CannotRun.
std::optional<std::vector<Estimate>> estimate_node(const Node& node, int64_t opset,
                                                   std::span<const Estimate* const> inputs);

/// Whether the op takes time in step with its tensors, and IEEE 754 leaves it no freedom.
bool is_one_exact_pass(const Node& node);
/// Whether the least change of a float input can change the result by a whole step.
bool cuts_floats(const Node& node, ElementType result);

}  // namespace shapewright

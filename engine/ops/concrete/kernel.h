// A plain kernel, prepared once for one node at one set of sizes and then run on the caller's memory.
#pragma once

#include <functional>

#include "engine/ops/concrete/concrete_context.h"

namespace shapewright {

/// Gives memory to an output whose size only the kernel can tell (`ConcreteContext::is_late`). It is called
/// once a run for each such output, even an empty one.
using LateOutput = std::function<std::byte*(size_t output, std::span<const int64_t> dims)>;

/// The memory of one run. Tensors are packed and row-major, and no output overlaps anything else.
/// The caller aligns: a tensor to the width of its elements (see `aligned`), and the scratch to 8 bytes.
struct Buffers {
  /// One for each input of the node; one that is left out is ignored.
  std::span<const std::byte* const> inputs;
  /// One for each output of the node; one that is left out or late is ignored. May hold garbage.
  std::span<std::byte* const> outputs;
  /// `Kernel::scratch_bytes` bytes. May hold garbage.
  std::byte* scratch = nullptr;
  const LateOutput* late_output = nullptr;
};

/// Holds all that it needs, so it may outlive the context, and several threads may run it at once.
struct Kernel {
  size_t scratch_bytes = 0;
  /// Allocates nothing. Throws CannotRun for bad data, such as an index out of range.
  std::function<void(const Buffers&)> run;
};

/// Whether `prepare_kernel` or `evaluate_node` serves this op when its inputs and outputs have these
/// element types, in any order. `unknown` stands for any type.
bool has_kernel(std::string_view domain, std::string_view op, std::span<const ElementType> elements = {});

/// The kernel of a node whose inputs and outputs are all tensors, after `op.define()`. Throws CannotRun if
/// there is none, and Undetermined if it needs the data of a parameter (axes, pads) that was not given.
Kernel prepare_kernel(ConcreteContext& op);

}  // namespace shapewright

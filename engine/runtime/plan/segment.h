// A stretch of a region's tasks, prepared for one set of sizes: kernels chosen, memory laid out, and all that
// depends on sizes alone computed. A graph without control flow or data-dependent sizes is one segment.
#pragma once

#include <chrono>
#include <functional>

#include "engine/runtime/frame.h"
#include "engine/runtime/plan/layout.h"

namespace shapewright::exec {

namespace gpu {
class Replay;
}

/// The first element of each tensor that a step was added with.
using Operands = std::byte* const*;

struct Step {
  enum class Kind : uint8_t { host, transfer, launch, launch_that_may_decline };

  std::function<void(Operands)> run;
  const Node* node;
  size_t first_operand;
  Kind kind = Kind::host;
};

/// What a segment's preparation saw of a value in the frame.
struct Guard {
  const Value* value;
  ElementType element;
  Dims dims;
  bool is_on_device;
  std::optional<std::vector<std::byte>> data = std::nullopt;  // only if it decided something
};

/// Memory that operands point into.
struct Base {
  enum class Kind : uint8_t {
    arena,
    fixed,   // `tensor`
    input,   // the frame's `value`
    result,  // the frame's `value`, to be allocated with the type of `tensor`
  };
  Kind kind = Kind::arena;
  const Value* value = nullptr;
  bool is_on_device = false;
  Tensor tensor = {};
};

struct Address {
  size_t base;
  size_t offset;
};

/// A value that leaves the segment as a part of some base other than the arena.
struct Alias {
  const Value* value;
  ElementType element;
  Dims dims;
  Address address;
};

/// For each axis, the cell of the device's status that holds its length, or 0 if that is the dimension. With
/// a cell, the dimension is a bound, and the tensor is padded up to it. Empty if no axis has one.
using Cells = std::vector<int>;

/// A padded value that leaves the segment, and is cut down to its lengths then.
struct Trim {
  const Value* value;
  Cells cells;
};

struct Arenas {
  Buffer host;
  Buffer device;
};

/// By node id: the time that its steps took.
using NodeTimes = std::vector<std::chrono::nanoseconds>;

/// Throws Error: `node` cannot run, for this reason.
[[noreturn]] void fail(const Node& node, const CannotRun& failure);

struct Segment {
  /// Whether it was prepared for what the frame now holds.
  bool fits(Frame& frame) const;
  /// Throws Error. `times` may be null.
  void run(Frame& frame, Arenas& arenas, NodeTimes* times);
  /// After a run with a device: waits for the lengths of any padded results, and cuts those down.
  void trim_results(Frame& frame) const;
  /// Moves an input of a segment that has run, and is all on the host.
  void rebase(size_t base, const std::byte* bytes);
  /// Runs such a segment again, on the same memory and without the frame.
  void rerun() const {
    for (const Step& step : steps) run_step(step);
  }
  /// Runs a segment that has nothing but an arena and fixed tensors, all on the host.
  void run_once();
  /// About how much memory it keeps that the plan does not.
  size_t weight() const;

  size_t task_count = 0;
  Assignment sizes;
  std::vector<Guard> guards;
  size_t arena_bytes = 0;
  size_t device_arena_bytes = 0;
  size_t computed_bytes = 0;
  std::vector<Base> bases;
  std::vector<Address> operands;
  std::vector<Step> steps;
  std::vector<Alias> aliases;
  std::vector<Trim> trims;
  /// What the last base must hold, if kernels read anything that was computed from the sizes.
  Tensor computed_on_device;

 private:
  /// Adjacent launches, which are recorded when they meet the same addresses again.
  struct Stretch {
    uint64_t last_run = 0;
    std::shared_ptr<gpu::Replay> replay;
    bool has_failed = false;
  };
  struct Recording {
    std::vector<std::byte*> addresses;  // of the bases; null for those on the host
    std::vector<Stretch> stretches;
  };

  void resolve(Frame& frame, Arenas& arenas);
  void point_operands();
  void run_step(const Step& step) const try {
    step.run(operand_pointers_.data() + step.first_operand);
  } catch (const CannotRun& failure) {
    fail(*step.node, failure);
  }
  // In cuda/replay.cpp:
  void run_with_device(Queue& queue, NodeTimes* times);
  Recording& recording();
  void launch(std::span<const Step> launches, Stretch& stretch, Queue& queue) const;
  void stage_computed(Queue& queue);

  std::vector<std::byte*> base_pointers_;
  std::vector<std::byte*> operand_pointers_;
  std::vector<Recording> recordings_;  // the last used first
  uint64_t last_run_ = 0;
  bool keeps_computed_ = false;
};

}  // namespace shapewright::exec

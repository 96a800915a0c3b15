// A stretch of a region's tasks, prepared for one set of sizes: kernels chosen, memory laid out, and all that
// depends on sizes alone computed. A graph without control flow or data-dependent sizes is one segment.
#pragma once

#include <chrono>
#include <functional>

#include "engine/exec/frame.h"
#include "engine/exec/layout.h"

namespace shapewright::exec {

/// The first element of each tensor that a step was added with.
using Operands = std::byte* const*;

struct Step {
  std::function<void(Operands)> run;
  const Node* node;
  size_t first_operand;
};

/// What a segment's preparation saw of a value in the frame.
struct Guard {
  const Value* value;
  ElementType element;
  Dims dims;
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

/// By node id: the time that its steps took.
using NodeTimes = std::vector<std::chrono::nanoseconds>;

struct Segment {
  /// Whether it was prepared for what the frame now holds.
  bool fits(const Frame& frame) const;
  /// Throws Error. `times` may be null.
  void run(Frame& frame, Buffer& arena, NodeTimes* times);
  /// About how much memory it keeps that the plan does not.
  size_t weight() const;

  size_t task_count = 0;
  Assignment sizes;
  std::vector<Guard> guards;
  size_t arena_bytes = 0;
  size_t computed_bytes = 0;
  std::vector<Base> bases;
  std::vector<Address> operands;
  std::vector<Step> steps;
  std::vector<Alias> aliases;

 private:
  void resolve(Frame& frame, Buffer& arena);

  std::vector<std::byte*> base_pointers_;
  std::vector<std::byte*> operand_pointers_;
};

/// Throws Error: `node` cannot run, for this reason.
[[noreturn]] void fail(const Node& node, const CannotRun& failure);

}  // namespace shapewright::exec

// Collects a segment's steps and the memory that they use, and gives each temporary its place in the arena.
#pragma once

#include "engine/exec/segment.h"
#include "engine/exec/threads.h"

namespace shapewright::exec {

/// A tensor as it will lie in memory when the segment runs.
struct View {
  ElementType element;
  Layout layout;
  size_t block;

  const Dims& dims() const { return layout.dims; }
  int64_t size() const { return layout.size(); }
  /// Bytes per element; 0 where several share a byte.
  int64_t width() const { return bit_width(element) / 8; }
  View with(Layout other) const { return {element, std::move(other), block}; }
};

class SegmentBuilder {
 public:
  explicit SegmentBuilder(const Threads& threads) : threads_(threads) {}

  /// Outlives the segment, so steps may keep a reference.
  const Threads& threads() const { return threads_; }
  /// Later steps belong to this node.
  void start(const Node& node) { node_ = &node; }

  /// Dense memory in the arena, kept from the first step that names it to the last.
  View temporary(ElementType element, Dims dims);
  /// `is_computed` says that the segment alone keeps the tensor alive.
  View fixed(Tensor tensor, bool is_computed = true);
  View scalar(float value);
  /// A tensor that the frame holds before the segment runs.
  View input(const Value& value, const Tensor& tensor);

  /// A step, which gets the address of each view's first element.
  void add(std::span<const View> views, std::function<void(Operands)> run);
  void add(std::initializer_list<View> views, std::function<void(Operands)> run) {
    add(std::span(views.begin(), views.size()), std::move(run));
  }
  /// A step that fills `target` from `source`, which broadcasts to it.
  void copy(const View& target, const View& source);
  /// `view` itself if it is dense, and otherwise a copy.
  View dense(const View& view);
  /// A copy only if no strides can say it.
  View reshaped(const View& view, const Dims& dims);

  /// Makes `view` the frame's `value` when the segment ends.
  void deliver(const Value& value, const View& view);
  /// Sets the segment's steps and memory.
  void finish(Segment& segment);

 private:
  struct Block {
    Base base;
    Lifetime lifetime;
    bool is_computed = false;
    bool is_used = false;
  };

  View new_block(Base base, ElementType element, Dims dims);
  /// Its `base` is a block until `finish`.
  Address use(const View& view);

  const Threads& threads_;
  const Node* node_ = nullptr;
  std::vector<Block> blocks_;
  std::vector<Address> operands_;
  std::vector<Step> steps_;
  std::vector<Alias> aliases_;
};

}  // namespace shapewright::exec

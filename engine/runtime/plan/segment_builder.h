// Collects a segment's steps and the memory that they use, and gives each temporary its place in the arena.
#pragma once

#include "engine/runtime/cpu/threads.h"
#include "engine/runtime/plan/chain.h"
#include "engine/runtime/plan/segment.h"

namespace shapewright::exec {

namespace gpu {
struct Memory;
class TopK;
}  // namespace gpu

class SegmentBuilder {
 public:
  /// `queue` is null without a device.
  SegmentBuilder(const Threads& threads, Queue* queue) : threads_(threads), queue_(queue) {}

  /// Outlives the segment, so steps may keep a reference.
  const Threads& threads() const { return threads_; }
  Queue* queue() const { return queue_; }
  /// Later steps belong to this node, which starts on the host.
  void start(const Node& node) {
    node_ = &node;
    works_on_device = false;
  }
  bool is_on_device(const View& view) const { return blocks_[view.block].base.is_on_device; }

  /// Where the node's temporaries lie and its inputs are brought.
  bool works_on_device = false;

  /// Dense memory in the arena, kept from the first step that names it to the last.
  View temporary(ElementType element, Dims dims);
  /// The same with its axes in this order in memory, outermost first.
  View temporary(ElementType element, const Dims& dims, std::span<const size_t> order);
  /// `is_computed` says that the segment alone keeps the tensor alive.
  View fixed(Tensor tensor, bool is_computed = true);
  template <class T>
  View scalar(ElementType element, T value) {
    return fixed(make_tensor(element, {}, std::as_bytes(std::span(&value, 1))));
  }
  View scalar(float value) { return scalar(ElementType::float32, value); }
  /// A tensor that the frame holds before the segment runs.
  View input(const Value& value, const Datum& datum);

  /// A step, which gets the address of each view's first element.
  void add(std::span<const View> views, std::function<void(Operands)> run);
  void add(std::initializer_list<View> views, std::function<void(Operands)> run) {
    add(std::span(views.begin(), views.size()), std::move(run));
  }

  /// A new tensor of `dims`, each element of which is `function` of those of `operands`, which broadcast to
  /// it. It becomes a part of a chain, or is dropped if nothing reads it. It lies in memory in `link_order`.
  View add_link(const ChainTarget& target, int function, ElementType element, const Dims& dims,
                std::vector<View> operands, std::optional<AxisOrder> order = std::nullopt);
  /// That of the operand which was written last, of those that are not broadcast.
  AxisOrder link_order(const Dims& dims, std::span<const View> operands) const;
  /// The dense result of a kernel that reads `reads`, and passes each tile that it makes through the links
  /// that follow. `lower` adds its steps. The last axis of `dims` stays that of the chain.
  View add_source(const ChainTarget& target, ElementType element, Dims dims, std::span<const View> reads,
                  ChainLowering lower);

  // In cuda/transfers.cpp:
  /// A step that queues work on the device. Views of fixed tensors are brought there.
  void add_launch(std::vector<View> views, std::function<void(Device&, const gpu::Memory&)> queue_work,
                  bool may_decline = false);
  /// `view` on the other side, where `value` names it for the profile.
  View transferred(const View& view, const Value* value);
  /// A cell for a length that only the device knows, or 0 if there is none left.
  int new_cell();
  /// The cell as an int64 scalar on the device.
  View cell(int number);
  /// Its launches come only when something needs its results or lengths, so that a slice can still join it.
  std::shared_ptr<gpu::TopK> postponed;
  void add_postponed();

  /// A step that fills `target` from `source`, which broadcasts to it.
  void copy(const View& target, const View& source);
  /// `view` itself if it is dense, and otherwise a copy.
  View dense(const View& view);
  /// The same for axes that lie in this order.
  View dense(const View& view, std::span<const size_t> order);
  /// A copy only if no strides can say it.
  View reshaped(const View& view, const Dims& dims);

  /// Makes `view` the frame's `value` when the segment ends.
  void deliver(const Value& value, const View& view, const Cells& cells = {});
  /// Runs the steps now, all of which are on the host and read only fixed tensors, and returns `view`.
  Tensor evaluate(const View& view) &&;
  /// Sets the segment's steps and memory.
  void finish(Segment& segment);

 private:
  struct Block {
    Base base;
    Lifetime lifetime;
    bool is_computed = false;
    bool is_used = false;
    /// The whole of a fixed tensor or of an input, on the device.
    std::optional<size_t> twin = std::nullopt;
  };

  View new_block(Base base, ElementType element, Dims dims);
  View temporary(ElementType element, Dims dims, bool on_device);
  size_t twin_of(size_t block);
  Step transfer_step(const View& target, const View& source, const Value* value);
  void copy_on_device(const View& target, const View& source);
  /// Packs the device's computed tensors into one last base, and sets their `starts`.
  void pack_computed(Segment& segment, std::span<Address> starts);
  /// Its `base` is a block until `finish`.
  Address use(const View& view);
  /// Turns each chain into steps, at the place that was kept for it.
  void lower_chains();

  const Threads& threads_;
  Queue* queue_;
  const Node* node_ = nullptr;
  std::vector<Block> blocks_;
  std::vector<Address> operands_;
  std::vector<Step> steps_;
  std::vector<Step> uploads_;  // of inputs, ahead of all steps so that they part no launches
  std::vector<Alias> aliases_;
  std::vector<Trim> trims_;
  ChainFinder chains_;
  std::optional<size_t> chain_place_;  // while a chain is lowered
  int cells_ = 0;
};

}  // namespace shapewright::exec

// The part of SegmentBuilder that brings tensors to and from the device, and adds launches.
#include <utility>

#include "engine/runtime/cuda/geometry.h"
#include "engine/runtime/cuda/ops/top_k.h"
#include "engine/runtime/cuda/queue.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

void SegmentBuilder::add_launch(std::vector<View> views,
                                std::function<void(Device&, const gpu::Memory&)> queue_work,
                                bool may_decline) {
  for (View& view : views) {
    if (!is_on_device(view)) view = transferred(view, nullptr);
    if (postponed && postponed->makes(view)) add_postponed();
  }
  add(views,
      [work = std::move(queue_work), count = views.size(), &queue = *queue_, node = node_](Operands at) {
        work(queue.device(), queue.memory({at, count}, node));
      });
  steps_.back().kind = may_decline ? Step::Kind::launch_that_may_decline : Step::Kind::launch;
}

void SegmentBuilder::add_postponed() {
  const std::shared_ptr<gpu::TopK> top_k = std::exchange(postponed, nullptr);
  if (!top_k) return;
  const Node* current = std::exchange(node_, &top_k->node());
  const bool was_on_device = std::exchange(works_on_device, true);
  top_k->add_steps(*this);
  node_ = current;
  works_on_device = was_on_device;
}

void SegmentBuilder::copy_on_device(const View& target, const View& source) {
  const View from = is_on_device(source) ? source : transferred(source, nullptr);
  add_launch({target, from}, [plan = plan_copy(target.layout, from.layout.broadcast(target.dims()),
                                               target.width())](Device& device, const gpu::Memory& memory) {
    device.launch(gpu::copy_kernel(plan, memory), memory);
  });
}

Step SegmentBuilder::transfer_step(const View& target, const View& source, const Value* value) {
  const Transfer transfer{value, node_, byte_size(source.element, source.dims()), is_on_device(target)};
  operands_.push_back(use(target));
  operands_.push_back(use(source));
  return {[transfer, &queue = *queue_](Operands at) { queue.transfer(at[0], at[1], transfer); }, node_,
          operands_.size() - 2, Step::Kind::transfer};
}

size_t SegmentBuilder::twin_of(size_t block) {
  if (const std::optional<size_t> twin = blocks_[block].twin) return *twin;
  const Block old = blocks_[block];
  const View twin = temporary(ElementType::uint8, {static_cast<int64_t>(old.lifetime.bytes)}, true);
  if (old.base.kind == Base::Kind::input) {
    uploads_.push_back(transfer_step(twin, {twin.element, twin.layout, block}, old.base.value));
    blocks_.back().lifetime.first = 0;
    chains_.note_early(twin.block);
  } else {
    blocks_.back().base = {Base::Kind::fixed, nullptr, true,
                           old.is_computed ? old.base.tensor : queue_->weight(old.base.tensor.bytes)};
    blocks_.back().is_computed = old.is_computed;
  }
  return blocks_[block].twin.emplace(twin.block);
}

View SegmentBuilder::transferred(const View& view, const Value* value) {
  const bool to_device = !is_on_device(view);
  if (!to_device) add_postponed();
  if (view.size() == 0) return temporary(view.element, view.dims(), to_device);
  const Base::Kind kind = blocks_[view.block].base.kind;
  if (to_device && (kind == Base::Kind::fixed || kind == Base::Kind::input))
    return {view.element, view.layout, twin_of(view.block)};
  // What a broadcast repeats travels once.
  Layout distinct = view.layout;
  for (size_t axis = 0; axis < distinct.rank(); ++axis) {
    if (distinct.strides[axis] == 0) distinct.dims[axis] = 1;
  }
  const View source = dense(view.with(distinct));
  const View target = temporary(view.element, distinct.dims, to_device);
  steps_.push_back(transfer_step(target, source, value));
  return target.with(target.layout.broadcast(view.dims()));
}

int SegmentBuilder::new_cell() { return cells_ < Queue::kMostCells ? ++cells_ : 0; }

View SegmentBuilder::cell(int number) {
  add_postponed();
  const View status = new_block({Base::Kind::fixed, nullptr, true, queue_->status()}, ElementType::int64,
                                {Queue::kMostCells + 1});
  return status.with(Layout::dense({}, number));
}

void SegmentBuilder::pack_computed(Segment& segment, std::span<Address> starts) {
  constexpr size_t kAlignment = 64;
  std::vector<std::byte> bytes;
  for (size_t index = 0; index < blocks_.size(); ++index) {
    const Block& block = blocks_[index];
    if (!block.is_used || !block.is_computed || !block.base.is_on_device) continue;
    bytes.resize((bytes.size() + kAlignment - 1) / kAlignment * kAlignment);
    starts[index] = {segment.bases.size(), bytes.size()};
    bytes.insert(bytes.end(), block.base.tensor.bytes.begin(), block.base.tensor.bytes.end());
  }
  if (bytes.empty()) return;
  segment.bases.push_back({Base::Kind::fixed, nullptr, true});
  segment.computed_on_device = make_tensor(ElementType::uint8, {std::ssize(bytes)}, bytes);
}

}  // namespace shapewright::exec

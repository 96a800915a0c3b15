#include "engine/runtime/plan/segment_builder.h"

#include "engine/runtime/cpu/simd/copy.h"

namespace shapewright::exec {

View SegmentBuilder::new_block(Base base, ElementType element, Dims dims) {
  blocks_.push_back({std::move(base), {byte_size(element, dims)}});
  return {element, Layout::dense(std::move(dims)), blocks_.size() - 1};
}

View SegmentBuilder::temporary(ElementType element, Dims dims) {
  return temporary(element, std::move(dims), works_on_device);
}

View SegmentBuilder::temporary(ElementType element, Dims dims, bool on_device) {
  return new_block({Base::Kind::arena, nullptr, on_device}, element, std::move(dims));
}

View SegmentBuilder::fixed(Tensor tensor, bool is_computed) {
  View view = new_block({Base::Kind::fixed}, tensor.element, tensor.dims);
  blocks_.back().base.tensor = std::move(tensor);
  blocks_.back().is_computed = is_computed;
  return view;
}

View SegmentBuilder::input(const Value& value, const Datum& datum) {
  return new_block({Base::Kind::input, &value, datum.is_on_device}, datum.tensor.element, datum.tensor.dims);
}

Address SegmentBuilder::use(const View& view) {
  Block& block = blocks_[view.block];
  if (!block.is_used) block.lifetime.first = steps_.size();
  block.lifetime.last = steps_.size();
  block.is_used = true;
  return {view.block, static_cast<size_t>(view.size() == 0 ? 0 : view.layout.offset * view.width())};
}

void SegmentBuilder::add(std::span<const View> views, std::function<void(Operands)> run) {
  const size_t first = operands_.size();
  for (const View& view : views) operands_.push_back(use(view));
  steps_.push_back({std::move(run), node_, first});
}

void SegmentBuilder::copy(const View& target, const View& source) {
  if (target.size() == 0) return;
  if (is_on_device(target)) return copy_on_device(target, source);
  add({target, source},
      [move = CpuCopy(plan_copy(target.layout, source.layout.broadcast(target.dims()), target.width())),
       &threads = threads_](Operands at) { move(at[0], at[1], threads); });
}

View SegmentBuilder::dense(const View& view) {
  if (view.layout.is_dense()) return view.with(Layout::dense(view.dims(), view.layout.offset));
  View result = temporary(view.element, view.dims(), is_on_device(view));
  copy(result, view);
  return result;
}

View SegmentBuilder::reshaped(const View& view, const Dims& dims) {
  if (auto layout = view.layout.reshaped(dims)) return view.with(*std::move(layout));
  return dense(view).with(Layout::dense(dims));
}

void SegmentBuilder::deliver(const Value& value, const View& view, const Cells& cells) {
  if (!cells.empty()) trims_.push_back({&value, cells});
  View packed = dense(view);
  if (blocks_[packed.block].base.kind != Base::Kind::arena)
    return aliases_.push_back({&value, packed.element, packed.dims(), use(packed)});
  if (blocks_[packed.block].lifetime.bytes != byte_size(packed.element, packed.dims())) {
    packed = temporary(view.element, view.dims(), is_on_device(view));
    copy(packed, view);
  }
  // The block leaves the arena, so its producer writes the result in place.
  Block& block = blocks_[packed.block];
  block.base = {Base::Kind::result, &value, block.base.is_on_device};
  block.base.tensor.element = packed.element;
  block.base.tensor.dims = packed.dims();
  block.is_used = true;
}

void SegmentBuilder::finish(Segment& segment) {
  std::array<std::vector<Lifetime*>, 2> temporaries;
  for (Block& block : blocks_) {
    if (block.is_used && block.base.kind == Base::Kind::arena)
      temporaries[block.base.is_on_device ? 1 : 0].push_back(&block.lifetime);
  }
  segment.arena_bytes = lay_out(temporaries[0]);
  segment.device_arena_bytes = lay_out(temporaries[1]);
  segment.bases = {Base{}};
  if (queue_) segment.bases.push_back({Base::Kind::arena, nullptr, true});
  std::vector<Address> starts;
  for (Block& block : blocks_) {
    const bool is_packed = block.base.is_on_device && block.is_computed;
    const bool is_own_base = block.is_used && block.base.kind != Base::Kind::arena && !is_packed;
    starts.push_back({is_own_base               ? segment.bases.size()
                      : block.base.is_on_device ? 1
                                                : 0,
                      block.lifetime.offset});
    if (is_own_base) segment.bases.push_back(std::move(block.base));
    if (block.is_used && block.is_computed) segment.computed_bytes += block.lifetime.bytes;
  }
  if (queue_) pack_computed(segment, starts);
  const auto place = [&](Address& address) {
    address = {starts[address.base].base, starts[address.base].offset + address.offset};
  };
  for (Address& operand : operands_) place(operand);
  for (Alias& alias : aliases_) place(alias.address);
  segment.operands = std::move(operands_);
  steps_.insert(steps_.begin(), uploads_.begin(), uploads_.end());
  segment.steps = std::move(steps_);
  segment.trims = std::move(trims_);
  segment.aliases = std::move(aliases_);
}

}  // namespace shapewright::exec

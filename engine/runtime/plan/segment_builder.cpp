#include "engine/runtime/plan/segment_builder.h"

#include <utility>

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

View SegmentBuilder::temporary(ElementType element, const Dims& dims, std::span<const size_t> order) {
  return temporary(element, dims).with(Layout::dense_in(order, dims));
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
  const size_t step = chain_place_.value_or(steps_.size());
  block.lifetime.first = block.is_used ? std::min(block.lifetime.first, step) : step;
  block.lifetime.last = std::max(block.lifetime.last, step);
  if (!chain_place_ && block.base.kind == Base::Kind::arena) chains_.note_use(view.block, step);
  block.is_used = true;
  return {view.block, static_cast<size_t>(view.size() == 0 ? 0 : view.layout.offset * view.width())};
}

void SegmentBuilder::add(std::span<const View> views, std::function<void(Operands)> run) {
  const size_t first = operands_.size();
  for (const View& view : views) operands_.push_back(use(view));
  steps_.push_back({std::move(run), node_, first});
}

AxisOrder SegmentBuilder::link_order(const Dims& dims, std::span<const View> operands) const {
  const View* lead = nullptr;
  for (const View& view : operands) {
    if (view.dims() != dims || view.layout.repeats()) continue;
    if (!lead || chains_.writer(view.block) > chains_.writer(lead->block)) lead = &view;
  }
  return (lead ? lead->layout : Layout::dense(dims)).order();
}

View SegmentBuilder::add_link(const ChainTarget& target, int function, ElementType element, const Dims& dims,
                              std::vector<View> operands, std::optional<AxisOrder> order) {
  if (!order) order = link_order(dims, operands);
  View result = temporary(element, dims, *order);
  for (View& view : operands) view.layout = view.layout.broadcast(dims).permuted(*order);
  Link link{function, result.with(result.layout.permuted(*order)), std::move(operands)};
  if (!chains_.add(std::move(link), target, steps_.size())) steps_.push_back({nullptr, node_, 0});
  return result;
}

View SegmentBuilder::add_source(const ChainTarget& target, ElementType element, Dims dims,
                                std::span<const View> reads, ChainLowering lower) {
  View result = temporary(element, std::move(dims));
  chains_.add_source(result, reads, target, std::move(lower), steps_.size());
  steps_.push_back({nullptr, node_, 0});
  return result;
}

void SegmentBuilder::lower_chains() {
  const std::vector<ChainFinder::Draft> drafts = chains_.take_drafts();
  std::vector<Step> placed = std::exchange(steps_, {});
  std::vector<Step> reversed;
  // Backward, so that all readers of a chain's results have named them.
  auto draft = drafts.rbegin();
  for (size_t place = placed.size(); place-- > 0;) {
    if (draft == drafts.rend() || draft->step != place) {
      reversed.push_back(std::move(placed[place]));
      continue;
    }
    if (const auto chain = chain_of(*draft, [&](size_t block) { return blocks_[block].is_used; })) {
      node_ = placed[place].node;
      works_on_device = is_on_device(chain->outputs[0].view);
      chain_place_ = place;
      draft->lower(*this, *chain);
      std::move(steps_.rbegin(), steps_.rend(), std::back_inserter(reversed));
      steps_.clear();
    }
    ++draft;
  }
  std::move(reversed.rbegin(), reversed.rend(), std::back_inserter(steps_));
}

void SegmentBuilder::copy(const View& target, const View& source) {
  if (target.size() == 0) return;
  if (is_on_device(target)) return copy_on_device(target, source);
  const AxisOrder order = target.layout.order();
  const Layout from = source.layout.broadcast(target.dims()).permuted(order);
  add({target, source}, [move = CpuCopy(plan_copy(target.layout.permuted(order), from, target.width())),
                         &threads = threads_](Operands at) { move(at[0], at[1], threads); });
}

View SegmentBuilder::dense(const View& view) {
  if (view.layout.is_dense()) return view.with(Layout::dense(view.dims(), view.layout.offset));
  View result = temporary(view.element, view.dims(), is_on_device(view));
  copy(result, view);
  return result;
}

View SegmentBuilder::dense(const View& view, std::span<const size_t> order) {
  const View packed = dense(view.with(view.layout.permuted(order)));
  return packed.with(Layout::dense_in(order, view.dims(), packed.layout.offset));
}

View SegmentBuilder::reshaped(const View& view, const Dims& dims) {
  if (dims == view.dims()) return view;
  if (auto layout = view.layout.reshaped(dims)) return view.with(*std::move(layout));
  return dense(view).with(Layout::dense(dims));
}

void SegmentBuilder::deliver(const Value& value, const View& view, const Cells& cells) {
  if (!cells.empty()) trims_.push_back({&value, cells});
  add_postponed();
  View packed = dense(view);
  // A caller may write to a result on the device, so none is a part of a weight.
  const bool is_weight = is_on_device(packed) && blocks_[packed.block].base.kind == Base::Kind::fixed;
  if (blocks_[packed.block].base.kind != Base::Kind::arena && !is_weight)
    return aliases_.push_back({&value, packed.element, packed.dims(), use(packed)});
  if (is_weight || blocks_[packed.block].lifetime.bytes != byte_size(packed.element, packed.dims())) {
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

Tensor SegmentBuilder::evaluate(const View& view) && {
  View whole = view;
  const size_t bytes = byte_size(view.element, view.dims());
  if (!view.layout.is_dense() || blocks_[view.block].base.kind != Base::Kind::arena ||
      blocks_[view.block].lifetime.bytes != bytes) {
    whole = temporary(view.element, view.dims());
    copy(whole, view);
  }
  Buffer buffer;
  Tensor result;
  result.element = view.element;
  result.dims = view.dims();
  result.bytes = {buffer.reserve(bytes), bytes};
  result.owner = buffer.owner();
  blocks_[whole.block].base = {Base::Kind::fixed, nullptr, false, result};
  blocks_[whole.block].is_used = true;
  Segment segment;
  finish(segment);
  segment.run_once();
  return result;
}

void SegmentBuilder::finish(Segment& segment) {
  add_postponed();
  lower_chains();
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

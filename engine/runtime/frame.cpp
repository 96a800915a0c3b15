#include "engine/runtime/frame.h"

#include <fmt/core.h>

#include <cstring>

#include "engine/ir/error.h"
#include "engine/ops/concrete/exact_size.h"
#include "engine/ops/context.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec {

void Frame::release(Slot& slot) {
  pool.release(slot.datum);
  if (slot.mirror) slot.mirror->tensor.owner.reset();
}

void Frame::reset() {
  for (Slot* slot : set_) {
    release(*slot);
    slot->is_set = false;
  }
  set_.clear();
  computed.clear();
  ++run_;
}

Datum& Frame::touch(const Value& value) {
  Slot& slot = slots_[value.id];
  if (!slot.is_set) set_.push_back(&slot);
  slot.is_set = true;
  if (slot.mirror) slot.mirror->tensor.owner.reset();
  return slot.datum;
}

Device* Frame::device_if(bool on_device) const { return on_device ? &queue_->device() : nullptr; }

const Datum& Frame::locate(const Value& value) {
  if (plan_.constant(value)) return plan_.aligned_data(value);
  if (plan_.follows_from_sizes(value) && !slots_[value.id].is_set) evaluate_contents(value);
  return at(value);
}

const Datum& Frame::bring(const Value& value, bool to_device) {
  const Datum& datum = locate(value);
  const Tensor& tensor = datum.tensor;
  if (datum.is_on_device == to_device || datum.kind != TypeKind::tensor || bit_width(tensor.element) == 0)
    return datum;
  std::unique_ptr<Datum>& mirror = slots_[value.id].mirror;
  if (mirror && mirror->tensor.owner) return *mirror;
  touch(value);
  if (!mirror) mirror = std::make_unique<Datum>();
  Buffer& buffer = free_buffer(value, to_device);
  std::byte* bytes = buffer.reserve(tensor.bytes.size(), device_if(to_device));
  queue_->transfer(bytes, tensor.bytes.data(), {&value, nullptr, tensor.bytes.size(), to_device});
  mirror->tensor = tensor;
  mirror->tensor.bytes = {bytes, tensor.bytes.size()};
  mirror->tensor.owner = buffer.owner();
  mirror->is_on_device = to_device;
  return *mirror;
}

const Datum& Frame::bring_owned(const Value& value, bool to_device) {
  const Datum& datum = bring(value, to_device);
  const std::span<const std::byte> bytes = datum.tensor.bytes;
  if (datum.kind != TypeKind::tensor || datum.tensor.owner || bytes.empty()) return datum;
  dims_ = datum.tensor.dims;
  std::byte* target = allocate(value, datum.tensor.element, dims_, to_device);
  if (to_device) {
    queue_->copy({{}, std::ssize(bytes)}, target, bytes.data());
  } else {
    std::memcpy(target, bytes.data(), bytes.size());
  }
  return at(value);
}

const Datum& Frame::settled(const Value& value, const Datum& brought) {
  if (at(value).is_on_device) queue_->settle();
  return brought;
}

void Frame::trim(const Value& value, std::span<const int64_t> dims) {
  const Tensor padded = at(value).tensor;
  Layout kept = Layout::dense(padded.dims);
  kept.dims.assign(dims.begin(), dims.end());
  const size_t size = byte_size(padded.element, dims);
  if (kept.is_dense())
    return share(value, padded.element, dims, padded.bytes.first(size), padded.owner, true);
  // At the bound, so that no later run has to grow it.
  Buffer& buffer = free_buffer(value, true);
  std::byte* target = buffer.reserve(padded.bytes.size(), device_if(true));
  queue_->copy(plan_copy(Layout::dense(kept.dims), kept, bit_width(padded.element) / 8), target,
               padded.bytes.data());
  share(value, padded.element, dims, {target, size}, buffer.owner(), true);
}

void Frame::set(const Value& value, const Datum& datum) { pool.assign(touch(value), datum); }

Datum& Frame::start_container(const Value& value, TypeKind kind, ElementType element) {
  share(value, element, {}, {}, nullptr);
  Datum& container = touch(value);
  container.kind = kind;
  return container;
}

void Frame::share(const Value& value, ElementType element, std::span<const int64_t> dims,
                  std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner,
                  bool on_device) {
  Datum& datum = touch(value);
  datum.kind = TypeKind::tensor;
  datum.is_on_device = on_device;
  if (!datum.inner.empty()) pool.release(datum);
  datum.tensor.element = element;
  datum.tensor.dims.assign(dims.begin(), dims.end());
  datum.tensor.bytes = bytes;
  datum.tensor.owner = owner;
}

Buffer& Frame::free_buffer(const Value& value, bool on_device) {
  // A loop writes one while it reads another, and the caller may hold a third. Only a sequence needs more.
  constexpr int kUsualBuffers = 3;
  std::vector<KeptBuffer>& buffers = slots_[value.id].buffers;
  KeptBuffer* held = nullptr;
  int count = 0;
  for (KeptBuffer& kept : buffers) {
    if (kept.is_on_device != on_device) continue;
    if (!kept.buffer.in_use()) {
      kept.run = run_;
      return kept.buffer;
    }
    ++count;
    if (kept.run != run_ && (!held || kept.run < held->run)) held = &kept;
  }
  // One that an earlier run wrote is then the caller's for good.
  KeptBuffer& fresh = held && count >= kUsualBuffers ? *held : buffers.emplace_back();
  fresh = {{}, run_, on_device};
  return fresh.buffer;
}

bool Frame::has_buffer(const Value& value, const std::shared_ptr<const void>& owner) const {
  return std::ranges::any_of(slots_[value.id].buffers,
                             [&](const KeptBuffer& kept) { return kept.buffer.owner() == owner; });
}

std::byte* Frame::allocate(const Value& value, ElementType element, std::span<const int64_t> dims,
                           bool on_device) {
  release(slots_[value.id]);
  Buffer& buffer = free_buffer(value, on_device);
  const size_t size = byte_size(element, dims);
  std::byte* bytes = buffer.reserve(size, device_if(on_device));
  share(value, element, dims, {bytes, size}, buffer.owner(), on_device);
  return bytes;
}

void Frame::evaluate_contents(const Value& value) {
  if (!value.type.shape || !value.contents) return;
  dims_.clear();
  for (const Expr dim : *value.type.shape) dims_.push_back(dim.offset());
  std::byte* bytes = allocate(value, value.type.element, dims_);
  const auto width = static_cast<size_t>(bit_width(value.type.element) / 8);
  for (const Element& element : *value.contents) {
    const auto number = exact_size(element.numerator, sizes);
    if (!number) {
      throw Error(fmt::format("'{}': {} leaves the range of int64 at {}", printable(value.name),
                              to_string(element.numerator), to_string(sizes)));
    }
    std::memcpy(bytes, &*number, width);
    bytes += width;
  }
}

}  // namespace shapewright::exec

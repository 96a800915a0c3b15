#include "engine/exec/frame.h"

#include <fmt/core.h>

#include <cstring>

#include "engine/eval/exact_size.h"
#include "engine/ir/error.h"
#include "engine/ops/context.h"

namespace shapewright::exec {

void Frame::reset() {
  for (Slot* slot : set_) {
    pool.release(slot->datum);
    slot->is_set = false;
  }
  set_.clear();
  ++run_;
}

Datum& Frame::touch(const Value& value) {
  Slot& slot = slots_[value.id];
  if (!slot.is_set) set_.push_back(&slot);
  slot.is_set = true;
  return slot.datum;
}

const Datum& Frame::read(const Value& value) {
  if (plan_.constant(value)) return plan_.aligned_data(value);
  if (plan_.follows_from_sizes(value) && !slots_[value.id].is_set) evaluate_contents(value);
  return at(value);
}

const Datum& Frame::read_owned(const Value& value) {
  const Datum& datum = read(value);
  const std::span<const std::byte> bytes = datum.tensor.bytes;
  if (datum.kind != TypeKind::tensor || datum.tensor.owner || bytes.empty()) return datum;
  dims_ = datum.tensor.dims;
  std::memcpy(allocate(value, datum.tensor.element, dims_), bytes.data(), bytes.size());
  return at(value);
}

void Frame::set(const Value& value, const Datum& datum) { pool.assign(touch(value), datum); }

Datum& Frame::start_container(const Value& value, TypeKind kind, ElementType element) {
  share(value, element, {}, {}, nullptr);
  Datum& container = touch(value);
  container.kind = kind;
  return container;
}

void Frame::share(const Value& value, ElementType element, std::span<const int64_t> dims,
                  std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner) {
  Datum& datum = touch(value);
  datum.kind = TypeKind::tensor;
  if (!datum.inner.empty()) pool.release(datum);
  datum.tensor.element = element;
  datum.tensor.dims.assign(dims.begin(), dims.end());
  datum.tensor.bytes = bytes;
  datum.tensor.owner = owner;
}

Buffer& Frame::free_buffer(const Value& value) {
  // A loop writes one while it reads another, and the caller may hold a third. Only a sequence needs more.
  constexpr size_t kUsualBuffers = 3;
  std::vector<KeptBuffer>& buffers = slots_[value.id].buffers;
  auto found = std::ranges::find_if(buffers, [](const KeptBuffer& kept) { return !kept.buffer.in_use(); });
  if (found == buffers.end() && buffers.size() >= kUsualBuffers) {
    found = std::ranges::find_if(buffers, [&](const KeptBuffer& kept) { return kept.run != run_; });
    if (found != buffers.end()) found->buffer = {};  // it is the caller's for good
  }
  KeptBuffer& kept = found == buffers.end() ? buffers.emplace_back() : *found;
  kept.run = run_;
  return kept.buffer;
}

std::byte* Frame::allocate(const Value& value, ElementType element, std::span<const int64_t> dims) {
  pool.release(slots_[value.id].datum);
  Buffer& buffer = free_buffer(value);
  const size_t size = byte_size(element, dims);
  std::byte* bytes = buffer.reserve(size);
  share(value, element, dims, {bytes, size}, buffer.owner());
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

#include "engine/exec/frame.h"

#include <fmt/core.h>

#include <cstring>

#include "engine/ir/error.h"
#include "engine/ops/context.h"

namespace shapewright::exec {

void Frame::reset() {
  for (Slot* slot : set_) {
    slot->datum.tensor.owner.reset();
    slot->datum.inner.clear();
    slot->is_set = false;
  }
  set_.clear();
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

void Frame::set(const Value& value, const Datum& datum) { touch(value) = datum; }

void Frame::share(const Value& value, ElementType element, std::span<const int64_t> dims,
                  std::span<const std::byte> bytes, const std::shared_ptr<const void>& owner) {
  Datum& datum = touch(value);
  datum.kind = TypeKind::tensor;
  datum.inner.clear();
  datum.tensor.element = element;
  datum.tensor.dims.assign(dims.begin(), dims.end());
  datum.tensor.bytes = bytes;
  datum.tensor.owner = owner;
}

std::byte* Frame::allocate(const Value& value, ElementType element, std::span<const int64_t> dims) {
  Slot& slot = slots_[value.id];
  slot.datum.tensor.owner.reset();
  auto* buffer = std::ranges::find_if_not(slot.buffers, &Buffer::in_use);
  if (buffer == slot.buffers.end()) *--buffer = {};
  const size_t size = byte_size(element, dims);
  std::byte* bytes = buffer->reserve(size);
  share(value, element, dims, {bytes, size}, buffer->owner());
  return bytes;
}

void Frame::evaluate_contents(const Value& value) {
  if (!value.type.shape || !value.contents) return;
  dims_.clear();
  for (const Expr dim : *value.type.shape) dims_.push_back(dim.offset());
  std::byte* bytes = allocate(value, value.type.element, dims_);
  const auto width = static_cast<size_t>(bit_width(value.type.element) / 8);
  for (const Element& element : *value.contents) {
    const auto number = evaluate(element.numerator, sizes);
    if (!number) {
      throw Error(fmt::format("'{}': {} leaves the range of int64 at {}", printable(value.name),
                              to_string(element.numerator), to_string(sizes)));
    }
    std::memcpy(bytes, &*number, width);
    bytes += width;
  }
}

}  // namespace shapewright::exec

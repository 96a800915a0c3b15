#include "engine/ops/concrete/datum.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/control/sequence.h"

namespace shapewright {

Datum Datum::holding(TypeKind kind, ElementType element, std::vector<Datum> inner) {
  Datum datum{kind, {}, std::move(inner)};
  datum.tensor.element = element;
  return datum;
}

Type type_of(const Tensor& tensor) {
  return Type::tensor(tensor.element, Shape(tensor.dims.begin(), tensor.dims.end()));
}

Type type_of(const Datum& datum) {
  if (datum.kind == TypeKind::tensor) return type_of(datum.tensor);
  Type type;
  type.kind = datum.kind;
  type.length = std::ssize(datum.inner);
  type.inner = {Type::tensor(datum.tensor.element)};
  if (datum.kind == TypeKind::sequence) {
    type.members.emplace();
    for (const Datum& member : datum.inner) {
      const Type& added = type.members->emplace_back(type_of(member));
      type.inner[0] = type.members->size() == 1 ? added : shared_type(type.inner[0], added);
    }
  } else if (!datum.inner.empty()) {
    type.inner = {type_of(datum.inner[0])};
  }
  return type;
}

size_t byte_size(ElementType element, std::span<const int64_t> dims) {
  // The other dimensions of an empty tensor must fit too, because kernels multiply them into strides.
  int64_t bits = bit_width(element);
  for (const int64_t dim : dims) {
    if (dim < 0 || __builtin_mul_overflow(bits, std::max<int64_t>(dim, 1), &bits)) {
      throw CannotRun{fmt::format("no tensor can have shape {}", to_string(Shape(dims.begin(), dims.end())))};
    }
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : (static_cast<size_t>(bits) + 7) / 8;
}

std::byte* allocate_bytes(Tensor& tensor) {
  const size_t size = byte_size(tensor.element, tensor.dims);
  auto* bytes = new std::byte[size];
  tensor.owner = std::shared_ptr<std::byte[]>(bytes);
  tensor.bytes = {bytes, size};
  return bytes;
}

bool is_aligned(const Tensor& tensor) {
  const auto width = static_cast<uintptr_t>(std::clamp(bit_width(tensor.element) / 8, 1, 8));
  return reinterpret_cast<uintptr_t>(tensor.bytes.data()) % width == 0;
}

Tensor aligned(Tensor tensor) {
  if (is_aligned(tensor)) return tensor;
  return make_tensor(tensor.element, tensor.dims, tensor.bytes);
}

}  // namespace shapewright

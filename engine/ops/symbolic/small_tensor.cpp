#include "engine/ops/symbolic/small_tensor.h"

#include <algorithm>

#include "engine/ops/symbolic/contents.h"

namespace shapewright {

size_t SmallTensor::position(std::span<const int64_t> index) const {
  int64_t offset = 0;
  for (size_t axis = index.size() - dims.size(); const int64_t dim : dims) {
    offset = offset * dim + (dim == 1 ? 0 : index[axis]);
    ++axis;
  }
  return static_cast<size_t>(offset);
}

std::optional<SmallTensor> small_or_unknown_input(const OpContext& op, size_t index) {
  if (!op.has_input(index) || !op.has_shape(index)) return std::nullopt;
  auto dims = small_dims(op.shape(index));
  if (!dims) return std::nullopt;
  const auto count = static_cast<size_t>(product(op.shape(index)).offset());
  const Contents* contents = op.contents(index);
  return SmallTensor{std::move(*dims), contents && contents->size() == count ? *contents : Contents(count)};
}

std::optional<SmallTensor> small_input(const OpContext& op, size_t index) {
  return op.has_input(index) && op.contents(index) ? small_or_unknown_input(op, index) : std::nullopt;
}

bool has_contents(const OpContext& op) {
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (op.has_input(index) && op.contents(index)) return true;
  }
  return false;
}

void for_each_index(std::span<const int64_t> dims, const std::function<void(const Index&)>& visit) {
  if (std::ranges::find(dims, 0) != dims.end()) return;
  Index index(dims.size());
  for (;;) {
    visit(index);
    size_t axis = dims.size();
    for (; axis > 0 && ++index[axis - 1] == dims[axis - 1]; --axis) index[axis - 1] = 0;
    if (axis == 0) return;
  }
}

void fill_contents(OpContext& op, const Shape& shape,
                   const std::function<Element(const Index&)>& element_at) {
  const auto dims = small_dims(shape);
  if (!dims) return;
  Contents contents;
  for_each_index(*dims, [&](const Index& index) {
    try {
      contents.push_back(element_at(index));
    } catch (const ExprOverflow&) {
      contents.emplace_back();
    }
  });
  if (contents.empty() || std::ranges::any_of(contents, &Element::known))
    op.set_contents(0, std::move(contents));
}

}  // namespace shapewright

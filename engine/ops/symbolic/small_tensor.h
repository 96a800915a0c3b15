// A small tensor's contents with its dimensions, for definitions that follow contents index by index.
#pragma once

#include <functional>

#include "engine/ops/context.h"

namespace shapewright {

using Index = std::vector<int64_t>;

struct SmallTensor {
  std::vector<int64_t> dims;
  Contents elements;

  /// The row-major position of `index`, whose last entries are read as broadcasting reads them.
  size_t position(std::span<const int64_t> index) const;
  const Element& at(std::span<const int64_t> index) const { return elements[position(index)]; }
};

/// Input `index`, if its contents are followed.
std::optional<SmallTensor> small_input(const OpContext& op, size_t index);
/// The same for any input of a small shape: where its contents are not followed, no element is known.
std::optional<SmallTensor> small_or_unknown_input(const OpContext& op, size_t index);
/// Whether the contents of any input are followed.
bool has_contents(const OpContext& op);

/// Calls `visit` on each index into `dims`, in row-major order.
void for_each_index(std::span<const int64_t> dims, const std::function<void(const Index&)>& visit);

/// Sets the contents of output 0, if `shape` is small. An element whose arithmetic overflows is not known.
void fill_contents(OpContext& op, const Shape& shape, const std::function<Element(const Index&)>& element_at);

}  // namespace shapewright

// A tensor as it will lie in memory when a segment runs.
#pragma once

#include "engine/runtime/plan/layout.h"

namespace shapewright::exec {

struct View {
  ElementType element;
  Layout layout;
  size_t block;

  const Dims& dims() const { return layout.dims; }
  int64_t size() const { return layout.size(); }
  /// Bytes per element; 0 where several share a byte.
  int64_t width() const { return bit_width(element) / 8; }
  View with(Layout other) const { return {element, std::move(other), block}; }
  /// Swaps `axis` with the last one, which also undoes itself.
  View swapped_with_last(size_t axis) const { return with(layout.swapped(axis, layout.rank() - 1)); }

  bool operator==(const View&) const = default;
};

}  // namespace shapewright::exec

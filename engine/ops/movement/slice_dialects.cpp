#include "engine/ops/movement/slice_dialects.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {

using namespace eval;

namespace {

void sized_slice(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape& shape = op.shape(0);
  const auto begins = integer_operand(op, 1, "its begins");
  const auto sizes = integer_operand(op, 2, "its sizes");
  if (begins.size() != shape.size() || sizes.size() != shape.size()) {
    throw CannotRun{
        fmt::format("it has {} begins and {} sizes for {} axes", begins.size(), sizes.size(), shape.size())};
  }
  std::vector<AxisCut<Window>> windows;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto complaint = [&] {
      return fmt::format("{} elements from {} leave axis {} of {}", to_string(sizes[axis]),
                         to_string(begins[axis]), axis, to_string(shape));
    };
    Window window = SlicedAxis(shape[axis]).sized(begins[axis], sizes[axis], [&](Expr fits) {
      op.require(fits, complaint);
    });
    window.count = op.abbreviate(window.count, shape[axis]);
    windows.push_back({axis, window});
  }
  apply_windows(op, 0, windows);
}

Window single_index(OpContext& op, Expr extent, const Bounds& bounds) {
  op.require(gt(bounds.step, 0), "a shrunk axis needs a positive stride");
  const auto complaint = [&] {
    return fmt::format("index {} is out of range for an axis of {}", to_string(bounds.start),
                       to_string(extent));
  };
  return SlicedAxis(extent).single(bounds.start, [&](Expr fits) { op.require(fits, complaint); });
}

Window masked_range(OpContext& op, Expr extent, const Bounds& bounds, size_t entry) {
  op.require(ne(bounds.step, 0), "a stride is 0");
  Window window = SlicedAxis(extent).range(bounds, has_mask_bit(op, "begin_mask", entry),
                                           has_mask_bit(op, "end_mask", entry));
  window.count = op.abbreviate(window.count, extent);
  return window;
}

void strided_slice(OpContext& op) {
  op.set_element(0, op.element(0));
  const auto cuts = strided_slice_cuts(op);
  if (!cuts) throw Undetermined{"the number of its bounds is not known"};
  if (!op.has_output(0)) return;
  apply_windows(op, 0, cuts->windows);
  OpContext::Result& result = op.results()[0];
  const Shape cut = result.type.shape.value_or(Shape{});
  auto cut_maps = result.movement.value_or(Movement{}).axes.value_or(std::vector<AxisMap>{});
  if (const Contents* contents = op.contents(0)) {
    for (AxisMap& map : cut_maps) map.start = op.simplify(map.start);
    result.contents = move_contents(*contents, op.shape(0), {0, cut_maps}, cut);
  }
  Shape shape;
  std::vector<AxisMap> maps;
  for (const int source : cuts->sources) {
    shape.push_back(source < 0 ? 1 : cut[source]);
    maps.push_back(source < 0 ? AxisMap{-1, 0, 0} : cut_maps[source]);
  }
  op.set_shape(0, std::move(shape));
  op.set_movement(0, {0, std::move(maps)});
  // A Movement cannot say where a dropped axis is read.
  if (cuts->sources.size() - std::ranges::count(cuts->sources, -1) < cut.size()) result.movement.reset();
}

/// Axes that are added or dropped have length 1, so the windows alone give the order of the elements.
Body strided_slice_kernel(Operands& operands) {
  const auto cuts = strided_slice_cuts(operands.op);
  if (!cuts) throw Undetermined{"its bounds are not known"};
  Dims dims = operands.dims(0);
  Dims strides = strides_of(dims);
  int64_t offset = 0;
  for (const auto& [axis, window] : cuts->windows) {
    dims[axis] = window.count.offset();
    offset += window.start.offset() * strides[axis];
    strides[axis] *= dims[axis] > 1 ? window.step.offset() : 1;
  }
  return strided_copy(operands, 0, 0, dims, strides, offset);
}

}  // namespace

bool has_mask_bit(const OpContext& op, std::string_view mask, size_t entry) {
  return entry < 64 && ((static_cast<uint64_t>(op.int_attribute(mask, 0)) >> entry) & 1) != 0;
}

std::vector<IndexEntry> index_entries(const OpContext& op, size_t count) {
  if (std::popcount(static_cast<uint64_t>(op.int_attribute("ellipsis_mask", 0))) > 1)
    throw CannotRun{"it has more than one ellipsis"};
  std::vector<IndexEntry> entries;
  entries.reserve(count);
  for (size_t entry = 0; entry < count; ++entry) {
    entries.push_back(has_mask_bit(op, "ellipsis_mask", entry)      ? IndexEntry::ellipsis
                      : has_mask_bit(op, "new_axis_mask", entry)    ? IndexEntry::new_axis
                      : has_mask_bit(op, "shrink_axis_mask", entry) ? IndexEntry::shrink
                                                                    : IndexEntry::range);
  }
  if (std::ranges::count(entries, IndexEntry::ellipsis) == 0) entries.push_back(IndexEntry::ellipsis);
  return entries;
}

std::optional<StridedSliceCuts> strided_slice_cuts(OpContext& op) {
  const Shape& shape = op.shape(0);
  const auto begins = op.integers(1);
  const auto ends = op.integers(2);
  const auto strides = op.integers(3);
  if (!begins || !ends || !strides) return std::nullopt;
  if (ends->size() != begins->size() || strides->size() != begins->size()) {
    throw CannotRun{fmt::format("it has {} begins, {} ends and {} strides", begins->size(), ends->size(),
                                strides->size())};
  }
  const std::vector<IndexEntry> entries = index_entries(op, begins->size());
  const auto indexed = static_cast<size_t>(std::ranges::count(entries, IndexEntry::range) +
                                           std::ranges::count(entries, IndexEntry::shrink));
  if (indexed > shape.size())
    throw CannotRun{fmt::format("it indexes {} axes of {}", indexed, to_string(shape))};

  StridedSliceCuts cuts;
  for (size_t entry = 0, axis = 0; entry < entries.size(); ++entry) {
    if (entries[entry] == IndexEntry::new_axis) {
      cuts.sources.push_back(-1);
    } else if (entries[entry] == IndexEntry::ellipsis) {
      for (size_t left = shape.size() - indexed; left > 0; --left)
        cuts.sources.push_back(static_cast<int>(axis++));
    } else {
      const Bounds bounds{(*begins)[entry], (*ends)[entry], (*strides)[entry]};
      const bool shrinks = entries[entry] == IndexEntry::shrink;
      cuts.windows.push_back({axis, shrinks ? single_index(op, shape[axis], bounds)
                                            : masked_range(op, shape[axis], bounds, entry)});
      if (!shrinks) cuts.sources.push_back(static_cast<int>(axis));
      ++axis;
    }
  }
  return cuts;
}

OpList slice_dialect_ops() {
  static constexpr Op kOps[] = {
      {"shapewright.SizedSlice", sized_slice, move_elements, Trait::moves_elements | Trait::slice,
       Accepts::fixed_width},
      {"shapewright.StridedSlice", strided_slice, strided_slice_kernel, Trait::moves_elements | Trait::slice,
       Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright

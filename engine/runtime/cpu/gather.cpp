// Gather, GatherND and UnravelIndex. Every index is checked before it is used.
#include <fmt/core.h>

#include <cstring>

#include "engine/ops/concrete/walk.h"
#include "engine/ops/movement/slice_dialects.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/simd/unravel.h"

namespace shapewright::exec {
namespace {

/// Each of `tables` tables yields `picks` blocks of `bytes` bytes, each found by `extents.size()` indices.
struct Lookup {
  int64_t tables;
  int64_t picks;
  int64_t bytes;
  Dims extents;
  size_t first_axis;
  bool shares_indices;  // among the tables
};

/// Blocks [begin, end) of the result. A kBytes or kDepth of 0 is only known at run time.
template <int64_t kBytes, size_t kDepth>
void look_up(const Lookup& lookup, Operands at, int64_t begin, int64_t end) {
  const int64_t bytes = kBytes != 0 ? kBytes : lookup.bytes;
  const size_t depth = kDepth != 0 ? kDepth : lookup.extents.size();
  std::array<int64_t, kDepth> few{};  // where no store can seem to change them
  std::copy_n(lookup.extents.begin(), kDepth, few.begin());
  const int64_t* extents = kDepth != 0 ? few.data() : lookup.extents.data();
  const int64_t table_bytes = element_count(lookup.extents) * bytes;
  std::byte* target = at[0] + begin * bytes;
  for (int64_t table = begin / lookup.picks; begin < end; ++table) {
    const std::byte* source = at[1] + table * table_bytes;
    const int64_t* indices = reinterpret_cast<const int64_t*>(at[2]) +
                             (lookup.shares_indices ? begin - table * lookup.picks : begin) * depth;
    for (const int64_t stop = std::min(end, (table + 1) * lookup.picks); begin < stop;
         ++begin, target += bytes) {
      int64_t block = 0;
      for (size_t axis = 0; axis < depth; ++axis, ++indices) {
        int64_t index = *indices;
        if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(extents[axis])) [[unlikely]] {
          index = eval::checked_index(index, extents[axis], lookup.first_axis + axis);
        }
        block = block * extents[axis] + index;
      }
      std::memcpy(target, source + block * bytes, static_cast<size_t>(bytes));
    }
  }
}

template <size_t kDepth>
auto look_up_for(int64_t bytes) {
  return bytes == 4 ? look_up<4, kDepth> : bytes == 8 ? look_up<8, kDepth> : look_up<0, kDepth>;
}

/// The data's axes in [first, last) are those that the indices address.
bool add_lookup(Lowering& node, size_t first, size_t last, bool shares_indices) {
  if (node.op.element(1) != ElementType::int64) return false;
  const View data = node.stored_input(0);
  const View result = node.output(0);
  const std::span<const int64_t> dims = data.dims();
  Lookup lookup{element_count(dims.first(first)),
                0,
                element_count(dims.subspan(last)) * data.width(),
                Dims(dims.begin() + first, dims.begin() + last),
                first,
                shares_indices};
  const int64_t blocks = result.size() * result.width() / lookup.bytes;
  lookup.picks = blocks / lookup.tables;
  const auto kernel = last - first == 1   ? look_up_for<1>(lookup.bytes)
                      : last - first == 2 ? look_up_for<2>(lookup.bytes)
                                          : look_up_for<0>(lookup.bytes);
  node.steps.add({result, data, node.dense_input(1)}, [=, &threads = node.steps.threads()](Operands at) {
    threads.for_ranges(blocks, blocks * (lookup.bytes + 32),
                       [&](int64_t begin, int64_t end, int) { kernel(lookup, at, begin, end); });
  });
  return true;
}

bool gather(Lowering& node) {
  const size_t axis = gather_axis(node.op);
  return gather_as_view(node, axis) || add_lookup(node, axis, axis + 1, true);
}

bool gather_nd(Lowering& node) {
  const size_t batch = gather_batch_axes(node.op);
  const Dims& indices = node.input_dims(1);
  return std::equal(indices.begin(), indices.begin() + batch, node.input_dims(0).begin()) &&
         add_lookup(node, batch, batch + static_cast<size_t>(indices.back()), false);
}

bool unravel_index(Lowering& node) {
  const Tensor* given = node.op.constant(1);
  if (!given || node.op.element(0) != ElementType::int64 || !is_readable(given->element)) return false;
  std::vector<Divisor> dims;
  int64_t size = 1;
  for (int64_t axis = 0; axis < given->size(); ++axis) {
    const int64_t dim = given->integer(axis);
    if (dim < 1 || dim > INT32_MAX / size) return false;
    size *= dim;
    dims.emplace_back(dim);
  }
  const int64_t count = element_count(node.input_dims(0));
  node.steps.add({node.output(0), node.dense_input(0)}, [=, &threads = node.steps.threads()](Operands at) {
    threads.for_ranges(count, 8 * count * std::ssize(dims), [&](int64_t begin, int64_t end, int) {
      const std::span indices(reinterpret_cast<const int64_t*>(at[1]) + begin,
                              static_cast<size_t>(end - begin));
      if (unravel(reinterpret_cast<int64_t*>(at[0]) + begin, count, indices, dims)) return;
      const int64_t index =
          *std::ranges::find_if(indices, [&](int64_t each) { return each < 0 || each >= size; });
      throw CannotRun{fmt::format("index {} is out of range for an array of {} elements", index, size)};
    });
  });
  return true;
}

}  // namespace

bool gather_as_view(Lowering& node, size_t axis) {
  const Tensor* indices = node.known(1);
  if (!indices || !is_integer(indices->element) || node.known(0)) return false;
  const int64_t extent = node.input_dims(0)[axis];
  int64_t first = 0;
  int64_t step = 0;
  for (int64_t place = 0; place < indices->size(); ++place) {
    const int64_t index = eval::checked_index(indices->integer(place), extent, axis);
    if (place == 0) first = index;
    if (place == 1) step = index - first;
    if (index != first + place * step) return false;
  }
  const View data = node.input(0);
  const View picked = data.with(data.layout.sliced(axis, first, indices->size(), step));
  node.set_output(0, node.steps.reshaped(picked, node.op.output_dims(0)));
  return true;
}

bool strided_slice_as_view(Lowering& node) {
  const auto cuts = strided_slice_cuts(node.op);
  if (!cuts) return false;
  View view = node.input(0);
  for (const auto& [axis, window] : cuts->windows) {
    const int64_t count = window.count.offset();
    view.layout =
        view.layout.sliced(axis, window.start.offset(), count, count > 1 ? window.step.offset() : 1);
  }
  node.set_output(0, node.steps.reshaped(view, node.op.output_dims(0)));
  return true;
}

void add_gather_kernels(TunedKernels& kernels) {
  kernels.insert({{"Gather", gather},
                  {"GatherND", gather_nd},
                  {"shapewright.StridedSlice", strided_slice_as_view},
                  {"shapewright.UnravelIndex", unravel_index}});
}

}  // namespace shapewright::exec

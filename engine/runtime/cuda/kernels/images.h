// Kernels in which a thread makes one element of a dense image: pools, `Resize` and `RoiAlign`. Operand 0 is
// the result, and operand 1 the source.
#pragma once

#include <cfloat>

#include "engine/ops/spatial/boxes.h"
#include "engine/runtime/cuda/kernels/nest.h"

namespace shapewright::exec::gpu {

/// The source is dense. The nest gives an image's offset, and a window's index on each of three axes.
template <class T>
struct PoolWindows {
  struct Axis {
    int64_t extent = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_begin = 0;
    int64_t pad_end = 0;
  };

  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto window = nest.at(item);
    // Calls `visit(index, is_inside)` for each tap on an axis that is not past the padding.
    const auto each_tap = [&](int number, const auto& visit) {
      const Axis& axis = axes[number];
      int64_t index = window[number + 1] * axis.stride - axis.pad_begin;
      for (int64_t tap = 0; tap < axis.kernel; ++tap, index += axis.dilation) {
        const bool is_inside = index >= 0 && index < axis.extent;
        if (is_inside || index < axis.extent + axis.pad_end) visit(index, is_inside);
      }
    };
    T result = is_average ? 0 : -FLT_MAX;
    int64_t count = 0;
    each_tap(0, [&](int64_t z, bool has_z) {
      each_tap(1, [&](int64_t y, bool has_y) {
        each_tap(2, [&](int64_t x, bool has_x) {
          if (has_z && has_y && has_x) {
            const T value =
                load<T>(memory.at[1], window[0] + (z * axes[1].extent + y) * axes[2].extent + x, type);
            result = is_average ? result + value : count == 0 || value > result ? value : result;
            ++count;
          } else if (counts_padding) {
            ++count;
          }
        });
      });
    });
    store(memory.at[0], item, type, is_average && count > 0 ? result / static_cast<T>(count) : result);
  }

  Nest<4> nest;
  int64_t items;
  ElementType type;
  bool is_average;
  bool counts_padding;
  std::array<Axis, 3> axes{};
};

/// One pass of `Resize`. Operand 2 says where the taps of each output index start, and operands 3 and 4 have
/// their offsets and weights. The nest gives a line's offset in the source, and the output index.
template <class T>
struct Resample {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto place = nest.at(item);
    const int64_t begin = memory.element<int64_t>(2, place[1]);
    const int64_t end = memory.element<int64_t>(2, place[1] + 1);
    if (begin == end) return store(memory.at[0], item, type, extrapolated);
    const auto offset = [&](int64_t tap) { return place[0] + memory.element<int64_t>(3, tap); };
    if (begin + 1 == end)
      return move_unit(memory.at[0] + item * width, memory.at[1] + offset(begin) * width, width);
    // As a correction to the first tap, so that equal values stay exact.
    const T first = load<T>(memory.at[1], offset(begin), type);
    const T base = std::isfinite(first) ? first : 0;
    T sum = base;
    for (int64_t tap = begin; tap < end; ++tap)
      sum +=
          static_cast<T>(memory.element<double>(4, tap)) * (load<T>(memory.at[1], offset(tap), type) - base);
    store(memory.at[0], item, type, sum);
  }

  Nest<2> nest;
  int64_t items;
  ElementType type;
  int width;
  T extrapolated;
};

/// All is dense. Operand 2 has the boxes, and operand 3 the batch of each. The nest gives a box, a channel,
/// and a bin's row and column.
template <class T>
struct AlignBoxes {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto place = nest.at(item);
    const auto corner = [&](int number) { return load<float>(memory.at[2], 4 * place[0] + number, type); };
    const RoiAxis columns(corner(0), corner(2), bins[1], form);
    const RoiAxis rows(corner(1), corner(3), bins[0], form);
    const int64_t batch = memory.element<int64_t>(3, place[0]);
    if (!rows.is_valid || !columns.is_valid || batch < -dims[0] || batch >= dims[0]) return memory.decline();
    const int64_t start = ((batch < 0 ? batch + dims[0] : batch) * dims[1] + place[1]) * dims[2] * dims[3];
    const auto image = [&](int64_t offset) { return load<T>(memory.at[1], start + offset, type); };
    store(memory.at[0], item, type,
          pool_bin<T>(image, dims[2], dims[3], rows, place[2], columns, place[3], form.is_average));
  }

  Nest<4> nest;
  int64_t items;
  ElementType type;
  RoiAttributes form;
  std::array<int64_t, 4> dims;
  std::array<int64_t, 2> bins;
};

}  // namespace shapewright::exec::gpu

// Ops that pick elements by their values. All but TopK learn the size of their result as they run.
#include <algorithm>
#include <compare>

#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/numbers/ordering.h"

namespace shapewright::eval {
namespace {

Body top_k(Operands& operands) {
  const size_t axis = operands.axis(-1);
  const Lines lines(operands.dims(0), axis);
  const int64_t k = operands.output_dims(operands.op.has_output(0) ? 0 : 1)[axis];
  const uint64_t flip = operands.op.int_attribute("largest", 1) != 0 ? UINT64_MAX : 0;
  const auto input = operands.raw_input(0);
  const auto values = operands.raw_output(0);
  return [=, width = operands.width(), keys = SortKeys(operands, 0), indices = operands.output<int64_t>(1),
          scratch = operands.scratch<Ranked>(lines.extent)](const Buffers& buffers) {
    const std::span ranked(scratch(buffers), lines.extent);
    for (int64_t line = 0; line < lines.count(); ++line) {
      const int64_t start = lines.start(line);
      for (int64_t index = 0; index < lines.extent; ++index)
        ranked[index] = {keys.at(buffers, start + index * lines.inner) ^ flip, index};
      sort_first(ranked, k);
      for (int64_t place = 0; place < k; ++place) {
        const int64_t to = lines.start(line, k) + place * lines.inner;
        const int64_t index = ranked[place].index;
        if (values)
          copy_elements(values(buffers) + to * width, input(buffers) + (start + index * lines.inner) * width,
                        width);
        if (indices) indices(buffers)[to] = index;
      }
    }
  };
}

Body non_zero(Operands& operands) {
  Dims dims = operands.dims(0);
  if (dims.empty()) dims = {1};
  return [=, input = operands.input<Flag>(0), size = volume(dims),
          output = LateSlot(operands, 0)](const Buffers& buffers) {
    const Flag* flags = input(buffers);
    const int64_t count = size - std::count(flags, flags + size, 0);
    auto* out = reinterpret_cast<int64_t*>(output(buffers, count));
    for (int64_t position = 0; position < size; ++position) {
      if (flags[position] == 0) continue;
      for (int64_t axis = std::ssize(dims) - 1, rest = position; axis >= 0; rest /= dims[axis--])
        out[axis * count] = rest % dims[axis];
      ++out;
    }
  };
}

/// The input is flattened unless the op has an `axis`.
Lines lines_of(const Operands& operands) {
  if (operands.op.has_attribute("axis")) return {operands.dims(0), operands.axis(std::nullopt)};
  return {Dims{operands.count(0)}, 0};
}

/// Copies the slices at `picked` along the axis of `lines`.
void take(const std::byte* in, const Lines& lines, int64_t width, std::span<const int64_t> picked,
          std::byte* out) {
  const int64_t size = lines.inner * width;
  for (int64_t outer = 0; size > 0 && !picked.empty() && outer < lines.outer; ++outer) {
    for (const int64_t index : picked) {
      copy_elements(out, in + (outer * lines.extent + index) * size, size);
      out += size;
    }
  }
}

Body compress(Operands& operands) {
  const Lines lines = lines_of(operands);
  const int64_t length = std::min(lines.extent, operands.count(1));
  const auto input = operands.raw_input(0);
  return
      [=, width = operands.width(), condition = operands.input<Flag>(1),
       picked = operands.scratch<int64_t>(length), output = LateSlot(operands, 0)](const Buffers& buffers) {
        int64_t count = 0;
        for (int64_t index = 0; index < length; ++index) {
          if (condition(buffers)[index] != 0) picked(buffers)[count++] = index;
        }
        take(input(buffers), lines, width, std::span(picked(buffers), count), output(buffers, count));
      };
}

/// Orders the slices along an axis as words are ordered, element by element.
struct SliceOrder {
  SortKeys keys;
  Lines lines;

  std::strong_ordering compare(const Buffers& buffers, int64_t a, int64_t b) const {
    for (int64_t line = 0; line < lines.count(); ++line) {
      const auto order = keys.at(buffers, lines.start(line) + a * lines.inner) <=>
                         keys.at(buffers, lines.start(line) + b * lines.inner);
      if (std::is_neq(order)) return order;
    }
    return std::strong_ordering::equal;
  }

  /// Sorts the slices into `ranked`, each with the index of the first slice that equals it as its key.
  void group(const Buffers& buffers, std::span<Ranked> ranked) const {
    for (int64_t index = 0; Ranked & entry : ranked) entry.index = index++;
    std::sort(ranked.begin(), ranked.end(), [&](const Ranked& a, const Ranked& b) {
      const auto order = compare(buffers, a.index, b.index);
      return std::is_eq(order) ? a.index < b.index : std::is_lt(order);
    });
    for (size_t at = 0; at < ranked.size(); ++at) {
      const bool repeats = at > 0 && std::is_eq(compare(buffers, ranked[at - 1].index, ranked[at].index));
      ranked[at].key = repeats ? ranked[at - 1].key : static_cast<uint64_t>(ranked[at].index);
    }
  }
};

Body unique(Operands& operands) {
  const Lines lines = lines_of(operands);
  const bool sorted = operands.op.int_attribute("sorted", 1) != 0;
  const auto input = operands.raw_input(0);
  return [=, width = operands.width(), order = SliceOrder{SortKeys(operands, 0), lines},
          scratch = operands.scratch<Ranked>(lines.extent), firsts = operands.scratch<int64_t>(lines.extent),
          tallies = operands.scratch<int64_t>(lines.extent), values = LateSlot(operands, 0),
          indices = LateSlot(operands, 1), inverse = operands.output<int64_t>(2),
          counts = LateSlot(operands, 3)](const Buffers& buffers) {
    const std::span ranked(scratch(buffers), lines.extent);
    order.group(buffers, ranked);
    if (!sorted) sort_first(ranked, lines.extent);
    int64_t count = 0;
    for (const auto [first, index] : ranked) {
      if (first == static_cast<uint64_t>(index)) {
        firsts(buffers)[count] = index;
        tallies(buffers)[count++] = 0;
      }
      ++tallies(buffers)[count - 1];
      if (inverse) inverse(buffers)[index] = count - 1;
    }
    if (values) take(input(buffers), lines, width, std::span(firsts(buffers), count), values(buffers, count));
    if (indices) copy_elements(indices(buffers, count), firsts.place.in(buffers), sizeof(int64_t), count);
    if (counts) copy_elements(counts(buffers, count), tallies.place.in(buffers), sizeof(int64_t), count);
  };
}

}  // namespace

void add_selection_kernels(KernelTable& kernels) {
  kernels.add("TopK", top_k);
  kernels.add("NonZero", non_zero);
  kernels.add("Compress", compress, Accepts::whole_bytes);
  kernels.add("Unique", unique, Accepts::whole_bytes);
}

}  // namespace shapewright::eval

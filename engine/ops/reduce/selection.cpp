// Ops that pick elements by their values. All but TopK learn the size of their result as they run.
#include <fmt/core.h>

#include <algorithm>
#include <compare>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/ordering.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

void top_k(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_element(1, ElementType::int64);
  Shape shape = op.shape(0);
  Expr& extent = shape[TopKAttributes(op).axis];
  if (const auto k = op.opset() >= 10 ? scalar_operand(op, 1) : op.int_attribute("k")) {
    op.require(ge(*k, 0) && le(*k, extent),
               [&] { return fmt::format("cannot take the top {} of {}", to_string(*k), to_string(extent)); });
    extent = *k;
  } else {
    extent = op.fresh_size(Freshness::data, 0, extent);
  }
  op.set_shape(0, shape);
  op.set_shape(1, shape);
}

Body top_k_kernel(Operands& operands) {
  const TopKAttributes stated(operands.op);
  const Lines lines(operands.dims(0), stated.axis);
  const int64_t k = operands.output_dims(operands.op.has_output(0) ? 0 : 1)[stated.axis];
  const uint64_t flip = stated.largest ? UINT64_MAX : 0;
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

/// Whether each element of a value is other than 0, if they are the same in every run.
std::optional<std::vector<bool>> constant_truths(const Value& value) {
  std::vector<bool> truths;
  if (const Tensor* data = value.constant.get(); data && is_readable(data->element)) {
    for (int64_t index = 0; index < data->size(); ++index) truths.push_back(data->real(index) != 0);
    return truths;
  }
  if (!value.contents) return std::nullopt;
  for (const Element& element : *value.contents) {
    if (!real_of(element)) return std::nullopt;
    truths.push_back(element.numerator != 0);
  }
  return truths;
}

/// Whether a value that repeats one constant is other than 0. Exporters write `arange` as `NonZero` of ones.
std::optional<bool> uniform_truth(const Value& value) {
  const Node* producer = value.producer;
  if (producer && producer->is("ConstantOfShape")) {
    if (!producer->find_attribute("value")) return false;
    const auto* fill = producer->attribute<std::shared_ptr<const Tensor>>("value");
    if (fill && (*fill)->size() == 1 && is_readable((*fill)->element)) return (*fill)->real(0) != 0;
  } else if (producer && producer->is("Expand") && producer->input(0)) {
    const auto truths = constant_truths(*producer->input(0));
    if (truths && truths->size() == 1) return truths->front();
  }
  return std::nullopt;
}

/// How many of the first `most` elements of an input are not 0. A count that is known is stated as both
/// bounds, so the executor still leaves it to the kernel.
Expr count_nonzero(OpContext& op, size_t index, Expr most) {
  const Value& value = *op.node().input(index);
  std::optional<Expr> count;
  if (const auto truth = uniform_truth(value)) {
    count = *truth ? most : 0;
  } else if (const auto truths = constant_truths(value); truths && most.is_constant()) {
    count = std::count(truths->begin(), truths->begin() + std::min(std::ssize(*truths), most.offset()), true);
  }
  return op.fresh_size(Freshness::data, count.value_or(0), count.value_or(most));
}

void non_zero(OpContext& op) {
  if (!op.has_shape(0)) {
    return op.set_tensor(0, ElementType::int64,
                         {op.fresh_size(Freshness::unknown, 1), op.fresh_size(Freshness::data)});
  }
  const Shape& shape = op.shape(0);
  // ONNX Runtime treats a scalar as a vector of one element.
  op.set_tensor(0, ElementType::int64, {max(std::ssize(shape), 1), count_nonzero(op, 0, product(shape))});
}

Body non_zero_kernel(Operands& operands) {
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

/// The input as the op sees it, flattened unless it has an `axis`, and that axis.
std::pair<Shape, size_t> along_optional_axis(OpContext& op) {
  if (op.has_attribute("axis"))
    return {op.shape(0), OpContext::axis(op.int_attribute("axis"), op.shape(0).size())};
  return {{op.has_shape(0) ? product(op.shape(0)) : op.fresh_size(Freshness::unknown)}, 0};
}

Lines lines_of(Operands& operands) {
  const auto [shape, axis] = along_optional_axis(operands.op);
  return {constants_of(shape).value(), axis};
}

void compress(OpContext& op) {
  op.set_element(0, op.element(0));
  auto [shape, axis] = along_optional_axis(op);
  const Expr flags = op.has_shape(1) ? product(op.shape(1)) : op.fresh_size(Freshness::unknown);
  shape[axis] = count_nonzero(op, 1, min(shape[axis], flags));
  op.set_shape(0, shape);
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

Body compress_kernel(Operands& operands) {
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

/// Outputs: the values, where each first occurs, the value of each position, and how often each occurs.
void unique(OpContext& op) {
  op.set_element(0, op.element(0));
  for (size_t output = 1; output < 4; ++output) op.set_element(output, ElementType::int64);
  auto [shape, axis] = along_optional_axis(op);
  const Expr extent = shape[axis];
  shape[axis] = op.fresh_size(Freshness::data, min(extent, 1), extent);
  op.set_shape(0, shape);
  op.set_shape(1, {shape[axis]});
  op.set_shape(2, {extent});
  op.set_shape(3, {shape[axis]});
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

Body unique_kernel(Operands& operands) {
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

TopKAttributes::TopKAttributes(const OpContext& op)
    : axis(axis_attribute(op, -1, op.shape(0).size())),
      largest(op.int_attribute("largest", 1) != 0),
      sorted(op.int_attribute("sorted", 1) != 0) {}

OpList selection_ops() {
  static constexpr Op kOps[] = {
      {"TopK", top_k, top_k_kernel},
      {"NonZero", non_zero, non_zero_kernel, Trait::exact},
      {"Compress", compress, compress_kernel, Trait::moves_elements, Accepts::whole_bytes},
      {"Unique", unique, unique_kernel, Trait::none, Accepts::whole_bytes},
  };
  return kOps;
}

}  // namespace shapewright

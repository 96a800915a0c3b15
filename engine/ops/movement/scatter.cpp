// Ops that write at indices which are data.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/movement/gather.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/operands.h"
#include "engine/ops/symbolic/small_tensor.h"

namespace shapewright {

using namespace eval;

namespace {

enum class Reduction : uint8_t { none, add, multiply, maximum, minimum, mean };

Reduction reduction_of(const OpContext& op) {
  if (op.opset() >= 29 && op.string_attribute("reduction", "none") == "mean") return Reduction::mean;
  return static_cast<Reduction>(choice_attribute(op, "reduction", {"none", "add", "mul", "max", "min"}));
}

/// Sets the contents of a scatter whose update at an index goes to `target` of that index.
void scatter_contents(OpContext& op,
                      const std::function<std::optional<Index>(
                          const SmallTensor& data, const SmallTensor& indices, const Index&)>& target) try {
  auto data = small_or_unknown_input(op, 0);
  const auto indices = small_input(op, 1);
  const auto updates = small_or_unknown_input(op, 2);
  if (!data || !indices || !updates) return;
  const Reduction reduction = reduction_of(op);
  const ElementArithmetic arithmetic(op, op.element(0));
  std::vector<bool> written(data->elements.size());
  bool followed = true;
  for_each_index(updates->dims, [&](const Index& index) {
    const auto place = target(*data, *indices, index);
    followed = followed && place;
    if (!place) return;
    const size_t position = data->position(*place);
    Element& element = data->elements[position];
    const Element& update = updates->at(index);
    // The order of two updates of one element is open, so it matters unless they are integers that combine.
    const bool races = written[position] && (reduction == Reduction::none || is_float(op.element(0)));
    written[position] = true;
    element = races                              ? Element{}
              : reduction == Reduction::none     ? update
              : reduction == Reduction::add      ? arithmetic.add(element, update)
              : reduction == Reduction::multiply ? arithmetic.multiply(element, update)
              : reduction == Reduction::minimum  ? minimum(element, update)
              : reduction == Reduction::maximum  ? maximum(element, update)
                                                 : Element{};
  });
  if (followed) fill_contents(op, op.shape(0), [&](const Index& index) { return data->at(index); });
} catch (const ExprOverflow&) {
  return;  // the contents are not followed
}

void scatter_elements(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(1) || !op.has_shape(2)) return;
  const size_t axis = elements_axis(op);
  require_shape(op, 2, op.shape(1));
  require_indices_within(op, op.shape(0)[axis]);
  scatter_contents(op, [&](const SmallTensor& data, const SmallTensor& indices, Index index) {
    const auto place = fixed_place(indices.at(index), data.dims[axis]);
    index[axis] = place.value_or(0);
    return place ? std::optional(index) : std::nullopt;
  });
}

void scatter_nd(OpContext& op) {
  like_first_input(op);
  if (!op.has_shape(1) || !op.has_shape(2) || !op.shape(1, 1, SIZE_MAX).back().is_constant()) return;
  const size_t rows = op.shape(1).size() - 1;
  const size_t depth = index_depth(op, 0);
  require_shape(op, 2, joined(part(op.shape(1), 0, rows), part(op.shape(0), depth)));
  for (size_t axis = 0; axis < depth; ++axis) require_indices_within(op, op.shape(0)[axis], {axis, depth});
  scatter_contents(op, [&](const SmallTensor& data, const SmallTensor& indices, const Index& index) {
    const auto front = addressed(data, {}, indices, part(index, 0, rows));
    return front ? std::optional(joined(*front, part(index, rows))) : std::nullopt;
  });
}

Body scatter_replacing(Operands& operands, const Addressing& runs) {
  const auto data = operands.raw_input(0);
  const auto updates = operands.raw_input(2);
  const auto output = operands.raw_output();
  return [=, width = operands.width(), count = operands.count(0)](const Buffers& buffers) {
    runs.compute(buffers);
    copy_elements(output(buffers), data(buffers), width, count);
    const int64_t size = runs.run_length * width;
    for (int64_t run = 0; run < runs.count; ++run) {
      copy_elements(output(buffers) + runs.offsets(buffers)[run] * size, updates(buffers) + run * size, size);
    }
  };
}

template <class T>
Body scatter_reducing(Operands& operands, const Addressing& runs, T (*combine)(T, T)) {
  return [=, data = operands.input<T>(0), updates = operands.input<T>(2), output = operands.output<T>(),
          count = operands.count(0)](const Buffers& buffers) {
    runs.compute(buffers);
    std::copy_n(data(buffers), count, output(buffers));
    for (int64_t run = 0; run < runs.count; ++run) {
      T* target = output(buffers) + runs.offsets(buffers)[run] * runs.run_length;
      std::transform(target, target + runs.run_length, updates(buffers) + run * runs.run_length, target,
                     combine);
    }
  };
}

/// The old value counts as one of the terms. Their sum may leave T's range, though their mean cannot.
template <class T>
Body scatter_averaging(Operands& operands, const Addressing& runs) {
  using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
  const int64_t count = operands.count(0);
  return [=, data = operands.input<T>(0), updates = operands.input<T>(2), output = operands.output<T>(),
          scratch = operands.scratch<int64_t>(runs.count)](const Buffers& buffers) {
    runs.compute(buffers);
    std::copy_n(data(buffers), count, output(buffers));
    const int64_t* offsets = runs.offsets(buffers);
    const std::span order(scratch(buffers), runs.count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t run) { return std::pair(offsets[run], run); });
    for (auto first = order.begin(), last = first; first != order.end(); first = last) {
      last = std::find_if(first, order.end(), [&](int64_t run) { return offsets[run] != offsets[*first]; });
      T* target = output(buffers) + offsets[*first] * runs.run_length;
      const Sum terms = last - first + 1;
      for (int64_t at = 0; at < runs.run_length; ++at) {
        Sum sum = target[at];
        for (const int64_t run : std::span(first, last)) sum += updates(buffers)[run * runs.run_length + at];
        if (std::is_integral_v<T> && sum < 0) sum -= terms - 1;  // so that the quotient is rounded down
        target[at] = static_cast<T>(sum / terms);
      }
    }
  };
}

template <Addressing (*Address)(Operands&)>
Body scatter_by(Operands& operands) {
  const Addressing runs = Address(operands);
  operands.require_count(2, runs.count * runs.run_length);
  const Reduction reduction = reduction_of(operands.op);
  if (reduction == Reduction::mean) {
    if (operands.op.element(0) == ElementType::boolean) throw CannotRun{"there is no mean of bools"};
    return by_wide_type(operands.op.element(0),
                        [&]<class T>(T) { return scatter_averaging<T>(operands, runs); });
  }
  if (reduction == Reduction::none) return scatter_replacing(operands, runs);
  return by_wide_type(operands.op.element(0), [&]<class T>(T) {
    const std::array combiners{add<T>, multiply<T>, eval::maximum<T>, eval::minimum<T>};
    return scatter_reducing(operands, runs, combiners[static_cast<size_t>(reduction) - 1]);
  });
}

/// Writes each batch's update into its cache, at that batch's position on the sequence axis.
Body tensor_scatter(Operands& operands) {
  const Dims dims = operands.dims(0);
  const size_t axis = axis_attribute(operands.op, -2, dims.size());
  if (axis == 0 || operands.dims(1).size() != dims.size())
    throw CannotRun{"its update does not fit its cache"};
  const Lines lines(dims, axis);
  const int64_t length = operands.dims(1)[axis];
  operands.require_count(1, lines.count() * length);
  const bool circular = choice_attribute(operands.op, "mode", {"linear", "circular"}) == 1;
  const auto cache = operands.raw_input(0);
  const auto update = operands.raw_input(1);
  const auto output = operands.raw_output();
  return [=, size = lines.inner * operands.width(),
          starts = operands.optional_input<int64_t>(2, dims[0])](const Buffers& buffers) {
    copy_elements(output(buffers), cache(buffers), size, lines.outer * lines.extent);
    for (int64_t outer = 0; outer < lines.outer; ++outer) {
      const int64_t start = starts ? starts(buffers)[outer / (lines.outer / dims[0])] : 0;
      if (start < 0 || (!circular && start > lines.extent - length)) {
        throw CannotRun{fmt::format("{} positions from {} leave a cache of {}", length, start, lines.extent)};
      }
      for (int64_t step = 0; step < length; ++step) {
        const int64_t position = (start % lines.extent + step) % lines.extent;
        copy_elements(output(buffers) + (outer * lines.extent + position) * size,
                      update(buffers) + (outer * length + step) * size, size);
      }
    }
  };
}

}  // namespace

OpList scatter_ops() {
  static constexpr Op kOps[] = {
      {"Scatter", scatter_elements, scatter_by<by_element>, Trait::indexed, Accepts::fixed_width},
      {"ScatterElements", scatter_elements, scatter_by<by_element>, Trait::indexed, Accepts::fixed_width},
      {"ScatterND", scatter_nd, scatter_by<by_tuple>, Trait::indexed, Accepts::fixed_width},
      {"TensorScatter", like_first_input, tensor_scatter, Trait::none, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright

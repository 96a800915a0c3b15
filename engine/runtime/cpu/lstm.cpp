// The LSTM that exporters write: default activations, no peepholes, no clipping, sequences of full length.
#include <fmt/core.h>

#include <cmath>

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/product.h"
#include "engine/runtime/cpu/quantized/products.h"
#include "engine/runtime/cpu/simd/rows.h"
#include "engine/runtime/cpu/tiles.h"

namespace shapewright::exec {
namespace {

/// The time steps of one direction.
struct Recurrence {
  /// `states` is `[time, directions, batch, hidden]`. `gates` holds the input's part of them, and is spoilt.
  void operator()(int64_t direction, float* states, float* last, float* cell, float* gates,
                  const float* panels) const {
    const int64_t size = batch * hidden;
    const int64_t width = products.panel_width;
    for (int64_t step = 0; step < time; ++step) {
      const int64_t now = is_reverse || direction == 1 ? time - 1 - step : step;
      float* own = gates + now * 4 * size;
      if (quantizes) round_to_own_scale({last, static_cast<size_t>(size)});
      for (int64_t column = 0; column < 4 * hidden; column += width) {
        products.multiply({own + column,
                           4 * hidden,
                           {last, hidden, 1},
                           panels + column * hidden,
                           width,
                           batch,
                           std::min(width, 4 * hidden - column),
                           hidden,
                           true});
      }
      for (int64_t row = 0; row < size; row += hidden)
        advance({last + row, static_cast<size_t>(hidden)}, cell + row, own + 4 * row);
      std::copy_n(last, size, states + (now * directions + direction) * size);
    }
  }

  int64_t time;
  int64_t directions;
  int64_t batch;
  int64_t hidden;
  bool is_reverse;
  bool quantizes;
  ProductKernels products = product_kernels();
  decltype(RowKernels::advance_cell) advance = row_kernels().advance_cell;
};

/// The panels of one direction of input 1 or 2, which has `depth` numbers for each gate.
Panelled weights_of(Lowering& node, const Recurrence& form, size_t input, int64_t depth, int64_t direction) {
  const int64_t gates = 4 * form.hidden;
  const auto part = [&](SegmentBuilder& steps, const View& all, const Dims& dims) {
    const View whole = sized(steps, all, {form.directions, element_count(dims)});
    return steps.reshaped(whole.with(whole.layout.sliced(0, direction, 1)), dims);
  };
  const View panels = node.prepared(
      fmt::format("{} {}", input, direction),
      {&node.required(input), node.operand(6 + 2 * input), node.operand(7 + 2 * input)},
      [&](SegmentBuilder& steps, std::span<const View> given) {
        if (!form.quantizes)
          return add_panels(steps,
                            converted(steps, part(steps, given[0], {gates, depth}).swapped_with_last(0)));
        const auto numbers = [&](const View& all) {
          return part(steps, all, {all.size() == form.directions ? 1 : gates});
        };
        return add_panels(
            steps, add_map(steps, Map::dequantize,
                           {part(steps, given[0], {depth, gates}), numbers(given[1]), numbers(given[2])}));
      });
  return {panels, {}, depth, gates};
}

/// All that the gates get from the input and the biases.
View add_input_gates(Lowering& node, const Recurrence& form, const View& input, int64_t direction) {
  SegmentBuilder& steps = node.steps;
  View gates = add_product(steps, input, weights_of(node, form, 1, input.dims().back(), direction));
  const auto biases = optional_input(node, 3, {2 * form.directions, 4 * form.hidden});
  for (int64_t row = 2 * direction; biases && row < 2 * direction + 2; ++row)
    gates = add_map(steps, Map::add, {gates, biases->with(biases->layout.sliced(0, row, 1))});
  return gates;
}

bool lstm(Lowering& node) {
  OpContext& op = node.op;
  const RecurrentAttributes stated(op);
  const bool quantizes = !op.node().is("LSTM");
  if (!is_narrow_float(op.element(0)) || op.has_input(4) || op.has_input(7) ||
      op.has_attribute("activations") || op.has_attribute("clip") ||
      op.int_attribute("input_forget", 0) != 0 || stated.batch_first || has_empty_operand(node)) {
    return false;
  }
  SegmentBuilder& steps = node.steps;
  const View all = steps.temporary(ElementType::float32, node.op.output_dims(0));
  const Recurrence form{all.dims()[0], all.dims()[1],     all.dims()[2],
                        all.dims()[3], stated.is_reverse, quantizes};
  const auto state = [&](size_t index) {
    const View view = steps.temporary(ElementType::float32, {form.directions, form.batch, form.hidden});
    steps.copy(view, converted(steps, optional_input(node, index, view.dims()).value_or(steps.scalar(0))));
    return view;
  };
  std::vector<View> views{all, state(5), state(6)};
  const View input =
      quantizes ? add_dequantization(steps, add_dynamic_quantization(steps, node.input(0))) : node.input(0);
  for (int64_t direction = 0; direction < form.directions; ++direction)
    views.insert(views.end(), {add_input_gates(node, form, input, direction),
                               weights_of(node, form, 2, form.hidden, direction).bytes});
  steps.add(views, [form, size = form.batch * form.hidden, &threads = steps.threads()](Operands at) {
    threads.for_ranges(form.directions, 8 * form.directions * form.time * size * form.hidden,
                       [&](int64_t begin, int64_t end, int) {
                         for (int64_t way = begin; way < end; ++way)
                           form(way, floats(at[0]), floats(at[1]) + way * size, floats(at[2]) + way * size,
                                floats(at[3 + 2 * way]), floats(at[4 + 2 * way]));
                       });
  });
  return set_result(node, all) && set_result(node, views[1], 1) && set_result(node, views[2], 2);
}

}  // namespace

void add_lstm_kernels(TunedKernels& kernels) {
  kernels.insert({{"LSTM", lstm}, {"com.microsoft.DynamicQuantizeLSTM", lstm}});
}

}  // namespace shapewright::exec

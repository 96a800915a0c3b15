// The LSTM that exporters write: default activations, no peepholes, no clipping, sequences of full length.
#include "engine/runtime/cpu/blas.h"
#include "engine/runtime/cpu/elementwise.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

/// One time step of one direction. The gates are input, output, forget and cell, side by side in each row.
class Cell {
 public:
  Cell(int64_t batch, int64_t hidden)
      : hidden_(hidden),
        gates_(Layout::dense({batch, 4 * hidden})),
        gate_(gates_.sliced(1, 0, hidden)),
        state_(Layout::dense({batch, hidden})),
        recur_(gates_, state_, Layout::dense({1, 4 * hidden, hidden}).swapped(1, 2), 1, 1),
        open_(map_kernel(Map::sigmoid), {gates_.sliced(1, 0, 3 * hidden), gates_.sliced(1, 0, 3 * hidden)}),
        propose_(map_kernel(Map::tanh), {gate_, gate_}),
        forget_(map_kernel(Map::multiply), {state_, state_, gate_}),
        store_(map_kernel(Map::multiply_add), {state_, gate_, gate_, state_}),
        squash_(map_kernel(Map::tanh), {state_, state_}) {}

  /// `gates` holds the input's part of them, and is spoilt.
  void operator()(float* next, float* cell, float* gates, const float* previous, const float* weights) const {
    const auto call = [](const MapCall& map, auto*... operands) {
      map(std::array{reinterpret_cast<std::byte*>(operands)...}.data());
    };
    recur_(gates, previous, weights);
    call(open_, gates, gates);
    call(propose_, gates + 3 * hidden_, gates + 3 * hidden_);
    call(forget_, cell, cell, gates + 2 * hidden_);
    call(store_, cell, gates, gates + 3 * hidden_, cell);
    call(squash_, next, cell);
    call(forget_, next, next, gates + hidden_);
  }

 private:
  int64_t hidden_;
  Layout gates_, gate_, state_;
  Product recur_;
  MapCall open_, propose_, forget_, store_, squash_;
};

/// `[directions, time * batch, 4 * hidden]`: all that the gates get from the input and the biases.
View add_input_gates(Lowering& node) {
  SegmentBuilder& steps = node.steps;
  const Dims& input = node.input_dims(0);
  const View weights = node.input(1);
  const int64_t directions = weights.dims()[0];
  const int64_t width = weights.dims()[1];
  View gates = steps.temporary(ElementType::float32, {directions, input[0] * input[1], width});
  if (node.op.has_input(3)) {
    const View biases = steps.reshaped(node.input(3), {directions, 2, width});
    add_map(steps, Map::add,
            {gates, biases.with(biases.layout.sliced(1, 0, 1)), biases.with(biases.layout.sliced(1, 1, 1))});
  }
  add_product(steps, gates, steps.reshaped(node.input(0), {input[0] * input[1], input[2]}),
              weights.with(weights.layout.swapped(1, 2)), 1, node.op.has_input(3) ? 1 : 0);
  return gates;
}

bool lstm(Lowering& node) {
  OpContext& op = node.op;
  const RecurrentAttributes form(op);
  if (!node.is_float32() || op.has_input(4) || op.has_input(7) || op.has_attribute("activations") ||
      op.has_attribute("clip") || op.int_attribute("input_forget", 0) != 0 || form.batch_first) {
    return false;
  }
  SegmentBuilder& steps = node.steps;
  const View gates = add_input_gates(node);
  const View all = node.output(0);
  const int64_t time = all.dims()[0], directions = all.dims()[1], batch = all.dims()[2],
                hidden = all.dims()[3];
  const View last = steps.temporary(ElementType::float32, {directions, batch, hidden});
  const View cell = steps.temporary(ElementType::float32, last.dims());
  steps.copy(last, op.has_input(5) ? node.input(5) : steps.scalar(0));
  steps.copy(cell, op.has_input(6) ? node.input(6) : steps.scalar(0));
  steps.add({all, last, cell, gates, node.dense_input(2)}, [=, advance = Cell(batch, hidden),
                                                            size = batch * hidden,
                                                            &threads = steps.threads()](Operands at) {
    threads.for_ranges(directions, directions * time * size * hidden, [&](int64_t begin, int64_t end, int) {
      for (int64_t direction = begin; direction < end; ++direction) {
        const float* previous = floats(at[1]) + direction * size;
        for (int64_t step = 0; step < time; ++step) {
          const int64_t now = form.is_reverse || direction == 1 ? time - 1 - step : step;
          float* next = floats(at[0]) + (now * directions + direction) * size;
          advance(next, floats(at[2]) + direction * size, floats(at[3]) + (direction * time + now) * 4 * size,
                  previous, floats(at[4]) + direction * 4 * hidden * hidden);
          previous = next;
        }
        std::copy_n(previous, size, floats(at[1]) + direction * size);
      }
    });
  });
  if (op.has_output(1)) node.set_output(1, last);
  if (op.has_output(2)) node.set_output(2, cell);
  return true;
}

}  // namespace

void add_lstm_kernels(TunedKernels& kernels) { kernels.emplace("LSTM", lstm); }

}  // namespace shapewright::exec

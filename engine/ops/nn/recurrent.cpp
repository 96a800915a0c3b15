// `RNN`, `GRU` and `LSTM`.
#include <fmt/core.h>

#include "engine/ir/error.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

int64_t direction_count(const OpContext& op) {
  const std::string direction = op.string_attribute("direction", "forward");
  if (direction == "forward" || direction == "reverse") return 1;
  if (direction == "bidirectional") return 2;
  throw CannotRun{fmt::format("direction '{}' is not known", printable(direction))};
}

/// Inputs: X, W, R, B, the lengths, the first hidden and cell states, and the peepholes.
void recur(OpContext& op, int64_t gates) {
  for (size_t output = 0; output < op.output_count(); ++output) op.set_element(output, op.element(0));
  const bool batch_first = op.int_attribute("layout", 0) != 0;
  const Shape input = shape_of_rank(op, 0, 3);
  const Expr steps = input[batch_first ? 1 : 0];
  const Expr batch = input[batch_first ? 0 : 1];
  const int64_t directions = direction_count(op);
  const Expr hidden =
      op.has_attribute("hidden_size") ? positive_attribute(op, "hidden_size") : shape_of_rank(op, 2, 3)[2];
  const Shape state = batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};

  if (op.node().domain.empty()) {  // the quantised LSTM stores its weights transposed
    expect_shape(op, 1, {directions, gates * hidden, input[2]});
    expect_shape(op, 2, {directions, gates * hidden, hidden});
  }
  require_shape(op, 3, {directions, 2 * gates * hidden});
  require_shape(op, 4, {batch});
  require_shape(op, 5, state);
  require_shape(op, 6, state);
  require_shape(op, 7, {directions, 3 * hidden});

  op.set_shape(
      0, batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  op.set_shape(1, state);
  op.set_shape(2, state);
}

}  // namespace

void add_recurrent_ops(OpRegistry& ops) {
  const auto lstm = [](OpContext& op) { recur(op, 4); };
  ops.add("RNN", [](OpContext& op) { recur(op, 1); });
  ops.add("GRU", [](OpContext& op) { recur(op, 3); });
  ops.add("LSTM", lstm);
  ops.add("DynamicQuantizeLSTM", lstm, kMicrosoftDomain);
}

}  // namespace shapewright

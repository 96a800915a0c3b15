// TFLite's fused recurrent layers. Each gives its output, and then its new state.
//
// ONNX's own `LSTM` cannot clip the cell, as every converted Keras layer does, nor round the state. So the
// steps are a `Scan`.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// Weights are [outputs, inputs].
sw::Value linear(Builder& to, const sw::Value& rows, const sw::Value& weights, const sw::Value& bias = {}) {
  return to.op("Gemm", bias ? Values{rows, weights, bias} : Values{rows, weights}, {{"transB", 1}});
}

/// What input 0 adds to each step, for all steps at once.
sw::Value weighted_inputs(Builder& to, const Call& call, const sw::Value& weights, const sw::Value& bias) {
  if (call.rank(0) == 2) return linear(to, call.input(0), weights, bias);
  if (call.rank(0) != 3) throw sw::Error("input 0 must have 2 or 3 axes");
  const sw::Value sequence = call.value_of(call.stored(0));
  const sw::Value rows = call.value_of(*call.in_place_of(0, {to.op("Flatten", {sequence}, {{"axis", 2}})}));
  const sw::Value product = linear(to, rows, weights, bias);
  const sw::Value shape = to.join({to.op("Shape", {sequence}, {{"end", 2}}), to.extent(product, 1)});
  return to.op("Reshape", {product, shape}, {{"allowzero", 1}});
}

/// A limit of 0 is none.
sw::Value clipped(Builder& to, const sw::Value& value, float limit) {
  return limit > 0 ? to.op("Clip", {value, to.scalar(-limit, float32), to.scalar(limit, float32)}) : value;
}

/// An input that is state. It goes from step to step as it is stored.
struct State {
  State(const Call& call, size_t index)
      : scheme(call.operand(index).integers ? &call.operand(index).quantization : nullptr),
        first(call.value_of(call.stored(index))) {}

  sw::Value real(Builder& to, const sw::Value& value) const {
    return scheme ? dequantize(to, value, *scheme) : value;
  }
  sw::Value stored(Builder& to, const sw::Value& value) const {
    return scheme ? quantize(to, value, *scheme, first.element()) : value;
  }
  /// LiteRT counts only its elements.
  sw::Value in_rows(Builder& to, const sw::Dim& width) const {
    if (!width.constant() || width == 0)
      throw sw::Error("its weights must have a fixed shape that is not empty");
    const bool fits = first.has_shape() && first.shape().size() == 2 && first.shape()[1] == width;
    return fits ? first : to.op("Reshape", {first, to.list({-1, *width.constant()})});
  }
  sw::Value shaped_as_first(Builder& to, const sw::Value& rows) const {
    const bool fits = !first.has_shape() || first.shape().size() == 2;
    return fits ? rows : to.op("Reshape", {rows, to.op("Shape", {first})});
  }

  const Quantization* scheme;
  sw::Value first;
};

/// From one step's input and the states to the new states, of which the first is the step's output.
using Step = std::function<Values(Builder&, const sw::Value&, const Values&)>;

/// Gives the outputs of all steps, and then the last states.
Values run_steps(Builder& to, const Call& call, const sw::Value& inputs, Values states, bool backward,
                 const Step& step) {
  const bool has_time = inputs.shape().size() == 3;
  const int64_t time = call.flag("time_major", true) ? 0 : 1;
  const int64_t batch = has_time ? 1 - time : 0;
  // The file's state is for a batch of one if the batch is left open.
  for (sw::Value& state : states) {
    if (state.shape()[0] != inputs.shape()[batch])
      state = to.op("Expand", {state, to.join({to.extent(inputs, batch), to.list({1})})});
  }
  if (!has_time || inputs.shape()[time] == 1) {
    Values results = step(to, has_time ? to.op("Squeeze", {inputs, to.list({time})}) : inputs, states);
    results.insert(results.begin(),
                   has_time ? to.op("Unsqueeze", {results[0], to.list({time})}) : results[0]);
    return results;
  }
  Builder inner = to.subgraph();
  Values carried;
  for (const sw::Value& state : states)
    carried.push_back(inner.input("state", state.element(), fixed_dims(state)));
  Integers dims = fixed_dims(inputs).value();
  dims.erase(dims.begin() + time);
  const Values next = step(inner, inner.input("step", float32, dims), carried);
  for (const sw::Value& state : next) inner.output(state);
  inner.output(next[0]);
  states.push_back(inputs);
  Attributes attributes{{"body", inner.graph()}, {"num_scan_inputs", 1}};
  if (time != 0)
    attributes.insert(attributes.end(), {{"scan_input_axes", {time}}, {"scan_output_axes", {time}}});
  if (backward)
    attributes.insert(attributes.end(), {{"scan_input_directions", {1}}, {"scan_output_directions", {1}}});
  Values results = to.ops("Scan", states, states.size(), attributes);
  std::rotate(results.begin(), results.end() - 1, results.end());
  return results;
}

sw::Shape matrix_shape(const Call& call, size_t index) {
  if (call.rank(index) != 2) throw sw::Error("input " + std::to_string(index) + " must have 2 axes");
  return call.shape(index);
}

/// `count` inputs from `first` on, which have one shape, joined along axis 0. Null unless they are stored
/// integers, each with one scale. Each row of the result has its own.
Operand* joined_integers(const Call& call, size_t first, size_t count) {
  std::string bytes;
  Quantization rows;
  const std::optional<sw::Tensor>& model = call.stored(first).data;
  for (size_t index = first; index < first + count; ++index) {
    const Operand& part = *call.as_reals(index);
    const std::optional<sw::Tensor>& data = call.stored(index).data;
    if (!part.integers || !part.quantization.is_per_tensor() || !data || data->dims.empty() ||
        data->dims != model->dims || data->element != model->element)
      return nullptr;
    bytes.append(reinterpret_cast<const char*>(data->bytes.data()), data->bytes.size());
    rows.scales.insert(rows.scales.end(), data->dims[0], part.quantization.scales[0]);
    rows.zeros.insert(rows.zeros.end(), data->dims[0], part.quantization.zeros[0]);
  }
  Integers dims = model->dims;
  dims[0] = std::ssize(rows.scales);
  return call.hold(
      {.integers = call.hold({{}, owning(model->element, dims, std::move(bytes))}), .quantization = rows});
}

/// One direction of an LSTM. Its inputs come in groups, with one for each gate.
class Lstm {
 public:
  Lstm(const Call& call, size_t weights, size_t state, size_t norms)
      : call_(call),
        weights_(weights),
        norms_(norms),
        hidden_(call, state),
        cell_(call, state + 1),
        first_gate_(call.has(weights) ? kInput : kForget),
        recurrence_(stacked_weights(weights + kRecurrences)) {
    for (const Gate gate : {kInput, kForget, kOutput}) {
      const size_t index = weights + kPeepholes + std::min<size_t>(gate, 2);
      if (call.has(index)) peepholes_[gate] = call.input(index);
    }
    for (size_t gate = first_gate_; is_normalised() && gate <= kOutput; ++gate) {
      gains_[gate] = call.input(norms + gate);
      shifts_[gate] = call.real_input(weights + kBiases + gate);
    }
    if (call.has(weights + kProjection)) projection_ = call.input(weights + kProjection);
    if (call.has(weights + kProjection + 1)) projection_bias_ = call.real_input(weights + kProjection + 1);
  }

  Values run(Builder& to, bool backward) const {
    const sw::Value weights = stacked_weights(weights_);
    const sw::Value bias = is_normalised() ? sw::Value() : stacked_bias();
    const sw::Value inputs = saturated(to, weighted_inputs(to, call_, weights, bias));
    const sw::Dim cells = matrix_shape(call_, weights_ + kOutput)[0];
    const sw::Dim width = projection_ ? matrix_shape(call_, weights_ + kProjection)[0] : cells;
    Values results = run_steps(to, call_, inputs, {hidden_.in_rows(to, width), cell_.in_rows(to, cells)},
                               backward, std::bind_front(&Lstm::step, this));
    return {results[0], hidden_.shaped_as_first(to, results[1]), cell_.shaped_as_first(to, results[2])};
  }

 private:
  enum Gate : uint8_t { kInput, kForget, kCell, kOutput };
  static constexpr size_t kRecurrences = 4, kPeepholes = 8, kBiases = 11, kProjection = 15;

  bool is_normalised() const { return call_.has(norms_ + kOutput); }

  sw::Value stacked(const std::function<sw::Value(Gate)>& part) const {
    Values parts;
    for (int gate = first_gate_; gate <= kOutput; ++gate) parts.push_back(part(static_cast<Gate>(gate)));
    return call_.builder.join(parts);
  }

  Operand* stacked_integers(size_t group) const {
    return joined_integers(call_, group + first_gate_, kOutput + 1 - first_gate_);
  }

  sw::Value stacked_weights(size_t group) const {
    Operand* integers = stacked_integers(group);
    return integers ? call_.value_of(*integers)
                    : stacked([&](Gate gate) { return call_.input(group + gate); });
  }

  sw::Value stacked_bias() const {
    Call product = call_;
    product.operands = {&call_.operand(0), stacked_integers(weights_), stacked_integers(weights_ + kBiases)};
    if (!product.operand(0).integers || !product.has(1) || !product.has(2))
      return stacked([&](Gate gate) { return call_.bias(weights_ + kBiases + gate, 0, weights_ + gate); });
    product.operands[2] = product.operands[2]->integers;
    return product.bias(2, 0, 1);
  }

  /// The integer kernel holds each result in int16. Rounding them here too lets a back end do without floats.
  sw::Value in_int16(Builder& to, const sw::Value& value, float scale) const {
    const Quantization scheme{{scale}, {0}};
    return cell_.scheme ? dequantize(to, quantize(to, value, scheme, int16), scheme) : value;
  }
  sw::Value as_fraction(Builder& to, const sw::Value& value) const { return in_int16(to, value, 0x1p-15F); }
  sw::Value as_cell(Builder& to, const sw::Value& value) const {
    return cell_.real(to, cell_.stored(to, value));
  }
  /// A term of a gate, or a sum of them.
  sw::Value saturated(Builder& to, const sw::Value& sum) const {
    return is_normalised() ? sum : in_int16(to, sum, 0x1p-12F);
  }

  /// The integer kernel has no choice.
  sw::Value squashed(Builder& to, const sw::Value& value) const {
    return cell_.scheme ? as_fraction(to, to.op("Tanh", {value})) : activated(to, call_, value);
  }

  sw::Value gate_of(Builder& to, Gate gate, const Values& sums, const sw::Value& cell) const {
    sw::Value sum = sums[gate - first_gate_];
    if (peepholes_[gate])
      sum = saturated(to, to.op("Add", {sum, saturated(to, to.op("Mul", {cell, peepholes_[gate]}))}));
    if (gains_[gate])
      sum = to.op("LayerNormalization", {sum, gains_[gate], shifts_[gate]}, {{"epsilon", 1e-8F}});
    return gate == kCell ? squashed(to, sum) : as_fraction(to, to.op("Sigmoid", {sum}));
  }

  Values step(Builder& to, const sw::Value& input, const Values& states) const {
    const int64_t gates = kOutput + 1 - first_gate_;
    const sw::Value before = hidden_.real(to, states[0]);
    const sw::Value recurrent =
        call_.flag("diagonal_recurrent_tensors")
            ? to.op("Mul", {to.op("Tile", {before, to.list({1, gates})}), recurrence_})
            : linear(to, before, recurrence_);
    // LiteRT saturates only the sum, which a term of up to twice its range can bring back.
    const sw::Value sum =
        to.op("Add", {input, is_normalised() ? recurrent : in_int16(to, recurrent, 0x1p-11F)});
    const Values sums = to.ops("Split", {saturated(to, sum)}, gates, {{"axis", 1}, {"num_outputs", gates}});
    sw::Value cell = cell_.real(to, states[1]);
    const sw::Value kept = gate_of(to, kForget, sums, cell);
    const sw::Value taken = first_gate_ == kInput
                                ? gate_of(to, kInput, sums, cell)
                                : as_fraction(to, to.op("Sub", {to.scalar(1, float32), kept}));
    const sw::Value gained = as_cell(to, to.op("Mul", {taken, gate_of(to, kCell, sums, cell)}));
    cell = to.op("Add", {as_cell(to, to.op("Mul", {kept, cell})), gained});
    const sw::Value next_cell = cell_.stored(to, clipped(to, cell, call_.real("cell_clip", 0)));
    cell = cell_.real(to, next_cell);
    sw::Value hidden = to.op("Mul", {gate_of(to, kOutput, sums, cell), squashed(to, cell)});
    if (projection_)
      hidden = clipped(to, linear(to, hidden, projection_, projection_bias_), call_.real("proj_clip", 0));
    return {hidden_.stored(to, hidden), next_cell};
  }

  const Call& call_;
  size_t weights_;
  size_t norms_;
  State hidden_;
  State cell_;
  Gate first_gate_;  // without an input gate, the cell takes in what it forgets
  sw::Value recurrence_;
  std::array<sw::Value, 4> peepholes_, gains_, shifts_;
  sw::Value projection_, projection_bias_;
};

Values lstm(Builder& to, const Call& call) {
  if (call.flag("kernel_type")) throw sw::Error("cannot convert the BASIC kernel");
  return Lstm(call, 1, 18, 20).run(to, false);
}

/// The inputs from `first` on are the weights, the recurrent weights, the bias and the state.
Values plain_direction(Builder& to, const Call& call, size_t first, bool backward) {
  const State state(call, first + 3);
  const sw::Value inputs = weighted_inputs(to, call, call.input(first), call.input(first + 2));
  const sw::Value recurrence = call.input(first + 1);
  const auto step = [&](Builder& inner, const sw::Value& input, const Values& states) {
    return Values{activated(inner, call, linear(inner, states[0], recurrence, input))};
  };
  return run_steps(to, call, inputs, {state.in_rows(to, matrix_shape(call, first)[0])}, backward, step);
}

Values rnn(Builder& to, const Call& call) { return plain_direction(to, call, 1, false); }

Values both_ways(Builder& to, const Call& call, const Values& forward, const Values& backward) {
  Values results{forward[0], backward[0]};
  if (call.flag("merge_outputs")) results = {to.op("Concat", results, {{"axis", -1}})};
  results.insert(results.end(), forward.begin() + 1, forward.end());
  results.insert(results.end(), backward.begin() + 1, backward.end());
  return results;
}

Values bidirectional_lstm(Builder& to, const Call& call) {
  constexpr size_t kAuxiliary = 39;
  if (call.has(kAuxiliary)) throw sw::Error("cannot convert an auxiliary input");
  const size_t none = call.operands.size();
  const Values forward = Lstm(call, 1, 35, none).run(to, false);
  return both_ways(to, call, forward, Lstm(call, 18, 37, none).run(to, true));
}

Values bidirectional_rnn(Builder& to, const Call& call) {
  if (call.has(9)) throw sw::Error("cannot convert an auxiliary input");
  const Values forward = plain_direction(to, call, 1, false);
  return both_ways(to, call, forward, plain_direction(to, call, 5, true));
}

/// Each filter remembers its last responses, and weighs them by their age. A unit sums `rank` filters.
Values svdf(Builder& to, const Call& call) {
  const State state(call, 4);
  const sw::Shape ages = matrix_shape(call, 2);
  matrix_shape(call, 0);
  const sw::Value rows = state.in_rows(to, ages[0] * ages[1]);
  const int64_t filters = ages[0].constant().value_or(0);
  const int64_t memory = ages[1].constant().value_or(0);
  const int64_t rank = call.integer("rank");
  if (rank < 1 || filters % rank != 0) throw sw::Error("its rank does not divide the number of its filters");
  const sw::Value last = to.list({2});
  const sw::Value old = to.op("Reshape", {rows, to.list({-1, filters, memory})});
  const sw::Value response = state.stored(to, linear(to, call.input(0), call.input(1)));
  const sw::Value next = to.op(
      "Concat",
      {to.op("Slice", {old, to.list({1}), to.list({memory}), last}), to.op("Unsqueeze", {response, last})},
      {{"axis", 2}});
  const sw::Value terms = to.op("Mul", {state.real(to, next), call.input(2)});
  sw::Value sum =
      to.op("ReduceSum", {to.op("Reshape", {terms, to.list({-1, filters / rank, rank * memory})}), last},
            {{"keepdims", 0}});
  if (call.has(3)) sum = to.op("Add", {sum, call.bias(3, 4, 2)});
  // The integer kernel leaves its activation to the range of the result.
  return {state.scheme ? sum : activated(to, call, sum),
          to.op("Reshape", {next, to.op("Shape", {state.first})})};
}

constexpr Conversion kConversions[] = {
    {"Lstm", lstm}, {"BidirectionalLstm", bidirectional_lstm},
    {"Rnn", rnn},   {"BidirectionalRnn", bidirectional_rnn},
    {"Svdf", svdf},
};

}  // namespace

std::span<const Conversion> recurrent_conversions() { return kConversions; }

}  // namespace shapewright::convert

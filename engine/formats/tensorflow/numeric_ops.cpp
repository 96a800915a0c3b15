// The element-wise ops that ONNX lacks and only TFLite's files bring here, and the spectrum of a real signal.
#include <cmath>
#include <numbers>

#include "engine/formats/tensorflow/call.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// The integers of an input with one scale, less their zero point.
sw::Value centred(Builder& to, const Call& call, sw::ElementType element) {
  const auto zero = static_cast<double>(call.operand(0).quantization.zeros[0]);
  return to.op("Sub", {to.cast(call.value_of(call.stored(0)), element), to.scalar(zero, element)});
}

/// What they stand for, without `DequantizeLinear`.
sw::Value scaled(Builder& to, const Call& call, sw::ElementType element) {
  return to.op("Mul",
               {centred(to, call, element), to.scalar(call.operand(0).quantization.scales[0], element)});
}

/// The integers on either side are seen to for all ops alike, but ONNX does not quantise to int32.
Values quantized(Builder& to, const Call& call) {
  const SourceTensor* result = call.results.empty() ? nullptr : call.results[0];
  const Quantization& from = call.operand(0).quantization;
  if (!result || result->element != int32 || !result->quantization || !from.is_per_tensor())
    return {to.cast(call.input(0), float32)};
  const Quantization& scheme = *result->quantization;
  const double ratio = static_cast<double>(from.scales[0]) / scheme.scales[0];
  const auto zero = static_cast<double>(scheme.zeros[0]);
  const size_t bits = element_bits(call.sources[0]->element);
  const double reach = std::max(std::ldexp(1, static_cast<int>(bits) - 1), 256.0) +
                       std::abs(static_cast<double>(from.zeros[0]));
  const bool fits = bits <= 16 && call.sources[0]->element != uint16 && ratio > 0 &&
                    reach * ratio + std::abs(zero) < INT32_MAX;
  if (!fits) return {quantize(to, scaled(to, call, float64), scheme, int32)};
  // TOSA has no float64. The whole part of the ratio is exact in int32, and float32 has the digits for the
  // rest.
  const double whole = std::floor(ratio);
  const sw::Value steps = centred(to, call, int32);
  const sw::Value rest = to.op("Mul", {to.cast(steps, float32), to.scalar(ratio - whole, float32)});
  const sw::Value sum =
      to.op("Add", {to.op("Mul", {steps, to.scalar(whole, int32)}), to.cast(to.op("Round", {rest}), int32)});
  return {to.op("Add", {sum, to.scalar(zero, int32)})};
}

/// From opset 21, ONNX Runtime fails to load a model in which an op moves what was dequantised from int8.
Values dequantized(Builder& to, const Call& call) {
  const bool is_at_risk = to.graph().opset() >= 21 && call.value_of(call.stored(0)).element() == int8 &&
                          call.operand(0).quantization.is_per_tensor();
  return {is_at_risk ? scaled(to, call, float32) : to.cast(call.input(0), float32)};
}

Values angle(Builder& to, const Call& call) {
  const sw::Value y = call.input(0);
  const sw::Value x = call.input(1);
  const auto number = [&](double value) { return to.scalar(value, x.element()); };
  const auto has_minus = [&](const sw::Value& value) {  // as -0 has
    return to.op("Less", {to.op("Add", {value, to.op("Reciprocal", {value})}), number(0)});
  };
  // Two zeros and two infinities have no quotient.
  const sw::Value slope =
      to.op("Where", {to.op("Equal", {to.op("Abs", {x}), to.op("Abs", {y})}),
                      to.op("Mul", {to.op("Sign", {x}), to.op("Sign", {y})}), to.op("Div", {y, x})});
  const sw::Value turn = to.op("Where", {has_minus(y), number(-std::numbers::pi), number(std::numbers::pi)});
  return {to.op("Add", {to.op("Atan", {slope}), to.op("Where", {has_minus(x), turn, number(0)})})};
}

Values exclusive_or(Builder& to, const Call& call) { return {to.op("BitwiseXor", call.inputs())}; }

/// ONNX shifts no signed integers, so it is a division that rounds down.
Values shift_right(Builder& to, const Call& call) {
  const size_t bits = element_bits(call.element(0));
  if (bits > 32) throw sw::Error("its input must have at most 32 bits");
  const sw::Value shift =
      to.op("Clip", {call.indices(1), to.scalar(0, int64), to.scalar(static_cast<double>(bits) - 1, int64)});
  const sw::Value divisor = to.cast(
      to.op("BitShift", {to.scalar(1, uint64), to.cast(shift, uint64)}, {{"direction", "LEFT"}}), int64);
  const sw::Value whole = call.indices(0);
  const sw::Value multiple = to.op("Sub", {whole, to.op("Mod", {whole, divisor})});
  return {to.cast(to.op("Div", {multiple, divisor}), call.element(0))};
}

Values bucketize(Builder& to, const Call& call) {
  const std::vector<float>& limits = *call.node.attribute<std::vector<float>>("boundaries");
  const sw::ElementType element = call.element(0) == float64 ? float64 : float32;
  const sw::Value column = to.op("Unsqueeze", {to.cast(call.input(0), element), to.list({-1})});
  const sw::Value row = to.cast(to.constant(sw::Tensor::of_floats({std::ssize(limits)}, limits)), element);
  const sw::Value passed = to.cast(to.op("Not", {to.op("Less", {column, row})}), int32);
  return {to.op("ReduceSum", {passed, to.list({call.rank(0)})}, {{"keepdims", 0}})};
}

/// The range is shifted until 0 is one of its steps.
Values fake_quantize(Builder& to, const Call& call) {
  const int64_t bits = call.integer("num_bits");
  if (call.flag("narrow_range")) throw sw::Error("cannot convert a narrow range");
  if (bits < 1 || bits > 16 || !(call.real("min", 0) < call.real("max", 0)))
    throw sw::Error("its range is empty");
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (call.real("max", 0) - call.real("min", 0)) / steps;
  const float zero = std::round(std::fmin(std::fmax(-call.real("min", 0) / scale, 0.0F), steps));
  const auto number = [&](float value) { return to.scalar(value, float32); };
  const sw::Value low = number(-zero * scale);
  const sw::Value above =
      to.op("Sub", {to.op("Clip", {call.input(0), low, number((steps - zero) * scale)}), low});
  const sw::Value step =
      to.op("Floor", {to.op("Add", {to.op("Mul", {above, number(1 / scale)}), number(0.5F)})});
  return {to.op("Add", {to.op("Mul", {step, number(scale)}), low})};
}

sw::Value transform(Builder& to, const sw::Value& signal, int64_t axis, bool is_real) {
  constexpr int64_t kAxisIsInput = 20;
  if (to.graph().opset() < kAxisIsInput)
    return to.op("DFT", {signal}, {{"axis", axis}, {"onesided", is_real ? 1 : 0}});
  return to.op("DFT", {signal, {}, to.scalar(static_cast<double>(axis), int64)},
               {{"onesided", is_real ? 1 : 0}});
}

/// The real and the imaginary part, over the last two axes, which are first cut or padded to the lengths.
Values spectrum(Builder& to, const Call& call) {
  const Integers lengths = call.constants(1, "its lengths");
  const int64_t rank = call.rank(0);
  if (lengths.size() != 2 || rank < 2) throw sw::Error("it needs two axes, and a length for each");
  const sw::Value axes = to.list({rank - 2, rank - 1});
  const sw::Value origin = to.list({0, 0});
  sw::Value signal = to.op("Slice", {call.input(0), origin, to.list(lengths), axes});
  const sw::Value missing = to.op("Sub", {to.list(lengths), to.op("Shape", {signal}, {{"start", -2}})});
  signal = to.op("Pad", {signal, to.join({origin, missing}), {}, axes});
  // A transform has a batch in front, and the parts of a number behind.
  signal = transform(to, to.op("Unsqueeze", {signal, to.list({0, rank + 1})}), rank, true);
  if (lengths[0] != 1) signal = transform(to, signal, rank - 1, false);
  Values parts = to.ops("Split", {signal, to.list({1, 1})}, 2, {{"axis", -1}});
  for (sw::Value& part : parts) part = to.op("Squeeze", {part, to.list({0, rank + 1})});
  return parts;
}

Values magnitude(Builder& to, const Call& call) {
  const auto square = [&](size_t index) { return to.op("Mul", {call.input(index), call.input(index)}); };
  return {to.op("Sqrt", {to.op("Add", {square(0), square(1)})})};
}

constexpr Conversion kConversions[] = {
    {"Quantize", quantized, kPointwise},
    {"Dequantize", dequantized, kPointwise},
    {"Atan2", angle, kPointwise},
    {"BitwiseXor", exclusive_or, kPointwise},
    {"RightShift", shift_right, kPointwise},
    {"Bucketize", bucketize},
    {"FakeQuant", fake_quantize, kPointwise},
    {"Rfft2dParts", spectrum},
    {"Hypot", magnitude},
};

}  // namespace

std::span<const Conversion> numeric_conversions() { return kConversions; }

}  // namespace shapewright::convert

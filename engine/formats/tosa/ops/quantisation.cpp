// The ops between floats and quantised integers. integers/quantiser.h takes the floats out again.
#include <cmath>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// The scale or the zero point of `x`, in a shape that broadcasts to it.
Result spread(const Site& site, Result parameter, Result x, int64_t stated_axis) {
  TosaFunction& to = site.to;
  if (element_product(parameter->shape) == 1) return to.reshape(parameter, {});
  const auto axis = static_cast<size_t>(stated_axis < 0 ? stated_axis + std::ssize(x->shape) : stated_axis);
  if (const auto block = site.attribute<int64_t>("block_size", 0); block > 0) {
    const int64_t count = to.fixed(x->shape.at(axis), "the length of its axis");
    Integers rows = ascending(0, count);
    for (int64_t& row : rows) row /= block;
    return gather_along(to, parameter, axis, to.integers(int32, {count}, rows));
  }
  if (parameter->rank() != 1) return parameter;
  sw::Shape shape(x->rank(), 1);
  shape.at(axis) = parameter->shape[0];
  return to.reshape(parameter, shape);
}

/// Of the operands from `first` on: the integers, their scale and their zero point.
Result dequantised(const Site& site, size_t first, int64_t axis) {
  const Result x = site.operands[first];
  if (!is_narrow(x->element) && x->element != int32) throw sw::Error("TOSA has no " + to_string(x->element));
  const Result zero =
      site.has(first + 2) ? spread(site, site.operands[first + 2], x, axis) : site.to.like(0, x);
  return site.quantiser.dequantise(x, spread(site, site.operands[first + 1], x, axis), zero);
}

/// By the operands from `first` on: the scale and the zero point.
Result quantised(const Site& site, Result x, size_t first, int64_t axis) {
  const sw::ElementType element = site.node.outputs()[0].element();
  if (!is_narrow(element)) throw sw::Error("TOSA has no " + to_string(element));
  const Result zero =
      site.has(first + 1) ? spread(site, site.operands[first + 1], x, axis) : site.to.splat(0, element, 0);
  return site.quantiser.quantise(x, spread(site, site.operands[first], x, axis), zero);
}

Results dequantize(const Site& site) {
  return {site.to.cast(dequantised(site, 0, site.attribute<int64_t>("axis", 1)),
                       site.node.outputs()[0].element())};
}

Results quantize(const Site& site) {
  return {quantised(site, site.operands[0], 1, site.attribute<int64_t>("axis", 1))};
}

Results quantize_dynamically(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = site.operands[0];
  const Result flat = to.reshape(x->name == "transpose" ? x->operands[0] : x, {element_product(x->shape)});
  const Result low = to.clamp(to.reshape(to.along("reduce_min", flat, 0), {}), -HUGE_VAL, 0);
  const Result high = to.clamp(to.reshape(to.along("reduce_max", flat, 0), {}), 0, HUGE_VAL);
  const Result range = to.pointwise("sub", {high, low});
  const Result scale = to.pointwise(
      "select", {to.pointwise("equal", {high, low}), to.like(1, range), times(to, range, 1.0 / 255)});
  const Result zero = site.quantiser.quantise(to.pointwise("negate", {low}), scale, to.splat(0, uint8, 0));
  return {site.quantiser.quantise(x, scale, zero), scale, zero};
}

Results quantised_convolution(const Site& site) {
  Site floats = site;
  floats.operands = {dequantised(site, 0, 1), dequantised(site, 3, 0)};
  if (site.has(8)) {
    std::vector<float> scales;
    const double of_image = site.reals(1, "scales").at(0);
    for (const double scale : site.reals(4, "scales")) scales.push_back(static_cast<float>(scale * of_image));
    const Result scale = site.to.constant(sw::Tensor::of_floats({std::ssize(scales)}, scales));
    floats.operands.push_back(site.quantiser.dequantise(site.operands[8], scale, site.to.splat(0, int32, 0)));
  }
  return {quantised(site, convolve(floats), 6, 1)};
}

/// The zero point of the image may be computed. Its share, by the taps that each window has inside the image,
/// is then taken off afterwards.
Results integer_convolution(const Site& site) {
  TosaFunction& to = site.to;
  const Result one = to.splat(1, float32, 0);
  const auto exact = [&](Result x, size_t zero) {
    return site.quantiser.dequantise(
        x, one, site.has(zero) ? spread(site, site.operands[zero], x, 0) : to.like(0, x));
  };
  const auto sums = [&](Result image) {
    Site floats = site;
    floats.operands = {image, exact(site.operands[1], 3)};
    const Result result = site.quantiser.quantise_exactly(convolve(floats));
    if (!result) throw sw::Error("the zero point of its filter must be one constant");
    return result;
  };
  const Result x = site.operands[0];
  if (!site.has(2) || site.operands[2]->number()) return {sums(exact(x, 2))};
  const Result taps = sums(exact(to.broadcast(to.like(1, x), x->shape), SIZE_MAX));
  const Result share = to.pointwise("mul", {taps, to.reshape(to.cast(site.operands[2], int32), {})});
  return {to.pointwise("sub", {sums(exact(x, SIZE_MAX)), share})};
}

Results quantised_matmul(const Site& site) {
  const Result a = dequantised(site, 0, -2);
  return {quantised(site, matrix_product(site.to, a, dequantised(site, 3, -1), site.output_shape()), 6, -1)};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"DequantizeLinear", dequantize}, {"QuantizeLinear", quantize},
    {"DynamicQuantizeLinear", quantize_dynamically}, {"QLinearConv", quantised_convolution},
    {"QLinearMatMul", quantised_matmul}, {"ConvInteger", integer_convolution},
    {"com.microsoft.DequantizeLinear", dequantize}, {"com.microsoft.QuantizeLinear", quantize},
};
// clang-format on

}  // namespace

std::span<const Lowering> quantisation_lowerings() { return kLowerings; }

}  // namespace shapewright::convert

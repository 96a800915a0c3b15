// Sums and products of quantised integers.
#include <algorithm>
#include <cmath>

#include "engine/formats/tosa/integers/quantiser.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// By how many bits LiteRT shifts the operands of a sum to the left.
constexpr int kByteHeadroom = 20;
constexpr int kWordHeadroom = 15;
constexpr int kSquaredHeadroom = 7;

bool is_convolution(Result x) { return x->name.ends_with("conv2d") || x->name == "conv3d"; }

/// The attributes of a float op, with another type of accumulator.
std::string accumulating(std::string attributes, sw::ElementType sums) {
  return attributes.replace(attributes.rfind("f32"), 3, element_name(sums));
}

/// `stated` is the bias as the model stores it, if that is in integers.
std::optional<Integers> bias_on_scales(const std::vector<double>& bias,
                                       const std::optional<Quantised>& stated, const Quantised& sums,
                                       double limit) {
  Integers result;
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    double scale = sums.scale_at(channel);
    // A stored scale is the product of the two others, rounded to float32.
    if (stated && std::abs(stated->scale_at(channel) / scale - 1) < 1e-6) scale = stated->scale_at(channel);
    const double steps = std::round(bias[channel] / scale);
    if (!(std::abs(steps) < limit)) return std::nullopt;
    result.push_back(static_cast<int64_t>(steps));
  }
  return result;
}

}  // namespace

std::optional<Quantised> Quantiser::narrow(Result x) {
  auto form = integers_of(x);
  return form && form->scales.size() == 1 && is_narrow(form->integers->element) ? form : std::nullopt;
}

std::optional<Quantised> Quantiser::accumulated(Result x) {
  if (auto form = integers_of(x)) return form;
  if (is_convolution(x) || x->name == "matmul") return filtered(x, nullptr);
  if (x->name == "reduce_sum") return totalled(x);
  if (x->name == "mul") return multiplied(x);
  if (x->name != "add" && x->name != "sub") return std::nullopt;
  if (auto sum = summed(x, 0)) return sum;
  return x->name == "add" ? biased(x) : std::nullopt;
}

/// A product with a constant matrix becomes a convolution, which has a bias and which every NPU takes.
std::optional<Quantised> Quantiser::filtered(Result x, Result more_bias) {
  const bool is_matmul = x->name == "matmul";
  const bool is_dense = is_matmul && x->operands[1]->is_constant && x->shape[0] == 1;
  const auto image = narrow(x->operands[0]);
  const auto filter = integers_of(is_dense ? to_.transpose(x->operands[1], {0, 2, 1}) : x->operands[1]);
  if (!image || !filter || !takes_zero(image->integers->element, image->zero) ||
      !takes_zero(filter->integers->element, filter->zero))
    return std::nullopt;
  const bool has_bytes = is_byte(image->integers->element);
  const auto zero_of = [&](const Quantised& form) {
    return to_.splat(static_cast<double>(form.zero), form.integers->element, 1);
  };
  Quantised sums{nullptr, filter->scales};
  for (double& scale : sums.scales) scale *= image->scales[0];
  const sw::ElementType wide = has_bytes ? int32 : kInt48;
  if (is_matmul && !is_dense) {
    if (sums.scales.size() > 1 || more_bias || !is_narrow(filter->integers->element) ||
        has_bytes != is_byte(filter->integers->element))
      return std::nullopt;
    sums.integers = to_.add({"matmul",
                             {image->integers, filter->integers, zero_of(*image), zero_of(*filter)},
                             "",
                             wide,
                             x->shape});
    return sums;
  }
  const int64_t channels = x->shape.back().constant().value_or(0);
  const sw::Dim run = x->name == "depthwise_conv2d"
                          ? 1
                          : element_product(std::span(filter->integers->shape).subspan(is_dense ? 2 : 1));
  if (!is_byte(filter->integers->element) ||
      (sums.scales.size() > 1 &&
       (std::ssize(sums.scales) != channels || run != static_cast<int64_t>(filter->run))))
    return std::nullopt;
  auto bias = is_dense ? std::vector<double>(channels) : reals_of(x->operands[2]);
  if (!bias) return std::nullopt;
  const std::vector<double> more = more_bias ? reals_of(more_bias).value() : std::vector{0.0};
  for (size_t at = 0; at < bias->size(); ++at) (*bias)[at] += more[at % more.size()];
  const auto steps = bias_on_scales(*bias, integers_of(more_bias ? more_bias : x->operands[2]), sums,
                                    has_bytes ? 0x1p31 : 0x1p47);
  if (!steps) return std::nullopt;
  TosaOp op = *x;
  op.operands = {image->integers, filter->integers, to_.integers(wide, {channels}, *steps), zero_of(*image),
                 zero_of(*filter)};
  if (is_dense) {
    const sw::Shape& rows = image->integers->shape;
    op.name = "conv2d";
    op.operands[0] = to_.reshape(image->integers, {1, rows[1], 1, rows[2]});
    op.operands[1] = to_.reshape(filter->integers, {channels, 1, 1, rows[2]});
    op.attributes =
        "pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>, acc_type = "
        "f32";
    op.shape = {1, rows[1], 1, channels};
    sums.rounds_twice = false;
  }
  op.attributes = accumulating(op.attributes, wide);
  op.element = wide;
  sums.integers = to_.add(std::move(op));
  return sums;
}

/// A product, and then a constant for each of its channels.
std::optional<Quantised> Quantiser::biased(Result x) {
  for (const size_t side : {0, 1}) {
    Result product = x->operands[side];
    const Result bias = x->operands[1 - side];
    if (product->shape != x->shape || x->rank() == 0) continue;
    if (product->name == "reshape") product = product->operands[0];
    const sw::Dim count = element_product(bias->shape);
    if ((is_convolution(product) || product->name == "matmul") && reals_of(bias) &&
        (count == 1 || (count == bias->shape.back() && count == product->shape.back())))
      return filtered(product, bias);
  }
  return std::nullopt;
}

std::optional<std::pair<Quantised, Quantised>> Quantiser::aligned(Result first, Result second, int headroom) {
  const auto a = narrow(first);
  const auto b = narrow(second);
  if (!a || !b) return std::nullopt;
  const bool has_bytes = is_byte(a->integers->element) && is_byte(b->integers->element);
  if (headroom > 0 && !has_bytes) return std::nullopt;
  if (headroom == 0) headroom = has_bytes ? kByteHeadroom : kWordHeadroom;
  const auto is_centred = [](const Quantised& form) { return takes_zero(form.integers->element, form.zero); };
  if (!is_centred(*a) || !is_centred(*b)) --headroom;
  const Levels common{int32, std::ldexp(2 * std::max(a->scales[0], b->scales[0]), -headroom), 0};
  const Result left = rescale(to_, *a, common);
  const Result right = rescale(to_, *b, common);
  if (!left || !right) return std::nullopt;
  return std::pair(Quantised{left, {common.scale}}, Quantised{right, {common.scale}});
}

std::optional<Quantised> Quantiser::summed(Result x, int headroom) {
  const auto both = aligned(x->operands[0], x->operands[1], headroom);
  if (!both) return std::nullopt;
  return Quantised{to_.pointwise(x->name, {both->first.integers, both->second.integers}), both->first.scales};
}

Result Quantiser::compare(const std::string& name, Result a, Result b) {
  const auto both = aligned(a, b, 0);
  return to_.pointwise(name, both ? Results{both->first.integers, both->second.integers} : Results{a, b});
}

std::optional<Quantised> Quantiser::multiplied(Result x) {
  const Result left = x->operands[0];
  const Result right = x->operands[1];
  if (auto shares = softmax(x)) return shares;
  for (const auto& [data, other] : {std::pair(left, right), std::pair(right, left)}) {
    const double factor = other->number().value_or(0);
    if (!(factor > 0) || !std::isfinite(factor) || (data->name == "mul" && !integers_of(data))) continue;
    const Result source =
        data->name == "reshape" && data->operands[0]->name == "reduce_sum" ? data->operands[0] : data;
    auto form = accumulated(source);
    if (!form) return std::nullopt;
    const double count = std::round(1 / factor);
    if (source->name == "reduce_sum" && std::abs(count * factor - 1) < 1e-6 && count < 0x1p31) {
      form->divisor = static_cast<int64_t>(count);
    } else {
      for (double& scale : form->scales) scale *= factor;
    }
    return form;
  }
  const bool is_squared_difference = left == right && left->name == "sub";
  const auto a = is_squared_difference ? summed(left, kSquaredHeadroom) : narrow(left);
  const auto b = is_squared_difference ? a : narrow(right);
  if (!a || !b) return std::nullopt;
  const auto fits = [](const Quantised& form) { return takes_zero(form.integers->element, form.zero); };
  if (!fits(*a) || !fits(*b)) return std::nullopt;
  const Result first = centred(to_, *a);
  return Quantised{to_.pointwise("mul", {first, centred(to_, *b)}), {a->scales[0] * b->scales[0]}};
}

std::optional<Quantised> Quantiser::totalled(Result x) {
  Results steps;
  Result source = x;
  const auto is_sum = [](Result op) {
    return (op->name == "reshape" ? op->operands[0] : op)->name == "reduce_sum";
  };
  for (; is_sum(source); source = source->operands[0]) steps.push_back(source);
  const auto input = narrow(source);
  if (!input) return std::nullopt;
  sw::Dim count = 1;
  Result total = centred(to_, *input);
  std::for_each(steps.rbegin(), steps.rend(), [&](Result step) {
    if (step->name == "reduce_sum") count = count * total->shape[step->numbers[0]];
    total = step->name == "reshape" ? to_.reshape(total, step->shape)
                                    : to_.along("reduce_sum", total, step->numbers[0]);
  });
  if (!to_.facts().prove(le(count, is_byte(input->integers->element) ? 1 << 22 : 1 << 14)))
    return std::nullopt;
  return Quantised{total, input->scales};
}

/// LiteRT interpolates the integers as they are, and keeps their levels.
Result Quantiser::resized(Result x, const Levels& levels) {
  const auto input = x->name == "resize" ? narrow(x->operands[0]) : std::nullopt;
  if (!input) return nullptr;
  const sw::ElementType element = input->integers->element;
  const bool keeps_levels = levels == Levels{element, input->scales[0], input->zero};
  const int64_t zero = input->zero - offset_of(element);
  if (!keeps_levels && zero != 0 && !is_byte(element)) return nullptr;
  const Integers& ratios = x->operands[1]->numbers;
  const int64_t unit = ratios[0] * ratios[2];
  TosaOp op = *x;
  op.operands[0] = input->integers;
  op.element = is_byte(element) ? int32 : kInt48;
  // The last bit of the multiplier takes a tie of int8 away from 0, where LiteRT puts it.
  const double nudge = element == int8 ? 1 + 0x1p-30 : 1;
  const Quantised sums{.integers = to_.add(std::move(op)),
                       .scales = {nudge * input->scales[0] / static_cast<double>(unit)},
                       .zero = keeps_levels ? 0 : zero * unit,
                       .rounds_twice = false};
  return rescale(to_, sums, keeps_levels ? Levels{element, levels.scale, offset_of(element)} : levels);
}

/// LiteRT averages the integers as they are, and rounds a tie away from 0. For finer levels the average is
/// taken with more bits.
Result Quantiser::averaged(Result x, const Levels& levels) {
  constexpr int kSpareBits = 7;
  auto input = x->name == "avg_pool2d" ? narrow(x->operands[0]) : std::nullopt;
  if (!input) return nullptr;
  const sw::ElementType element = input->integers->element;
  const Levels own{element, input->scales[0], input->zero};
  if (own != levels && is_byte(element)) {
    const Levels fine{int16, std::ldexp(own.scale, -kSpareBits), 0};
    input = Quantised{rescale(to_, *input, fine), {fine.scale}};
  } else if (element == uint8) {  // as it is held, its ties would go away from 128
    input->integers = rescale(to_, {input->integers, {1}}, {int16, 1, 0});
  }
  if (input->scales[0] > levels.scale) return summed_windows(x, *input, levels);
  TosaOp op = *x;
  op.element = input->integers->element;
  const Result none = to_.splat(static_cast<double>(offset_of(op.element)), op.element, 1);
  op.operands = {input->integers, none, none};
  op.attributes = accumulating(op.attributes, int32);
  input->integers = to_.add(std::move(op));
  input->rounds_twice = false;
  return rescale(to_, *input, levels);
}

/// An average pool of int16 as a convolution with ones, whose sums lose no bits. All windows must be whole.
Result Quantiser::summed_windows(Result x, const Quantised& input, const Levels& levels) {
  const Integers& kernel = x->numbers;
  const auto channels = x->shape[3].constant();
  if (kernel.empty() || !channels || !takes_zero(input.integers->element, input.zero)) return nullptr;
  const int64_t taps = kernel[0] * kernel[1];
  const Results operands{
      input.integers, to_.integers(int8, {kernel[0], kernel[1], *channels, 1}, Integers(taps * *channels, 1)),
      to_.integers(kInt48, {*channels}, Integers(*channels)),
      to_.splat(static_cast<double>(input.zero), input.integers->element, 1), to_.splat(0, int8, 1)};
  const std::string window = accumulating(x->attributes.substr(x->attributes.find("stride")), kInt48);
  const Result sums =
      to_.add({"depthwise_conv2d", operands, window + ", dilation = array<i64: 1, 1>", kInt48, x->shape});
  return rescale(to_, {sums, {input.scales[0] / static_cast<double>(taps)}}, levels);
}

}  // namespace shapewright::convert

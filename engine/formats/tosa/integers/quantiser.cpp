// The way into integers and out of them, and the ops that only move or compare them.
#include "engine/formats/tosa/integers/quantiser.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

constexpr int kDeepestSearch = 200;

bool is_among(Result x, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, x->name) > 0;
}

/// Whether each element of the result is one of the data. Such an op commutes with any rising function.
bool picks_elements(Result x) {
  return is_among(x, {"reshape", "transpose", "slice", "reverse", "tile", "gather", "concat", "pad",
                      "max_pool2d", "reduce_max", "reduce_min", "maximum", "minimum"}) ||
         (x->name == "resize" && x->attributes.find("NEAREST") != std::string::npos);
}

Results data_of(Result x) {
  if (x->name == "pad") return {x->operands[0], x->operands[2]};
  return is_among(x, {"concat", "maximum", "minimum"}) ? x->operands : Results{x->operands[0]};
}

std::optional<std::vector<double>> stored_reals(Result x) {
  if (const auto number = x->number()) return std::vector{*number};
  if (x->data && x->refusal.empty() && element_name(x->element)) return x->data->reals();
  return std::nullopt;
}

size_t count_from(Result x, size_t axis) {
  return element_product(std::span(x->shape).subspan(axis)).constant().value_or(0);
}

bool is_usable(double scale) { return std::isfinite(scale) && scale > 0; }

/// Follows the channels of `moved` through `x`, which is a transpose or a slice.
bool follow_channels(Quantised& moved, Result x) {
  const Result before = x->operands[0];
  size_t axis = 0;
  while (axis < before->rank() &&
         (before->shape[axis] != std::ssize(moved.scales) || count_from(before, axis + 1) != moved.run))
    ++axis;
  if (axis == before->rank()) return false;
  if (x->name == "transpose") {
    axis = std::ranges::find(x->numbers, axis) - x->numbers.begin();
  } else {
    const auto first = moved.scales.begin() + x->operands[1]->numbers[axis];
    moved.scales = {first, first + x->shape[axis].constant().value()};
  }
  moved.run = count_from(x, axis + 1);
  return moved.run > 0;
}

}  // namespace

Result Quantiser::dequantise(Result x, Result scale, Result zero) {
  const auto scales = stored_reals(scale);
  const auto zeros = stored_reals(zero);
  const bool is_uniform = scale->number() && zero->number();
  if (is_uniform && is_among(x, {"transpose", "reshape"})) {
    const Result moved = dequantise(x->operands[0], to_.reshape(scale, {}), to_.reshape(zero, {}));
    return again(x, {moved});
  }
  Result wide = to_.cast(x, int32);
  if (zero->number() != 0) wide = to_.pointwise("sub", {wide, to_.cast(zero, int32)});
  const Result result =
      to_.cast(to_.pointwise("mul", {to_.cast(wide, float32), to_.cast(scale, float32)}), scale->element);
  if (!scales || !zeros || scales->empty() || zeros->empty() ||
      std::ranges::min(*zeros) != std::ranges::max(*zeros) || !std::ranges::all_of(*scales, is_usable))
    return result;
  Quantised form{x, *scales, static_cast<int64_t>(zeros->front())};
  if (scales->size() > 1) {
    const auto axis =
        static_cast<size_t>(std::ranges::find(scale->shape, std::ssize(*scales)) - scale->shape.begin());
    if (!x->data || axis == scale->rank() || scale->rank() != x->rank()) return result;
    form.run = count_from(x, axis + 1);
  }
  integers_[result] = std::move(form);
  return result;
}

Result Quantiser::quantise(Result x, Result scale, Result zero) {
  const sw::ElementType element = zero->element;
  if (is_usable(scale->number().value_or(0)) && zero->number()) {
    if (const Result found = on_levels(x, {element, *scale->number(), static_cast<int64_t>(*zero->number())}))
      return found;
  }
  const Result ratio =
      to_.pointwise("mul", {to_.cast(x, float32), to_.pointwise("reciprocal", {to_.cast(scale, float32)})});
  // The first clamp only keeps the sum within int32.
  const Result steps = to_.cast(to_.clamp(ratio, -0x1p17, 0x1p17), int32);
  if (!integers_of(x) && !x->is_constant)
    roundings_.insert(steps->name == "transpose" ? steps->operands[0] : steps);
  const Result moved = to_.pointwise("add", {steps, to_.cast(zero, int32)});
  return to_.cast(to_.clamp(moved, lowest_of(element), highest_of(element)), element);
}

Result Quantiser::again(Result x, const Results& data) {
  if (x->name == "reshape") return to_.reshape(data[0], x->shape);
  if (x->name == "transpose") return to_.transpose(data[0], x->numbers);
  if (x->name == "slice") return to_.slice(data[0], x->operands[1]->numbers, x->shape);
  if (x->name == "concat") return to_.concat(data, x->numbers[0]);
  if (x->name == "pad") return to_.pad(data[0], x->operands[1]->numbers, data[1]->number().value());
  if (is_among(x, {"maximum", "minimum"})) return to_.pointwise(x->name, data);
  TosaOp same = *x;
  std::ranges::copy(data, same.operands.begin());
  same.element = data[0]->element;
  return to_.add(std::move(same));
}

std::optional<Quantised> Quantiser::integers_of(Result x) {
  if (const auto known = integers_.find(x); known != integers_.end()) return known->second;
  if (!is_float(x->element) || !picks_elements(x) || depth_ > kDeepestSearch) return std::nullopt;
  ++depth_;
  auto found = moved_integers(x);
  --depth_;
  return integers_[x] = std::move(found);
}

std::optional<Quantised> Quantiser::moved_integers(Result x) {
  auto first = integers_of(x->operands[0]);
  if (!first) return std::nullopt;
  if (first->scales.size() > 1 && x->name != "reshape" &&
      !(is_among(x, {"transpose", "slice"}) && follow_channels(*first, x)))
    return std::nullopt;
  const sw::ElementType element = first->integers->element;
  if (element == int32 && is_among(x, {"max_pool2d", "resize"})) return std::nullopt;
  Results data;
  for (const Result operand : data_of(x)) {
    const auto next = data.empty() ? first : integers_of(operand);
    if (next && next->scales == first->scales && next->zero == first->zero &&
        next->integers->element == element) {
      data.push_back(next->integers);
    } else if (operand->number() == 0) {
      data.push_back(to_.splat(static_cast<double>(first->zero), element, operand->rank()));
    } else {
      return std::nullopt;
    }
  }
  first->integers = again(x, data);
  return first;
}

std::optional<std::vector<double>> Quantiser::reals_of(Result x) {
  if (x->name == "tile" && x->operands[0]->number())
    return std::vector(count_from(x, 0), *x->operands[0]->number());
  if (x->name == "const") return stored_reals(x);
  const auto form = x->is_constant ? integers_of(x) : std::nullopt;
  auto values = form ? stored_reals(form->integers) : std::nullopt;
  for (size_t at = 0; values && at < values->size(); ++at)
    (*values)[at] = ((*values)[at] - static_cast<double>(form->zero)) * form->scale_at(at);
  return values;
}

Result Quantiser::on_levels(Result x, const Levels& levels) {
  if (const auto known = on_levels_.find({x, levels}); known != on_levels_.end()) return known->second;
  if (!is_float(x->element) || depth_ > kDeepestSearch) return nullptr;
  ++depth_;
  const Result found = find_on_levels(x, levels);
  --depth_;
  return on_levels_[{x, levels}] = found;
}

Result Quantiser::find_on_levels(Result x, const Levels& levels) {
  if (const auto values = reals_of(x)) {
    Integers stored;
    for (const double value : *values) stored.push_back(levels.level_of(value));
    return to_.integers(levels.element, static_dims(x->shape), stored);
  }
  if (const auto sums = accumulated(x); sums && sums->run == 1) {
    if (const Result result = rescale(to_, *sums, levels)) return to_.reshape(result, x->shape);
  }
  for (const auto way : {&Quantiser::through_order, &Quantiser::by_sign, &Quantiser::resized,
                         &Quantiser::averaged, &Quantiser::tabulated, &Quantiser::selected}) {
    if (const Result result = (this->*way)(x, levels)) return result;
  }
  return nullptr;
}

/// Quantises the data of an op that picks or clamps, and not its result.
Result Quantiser::through_order(Result x, const Levels& levels) {
  if (x->name != "clamp" && !picks_elements(x)) return nullptr;
  Results data = data_of(x);
  for (Result& operand : data) {
    if (!(operand = on_levels(operand, levels))) return nullptr;
  }
  if (x->name != "clamp") return again(x, data);
  return to_.clamp(data[0], static_cast<double>(levels.level_of(x->reals[0])),
                   static_cast<double>(levels.level_of(x->reals[1])));
}

/// A leaky ReLU, whose two sides LiteRT rescales each by itself.
Result Quantiser::by_sign(Result x, const Levels& levels) {
  if (x->name != "select") return nullptr;
  const Result test = x->operands[0];
  const Result below = x->operands[1];
  const Result source = x->operands[2];
  const auto input = narrow(source);
  if (!input || test->name != "greater" || test->operands[0]->number() != 0 || test->operands[1] != source ||
      below->name != "mul" || below->operands[0] != source)
    return nullptr;
  const sw::ElementType element = input->integers->element;
  const Result slopes = below->operands[1];
  if (const double slope = slopes->number().value_or(0);
      is_usable(slope) && is_byte(element) && is_byte(levels.element)) {
    if (!to_.rounds_as_litert()) return tabulated(x, levels);
    Integers entries;
    for (const int64_t level : ascending(static_cast<int64_t>(lowest_of(element)), 256))
      entries.push_back(
          rescaled(level - input->zero, input->scales[0] * (level < input->zero ? slope : 1), levels));
    return look_up(input->integers, entries, levels.element);
  }
  // One of the two sides is 0 at each element. Small NPUs can add them, but cannot select.
  const auto side = [&](const char* name) { return to_.pointwise(name, {source, to_.like(0, source)}); };
  const Result low = on_levels(to_.pointwise("mul", {side("minimum"), slopes}), levels);
  const Result high = on_levels(side("maximum"), levels);
  if (!low || !high) return nullptr;
  const Result sum =
      to_.pointwise("add", {centred(to_, {low, {1}, levels.zero}), centred(to_, {high, {1}, levels.zero})});
  return rescale(to_, {sum, {levels.scale}}, levels);
}

Result Quantiser::selected(Result x, const Levels& levels) {
  const Result first = x->name == "select" ? on_levels(x->operands[1], levels) : nullptr;
  const Result second = first ? on_levels(x->operands[2], levels) : nullptr;
  return second ? to_.pointwise("select", {x->operands[0], first, second}) : nullptr;
}

}  // namespace shapewright::convert

// Functions of quantised integers as tables: activations, and the exponentials of softmax.
#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/formats/tosa/integers/quantiser.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;
using Reals = std::vector<double>;

struct Function {
  std::string_view name;
  double (*apply)(double, double, double);
};

// clang-format off
constexpr Function kFunctions[] = {
    {"add", [](double a, double b, double) { return a + b; }},
    {"sub", [](double a, double b, double) { return a - b; }},
    {"mul", [](double a, double b, double) { return a * b; }},
    {"pow", [](double a, double b, double) { return std::pow(a, b); }},
    {"maximum", [](double a, double b, double) { return std::max(a, b); }},
    {"minimum", [](double a, double b, double) { return std::min(a, b); }},
    {"clamp", [](double a, double low, double high) { return std::clamp(a, low, high); }},
    {"negate", [](double a, double, double) { return -a; }},
    {"abs", [](double a, double, double) { return std::abs(a); }},
    {"floor", [](double a, double, double) { return std::floor(a); }},
    {"ceil", [](double a, double, double) { return std::ceil(a); }},
    {"reciprocal", [](double a, double, double) { return 1 / a; }},
    {"rsqrt", [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"exp", [](double a, double, double) { return std::exp(a); }},
    {"log", [](double a, double, double) { return std::log(a); }},
    {"sin", [](double a, double, double) { return std::sin(a); }},
    {"cos", [](double a, double, double) { return std::cos(a); }},
    {"tanh", [](double a, double, double) { return std::tanh(a); }},
    {"erf", [](double a, double, double) { return std::erf(a); }},
    {"sigmoid", [](double a, double, double) { return 1 / (1 + std::exp(-a)); }},
    {"equal", [](double a, double b, double) { return a == b ? 1.0 : 0.0; }},
    {"greater", [](double a, double b, double) { return a > b ? 1.0 : 0.0; }},
    {"greater_equal", [](double a, double b, double) { return a >= b ? 1.0 : 0.0; }},
    {"logical_not", [](double a, double, double) { return 1 - a; }},
    {"select", [](double a, double b, double c) { return a != 0 ? b : c; }},
};
// clang-format on

size_t level_count(sw::ElementType element) { return is_byte(element) ? 1 << 8 : 1 << 16; }

/// Runs float ops on all levels of the one quantised tensor that they depend on.
class Evaluation {
 public:
  explicit Evaluation(Quantiser& quantiser) : quantiser_(quantiser) {}

  /// One value for each level, or one for all. Null if there is another op or another tensor.
  const Reals* of(Result x) {
    constexpr size_t kMostOps = 128;
    const auto [entry, is_new] = values_.try_emplace(x);
    if (is_new && values_.size() <= kMostOps) entry->second = computed(x);
    return entry->second.empty() ? nullptr : &entry->second;
  }

  const std::optional<Quantised>& source() const { return source_; }

 private:
  Reals computed(Result x) {
    if (element_product(x->shape) == 1 && x->is_constant) {
      if (auto value = quantiser_.reals_of(x)) return std::move(*value);
    }
    if (const auto form = quantiser_.integers_of(x)) return levels_of(*form);
    const Function* function = std::ranges::find(kFunctions, x->name, &Function::name);
    if (function == std::end(kFunctions) || (!is_float(x->element) && x->element != boolean)) return {};
    std::vector<Reals> operands;
    for (const Result operand : x->operands) {
      if (!of(operand)) return {};
      operands.push_back(*of(operand));
    }
    for (const double bound : x->reals) operands.push_back({bound});
    operands.resize(3, {0});
    Reals values(std::max({operands[0].size(), operands[1].size(), operands[2].size()}));
    for (size_t at = 0; at < values.size(); ++at) {
      const auto operand = [&](size_t index) { return operands[index][at % operands[index].size()]; };
      values[at] = function->apply(operand(0), operand(1), operand(2));
    }
    return values;
  }

  Reals levels_of(const Quantised& form) {
    const sw::ElementType element = form.integers->element;
    if ((source_ && source_->integers != form.integers) || form.scales.size() > 1 || !is_narrow(element))
      return {};
    source_ = form;
    Reals values(level_count(element));
    for (size_t at = 0; at < values.size(); ++at)
      values[at] =
          (lowest_of(element) + static_cast<double>(at) - static_cast<double>(form.zero)) * form.scales[0];
    return values;
  }

  Quantiser& quantiser_;
  std::map<Result, Reals> values_;
  std::optional<Quantised> source_;
};

/// If `values` are a hard swish, however it is written, LiteRT's entries for it; else none. Its rounding
/// differs at some levels, and such steps would add up over the layers of a network.
Integers as_hard_swish(const Reals& values, const Quantised& source, const Levels& levels) {
  if (!is_byte(source.integers->element) || !is_byte(levels.element)) return {};
  Integers entries;
  for (auto level = static_cast<int64_t>(lowest_of(source.integers->element)) - source.zero;
       const double value : values) {
    const double x = static_cast<double>(level) * source.scales[0];
    const auto entry = hard_swish(level++, source.scales[0], levels);
    const bool is_same = std::abs(value - x * std::clamp(x / 6 + 0.5, 0.0, 1.0)) <= 1e-6 * std::abs(x);
    if (!entry || !is_same || std::abs(*entry - levels.level_of(value)) > 1) return {};
    entries.push_back(*entry);
  }
  return entries;
}

/// The 513 entries between which TOSA interpolates for int16, if that is within one step of all `entries`.
std::optional<Integers> knots_of(const Integers& entries, sw::ElementType element) {
  constexpr size_t kGap = 128;
  Integers knots;
  for (size_t at = 0; at < entries.size(); at += kGap) knots.push_back(entries[at]);
  knots.push_back(entries.back());
  for (size_t at = 0; at < entries.size(); ++at) {
    const int64_t slope = knots[at / kGap + 1] - knots[at / kGap];
    const int64_t line = knots[at / kGap] + ((slope * static_cast<int64_t>(at % kGap) + 64) >> 7);
    if (std::abs(line - entries[at]) > 1 || std::abs(slope) > INT16_MAX) return std::nullopt;
  }
  for (int64_t& knot : knots) knot -= offset_of(element);
  return knots;
}

/// `keys` as the int32 places of their levels.
Result places_of(TosaFunction& to, Result keys) {
  return centred(to, {keys, {1}, static_cast<int64_t>(lowest_of(keys->element))});
}

Result gathered(TosaFunction& to, Result places, const Integers& entries, sw::ElementType element) {
  const sw::Dim count = element_product(places->shape);
  const Results operands{to.integers(element, {1, std::ssize(entries), 1}, entries),
                         to.reshape(places, {1, count})};
  return to.reshape(to.add({"gather", operands, "", element, {1, count, 1}}), places->shape);
}

/// 2^60 over `x`, which is from 2^30 to 2^31, by Newton's method. Each step doubles the bits that are right.
Result inverse_of(TosaFunction& to, Result x) {
  const auto fixed = [&](double value) { return to.like(std::round(std::ldexp(value, 29)), x); };
  Result guess = to.pointwise("sub", {fixed(48.0 / 17), to.shifted_product(x, fixed(32.0 / 17), 31)});
  for (int step = 0; step < 3; ++step)
    guess = to.shifted_product(guess, to.pointwise("sub", {fixed(2), to.shifted_product(x, guess, 31)}), 29);
  return guess;
}

}  // namespace

Result Quantiser::look_up(Result keys, const Integers& entries, sw::ElementType element) {
  if (keys->name == "transpose")
    return to_.transpose(look_up(keys->operands[0], entries, element), keys->numbers);
  if (is_byte(keys->element) && is_byte(element))
    return to_.add(
        {"table", {keys, to_.integers(element, {std::ssize(entries)}, entries)}, "", element, keys->shape});
  const auto knots = is_byte(keys->element) || is_byte(element) ? std::nullopt : knots_of(entries, element);
  if (!knots) return gathered(to_, places_of(to_, keys), entries, element);
  const Result fine =
      to_.add({"table", {keys, to_.integers(int16, {std::ssize(*knots)}, *knots)}, "", int32, keys->shape});
  return rescale(to_, {.integers = fine, .scales = {0x1p-7}, .rounds_twice = false},
                 {element, 1, offset_of(element)});
}

Result Quantiser::tabulated(Result x, const Levels& levels) {
  Evaluation evaluation(*this);
  const Reals* values = evaluation.of(x);
  if (!values || !evaluation.source()) return nullptr;
  Integers entries =
      to_.rounds_as_litert() ? as_hard_swish(*values, *evaluation.source(), levels) : Integers{};
  for (size_t at = entries.size(); at < values->size(); ++at)
    entries.push_back(levels.level_of((*values)[at]));
  return look_up(evaluation.source()->integers, entries, levels.element);
}

/// The exponentials have 22 bits after the point, and so has the result. The ops are those that an Ethos-U55
/// has: no division, and no logical shift to the right.
std::optional<Quantised> Quantiser::softmax(Result x) {
  constexpr int kBits = 22;
  constexpr int64_t kLongestRow = 1 << 16;
  const Result powers = x->operands[0];
  const Result inverse = x->operands[1];
  if (powers->name != "exp" || powers->operands[0]->name != "sub" || inverse->name != "reciprocal")
    return std::nullopt;
  const Result total = inverse->operands[0];
  const Result logits = powers->operands[0]->operands[0];
  const Result most = powers->operands[0]->operands[1];
  if (total->name != "reduce_sum" || total->operands[0] != powers || most->name != "reduce_max" ||
      most->operands[0] != logits || most->numbers != total->numbers)
    return std::nullopt;
  const auto axis = static_cast<size_t>(total->numbers[0]);
  const auto input = accumulated(logits);
  const int64_t count = x->shape[axis].constant().value_or(INT64_MAX);
  if (!input || input->scales.size() > 1 || !is_narrow(input->integers->element) || count >= kLongestRow)
    return std::nullopt;

  const auto centre = [&](Result integers) {
    return centred(to_, {integers, {1}, offset_of(integers->element)});
  };
  const Result below =
      to_.pointwise("sub", {centre(input->integers), centre(to_.along("reduce_max", input->integers, axis))});
  const auto shift = [&](const char* name, Result value, int bits) {
    return to_.pointwise(name, {value, to_.like(bits, value)});
  };
  Integers entries(level_count(input->integers->element));
  for (int64_t at = 1 - std::ssize(entries); int64_t & entry : entries)
    entry = std::llround(std::ldexp(std::exp(static_cast<double>(at++) * input->scales[0]), kBits));
  Result terms = nullptr;
  if (is_byte(input->integers->element)) {
    // Two int16 tables, read at their knots, hold 11 bits of the entries each.
    const Result keys = rescale(to_, {below, {1}}, {int16, 0x1p-7, 0});
    for (const int bits : {0, 11}) {
      Integers knots(513);
      for (size_t at = 0; at < entries.size(); ++at)
        knots[at + 1] = bits == 0 ? entries[at] % 2048 : entries[at] >> bits;
      const Result fine =
          to_.add({"table", {keys, to_.integers(int16, {513}, knots)}, "", int32, keys->shape});
      terms = bits == 0 ? shift("arithmetic_right_shift", fine, 7)
                        : to_.pointwise("add", {terms, shift("logical_left_shift", fine, bits - 7)});
    }
  } else {
    terms = gathered(to_, to_.pointwise("add", {below, to_.like(UINT16_MAX, below)}), entries, int32);
  }
  // The sum of a long row would overflow, so it loses its last bits, once.
  const int lost = std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 8, 0);
  const auto sum_of = [&](Result values) { return to_.along("reduce_sum", values, axis); };
  Result sum = sum_of(terms);
  if (lost > 0) {
    const Result high = shift("arithmetic_right_shift", terms, lost);
    const Result low = to_.pointwise("sub", {terms, shift("logical_left_shift", high, lost)});
    sum = to_.pointwise("add", {sum_of(high), shift("arithmetic_right_shift", sum_of(low), lost)});
  }
  const Result zeros = to_.pointwise("clz", {sum});
  const Result normal =
      to_.pointwise("logical_left_shift", {sum, to_.pointwise("sub", {zeros, to_.like(1, zeros)})});
  const Result shares = to_.shifted_product(terms, inverse_of(to_, normal), kBits);
  const Result excess = to_.pointwise("sub", {to_.like(17 + lost, zeros), zeros});
  return Quantised{.integers = to_.pointwise("arithmetic_right_shift", {shares, excess}),
                   .scales = {std::ldexp(1, -kBits)},
                   .rounds_twice = false};
}

}  // namespace shapewright::convert

#include "engine/ops/terms/element_term.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/ops/context.h"

namespace shapewright::terms {
namespace {

std::optional<double> function_value(const std::string& function, double a, double b) {
  const std::map<std::string_view, double> values{{"Add", a + b},           {"Sub", a - b},
                                                  {"Mul", a * b},           {"Div", a / b},
                                                  {"Pow", std::pow(a, b)},  {"Min", std::min(a, b)},
                                                  {"Max", std::max(a, b)},  {"Neg", -a},
                                                  {"Abs", std::abs(a)},     {"Relu", std::max(a, 0.0)},
                                                  {"Floor", std::floor(a)}, {"Ceil", std::ceil(a)},
                                                  {"Sqrt", std::sqrt(a)},   {"Round", std::nearbyint(a)},
                                                  {"Erf", std::erf(a)},     {"Tanh", std::tanh(a)},
                                                  {"Exp", std::exp(a)},     {"Log", std::log(a)}};
  const auto found = values.find(function);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> value_read(const TermTensor& tensor, const Index& index, const Assignment& sizes) {
  int64_t offset = 0;
  Index position;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t at = evaluate(index[axis], sizes).value_or(-1);
    const int64_t extent = evaluate(tensor.shape[axis], sizes).value_or(0);
    if (at < 0 || at >= extent) return std::nullopt;
    position.emplace_back(at);
    offset = offset * extent + at;
  }
  if (tensor.element) return value_of(tensor.element(position), sizes);
  return tensor.data ? std::optional(tensor.data->real(offset)) : std::nullopt;
}

std::optional<double> value_summed(const ElementTerm& term, Index& at, const Assignment& sizes) {
  if (at.size() == term.index.size()) return value_of(term.summand(at), sizes);
  double total = 0;
  const int64_t extent = evaluate(term.index[at.size()], sizes).value_or(0);
  for (int64_t next = 0; next < extent; ++next) {
    at.emplace_back(next);
    const auto part = value_summed(term, at, sizes);
    at.pop_back();
    if (!part) return std::nullopt;
    total += *part;
  }
  return total;
}

}  // namespace

const Item& TermTensor::parameter(std::string_view wanted) const {
  const auto found = std::ranges::find(parameters, wanted, &Parameter::name);
  if (found == parameters.end() || !found->is_read)
    throw CannotRun{fmt::format("'{}' has no parameter '{}'", name, wanted)};
  return found->value;
}

ElementTerm read(TensorRef tensor, Index index) {
  const Expr type = tensor->type;
  return {.kind = ElementTerm::read, .type = type, .tensor = std::move(tensor), .index = std::move(index)};
}

ElementTerm constant(double number) { return {.number = number}; }
ElementTerm size(Expr count) { return {.kind = ElementTerm::size, .index = {count}}; }

ElementTerm apply(std::string function, std::vector<ElementTerm> operands, Expr type) {
  for (const ElementTerm& operand : operands) type = type == 0 ? operand.type : type;
  return {.kind = ElementTerm::apply,
          .type = type,
          .function = std::move(function),
          .operands = std::move(operands)};
}

ElementTerm either(Expr condition, ElementTerm if_true, ElementTerm if_false) {
  ElementTerm term = apply("", {std::move(if_true), std::move(if_false)});
  term.kind = ElementTerm::select;
  term.index = {condition};
  return term;
}

ElementTerm sum(Index extents, std::function<ElementTerm(const Index&)> summand, std::string fold) {
  return {.kind = ElementTerm::sum,
          .function = std::move(fold),
          .index = std::move(extents),
          .summand = std::move(summand)};
}

ElementTerm operator+(ElementTerm a, ElementTerm b) { return apply("Add", {std::move(a), std::move(b)}); }
ElementTerm operator-(ElementTerm a, ElementTerm b) { return apply("Sub", {std::move(a), std::move(b)}); }
ElementTerm operator*(ElementTerm a, ElementTerm b) { return apply("Mul", {std::move(a), std::move(b)}); }
ElementTerm operator/(ElementTerm a, ElementTerm b) { return apply("Div", {std::move(a), std::move(b)}); }

TensorRef literal(double number) {
  auto tensor = std::make_shared<TermTensor>();
  tensor->element = [number](const Index&) { return constant(number); };
  tensor->number = number;
  return tensor;
}

bool can_hold(ElementType type, double number) {
  if (is_float(type)) return true;
  const int bits = type == ElementType::boolean ? 1 : bit_width(type) - (is_signed_integer(type) ? 1 : 0);
  const double end = std::ldexp(1, std::min(bits, std::numeric_limits<double>::digits));
  return number == std::trunc(number) && number < end &&
         (is_signed_integer(type) ? -number < end : number >= 0);
}

std::optional<double> value_of(const ElementTerm& term, const Assignment& sizes) {
  switch (term.kind) {
    case ElementTerm::read: return value_read(*term.tensor, term.index, sizes);
    case ElementTerm::constant: return term.number;
    case ElementTerm::size: return evaluate(term.index[0], sizes);
    case ElementTerm::select:
      return value_of(term.operands[evaluate(term.index[0], sizes) == 1 ? 0 : 1], sizes);
    case ElementTerm::sum: {
      Index at;
      return term.function.empty() ? value_summed(term, at, sizes) : std::nullopt;
    }
    case ElementTerm::apply: break;
  }
  const auto first = value_of(term.operands[0], sizes);
  const auto last = term.operands.size() > 1 ? value_of(term.operands.back(), sizes) : first;
  return first && last ? function_value(term.function, *first, *last) : std::nullopt;
}

}  // namespace shapewright::terms

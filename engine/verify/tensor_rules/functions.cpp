#include "engine/verify/tensor_rules/functions.h"

#include <fmt/core.h>

#include <algorithm>

#include "solver/expr/syntax.h"

namespace shapewright::terms {
namespace {

using Arguments = std::span<const Item>;

constexpr int64_t kLongestList = 64;

const Shape& shape_of(const Item& item) {
  const auto* tensor = std::get_if<TensorRef>(&item);
  return tensor ? (*tensor)->shape : as<Index>(item);
}

Index counted(Expr first, Expr end) {
  if (known(end - first) > kLongestList) throw CannotRun{"a list is too long"};
  Index list;
  for (int64_t at = 0; at < known(end - first); ++at) list.push_back(first + at);
  return list;
}

Item inverse(Arguments all) {
  const Index& order = as<Index>(all[0]);
  Index back(order.size());
  for (size_t at = 0; at < order.size(); ++at)
    back[OpContext::axis(known(order[at]), order.size())] = static_cast<int64_t>(at);
  return back;
}

Item ascends(Arguments all) {
  const Index& list = as<Index>(all[0]);
  Expr holds = 1;
  for (size_t at = 1; at < list.size(); ++at) holds = holds && lt(list[at - 1], list[at]);
  return holds;
}

Item without(Arguments all) {
  Index rest;
  for (int64_t at = 0; const Expr entry : as<Index>(all[0])) {
    if (std::ranges::count(as<Index>(all[1]), at++, known) == 0) rest.push_back(entry);
  }
  return rest;
}

/// Whether the others broadcast to just the shape of the first.
Item spans(Arguments all) {
  const Shape& whole = shape_of(all[0]);
  Expr holds = 1;
  Index is_reached(whole.size(), 0);
  size_t rank = 0;
  for (const Item& item : all.subspan(1)) {
    if (item == Item()) continue;
    const Shape& shape = shape_of(item);
    holds = holds && fits(shape, whole);
    rank = std::max(rank, shape.size());
    for (size_t back = 1; back <= std::min(shape.size(), whole.size()); ++back)
      is_reached.end()[-back] = is_reached.end()[-back] || eq(shape.end()[-back], whole.end()[-back]);
  }
  return holds && rank == whole.size() && all_of(is_reached);
}

/// Whether each value of the second type is one of the first.
Item holds(Arguments all) {
  const auto wide = static_cast<ElementType>(known(as<Expr>(all[0])));
  const auto narrow = static_cast<ElementType>(known(as<Expr>(all[1])));
  const auto digits = [](ElementType type) {
    switch (type) {
      case ElementType::bfloat16: return 8;
      case ElementType::float16: return 11;
      case ElementType::float32: return 24;
      case ElementType::float64: return 53;
      case ElementType::boolean: return 1;
      default: return bit_width(type) - (is_signed_integer(type) ? 1 : 0);
    }
  };
  if (is_float(narrow))
    return Expr(wide == narrow || (is_float(wide) && bit_width(wide) > bit_width(narrow)));
  return Expr(digits(wide) >= digits(narrow) &&
              (is_float(wide) || is_signed_integer(wide) || !is_signed_integer(narrow)));
}

struct Function {
  std::string_view name;
  size_t least;
  size_t most;
  Item (*compute)(Arguments);
};

constexpr Function kFunctions[] = {
    {"opset", 0, 0, nullptr},
    {"rank", 1, 1, [](Arguments all) -> Item { return Expr(std::ssize(as<TensorRef>(all[0])->shape)); }},
    {"shape", 1, 1, [](Arguments all) -> Item { return as<TensorRef>(all[0])->shape; }},
    {"type", 1, 1, [](Arguments all) -> Item { return as<TensorRef>(all[0])->type; }},
    {"given", 1, 1, [](Arguments all) -> Item { return Expr(all[0] != Item()); }},
    {"len", 1, 1, [](Arguments all) -> Item { return Expr(std::ssize(as<Index>(all[0]))); }},
    {"ones", 1, 1, [](Arguments all) -> Item { return Index(counted(0, as<Expr>(all[0])).size(), 1); }},
    {"range", 2, 2, [](Arguments all) -> Item { return counted(as<Expr>(all[0]), as<Expr>(all[1])); }},
    {"product", 1, 1, [](Arguments all) -> Item { return product(as<Index>(all[0])); }},
    {"inverse", 1, 1, inverse},
    {"ascends", 1, 1, ascends},
    {"without", 2, 2, without},
    {"fits", 2, 2, [](Arguments all) -> Item { return fits(shape_of(all[0]), shape_of(all[1])); }},
    {"spans", 2, 8, spans},
    {"holds", 2, 2, holds},
    {"is_float", 1, 1,
     [](Arguments all) -> Item { return Expr(is_float(static_cast<ElementType>(known(as<Expr>(all[0]))))); }},
};

Expr combine_integers(std::string_view sign, Expr a, Expr b) {
  if (sign == "+") return a + b;
  if (sign == "-") return a - b;
  if (sign == "*") return a * b;
  if (sign == "==") return eq(a, b);
  if (sign == "<" || sign == ">") return sign == "<" ? lt(a, b) : gt(a, b);
  if (sign == "<=" || sign == ">=") return sign == "<=" ? le(a, b) : ge(a, b);
  if (b == 0) throw CannotRun{"a formula divides by 0"};
  return sign == "//" ? floor_div(a, b) : floor_mod(a, b);
}

}  // namespace

TensorRef as_tensor(const Item& item) {
  if (item == Item()) return nullptr;
  const Expr* whole = std::get_if<Expr>(&item);
  return whole ? literal(static_cast<double>(known(*whole))) : as<TensorRef>(item);
}

void check_call(const Formula& call) {
  const Function* found = std::ranges::find(kFunctions, call.text, &Function::name);
  if (found == std::end(kFunctions))
    throw SyntaxError(fmt::format("there is no function or matched op named '{}'", call.text), call.position);
  if (call.operands.size() < found->least || call.operands.size() > found->most)
    throw SyntaxError(fmt::format("'{}' takes {} arguments", call.text, found->least), call.position);
}

Item call(std::string_view function, Arguments arguments) {
  return std::ranges::find(kFunctions, function, &Function::name)->compute(arguments);
}

Item combine(std::string_view sign, const Item& left, const Item& right) {
  if (sign == "!=") return !as<Expr>(combine("==", left, right));
  if (sign == "==" && std::holds_alternative<std::string>(left)) return Expr(left == right);
  const Index* first = std::get_if<Index>(&left);
  const Index* second = std::get_if<Index>(&right);
  if (!first && !second) return combine_integers(sign, as<Expr>(left), as<Expr>(right));
  if (first && second && first->size() != second->size()) {
    if (sign == "==") return Expr(0);
    throw CannotRun{"two lists differ in length"};
  }
  Index each((first ? first : second)->size());
  for (size_t at = 0; at < each.size(); ++at)
    each[at] = combine_integers(sign, first ? (*first)[at] : as<Expr>(left),
                                second ? (*second)[at] : as<Expr>(right));
  return sign.find_first_of("<=>") == 0 ? Item(all_of(each)) : Item(each);
}

Item subscript(const Index& list, Arguments bounds) {
  if (const Index* places = bounds.size() == 1 ? std::get_if<Index>(bounds.data()) : nullptr) {
    Index picked;
    for (const Item place : *places) picked.push_back(as<Expr>(subscript(list, {&place, 1})));
    return picked;
  }
  if (bounds.size() == 1) {
    const int64_t at = known(as<Expr>(bounds[0]));
    if (at < -std::ssize(list) || at >= std::ssize(list)) throw CannotRun{"a list has no such entry"};
    return list[at < 0 ? at + list.size() : at];
  }
  const auto clamped = [&](const Item& bound, int64_t fallback) {
    const int64_t at = bound == Item() ? fallback : known(as<Expr>(bound));
    return std::clamp<int64_t>(at < 0 ? at + std::ssize(list) : at, 0, std::ssize(list));
  };
  const int64_t first = clamped(bounds[0], 0);
  return Index(list.begin() + first, list.begin() + std::max(first, clamped(bounds[1], std::ssize(list))));
}

}  // namespace shapewright::terms

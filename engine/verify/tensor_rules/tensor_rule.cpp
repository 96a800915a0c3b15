// The clauses of a rule over tensors, and what each may hold.
#include "engine/verify/tensor_rules/tensor_rule.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/verify/tensor_rules/functions.h"
#include "solver/expr/syntax.h"

namespace shapewright::terms {
namespace {

[[noreturn]] void fail(const Formula& at, const std::string& message) {
  throw SyntaxError(message, at.position);
}

template <class Visit>
void for_each_part(const Formula& formula, const Visit& visit) {
  visit(formula);
  for (const Formula& operand : formula.operands) for_each_part(operand, visit);
}

bool has_names(const Formula& formula) {
  return formula.kind == Formula::name || std::ranges::any_of(formula.operands, has_names);
}

/// Outside a pattern, each name must have its meaning already.
void check_formula(const TensorRule& rule, const Formula& formula) {
  for_each_part(formula, [&](const Formula& part) {
    if (part.kind == Formula::either) fail(part, "'|' belongs in a pattern");
    if (part.ops.size() > 1 || (!part.ops.empty() && part.ops[0]->name == kPointwise))
      fail(part, "to make the op that was matched, give it a name with ':=' and call that");
    if (part.kind == Formula::function) check_call(part);
    if (part.kind != Formula::name) return;
    if (!part.operands.empty()) fail(part, "':=' belongs in a pattern");
    if (rule.names[part.slot].kind == Name::unknown)
      fail(part, fmt::format("'{}' has no meaning yet", part.text));
  });
}

void read_pattern(TensorRule& rule, Formula& pattern);

void define_label(TensorRule& rule, const Formula& name, Formula pattern) {
  if (pattern.kind != Formula::op && pattern.kind != Formula::either) fail(pattern, "expected an op");
  rule.names[name.slot].kind = Name::label;
  read_pattern(rule, pattern);
  rule.names[name.slot].formula = std::move(pattern);
}

/// An op or an operator of numbers alone is a number.
void read_number(const TensorRule& rule, Formula& formula) {
  check_formula(rule, formula);
  Formula number{Formula::decimal, formula.position};
  number.operands.push_back(std::move(formula));
  number.number = number_of(number.operands[0]);
  formula = std::move(number);
}

void read_pattern(TensorRule& rule, Formula& pattern) {
  if (pattern.kind == Formula::name) {
    Name::Kind& kind = rule.names[pattern.slot].kind;
    if (pattern.operands.empty()) {
      kind = kind == Name::unknown ? Name::bound : kind;
      return;
    }
    if (kind != Name::unknown) fail(pattern, fmt::format("'{}' has another meaning already", pattern.text));
    define_label(rule, pattern, std::move(pattern.operands[0]));
    pattern.operands.clear();
  } else if (pattern.kind == Formula::either) {
    for (Formula& option : pattern.operands) read_pattern(rule, option);
  } else if (pattern.kind == Formula::keyword) {
    Formula& value = pattern.operands[0];
    if (value.kind == Formula::name && value.operands.empty()) return read_pattern(rule, value);
    if (has_names(value)) fail(value, "give it a name here, and say the rest in a 'when'");
    check_formula(rule, value);
  } else if (!has_names(pattern)) {
    if (pattern.kind != Formula::none) read_number(rule, pattern);
  } else if (pattern.kind != Formula::op || pattern.ops.empty()) {
    fail(pattern, "a pattern is made of ops, names and numbers");
  } else {
    for (Formula& operand : pattern.operands) read_pattern(rule, operand);
  }
}

/// Reads the `name =` of a `let` or a `with`. Spaces stand in for it, so that columns stay right.
std::pair<Formula, Formula> read_equation(TensorRule& rule, std::string_view text) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos) throw SyntaxError("write 'name = ...'", 0);
  Formula name = parse_formula(text.substr(0, sign), rule);
  if (name.kind != Formula::name || !name.operands.empty()) fail(name, "expected a name");
  return {std::move(name), parse_formula(std::string(sign + 1, ' ').append(text.substr(sign + 1)), rule)};
}

bool reaches(const TensorRule& rule, const Formula& pattern, size_t slot, std::vector<bool>& seen) {
  const auto below = [&](const Formula& inner) { return reaches(rule, inner, slot, seen); };
  if (pattern.kind != Formula::name) return std::ranges::any_of(pattern.operands, below);
  if (pattern.slot == slot || seen[pattern.slot]) return pattern.slot == slot;
  seen[pattern.slot] = true;
  return below(rule.names[pattern.slot].formula);
}

/// False if the pattern can match without an op.
bool add_roots(TensorRule& rule, const Formula& pattern) {
  if (pattern.kind == Formula::name) return add_roots(rule, rule.names[pattern.slot].formula);
  if (pattern.kind == Formula::either)
    return add_roots(rule, pattern.operands[0]) && add_roots(rule, pattern.operands[1]);
  for (const OpTerm* op : pattern.ops) {
    if (std::ranges::count(rule.roots, op) == 0) rule.roots.push_back(op);
  }
  return !pattern.ops.empty();
}

}  // namespace

void TensorRule::read(std::string_view keyword, std::string_view text) {
  if (keyword == "grade") {
    if (text != "exact" && text != "rounding") throw SyntaxError("the grade is 'exact' or 'rounding'", 0);
    is_rounding = text == "rounding";
  } else if (keyword == "match") {
    pattern = parse_formula(text, *this);
    read_pattern(*this, pattern);
  } else if (keyword == "with") {
    const bool has_formulas = !conditions.empty() || replacement.kind != Formula::none ||
                              std::ranges::count(names, Name::definition, &Name::kind) > 0;
    if (has_formulas) throw SyntaxError("'with' comes before 'let', 'when' and 'replace'", 0);
    auto [name, formula] = read_equation(*this, text);
    if (names[name.slot].kind != Name::bound) fail(name, "expected a tensor that the pattern has named");
    define_label(*this, name, std::move(formula));
  } else if (keyword == "let") {
    auto [name, formula] = read_equation(*this, text);
    if (names[name.slot].kind != Name::unknown)
      fail(name, fmt::format("'{}' has another meaning already", name.text));
    check_formula(*this, formula);
    names[name.slot] = {name.text, Name::definition, std::move(formula)};
  } else {
    Formula formula = parse_formula(text, *this);
    check_formula(*this, formula);
    if (keyword == "when") {
      conditions.push_back({std::move(formula), std::string(text)});
    } else {
      replacement = std::move(formula);
    }
  }
  if (names.size() > kMostNames) throw SyntaxError(fmt::format("a rule has at most {} names", kMostNames), 0);
}

std::optional<std::string> TensorRule::finish() {
  for (size_t slot = 0; slot < names.size(); ++slot) {
    std::vector<bool> seen(names.size());
    if (names[slot].kind == Name::label && reaches(*this, names[slot].formula, slot, seen))
      return fmt::format("has '{}' inside itself", names[slot].text);
  }
  if (!add_roots(*this, pattern)) return "must match an op";
  const OpTerm* inexact = nullptr;
  const auto look = [&](const Formula& part) {
    for (const OpTerm* op : part.ops) {
      is_for_any_type = is_for_any_type && op->meaning == OpTerm::any_type;
      speaks_of_types = speaks_of_types || op->name.starts_with("Cast");
      if (op->meaning == OpTerm::reals) inexact = op;
    }
    const bool is_type = part.kind == Formula::function && part.text == "type";
    speaks_of_types = speaks_of_types || is_type;
    is_for_any_type = is_for_any_type && !is_type && !is_rounding;
  };
  for_each_part(pattern, look);
  for_each_part(replacement, look);
  for (const Name& name : names) for_each_part(name.formula, look);
  for (const Condition& condition : conditions) for_each_part(condition.formula, look);
  if (inexact && !is_rounding)
    return fmt::format("needs 'grade rounding', since it is not laid down how {} rounds", inexact->name);
  return std::nullopt;
}

std::span<const ElementType> TensorRule::types() const {
  using enum ElementType;
  static constexpr std::array kTypes{float32, float64, float16, bfloat16, int8,   int16,  int32,
                                     int64,   uint8,   uint16,  uint32,   uint64, boolean};
  return std::span(kTypes).first(is_rounding ? 2 : kTypes.size());
}

}  // namespace shapewright::terms

#include "engine/verify/tensor_rules/instance.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/verify/tensor_rules/functions.h"
#include "engine/verify/tensor_rules/nodes.h"
#include "solver/expr/syntax.h"

namespace shapewright::terms {
namespace {

/// Names that each use the last one twice would otherwise take for ever to prove.
constexpr size_t kHeaviest = 200;
constexpr size_t kLongestList = 64;

bool broadcasts(const OpTerm& op) {
  return op.form == OpTerm::broadcasting || op.form == OpTerm::commutative;
}

void collect(const TensorRef& tensor, std::vector<TensorRef>& all) {
  if (!tensor || std::ranges::count(all, tensor) > 0) return;
  for (const TensorRef& operand : tensor->operands) collect(operand, all);
  for (const Parameter& parameter : tensor->parameters) {
    if (const auto* real = std::get_if<TensorRef>(&parameter.value)) collect(*real, all);
  }
  all.push_back(tensor);
}

void set_parameter(TermTensor& made, const std::string& name, Item value) {
  std::erase_if(made.parameters, [&](const Parameter& parameter) { return parameter.name == name; });
  if (value != Item()) made.parameters.emplace_back(name, std::move(value));
}

}  // namespace

std::vector<TensorRef> tensors_of(const TensorRef& side) {
  std::vector<TensorRef> all;
  collect(side, all);
  return all;
}

double number_of(const Formula& formula) {
  if (formula.kind == Formula::integer && formula.text.empty()) return formula.number;
  if (formula.kind == Formula::decimal) return formula.number;
  try {
    const TensorRule rule;
    const TensorRef value = as_tensor(Instance(rule, {}).evaluate(formula));
    if (value && value->number) return *value->number;
  } catch (const CannotRun&) {
  } catch (const Undetermined&) {
  } catch (const ExprOverflow&) {
  }
  throw SyntaxError("a pattern is made of ops, names and numbers", formula.position);
}

Instance::Instance(const TensorRule& rule, Setting setting)
    : rule_(rule), setting_(std::move(setting)), slots_(rule.names.size()) {
  setting_.is_over_reals = rule.is_rounding;
}

void Instance::make_pattern(const Node& root, std::span<const Pick> picks, Proves proves) {
  picks_ = picks;
  proves_ = std::move(proves);
  start_at(first_output(root));
}

void Instance::start_at(Value* result) {
  pattern = match(rule_.pattern, result, nullptr, "");
  setting_.unknowns = nullptr;
  setting_.is_pattern = false;
  for (std::optional<Item>& slot : slots_) {
    const auto* tensor = slot ? std::get_if<TensorRef>(&*slot) : nullptr;
    if (tensor && (!*tensor || (*tensor)->state == TermTensor::absent)) slot = Item();
  }
}

Expr Instance::condition(const Condition& condition) { return ne(as<Expr>(evaluate(condition.formula)), 0); }

void Instance::make_replacement(std::function<bool(Expr)> proves) {
  setting_.proves = std::move(proves);
  replacement = as<TensorRef>(evaluate(rule_.replacement));
  setting_.proves = nullptr;
  if (pattern->op->form == OpTerm::all_outputs && replacement->name != pattern->name)
    throw CannotRun{"an op with several outputs can only be replaced by itself, with other operands"};
}

Pick Instance::pick(const Formula& formula, size_t options) {
  if (setting_.unknowns) return {&formula, setting_.unknowns->choose(options), 0};
  return *std::ranges::find(picks_, &formula, &Pick::formula);
}

TensorRef Instance::match(const Formula& formula, Value* value, const OpTerm* reader,
                          const std::string& label) {
  if (formula.kind == Formula::none) return nullptr;
  if (formula.kind == Formula::op) return match_op(formula, value, label);
  if (formula.kind == Formula::either)
    return match(formula.operands[pick(formula, 2).option], value, reader, label);
  if (formula.kind == Formula::decimal) {
    // Over the reals `Sqrt(2)` is that, and not the float that is nearest to it.
    TensorRef number = rule_.is_rounding ? as_tensor(evaluate(formula.operands[0])) : literal(formula.number);
    if (broadcasts(*reader)) return number;
    number->name = fmt::format("number{}", ++unnamed_);
    number->element = [scalar = std::make_shared<TermTensor>(*number)](const Index&) {
      return read(scalar, {});
    };
    if (value) number->shape = given_tensor(*value)->shape;
    number->value = value;
    number->state = value ? TermTensor::known : TermTensor::open;
    return number;
  }
  const Name& name = rule_.names[formula.slot];
  std::optional<Item>& slot = slots_[formula.slot];
  if (slot) return as<TensorRef>(*slot);
  if (name.kind == Name::label) {
    slot = match(name.formula, value, reader, name.text);
  } else if (setting_.unknowns) {
    slot = std::make_shared<TermTensor>(TermTensor{TermTensor::open, name.text});
  } else {
    slot = value ? given_tensor(*value) : nullptr;
  }
  return as<TensorRef>(*slot);
}

TensorRef Instance::match_op(const Formula& formula, Value* value, const std::string& label) {
  const Pick chosen = pick(formula, formula.ops.size());
  TermTensor made{.op = formula.ops[chosen.option], .value = value, .turn = chosen.turn};
  made.name = label.empty() ? fmt::format("{}#{}", made.op->name, ++unnamed_) : label;
  if (value) read_node(made, known(setting_.opset), proves_);
  const auto operand = [&](size_t index) {
    return value ? operand_of(*made.node, *made.op, known(setting_.opset), index, made.turn) : nullptr;
  };
  for (size_t index = 0; index < formula.arity(); ++index)
    made.operands.push_back(match(formula.operands[index], operand(index), made.op, ""));
  const auto keywords = std::span(formula.operands).subspan(formula.arity());
  for (const Formula& keyword : keywords) {
    const Formula& wanted = keyword.operands[0];
    if (!value && (wanted.kind != Formula::name || slots_[wanted.slot]))
      set_parameter(made, keyword.text, evaluate(wanted));
  }
  TensorRef result = define(std::move(made));
  if (!result->op) throw CannotRun{"an op of a pattern has only numbers"};
  for (const Formula& keyword : keywords) match_keyword(keyword, *result);
  // A number was taken for a scalar, which is right if it does not widen the result.
  for (size_t index = 0; value && broadcasts(*result->op) && index < result->operands.size(); ++index) {
    if (result->operands[index] && !result->operands[index]->value)
      of_pattern.limits.push_back(fits(given_tensor(*operand(index))->shape, result->shape));
  }
  if (value && result->op->form != OpTerm::all_outputs && value->type.shape &&
      value->type.shape->size() == result->shape.size())
    result->shape = *value->type.shape;
  return result;
}

void Instance::match_keyword(const Formula& keyword, const TermTensor& made) {
  const Item& found = made.parameter(keyword.text);
  const Formula& formula = keyword.operands[0];
  if (formula.kind == Formula::name && !slots_[formula.slot]) {
    slots_[formula.slot] = found;
    return;
  }
  const Item wanted = evaluate(formula);
  if (found == wanted) return;
  Expr is_same = 0;
  if (const auto* real = std::get_if<TensorRef>(&found)) {
    const TensorRef number = as_tensor(wanted);
    is_same = number && number->number && (*real)->number &&
              are_same_number(*(*real)->number, *number->number, (*real)->type, rule_.is_rounding);
  } else if (found.index() == wanted.index()) {
    is_same = as<Expr>(combine("==", found, wanted));
  }
  if (is_same == 0) throw CannotRun{fmt::format("its '{}' is another", keyword.text)};
  of_pattern.limits.push_back(is_same);
}

TensorRef Instance::define(TermTensor made) {
  TermContext(made, setting_, conditions()).define();
  for (const TensorRef& operand : made.operands) made.weight += operand ? operand->weight : 0;
  for (const Parameter& parameter : made.parameters) {
    if (const auto* real = std::get_if<TensorRef>(&parameter.value)) made.weight += (*real)->weight;
  }
  if (made.weight > kHeaviest) throw Undetermined{"a formula is too large"};
  if (made.type != 0) return std::make_shared<TermTensor>(std::move(made));
  // An op of numbers alone is a number.
  const auto number = made.shape.empty() ? value_of(made.element({}), {}) : std::nullopt;
  if (!number) throw CannotRun{"the type of a number is not known"};
  TensorRef result = literal(*number);
  if (rule_.is_rounding) result->element = std::move(made.element);
  result->weight = made.weight;
  return result;
}

TensorRef Instance::arithmetic(std::string_view op, std::vector<TensorRef> operands) {
  return define({.op = terms_named(op)[0], .operands = std::move(operands)});
}

TensorRef Instance::new_op(const Formula& formula) {
  TermTensor made{.op = formula.ops.empty() ? nullptr : formula.ops[0]};
  const TensorRef model = made.op ? nullptr : as<TensorRef>(slots_[formula.slot].value_or(Item()));
  if (model) {
    if (!model->op) throw CannotRun{fmt::format("'{}' is no op", formula.text)};
    made = {
        .name = model->name, .type = model->type, .op = model->op, .node = model->node, .turn = model->turn};
    for (const Parameter& old : model->parameters)
      made.parameters.emplace_back(old.name, old.value, old.is_stated);
  }
  for (const Formula& operand : formula.operands) {
    if (operand.kind == Formula::keyword) {
      set_parameter(made, operand.text, evaluate(operand.operands[0]));
    } else {
      made.operands.push_back(as_tensor(evaluate(operand)));
    }
  }
  TensorRef result = define(std::move(made));
  // Of a function that is not interpreted we know only that it takes what it was given.
  if (model && model->op->name == kPointwise) {
    if (result->operands.size() != model->operands.size()) throw CannotRun{"the number of operands changes"};
    for (size_t index = 0; index < result->operands.size(); ++index)
      conditions().limits.push_back(eq(result->operands[index]->type, model->operands[index]->type));
  }
  return result;
}

/// `if`, `and` and `or` leave out a side only where a constant says so. Otherwise a side that cannot be
/// worked out is an error: in a graph the condition may be a constant after all, and the rule would fire.
Item Instance::shortcut(const Formula& formula) {
  const bool is_if = formula.text == "if";
  const Item first = evaluate(formula.operands[is_if ? 1 : 0]);
  const Expr* number = std::get_if<Expr>(&first);
  const Expr test = number ? ne(*number, 0) : Expr(first != Item());
  if (test.is_constant()) {
    if (is_if) return evaluate(formula.operands[test == 1 ? 0 : 2]);
    return (test == 1) == (formula.text == "or") ? first : evaluate(formula.operands[1]);
  }
  try {
    const Expr last = as<Expr>(evaluate(formula.operands.back()));
    if (is_if) return select(test, as<Expr>(evaluate(formula.operands[0])), last);
    if (number->is_condition() && last.is_condition())
      return formula.text == "or" ? test || last : test && last;
    return formula.text == "or" ? select(test, *number, last) : select(test, last, 0);
  } catch (const CannotRun& failure) {
    throw Undetermined{failure.reason};
  }
}

Item Instance::operation(const Formula& formula) {
  const std::string& sign = formula.text;
  if (sign == "if" || sign == "and" || sign == "or") return shortcut(formula);
  const Item left = evaluate(formula.operands[0]);
  const bool is_tensor = std::holds_alternative<TensorRef>(left);
  if (sign == "not") return !as<Expr>(left);
  if (sign == "negate") return is_tensor ? arithmetic("Neg", {as_tensor(left)}) : combine("-", Expr(0), left);
  const Item right = evaluate(formula.operands[1]);
  const char* op = sign == "+"   ? "Add"
                   : sign == "-" ? "Sub"
                   : sign == "*" ? "Mul"
                   : sign == "/" ? "Div"
                                 : nullptr;
  if (op && (is_tensor || std::holds_alternative<TensorRef>(right) || sign == "/"))
    return arithmetic(op, {as_tensor(left), as_tensor(right)});
  return combine(sign, left, right);
}

Item Instance::evaluate(const Formula& formula) {
  switch (formula.kind) {
    case Formula::none: return {};
    case Formula::integer: return Expr(formula.whole);
    case Formula::decimal: return literal(formula.number);
    case Formula::word: return formula.text;
    case Formula::op: return new_op(formula);
    case Formula::operation: return operation(formula);
    case Formula::attribute: return as<TensorRef>(evaluate(formula.operands[0]))->parameter(formula.text);
    case Formula::spread: return as<Index>(evaluate(formula.operands[0]));
    case Formula::name: {
      const Name& name = rule_.names[formula.slot];
      if (!slots_[formula.slot] && name.kind == Name::definition)
        slots_[formula.slot] = evaluate(name.formula);
      return slots_[formula.slot].value_or(Item());
    }
    default: break;
  }
  std::vector<Item> items;
  items.reserve(formula.operands.size());
  for (const Formula& operand : formula.operands) items.push_back(evaluate(operand));
  if (formula.kind == Formula::subscript) return subscript(as<Index>(items[0]), std::span(items).subspan(1));
  if (formula.kind == Formula::function)
    return formula.text == "opset" ? setting_.opset : call(formula.text, items);
  Index list;
  for (size_t at = 0; at < items.size(); ++at) {
    const Index part =
        formula.operands[at].kind == Formula::spread ? as<Index>(items[at]) : Index{as<Expr>(items[at])};
    list.insert(list.end(), part.begin(), part.end());
  }
  if (list.size() > kLongestList) throw CannotRun{"a list is too long"};
  return list;
}

}  // namespace shapewright::terms

#include "engine/verify/rules/rule_terms.h"

#include <algorithm>

#include "engine/verify/terms/binding.h"

namespace shapewright {
namespace {

/// Proofs grow fast with the size of a rule.
constexpr size_t kMostOps = 8;
constexpr size_t kMostOperands = 8;

bool is_name(const Syntax& syntax) { return syntax.kind == Syntax::Kind::name; }

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool any_term(const RuleTerm& term, const std::function<bool(const RuleTerm&)>& test) {
  return test(term) ||
         std::ranges::any_of(term.operands, [&](const RuleTerm& inner) { return any_term(inner, test); });
}

class TermReader {
 public:
  TermReader(Rule& rule, bool is_pattern, bool checks)
      : rule_(rule), is_pattern_(is_pattern), checks_(checks) {}

  RuleTerm term(const Syntax& syntax) {
    RuleTerm result;
    result.position = syntax.position;
    if (is_name(syntax)) {
      result.tensor = tensor(syntax);
      return result;
    }
    if (syntax.kind == Syntax::Kind::call && syntax.text == "many") {
      if (syntax.operands.size() != 1 || !is_name(syntax.operands[0]))
        throw SyntaxError("write many(name)", syntax.position);
      result.tensor = tensor(syntax.operands[0]);
      result.is_many = true;
      return result;
    }
    result.op = syntax.kind == Syntax::Kind::call ? find_rule_op(syntax.text) : nullptr;
    if (!result.op)
      throw SyntaxError("expected a tensor's name, or one of " + rule_op_names(), syntax.position);
    if (++ops_ > kMostOps)
      throw SyntaxError("a clause has at most " + std::to_string(kMostOps) + " ops", syntax.position);
    arguments(result, syntax);
    return result;
  }

 private:
  void arguments(RuleTerm& result, const Syntax& call) {
    const RuleOp& op = *result.op;
    std::span<const Syntax> given = call.operands;
    size_t parameters = op.kind == RuleOp::reshape && given.size() == 1 ? 0 : op.parameters;
    if (op.kind == RuleOp::pad && given.size() == 4 && is_name(given.back())) {
      result.fill = given.back().text;
      given = given.first(3);
    }
    if (op.kind == RuleOp::pointwise) {
      if (given.size() != 2 || !is_name(given.back()))
        throw SyntaxError("write " + std::string(op.usage), call.position);
      result.fill = given.back().text;
      given = given.first(1);
    }
    parameters += op.has_axis() ? 1 : 0;
    const size_t most = op.kind == RuleOp::concat ? kMostOperands : 1;
    if (given.size() <= parameters || given.size() > parameters + most)
      throw SyntaxError("write " + std::string(op.usage), call.position);
    for (const Syntax& operand : given.first(given.size() - parameters))
      result.operands.push_back(term(operand));
    for (const Syntax& parameter : given.last(parameters)) result.parameters.push_back(formula(parameter));
    if (!op.has_axis()) return;
    result.along = std::move(result.parameters.back());
    result.parameters.pop_back();
  }

  size_t tensor(const Syntax& name) {
    if (!has(rule_.tensors, name.text)) {
      if (!is_pattern_)
        throw SyntaxError("the pattern has no tensor named '" + name.text + "'", name.position);
      if (checks_) check_new_name(rule_, name);
      rule_.tensors.push_back(name.text);
    }
    return static_cast<size_t>(std::ranges::find(rule_.tensors, name.text) - rule_.tensors.begin());
  }

  const Syntax& formula(const Syntax& syntax) {
    if (!is_pattern_) {
      if (checks_) check_formula(rule_, syntax);
    } else if (!is_name(syntax)) {
      throw SyntaxError("expected a name; put conditions under 'when'", syntax.position);
    } else if (!has(rule_.parameters, syntax.text)) {
      if (checks_) check_new_name(rule_, syntax);
      rule_.parameters.push_back(syntax.text);
    }
    return syntax;
  }

  Rule& rule_;
  bool is_pattern_;
  bool checks_;
  size_t ops_ = 0;
};

void refuse_if(bool is_wrong, const RuleTerm& term, const char* why) {
  if (is_wrong) throw SyntaxError(why, term.position);
}

/// What a parameter stands for. Those of different sorts are not all numbers for each axis.
enum class Sort : uint8_t { number, place, type, axis };

Sort sort_of(const RuleTerm& term) {
  return term.is(RuleOp::transpose) ? Sort::place : term.is(RuleOp::cast) ? Sort::type : Sort::number;
}

/// Whether the pattern binds the name in `syntax` as something of this sort.
bool is_bound_as(const RuleTerm& pattern, const Syntax& syntax, Sort sort) {
  return is_name(syntax) && any_term(pattern, [&](const RuleTerm& term) {
           if (sort == Sort::axis) return term.op && term.op->has_axis() && term.along.text == syntax.text;
           return sort_of(term) == sort &&
                  std::ranges::count(term.parameters, syntax.text, &Syntax::text) > 0;
         });
}

void check_pattern(const RuleTerm& root, const RuleTerm& term, bool is_inside_axis_op) {
  const auto is_also = [&](const Syntax& name, Sort own) {
    return std::ranges::any_of(std::array{Sort::number, Sort::place, Sort::type, Sort::axis},
                               [&](Sort sort) { return sort != own && is_bound_as(root, name, sort); });
  };
  for (const Syntax& name : term.parameters) {
    if (is_also(name, sort_of(term)))
      throw SyntaxError("'" + name.text + "' is bound to two different kinds of thing", name.position);
  }
  const auto takes_its_name = [&](const RuleTerm& other) {
    return other.fill == term.fill && other.op != term.op;
  };
  refuse_if(!term.fill.empty() && any_term(root, takes_its_name), term,
            "one name cannot be both a fill and a function");
  if (term.is(RuleOp::reshape)) {
    refuse_if(is_inside_axis_op && term.operands[0].op, term, "inside another op, a Reshape takes a name");
    refuse_if(!is_inside_axis_op && !term.parameters.empty(), term, "an outer Reshape has no parameter");
  }
  refuse_if(
      term.is(RuleOp::top_k) && (term.operands[0].op || &term == &root || root.count(RuleOp::top_k) > 1),
      term, "a pattern has one TopK, inside another op, and it takes a name");
  for (const RuleTerm& operand : term.operands) {
    size_t uses = 0;
    any_term(root, [&](const RuleTerm& other) {
      uses += !other.op && other.tensor == operand.tensor;
      return false;
    });
    const bool is_at_an_end = &operand == &term.operands.front() || &operand == &term.operands.back();
    refuse_if(operand.is_many && (!term.is(RuleOp::concat) || !is_at_an_end || uses > 1), operand,
              "many(...) is the first or last operand of a Concat, with a name of its own");
    check_pattern(root, operand, is_inside_axis_op || !term.is(RuleOp::reshape));
  }
}

void check_operand(const RuleTerm& pattern, const RuleTerm* user, const RuleTerm& operand) {
  if (operand.op) return;
  // Operands can only be spliced into a Concat along the axis on which they were joined.
  const auto joins = [&](const RuleTerm& term) {
    return std::ranges::any_of(term.operands, [&](const RuleTerm& inner) {
      return inner.is_many && inner.tensor == operand.tensor;
    });
  };
  const bool is_spliced = user && user->is(RuleOp::concat) && is_name(user->along) &&
                          any_term(pattern, [&](const RuleTerm& term) {
                            return joins(term) && term.along.text == user->along.text;
                          });
  refuse_if(operand.is_many != any_term(pattern, joins) || (operand.is_many && !is_spliced), operand,
            "what is matched as many(...) is used as many(...), in a Concat along the same axis");
}

void check_replacement(const RuleTerm& pattern, const RuleTerm* user, const RuleTerm& term) {
  check_operand(pattern, user, term);
  refuse_if(term.is(RuleOp::slice) || term.is(RuleOp::gather), term,
            "a replacement cannot make this op; write StaticSlice");
  const auto lends_its_name = [&](const RuleTerm& matched) {
    return matched.op == term.op && matched.fill == term.fill;
  };
  const bool is_lent = !term.fill.empty() && any_term(pattern, lends_its_name);
  refuse_if(term.is(RuleOp::pad) && !is_lent, term, "a new Pad needs the fill of a matched one");
  refuse_if(term.is(RuleOp::pointwise) && !is_lent, term,
            "a new Pointwise needs the function of a matched one");
  const bool stands_alone = term.is(RuleOp::split) || term.is(RuleOp::top_k) || term.is(RuleOp::reshape);
  refuse_if(stands_alone && (user || term.operands[0].op), term,
            "a new Split, TopK or Reshape is the whole replacement, and takes a name");
  refuse_if(term.is(RuleOp::reshape) && !term.parameters.empty(), term, "a new Reshape has no parameter");
  refuse_if(term.is(RuleOp::top_k) && pattern.count(RuleOp::top_k) == 0, term,
            "a new TopK needs a matched one");
  for (const Syntax& parameter : term.parameters) {
    if (sort_of(term) != Sort::number && !is_bound_as(pattern, parameter, sort_of(term)))
      throw SyntaxError("expected a parameter of a matched " + std::string(term.op->name),
                        parameter.position);
  }
  for (const RuleTerm& operand : term.operands) check_replacement(pattern, &term, operand);
}

/// Calls `visit` on each tensor that the rule's axes reach.
void for_each_laid_out(const RuleTerm& term, const std::function<void(size_t)>& visit) {
  if (!term.op) visit(term.tensor);
  if (term.is(RuleOp::reshape)) return;
  for (const RuleTerm& operand : term.operands) for_each_laid_out(operand, visit);
}

}  // namespace

void read_pattern(Rule& rule, const Syntax& syntax, bool checks) {
  rule.pattern = TermReader(rule, true, checks).term(syntax);
  refuse_if(!rule.pattern.op, rule.pattern, "a pattern starts with an op");
  if (checks) check_pattern(rule.pattern, rule.pattern, false);
}

void read_replacement(Rule& rule, const Syntax& syntax, bool checks) {
  const RuleTerm& pattern = rule.pattern;
  const RuleTerm& term = rule.replacement = TermReader(rule, false, checks).term(syntax);
  if (checks) check_replacement(pattern, nullptr, term);
  if (pattern.count(RuleOp::reshape) == 0 && !term.is(RuleOp::reshape)) return;
  refuse_if(term.core().op || pattern.count(RuleOp::concat) > 0, term,
            "a rule with a Reshape has no Concat, and gives its tensor or a Reshape of it");
  // Every order of the axes is a proof of its own.
  const size_t transposes = pattern.count(RuleOp::transpose);
  if (pattern.core().op) rule.most_axes = transposes <= 1 ? 5 : transposes == 2 ? 3 : 2;
}

void check_formula(const Rule& rule, const Syntax& formula, bool may_pair) {
  if (is_name(formula) && has(rule.parameters, formula.text)) return;
  Binding binding(rule, 1, [](std::string_view, Expr) { return Expr(1); });
  for (const std::string& name : rule.parameters) binding.parameter(name) = {1};
  for_each_laid_out(rule.pattern.core(), [&](size_t tensor) { binding.tensor(tensor) = Layout{{1}, {0}}; });
  // Only names and calls are looked at, since the values here mean nothing.
  const std::function<void(const Syntax&)> check = [&](const Syntax& syntax) {
    const bool is_of_tensor =
        syntax.kind == Syntax::Kind::call &&
        (syntax.text == "extent" || syntax.text == "type" || syntax.text == "same_shape");
    if (is_name(syntax) || is_of_tensor) {
      binding.value(syntax, 0);
      return;
    }
    std::ranges::for_each(syntax.operands, check);
    if (syntax.kind != Syntax::Kind::call) return;
    Syntax call{syntax.kind, 0, syntax.text, {}, syntax.position};
    call.operands.assign(syntax.operands.size(), Syntax{Syntax::Kind::number, 1, "", {}, 0});
    binding.value(call, 0, may_pair ? std::optional<size_t>(0) : std::nullopt);
  };
  check(formula);
}

void check_new_name(const Rule& rule, const Syntax& name) {
  if (!is_name(name) || !is_plain_name(name.text)) throw SyntaxError("expected a name", name.position);
  const auto defines = [&](const auto& definition) { return definition.first == name.text; };
  if (has(rule.tensors, name.text) || has(rule.parameters, name.text) ||
      std::ranges::any_of(rule.definitions, defines))
    throw SyntaxError("'" + name.text + "' has another meaning already", name.position);
}

}  // namespace shapewright

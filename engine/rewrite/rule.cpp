#include "engine/rewrite/rule.h"

#include <algorithm>

namespace shapewright {
namespace {

struct RuleFile {
  const char* name;
  std::string_view text;
};

constexpr std::array kRuleFiles{
#include "rule_files.inc"
};

}  // namespace

const std::vector<Rule>& builtin_rules() {
  static const std::vector<Rule> rules = [] {
    std::vector<Rule> all;
    for (const auto& [name, text] : kRuleFiles)
      std::ranges::move(parse_rules(text, name), std::back_inserter(all));
    return all;
  }();
  return rules;
}

AxisBinding::AxisBinding(const Rule& rule, Expr extent, FormTest form_test)
    : rule_(rule), extent_(extent), form_test_(std::move(form_test)) {}

void AxisBinding::bind(const RuleStep& step, const AxisParameters& parameters) {
  for (size_t index = 0; index < parameters.size(); ++index)
    names_.emplace_back(step.parameters[index].text, parameters[index]);
}

Expr AxisBinding::value(const Syntax& formula) const {
  return to_expr(formula, [this](const Syntax& syntax) { return resolve(syntax); });
}

AxisParameters AxisBinding::values(const RuleStep& step) const {
  return {value(step.parameters[0]), value(step.parameters[1]), value(step.parameters[2])};
}

Expr AxisBinding::resolve(const Syntax& syntax) const {
  const std::string& name = syntax.text;
  const auto& arguments = syntax.operands;
  if (syntax.kind == Syntax::Kind::name) {
    const auto found = std::ranges::find_if(names_, [&](const auto& entry) { return entry.first == name; });
    if (found == names_.end())
      throw SyntaxError("the pattern has no parameter named '" + name + "'", syntax.position);
    return found->second;
  }
  if (name == "extent") {
    if (arguments.size() != 1 || arguments[0].kind != Syntax::Kind::name ||
        arguments[0].text != rule_.tensor) {
      throw SyntaxError("write extent(" + rule_.tensor + ")", syntax.position);
    }
    return extent_;
  }
  if (name == "first" || name == "count") {
    if (arguments.size() != 4)
      throw SyntaxError("write " + name + "(extent, start, end, step)", syntax.position);
    const Window window =
        clamp_bounds(value(arguments[0]), {value(arguments[1]), value(arguments[2]), value(arguments[3])});
    return name == "first" ? window.start : window.count;
  }
  if (name != "constant" && name != "sized")
    throw SyntaxError("unknown function '" + name + "'", syntax.position);
  Expr all = 1;
  for (const Syntax& argument : arguments) all = all && form_test_(syntax, value(argument));
  return all;
}

}  // namespace shapewright

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/ir/error.h"
#include "engine/rewrite/rule.h"
#include "solver/expr/pool.h"

namespace shapewright {
namespace {

constexpr std::string_view kSpace = " \t\r";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Splits off the first word.
std::pair<std::string_view, std::string_view> first_word(std::string_view text) {
  const size_t end = std::min(text.find_first_of(kSpace), text.size());
  return {text.substr(0, end), trimmed(text.substr(end))};
}

class RuleParser {
 public:
  explicit RuleParser(const std::string& file) : file_(file) {}

  std::vector<Rule> parse(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (size_t start = 0; start < text.size(); start += line_.size() + 1) {
      line_ = text.substr(start, text.find_first_of("\r\n", start) - start);
      if (text.substr(start + line_.size()).starts_with("\r\n")) ++start;
      ++number_;
      const auto [keyword, rest] = first_word(trimmed(line_.substr(0, line_.find('#'))));
      if (keyword.empty()) continue;
      try {
        statement(keyword, rest);
      } catch (const SyntaxError& error) {
        fail(rest.substr(std::min(error.position, rest.size())), error.what());
      }
    }
    if (!has_header_) throw Error(file_ + ": it is empty; a rule file starts with 'shapewright rules 1'");
    finish_rule();
    return std::move(rules_);
  }

 private:
  [[noreturn]] void fail(std::string_view at, const std::string& message) const {
    throw Error(
        fmt::format("{}:{}:{}: {}", file_, number_, at.data() - line_.data() + 1, printable(message)));
  }

  void statement(std::string_view keyword, std::string_view rest) {
    if (!has_header_) return header(keyword, rest);
    if (keyword == "rule") return start_rule(rest);
    if (rules_.empty()) fail(keyword, "expected 'rule NAME'");
    Rule& rule = rules_.back();
    if (keyword == "fires" || keyword == "stays") return example(keyword == "fires", rest);
    if (keyword != "match" && keyword != "when" && keyword != "where" && keyword != "replace") {
      fail(keyword, "expected 'match', 'when', 'where', 'replace', 'fires', 'stays' or 'rule'");
    }
    if (!clauses_.emplace(keyword).second) fail(keyword, fmt::format("the rule has a second '{}'", keyword));
    if (keyword != "match" && rule.pattern.empty()) fail(keyword, "'match' comes first");
    Syntax syntax = parse_syntax(rest);
    if (keyword == "match") return pattern(syntax);
    if (keyword == "replace") return replacement(syntax);
    check(syntax);
    (keyword == "when" ? rule.when : rule.where) = std::move(syntax);
  }

  void header(std::string_view keyword, std::string_view rest) {
    const auto [kind, version] = first_word(rest);
    if (keyword != "shapewright" || kind != "rules")
      fail(keyword, "a rule file starts with 'shapewright rules 1'");
    if (version != std::to_string(kRulesVersion)) {
      fail(version,
           fmt::format("this release reads rule files of version {}, not '{}'", kRulesVersion, version));
    }
    has_header_ = true;
  }

  void start_rule(std::string_view name) {
    finish_rule();
    if (name.empty() ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") !=
            std::string::npos) {
      fail(name, "a rule's name is made of letters, digits, '-' and '_'");
    }
    if (std::ranges::count(rules_, name, &Rule::name) > 0) fail(name, "there is a rule of this name already");
    Rule& rule = rules_.emplace_back();
    rule.name = name;
    rule.place = fmt::format("{}:{}", file_, number_);
    clauses_.clear();
  }

  void finish_rule() const {
    if (rules_.empty()) return;
    const Rule& rule = rules_.back();
    const auto refuse = [&](std::string_view why) {
      throw Error(fmt::format("{}: rule '{}' {}", rule.place, rule.name, why));
    };
    if (!clauses_.contains("replace")) refuse("needs a 'match' and a 'replace'");
    for (const bool fires : {true, false}) {
      if (std::ranges::count(rule.examples, fires, &RuleExample::fires) == 0)
        refuse("needs a 'fires' and a 'stays' example");
    }
    if (rule.where &&
        (rule.pattern.size() != 1 || !rule.replacement || rule.replacement->op != rule.pattern[0].op)) {
      refuse("changes only some axes, so it must match one op and keep it");
    }
  }

  static RuleStep step(const Syntax& call) {
    const AxisOp* op = call.kind == Syntax::Kind::call ? find_axis_op(call.text) : nullptr;
    if (!op) throw SyntaxError("expected Slice(...) or StaticSlice(...)", call.position);
    if (call.operands.size() != 4)
      throw SyntaxError(call.text + " takes a tensor and three parameters", call.position);
    return {op, {call.operands[1], call.operands[2], call.operands[3]}};
  }

  void pattern(const Syntax& outermost) {
    Rule& rule = rules_.back();
    std::set<std::string> names;
    const auto declare = [&](const Syntax& name) {
      if (name.kind != Syntax::Kind::name)
        throw SyntaxError("expected a name; put conditions under 'when'", name.position);
      if (!names.insert(name.text).second)
        throw SyntaxError("'" + name.text + "' is bound twice", name.position);
    };
    const Syntax* current = &outermost;
    do {
      rule.pattern.insert(rule.pattern.begin(), step(*current));
      std::ranges::for_each(rule.pattern.front().parameters, declare);
      current = current->operands.data();
    } while (current->kind == Syntax::Kind::call);
    declare(*current);
    rule.tensor = current->text;
  }

  void replacement(const Syntax& syntax) {
    Rule& rule = rules_.back();
    const Syntax* tensor = &syntax;
    if (syntax.kind == Syntax::Kind::call) {
      rule.replacement = step(syntax);
      if (rule.replacement->op->name != kStaticSlice)
        throw SyntaxError("a replacement can only make a StaticSlice", syntax.position);
      for (const Syntax& parameter : rule.replacement->parameters) check(parameter);
      tensor = syntax.operands.data();
    }
    if (tensor->kind != Syntax::Kind::name || tensor->text != rule.tensor) {
      throw SyntaxError("expected the pattern's tensor, '" + rule.tensor + "'", tensor->position);
    }
  }

  /// Evaluates a formula once, so that an unknown name is reported here and not at the first match.
  void check(const Syntax& formula) {
    const auto anything = [&] { return scratch_.new_symbol("any", Interval{}); };
    AxisBinding binding(rules_.back(), anything(), [](const Syntax&, Expr) { return Expr(1); });
    for (const RuleStep& bound : rules_.back().pattern) binding.bind(bound, {anything(), anything(), 1});
    binding.value(formula);
  }

  void example(bool fires, std::string_view text) {
    const size_t end = text.find(')');
    if (!text.starts_with('(') || end == std::string_view::npos)
      fail(text, "an example starts with its inputs, in brackets");
    RuleExample result{fires, std::string(text.substr(0, end + 1)), {}, number_};
    for (size_t start = end + 1; start <= text.size();) {
      const std::string_view part = text.substr(start, text.find(';', start) - start);
      if (part.find('=') == std::string_view::npos) fail(part, "expected 'name = Op(...)'");
      result.statements.emplace_back(trimmed(part));
      start += part.size() + 1;
    }
    rules_.back().examples.push_back(std::move(result));
  }

  const std::string& file_;
  std::string_view line_;
  size_t number_ = 0;
  bool has_header_ = false;
  std::vector<Rule> rules_;
  std::set<std::string_view> clauses_;  // of the last rule
  ExprPool scratch_;
};

}  // namespace

std::vector<Rule> parse_rules(std::string_view text, const std::string& file) {
  return RuleParser(file).parse(text);
}

}  // namespace shapewright

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/ir/error.h"
#include "engine/verify/rules/clause_reader.h"
#include "engine/verify/rules/rule_terms.h"
#include "engine/verify/tensor_rules/tensor_rule.h"

namespace shapewright {
namespace {

constexpr std::array<std::string_view, 5> kClauses{"match", "let", "when", "where", "replace"};
constexpr std::array<std::string_view, 7> kTensorClauses{"match",   "with",  "let", "when",
                                                         "replace", "grade", "for"};
constexpr size_t kKeywordColumns = 9;
constexpr size_t kMostDefinitions = 16;
/// Definitions that each use the last one twice would otherwise take for ever to evaluate.
constexpr size_t kLargestFormula = 1000;

bool calls(const Syntax& syntax, std::string_view function) {
  return (syntax.kind == Syntax::Kind::call && syntax.text == function) ||
         std::ranges::any_of(syntax.operands, [&](const Syntax& inner) { return calls(inner, function); });
}

size_t written_out_size(const Syntax& syntax, const Rule& rule) {
  size_t size = 1;
  for (const Syntax& inner : syntax.operands) size += written_out_size(inner, rule);
  for (const auto& [name, formula] : rule.definitions) {
    if (syntax.kind == Syntax::Kind::name && syntax.text == name) size += written_out_size(formula, rule);
  }
  return size;
}

class RuleParser : ClauseReader {
 public:
  RuleParser(const std::string& file, Checking checking)
      : ClauseReader(file, "rules", "rule file", kRulesVersion), checks_(checking == Checking::full) {}

  std::vector<Rule> parse(std::string_view text) {
    read(text, [&](std::string_view keyword, std::string_view rest) { statement(keyword, rest); });
    finish_rule();
    return std::move(rules_);
  }

 private:
  void statement(std::string_view keyword, std::string_view rest) {
    if (keyword == "rule") return start_rule(rest);
    if (rules_.empty()) fail(keyword, "expected 'rule NAME'");
    Rule& rule = rules_.back();
    if (keyword == "fires" || keyword == "stays") return example(keyword == "fires", rest);
    if (over_tensors_ && std::ranges::count(kTensorClauses, keyword) == 0)
      fail(keyword,
           "expected 'match', 'with', 'let', 'when', 'replace', 'grade', 'for', 'fires', 'stays' or 'rule'");
    if (!over_tensors_ && std::ranges::count(kClauses, keyword) == 0)
      fail(keyword, "expected 'match', 'let', 'when', 'where', 'replace', 'fires', 'stays' or 'rule'");
    if (!clauses_.emplace(keyword).second && keyword != "when" && keyword != "let" && keyword != "with")
      fail(keyword, fmt::format("the rule has a second '{}'", keyword));
    if (!clauses_.contains("match")) fail(keyword, "'match' comes first");
    rule.source.append(keyword).append(kKeywordColumns - keyword.size(), ' ').append(rest) += '\n';
    if (keyword == "for") {
      if (rest != "targets") fail(rest, "write 'for targets'");
      rule.is_for_targets = true;
      return;
    }
    if (over_tensors_) return over_tensors_->read(keyword, rest);
    if (keyword == "let") return definition(rest);
    Syntax syntax = parse_syntax(rest);
    if (keyword == "match") return read_pattern(rule, syntax, checks_);
    if (keyword == "replace") return read_replacement(rule, syntax, checks_);
    if (checks_) check_formula(rule, syntax, keyword == "when");
    const bool is_of_pairs = calls(syntax, "other");
    (keyword == "when" ? rule.conditions.emplace_back() : rule.where.emplace()) = {
        std::move(syntax), std::string(rest), is_of_pairs};
  }

  void definition(std::string_view text) {
    Rule& rule = rules_.back();
    const size_t sign = text.find('=');
    if (sign == std::string_view::npos) fail(text, "write 'let name = formula'");
    if (rule.definitions.size() == kMostDefinitions)
      fail(text, fmt::format("a rule has at most {} 'let' clauses", kMostDefinitions));
    const Syntax name = parse_syntax(text.substr(0, sign));
    check_new_name(rule, name);
    // Spaces stand in for the name, so that columns stay right.
    Syntax formula = parse_syntax(std::string(sign + 1, ' ').append(text.substr(sign + 1)));
    if (checks_) check_formula(rule, formula);
    if (written_out_size(formula, rule) > kLargestFormula) fail(text, "the formula is too large");
    rule.definitions.emplace_back(name.text, std::move(formula));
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
    rule.place = place();
    if (version() == 2) rule.over_tensors = over_tensors_ = std::make_shared<terms::TensorRule>();
    clauses_.clear();
  }

  void finish_rule() {
    if (rules_.empty()) return;
    Rule& rule = rules_.back();
    const auto refuse = [&](std::string_view why) {
      throw Error(fmt::format("{}: rule '{}' {}", rule.place, rule.name, why));
    };
    if (!clauses_.contains("replace")) refuse("needs a 'match' and a 'replace'");
    for (const bool fires : {true, false}) {
      if (std::ranges::count(rule.examples, fires, &RuleExample::fires) == 0)
        refuse("needs a 'fires' and a 'stays' example");
    }
    if (const auto fault = over_tensors_ ? over_tensors_->finish() : std::nullopt) refuse(*fault);
    rule.is_rounding = over_tensors_ && over_tensors_->is_rounding;
    const RuleTerm& pattern = rule.pattern;
    if (rule.where && (pattern.op->kind > RuleOp::tile || rule.replacement.op != pattern.op ||
                       pattern.operands[0].op || rule.replacement.operands[0].op)) {
      refuse("changes only some axes, so it must match one StaticSlice, Pad, Expand or Tile, and keep it");
    }
  }

  void example(bool fires, std::string_view text) {
    const size_t end = text.find(')');
    if (!text.starts_with('(') || end == std::string_view::npos)
      fail(text, "an example starts with its inputs, in brackets");
    RuleExample result{fires, std::string(text.substr(0, end + 1)), {}, line_number()};
    for (size_t start = end + 1; start <= text.size();) {
      const std::string_view part = text.substr(start, text.find(';', start) - start);
      if (part.find('=') == std::string_view::npos && first_word(trimmed(part)).first != "return")
        fail(part, "expected 'name = Op(...)'");
      result.statements.emplace_back(trimmed(part));
      start += part.size() + 1;
    }
    rules_.back().examples.push_back(std::move(result));
  }

  bool checks_;
  std::shared_ptr<terms::TensorRule> over_tensors_;  // of the last rule, in version 2
  std::vector<Rule> rules_;
  std::set<std::string_view> clauses_;  // of the last rule
};

}  // namespace

std::vector<Rule> parse_rules(std::string_view text, const std::string& file, Checking checking) {
  return RuleParser(file, checking).parse(text);
}

}  // namespace shapewright

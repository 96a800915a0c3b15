#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/ir/error.h"
#include "engine/verify/rules/rule_terms.h"
#include "engine/verify/tensor_rules/tensor_rule.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

constexpr std::array<std::string_view, 5> kClauses{"match", "let", "when", "where", "replace"};
constexpr std::array<std::string_view, 6> kTensorClauses{"match", "with", "let", "when", "replace", "grade"};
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

/// Splits off the first word.
std::pair<std::string_view, std::string_view> first_word(std::string_view text) {
  const size_t end = std::min(text.find_first_of(kWhiteSpace), text.size());
  return {text.substr(0, end), trimmed(text.substr(end))};
}

class RuleParser {
 public:
  RuleParser(const std::string& file, Checking checking) : file_(file), checks_(checking == Checking::full) {}

  std::vector<Rule> parse(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    for (size_t start = 0; start < text.size(); start += line_.size() + 1) {
      line_ = text.substr(start, text.find('\n', start) - start);
      line_ = line_.substr(0, line_.find('\r'));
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
    if (version_ == 0) throw Error(file_ + ": it is empty; a rule file starts with 'shapewright rules 1'");
    finish_rule();
    return std::move(rules_);
  }

 private:
  [[noreturn]] void fail(std::string_view at, const std::string& message) const {
    throw Error(
        fmt::format("{}:{}:{}: {}", file_, number_, at.data() - line_.data() + 1, printable(message)));
  }

  void statement(std::string_view keyword, std::string_view rest) {
    if (version_ == 0) return header(keyword, rest);
    if (keyword == "rule") return start_rule(rest);
    if (rules_.empty()) fail(keyword, "expected 'rule NAME'");
    Rule& rule = rules_.back();
    if (keyword == "fires" || keyword == "stays") return example(keyword == "fires", rest);
    if (over_tensors_ && std::ranges::count(kTensorClauses, keyword) == 0)
      fail(keyword,
           "expected 'match', 'with', 'let', 'when', 'replace', 'grade', 'fires', 'stays' or 'rule'");
    if (!over_tensors_ && std::ranges::count(kClauses, keyword) == 0)
      fail(keyword, "expected 'match', 'let', 'when', 'where', 'replace', 'fires', 'stays' or 'rule'");
    if (!clauses_.emplace(keyword).second && keyword != "when" && keyword != "let" && keyword != "with")
      fail(keyword, fmt::format("the rule has a second '{}'", keyword));
    if (!clauses_.contains("match")) fail(keyword, "'match' comes first");
    rule.source.append(keyword).append(kKeywordColumns - keyword.size(), ' ').append(rest) += '\n';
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

  void header(std::string_view keyword, std::string_view rest) {
    const auto [kind, version] = first_word(rest);
    if (keyword != "shapewright" || kind != "rules")
      fail(keyword, "a rule file starts with 'shapewright rules 1'");
    const int64_t number = as_number(version).value_or(0);
    if (number < 1 || number > kRulesVersion) {
      fail(version, fmt::format("this release reads rule files up to version {}, not '{}'{}", kRulesVersion,
                                version, number > 0 ? "; a newer release is needed" : ""));
    }
    version_ = number;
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
    if (version_ == 2) rule.over_tensors = over_tensors_ = std::make_shared<terms::TensorRule>();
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
    RuleExample result{fires, std::string(text.substr(0, end + 1)), {}, number_};
    for (size_t start = end + 1; start <= text.size();) {
      const std::string_view part = text.substr(start, text.find(';', start) - start);
      if (part.find('=') == std::string_view::npos && first_word(trimmed(part)).first != "return")
        fail(part, "expected 'name = Op(...)'");
      result.statements.emplace_back(trimmed(part));
      start += part.size() + 1;
    }
    rules_.back().examples.push_back(std::move(result));
  }

  const std::string& file_;
  bool checks_;
  std::string_view line_;
  size_t number_ = 0;
  int64_t version_ = 0;
  std::shared_ptr<terms::TensorRule> over_tensors_;  // of the last rule, in version 2
  std::vector<Rule> rules_;
  std::set<std::string_view> clauses_;  // of the last rule
};

}  // namespace

std::vector<Rule> parse_rules(std::string_view text, const std::string& file, Checking checking) {
  return RuleParser(file, checking).parse(text);
}

}  // namespace shapewright

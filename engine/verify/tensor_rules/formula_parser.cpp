// The formulas of rules over tensors, which are a subset of Python's expressions.
#include <algorithm>
#include <charconv>

#include "engine/verify/tensor_rules/tensor_rule.h"
#include "solver/expr/syntax.h"

namespace shapewright::terms {
namespace {

constexpr int kDeepestNesting = 40;
constexpr int kMostParts = 300;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_digit(c) || is_capital(c) || c == '_' || (c >= 'a' && c <= 'z'); }

class Parser {
 public:
  Parser(std::string_view text, TensorRule& rule) : text_(text), rule_(rule) {}

  Formula whole() {
    Formula result = labelled();
    if (peek() != '\0' || at_ < text_.size()) fail("unexpected '" + std::string(text_.substr(at_, 20)) + "'");
    return result;
  }

 private:
  [[noreturn]] void fail(const std::string& message) const { throw SyntaxError(message, at_); }

  char peek() {
    while (at_ < text_.size() && (text_[at_] == ' ' || text_[at_] == '\t')) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }

  bool accept(std::string_view token) {
    if (peek() != token[0] || !text_.substr(at_).starts_with(token)) return false;
    const size_t end = at_ + token.size();
    if (is_letter(token.back()) && end < text_.size() && is_letter(text_[end])) return false;
    at_ = end;
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("expected '" + std::string(token) + "'");
  }

  std::string_view word() {
    peek();
    const size_t start = at_;
    while (at_ < text_.size() && is_letter(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  /// Takes a word and `sign`, if they come next.
  std::string_view word_before(std::string_view sign) {
    const size_t start = at_;
    const std::string_view name = word();
    if (!name.empty() && !accept("==") && accept(sign)) return name;
    at_ = start;
    return {};
  }

  template <class... Operands>
  Formula make(Formula::Kind kind, size_t position, std::string_view text, Operands... operands) {
    if (++parts_ > kMostParts) fail("the formula is too large");
    Formula result{kind, position, std::string(text)};
    result.operands.reserve(sizeof...(operands));
    (result.operands.push_back(std::move(operands)), ...);
    return result;
  }

  Formula nested(Formula (Parser::*part)()) {
    if (++depth_ > kDeepestNesting) fail("the formula is nested too deeply");
    Formula result = (this->*part)();
    --depth_;
    return result;
  }

  Formula labelled() {
    peek();
    const size_t start = at_;
    const std::string_view label = word_before(":=");
    if (label.empty()) return nested(&Parser::conditional);
    Formula result = name(start, label);
    result.operands.push_back(nested(&Parser::conditional));
    return result;
  }

  Formula conditional() {
    Formula value = binary(0);
    if (accept("if")) {
      const size_t start = value.position;
      Formula condition = binary(0);
      expect("else");
      value = make(Formula::operation, start, "if", std::move(value), std::move(condition),
                   nested(&Parser::conditional));
    }
    return value;
  }

  /// Takes the operators that bind at least as tightly as `level`.
  Formula binary(int level) {
    static constexpr std::array<std::pair<std::string_view, int>, 15> kOperators{{{"or", 0},
                                                                                  {"and", 1},
                                                                                  {"==", 3},
                                                                                  {"!=", 3},
                                                                                  {"<=", 3},
                                                                                  {">=", 3},
                                                                                  {"<", 3},
                                                                                  {">", 3},
                                                                                  {"|", 4},
                                                                                  {"+", 5},
                                                                                  {"-", 5},
                                                                                  {"*", 6},
                                                                                  {"//", 6},
                                                                                  {"/", 6},
                                                                                  {"%", 6}}};
    Formula left = unary();
    for (bool has_compared = false; peek() != ',' && peek() != ')';) {
      const auto* found = std::ranges::find_if(kOperators, [&, next = peek()](const auto& entry) {
        return entry.first[0] == next && entry.second >= level && accept(entry.first);
      });
      if (found == kOperators.end()) break;
      if (found->second == 3 && std::exchange(has_compared, true)) fail("join two comparisons with 'and'");
      const size_t start = left.position;
      left = make(found->first == "|" ? Formula::either : Formula::operation, start, found->first,
                  std::move(left), binary(found->second + 1));
    }
    return left;
  }

  Formula negated() { return binary(2); }

  Formula unary() {
    peek();
    const size_t start = at_;
    if (accept("not")) return make(Formula::operation, start, "not", nested(&Parser::negated));
    if (accept("-")) {
      if (is_digit(peek())) return number(start, -1);
      return make(Formula::operation, start, "negate", nested(&Parser::unary));
    }
    Formula result = primary();
    while (accept("[")) {
      const auto bound = [&] {
        return peek() == ':' || peek() == ']' ? Formula{} : nested(&Parser::conditional);
      };
      result = make(Formula::subscript, start, "", std::move(result), bound());
      if (accept(":")) result.operands.push_back(bound());
      expect("]");
    }
    return result;
  }

  Formula number(size_t start, int sign) {
    Formula result = make(Formula::integer, start, "");
    const char* last = text_.data() + text_.size();
    const auto as_integer = std::from_chars(&text_[at_], last, result.whole);
    const auto as_decimal = std::from_chars(&text_[at_], last, result.number);
    if (as_decimal.ptr != as_integer.ptr) result.kind = Formula::decimal;
    if ((result.kind == Formula::decimal ? as_decimal : as_integer).ec != std::errc{})
      fail("the number does not fit in 64 bits");
    at_ = static_cast<size_t>(as_decimal.ptr - text_.data());
    result.whole *= sign;
    result.number =
        result.kind == Formula::decimal ? result.number * sign : static_cast<double>(result.whole);
    return result;
  }

  Formula name(size_t start, std::string_view text) {
    Formula result = make(Formula::name, start, text);
    result.slot = slot_of(rule_, text);
    return result;
  }

  Formula items(Formula result, char end) {
    result.operands.reserve(4);
    while (peek() != end) {
      const size_t start = at_;
      const std::string_view key = result.kind == Formula::op ? word_before("=") : "";
      if (!key.empty()) {
        if (std::ranges::any_of(result.operands, [&](const Formula& other) {
              return other.kind == Formula::keyword && other.text == key;
            }))
          fail("'" + std::string(key) + "' is given twice");
        result.operands.push_back(make(Formula::keyword, start, key, nested(&Parser::conditional)));
      } else if (result.kind == Formula::list && accept("*")) {
        result.operands.push_back(make(Formula::spread, start, "", nested(&Parser::conditional)));
      } else if (result.arity() < result.operands.size()) {
        fail("operands come before 'name=value'");
      } else {
        result.operands.push_back(labelled());
      }
      if (!accept(",")) break;
    }
    expect({&end, 1});
    return result;
  }

  /// `Conv`, or `Conv | ConvTranspose`.
  Formula ops(size_t start) {
    Formula result = make(Formula::op, start, "");
    do {
      const size_t before = at_;
      const std::string_view op = word();
      const std::vector<const OpTerm*> found = terms_named(op);
      if (found.empty()) throw SyntaxError("rules know no op named '" + std::string(op) + "'", before);
      result.ops.insert(result.ops.end(), found.begin(), found.end());
    } while (accept("|"));
    return result;
  }

  Formula bracketed(size_t start) {
    const size_t inside = at_;
    const bool lists_ops = is_capital(peek()) && !word_before("|").empty();
    at_ = inside;
    Formula result = lists_ops ? ops(start) : labelled();
    expect(")");
    if (!lists_ops) return result;
    expect("(");
    return items(std::move(result), ')');
  }

  Formula primary() {
    const size_t start = at_;
    if (accept("(")) return bracketed(start);
    if (accept("[")) return items(make(Formula::list, start, ""), ']');
    if (is_digit(peek())) return number(start, 1);
    if (accept("None")) return make(Formula::none, start, "");
    if (const char quote = peek(); quote == '"' || quote == '\'') {
      ++at_;
      Formula result = make(Formula::word, start, word());
      expect({&quote, 1});
      return result;
    }
    if (is_capital(peek())) {
      Formula result = ops(start);
      expect("(");
      return items(std::move(result), ')');
    }
    const std::string_view text = word();
    if (text.empty()) fail("expected a number, a name or '('");
    return after_word(start, text);
  }

  Formula after_word(size_t start, std::string_view text) {
    if (accept("(")) {
      const auto found = std::ranges::find(rule_.names, text, &Name::text);
      const bool is_label = found != rule_.names.end() && found->kind == Name::label;
      Formula result = make(is_label ? Formula::op : Formula::function, start, text);
      result.slot = static_cast<size_t>(found - rule_.names.begin());
      return items(std::move(result), ')');
    }
    if (accept(".")) return make(Formula::attribute, start, word(), name(start, text));
    if (text == "opset") return make(Formula::function, start, text);
    const auto type = text == "bool" || is_digit(text.back()) ? parse_element_type(text) : std::nullopt;
    if (!type) return name(start, text);
    Formula result = make(Formula::integer, start, text);
    result.whole = static_cast<int64_t>(*type);
    return result;
  }

  std::string_view text_;
  TensorRule& rule_;
  size_t at_ = 0;
  int depth_ = 0;
  int parts_ = 0;
};

}  // namespace

size_t Formula::arity() const {
  return static_cast<size_t>(std::ranges::find(operands, keyword, &Formula::kind) - operands.begin());
}

size_t slot_of(TensorRule& rule, std::string_view name) {
  const auto slot =
      static_cast<size_t>(std::ranges::find(rule.names, name, &Name::text) - rule.names.begin());
  if (slot == rule.names.size()) rule.names.push_back({std::string(name)});
  return slot;
}

Formula parse_formula(std::string_view text, TensorRule& rule) { return Parser(text, rule).whole(); }

}  // namespace shapewright::terms

#include "solver/expr/syntax.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace shapewright {
namespace {

using namespace std::string_view_literals;

constexpr int kDeepestNesting = 100;
constexpr int kMostOperators = 2000;
constexpr std::array kReserved{
    "False"sv,   "None"sv,     "True"sv,     "and"sv,    "as"sv,   "assert"sv, "async"sv,  "await"sv,
    "break"sv,   "class"sv,    "continue"sv, "def"sv,    "del"sv,  "elif"sv,   "else"sv,   "except"sv,
    "finally"sv, "for"sv,      "from"sv,     "global"sv, "if"sv,   "import"sv, "in"sv,     "is"sv,
    "lambda"sv,  "nonlocal"sv, "not"sv,      "or"sv,     "pass"sv, "raise"sv,  "return"sv, "try"sv,
    "while"sv,   "with"sv,     "yield"sv,    "min"sv,    "max"sv,  "dim"sv};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_space(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
bool is_word(char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Syntax whole() {
    Syntax result = conditional();
    skip_space();
    if (at_ == text_.size()) return result;
    if (text_[at_] == '=') fail("write '==' to compare");
    if (text_[at_] == '/') fail("write '//' to divide");
    fail("unexpected '" + std::string(text_.substr(at_, 20)) + "'");
  }

 private:
  [[noreturn]] void fail(const std::string& message) const { throw SyntaxError(message, at_); }

  void skip_space() {
    while (at_ < text_.size() && is_space(text_[at_])) ++at_;
  }

  bool accept(std::string_view token) {
    skip_space();
    const size_t end = at_ + token.size();
    if (end > text_.size() || text_[at_] != token[0] || !text_.substr(at_).starts_with(token)) return false;
    if (is_word(token.back()) && end < text_.size() && is_word(text_[end])) return false;
    at_ = end;
    return true;
  }

  std::string_view accept_any(std::initializer_list<std::string_view> tokens) {
    skip_space();
    const char next = at_ < text_.size() ? text_[at_] : ' ';
    const auto* found =
        std::ranges::find_if(tokens, [&](auto token) { return token[0] == next && accept(token); });
    return found == tokens.end() ? ""sv : *found;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("expected '" + std::string(token) + "'");
  }

  template <class... Operands>
  Syntax operation(std::string_view name, Operands... operands) {
    if (++operators_ > kMostOperators) fail("the formula has too many operators");
    Syntax result{Syntax::Kind::operation, 0, std::string(name), {}, at_};
    result.operands.reserve(sizeof...(operands));
    (result.operands.push_back(std::move(operands)), ...);
    result.position = result.operands[0].position;
    return result;
  }

  Syntax nested(Syntax (Parser::*rule)()) {
    if (++depth_ > kDeepestNesting) fail("the formula is nested too deeply");
    Syntax result = (this->*rule)();
    --depth_;
    return result;
  }

  Syntax chain(Syntax (Parser::*rule)(), std::initializer_list<std::string_view> tokens) {
    Syntax left = (this->*rule)();
    for (auto token = accept_any(tokens); !token.empty(); token = accept_any(tokens)) {
      left = operation(token, std::move(left), (this->*rule)());
    }
    return left;
  }

  /// Most operands of a call are one word, and need not be tried against every operator.
  bool is_at_last_word() {
    skip_space();
    const auto rest = text_.substr(at_);
    const auto* end = std::ranges::find_if_not(rest, is_word);
    const std::string_view word(rest.begin(), end);
    return !word.empty() && word != "not" && (end == rest.end() || *end == ',' || *end == ')');
  }

  Syntax conditional() {
    if (is_at_last_word() && !is_digit(text_[at_])) return primary();
    Syntax value = disjunction();
    if (!accept("if")) return value;
    Syntax condition = disjunction();
    expect("else");
    return operation("if", std::move(value), std::move(condition), nested(&Parser::conditional));
  }

  Syntax disjunction() { return chain(&Parser::conjunction, {"or"}); }
  Syntax conjunction() { return chain(&Parser::negation, {"and"}); }
  Syntax negation() { return accept("not") ? operation("not", nested(&Parser::negation)) : comparison(); }

  /// `a < b <= c` is one operation "compare" with the operands a, "<", b, "<=", c.
  Syntax comparison() {
    Syntax first = sum();
    const auto next = [this] { return accept_any({"==", "!=", "<=", ">=", "<", ">"}); };
    std::string_view token = next();
    if (token.empty()) return first;
    Syntax result = operation("compare", std::move(first));
    for (; !token.empty(); token = next()) result.operands.push_back(operation(token, sum()));
    return result;
  }

  Syntax sum() { return chain(&Parser::term, {"+", "-"}); }
  Syntax term() { return chain(&Parser::unary, {"*", "//", "%"}); }

  Syntax unary() {
    if (accept("+")) return nested(&Parser::unary);
    if (!accept("-")) return primary();
    if (at_ < text_.size() && is_digit(text_[at_])) return number(at_ - 1);
    return operation("negate", nested(&Parser::unary));
  }

  Syntax number(size_t start) {
    Syntax result{Syntax::Kind::number, 0, "", {}, start};
    const auto [end, error] = std::from_chars(&text_[start], text_.data() + text_.size(), result.number);
    if (error != std::errc{}) fail("the number does not fit in 64 bits");
    at_ = static_cast<size_t>(end - text_.data());
    return result;
  }

  Syntax primary() {
    if (accept("(")) {
      Syntax inner = nested(&Parser::conditional);
      expect(")");
      return inner;
    }
    const size_t start = at_;
    if (at_ < text_.size() && is_digit(text_[at_])) return number(start);
    while (at_ < text_.size() && is_word(text_[at_])) ++at_;
    if (at_ == start) fail("expected a number, a name or '('");
    Syntax result{Syntax::Kind::name, 0, std::string(text_.substr(start, at_ - start)), {}, start};
    if (!accept("(")) return result;
    if (result.text == "dim") {
      result.text = string();
    } else {
      result.kind = Syntax::Kind::call;
      do {
        result.operands.push_back(nested(&Parser::conditional));
      } while (accept(","));
    }
    expect(")");
    return result;
  }

  std::string string() {
    const std::string_view quote = accept_any({"\"", "'"});
    if (quote.empty()) fail("expected a name in quotes");
    std::string value;
    while (at_ < text_.size() && text_[at_] != quote[0]) {
      char c = text_[at_++];
      if (c == '\\' && text_.size() - at_ > 2 && text_[at_] == 'x') {
        unsigned code = 0;
        if (std::from_chars(&text_[at_ + 1], text_.data() + at_ + 3, code, 16).ptr !=
            text_.data() + at_ + 3) {
          fail("expected two hexadecimal digits");
        }
        c = static_cast<char>(code);
        at_ += 3;
      } else if (c == '\\' && at_ < text_.size()) {
        c = text_[at_++];
      }
      value += c;
    }
    expect(quote);
    return value;
  }

  std::string_view text_;
  size_t at_ = 0;
  int depth_ = 0;
  int operators_ = 0;
};

/// Rules evaluate their formulas at every match, so the operator is told by its letters.
Expr combine(const Syntax& syntax, Expr a, Expr b) {
  const std::string& name = syntax.text;
  switch (name[0]) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case 'a': return a && b;
    case 'o': return a || b;
    case '=': return eq(a, b);
    case '!': return ne(a, b);
    case '<': return name.size() == 1 ? lt(a, b) : le(a, b);
    case '>': return name.size() == 1 ? gt(a, b) : ge(a, b);
    case 'm':
    case 'M': return name[1] == 'i' ? min(a, b) : max(a, b);
    default: break;
  }
  if (b == 0) throw SyntaxError("division by zero", syntax.position);
  return name[0] == '/' ? floor_div(a, b) : floor_mod(a, b);
}

class Interpreter {
 public:
  Interpreter(const Resolver& resolve, Evaluation evaluation)
      : resolve_(resolve), is_lazy_(evaluation == Evaluation::lazy) {}

  Expr value_of(const Syntax& syntax) const {
    const std::string_view name = syntax.text;
    if (syntax.kind == Syntax::Kind::number) return syntax.number;
    if (syntax.kind == Syntax::Kind::name) return resolve_(syntax);
    if (syntax.kind == Syntax::Kind::call) {
      if (name == "abs" && syntax.operands.size() == 1) return abs(value_of(syntax.operands[0]));
      // The capitals are SymPy's, in which PyTorch writes the names of dimensions.
      if (name != "min" && name != "max" && name != "Min" && name != "Max") return resolve_(syntax);
    }
    if (name == "if") return choice(syntax.operands);
    Expr value = value_of(syntax.operands[0]);
    if (name == "compare") return comparison(value, std::span(syntax.operands).subspan(1));
    if (name == "negate") return -value;
    if (name == "not") return !value;
    if (is_lazy_ && value.is_constant() && name == (value == 0 ? "and" : "or")) return ne(value, 0);
    for (const Syntax& operand : std::span(syntax.operands).subspan(1))
      value = combine(syntax, value, value_of(operand));
    return value;
  }

 private:
  Expr choice(std::span<const Syntax> operands) const {
    const Expr condition = value_of(operands[1]);
    if (is_lazy_ && condition.is_constant()) return value_of(operands[condition == 0 ? 2 : 0]);
    const Expr if_true = value_of(operands[0]);
    return select(condition, if_true, value_of(operands[2]));
  }

  Expr comparison(Expr left, std::span<const Syntax> links) const {
    Expr holds = 1;
    for (const Syntax& link : links) {
      const Expr right = value_of(link.operands[0]);
      holds = holds && combine(link, std::exchange(left, right), right);
    }
    return holds;
  }

  const Resolver& resolve_;
  bool is_lazy_;
};

}  // namespace

Syntax parse_syntax(std::string_view text) { return Parser(text).whole(); }

Expr to_expr(const Syntax& syntax, const Resolver& resolve, Evaluation evaluation) {
  try {
    return Interpreter(resolve, evaluation).value_of(syntax);
  } catch (const ExprOverflow&) {
    throw SyntaxError("the formula is too large, or leaves the range of int64", syntax.position);
  }
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, is_word) &&
         std::ranges::none_of(kReserved,
                              [&](std::string_view word) { return word[0] == name[0] && word == name; });
}

std::string string_literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7F) {
      result += {'\\', 'x', "0123456789abcdef"[code / 16], "0123456789abcdef"[code % 16]};
      continue;
    }
    if (c == '"' || c == '\\') result += '\\';
    result += c;
  }
  return result + '"';
}

}  // namespace shapewright

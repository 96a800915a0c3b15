// Parsing the Python subset in which sizes, facts and rules are written:
// integers, names, `dim("any name")`, `+ - * // %`, comparisons, `and or not`, `A if C else B` and calls.
#pragma once

#include <functional>
#include <string_view>

#include "solver/expr/expr.h"

namespace shapewright {

struct SyntaxError : std::runtime_error {
  SyntaxError(const std::string& message, size_t at) : std::runtime_error(message), position(at) {}
  size_t position;  // byte offset into the parsed text
};

/// A parsed formula whose names have no meaning yet.
struct Syntax {
  enum class Kind : uint8_t { number, name, call, operation };
  Kind kind = Kind::number;
  int64_t number = 0;
  std::string text;  // the name, the function or the operator ("if" has: then, condition, else)
  std::vector<Syntax> operands;
  size_t position = 0;
};

/// Throws SyntaxError.
Syntax parse_syntax(std::string_view text);

/// Gives a name, or a call of anything but `min`, `max` and `abs`, its value; or throws SyntaxError.
using Resolver = std::function<Expr(const Syntax&)>;

/// A lazy one leaves out what a constant `and`, `or` or `if` does not need, so it may miss an unknown name.
enum class Evaluation : uint8_t { whole, lazy };

/// Throws SyntaxError.
Expr to_expr(const Syntax& syntax, const Resolver& resolve, Evaluation evaluation = Evaluation::whole);

/// Whether Python reads `name` as a variable, and not as a keyword or one of the functions here.
bool is_plain_name(std::string_view name);

/// `text` as a Python string literal.
std::string string_literal(std::string_view text);

}  // namespace shapewright

// A rule over whole tensors, as a file of version 2 has it. The matcher, the prover and the tests all read
// this tree. docs/tensor-rules.md describes the language.
#pragma once

#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {

inline constexpr size_t kMostNames = 32;

/// A pattern, a condition or a replacement, or a part of one.
struct Formula {
  enum Kind : uint8_t {
    none,
    integer,
    decimal,
    word,
    name,
    list,
    spread,     // `*operand` in a list
    subscript,  // a list, and an index or two bounds
    attribute,  // `name.text`
    operation,  // `text` is the operator; "if" has the value, the condition and the other value
    function,
    op,       // one of `ops`, or the op of the node that `slot` names
    keyword,  // `text=operand`; these follow an op's operands
    either,   // one of several patterns
  };
  Kind kind = none;
  size_t position = 0;  // in its clause
  std::string text = {};
  std::vector<Formula> operands = {};
  int64_t whole = 0;
  double number = 0;
  size_t slot = 0;  // in `TensorRule::names`
  std::vector<const OpTerm*> ops = {};

  /// Of an op: how many of `operands` are no keywords.
  size_t arity() const;
};

struct Name {
  enum Kind : uint8_t { unknown, bound, label, definition };
  std::string text;
  Kind kind = unknown;
  Formula formula = {};  // the pattern of a label, or what a `let` says
};

struct Condition {
  Formula formula;
  std::string text;
};

struct TensorRule {
  /// Whether the sides are equal only over the reals.
  bool is_rounding = false;
  /// Whether no op of it depends on the element type, so that one proof serves for all.
  bool is_for_any_type = true;
  bool speaks_of_types = false;
  std::vector<Name> names;
  Formula pattern;
  std::vector<Condition> conditions;
  Formula replacement;
  std::vector<const OpTerm*> roots;  // what the last node of a match can be

  /// Adds a clause. Throws SyntaxError.
  void read(std::string_view keyword, std::string_view text);
  /// After the last clause. Returns what is wrong with the rule as a whole, if anything.
  std::optional<std::string> finish();
  /// The types for which it is proved, unless it `is_for_any_type`.
  std::span<const ElementType> types() const;
};

/// Parses one clause, and adds its new names to the rule. Throws SyntaxError.
Formula parse_formula(std::string_view text, TensorRule& rule);
size_t slot_of(TensorRule& rule, std::string_view name);

}  // namespace shapewright::terms

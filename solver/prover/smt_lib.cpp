#include "solver/prover/smt_lib.h"

#include <fmt/core.h>

#include <unordered_map>

#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

/// Only printable ASCII, so that nothing can end the comment.
std::string comment(std::string_view text) {
  std::string line = "; ";
  for (const char c : text)
    line += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  return line + "\n";
}

std::string number(int64_t value) {
  return value < 0 ? fmt::format("(- {})", std::to_string(value).substr(1)) : std::to_string(value);
}

class Script {
 public:
  explicit Script(std::string_view title) : text_(comment(title) + "(set-logic QF_NIA)\n") {}

  void add(Expr holds) {
    for_each_atom(holds, [&](const Atom& atom) { define(atom); });
    text_ += "(assert " + condition(holds) + ")\n";
  }
  std::string finish() const { return text_ + "(check-sat)\n"; }

 private:
  std::string condition(Expr e) const {
    return e.is_constant() ? (e == 0 ? "false" : "true") : names_.at(e.atom());
  }

  std::string integer(Expr e) const {
    std::string parts = e.offset() != 0 || e.is_constant() ? " " + number(e.offset()) : "";
    for (const auto& [coefficient, atom] : e.terms()) {
      const std::string value = atom->is_condition() ? "(ite " + names_.at(atom) + " 1 0)" : names_.at(atom);
      parts += coefficient == 1 ? " " + value : fmt::format(" (* {} {})", number(coefficient), value);
    }
    return e.terms().size() + (e.offset() != 0 ? 1 : 0) > 1 ? "(+" + parts + ")" : parts.substr(1);
  }

  std::string formula(const Atom& atom) const {
    const auto& operands = atom.operands;
    if (atom.kind == AtomKind::select)
      return fmt::format("(ite {} {} {})", condition(operands[0]), integer(operands[1]),
                         integer(operands[2]));
    if (atom.kind == AtomKind::all || atom.kind == AtomKind::any) {
      std::string parts = atom.kind == AtomKind::all ? "(and" : "(or";
      for (const Expr operand : operands) parts += " " + condition(operand);
      return parts + ")";
    }
    std::string result = integer(operands[0]);
    if (atom.is_condition())
      return fmt::format("({} {} 0)",
                         atom.kind == AtomKind::nonnegative ? ">="
                         : atom.kind == AtomKind::zero      ? "="
                                                            : "distinct",
                         result);
    for (const Expr operand : std::span(operands).subspan(1)) {
      // SMT-LIB's `div` is the floor only for a positive divisor.
      const char* operation = atom.kind == AtomKind::product ? "(* a b)"
                              : atom.kind == AtomKind::min   ? "(ite (<= a b) a b)"
                              : atom.kind == AtomKind::max   ? "(ite (>= a b) a b)"
                              : gt(operand, 0) == 1
                                  ? "(div a b)"
                                  : "(ite (> b 0) (div a b) (ite (< b 0) (div (- a) (- b)) 0))";
      result = fmt::format("(let ((a {}) (b {})) {})", result, integer(operand), operation);
    }
    return result;
  }

  void define(const Atom& atom) {
    const auto [entry, is_new] = names_.try_emplace(
        &atom, fmt::format("{}{}", atom.kind == AtomKind::symbol ? "s" : "t", names_.size()));
    const std::string& name = entry->second;
    if (!is_new) return;
    if (atom.kind != AtomKind::symbol) {
      text_ += fmt::format("(define-fun {} () {} {})\n", name, atom.is_condition() ? "Bool" : "Int",
                           formula(atom));
      return;
    }
    text_ += fmt::format("(declare-const {} Int) {}", name, comment(atom.name));
    if (atom.range.has_low()) text_ += fmt::format("(assert (>= {} {}))\n", name, number(atom.range.low));
    if (atom.range.has_high()) text_ += fmt::format("(assert (<= {} {}))\n", name, number(atom.range.high));
  }

  std::string text_;
  std::unordered_map<const Atom*, std::string> names_;
};

}  // namespace

std::string to_smt_lib(std::string_view title, std::span<const Expr> hypotheses, Expr claim) {
  Script script(title);
  for (const Expr hypothesis : hypotheses) {
    if (hypothesis != 1) script.add(hypothesis);
  }
  script.add(!claim);
  return script.finish();
}

}  // namespace shapewright

// Expressions as a person would write them in Python: products factored, remainders as `%`, constants
// where they read best. The text does not depend on the order in which atoms were made.
#include <algorithm>
#include <numeric>
#include <tuple>

#include "solver/expr/linear.h"
#include "solver/expr/quotient.h"
#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

// kFactors is a product without a division: `2 * a * b` needs no brackets, but `2 * (n // 4)` does.
enum Precedence { kConditional, kOr, kAnd, kComparison, kSum, kProduct, kFactors, kPrimary };

struct Text {
  std::string text;
  Precedence precedence;

  std::string at(Precedence needed) const { return precedence < needed ? "(" + text + ")" : text; }
};

Text print(Expr e);

std::string joined(std::vector<std::string> parts, const char* separator) {
  const auto key = [](const std::string& part) {
    const bool is_number = part.find_first_not_of("-0123456789") == std::string::npos;
    return std::tuple(is_number, part[0] == '(', std::string_view(part));
  };
  std::ranges::sort(parts, {}, key);
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : separator) + part;
  return text;
}

std::string joined(std::span<const Expr> operands, Precedence needed, const char* separator) {
  std::vector<std::string> parts;
  for (const Expr operand : operands) parts.push_back(print(operand).at(needed));
  return joined(std::move(parts), separator);
}

/// Python stops at the first part that decides, so one that may divide by 0 comes after its guards.
std::string connected(std::vector<Expr> parts, const char* separator) {
  const auto risky =
      std::partition(parts.begin(), parts.end(), [](Expr part) { return computed_divisors(part).empty(); });
  const std::string guards = joined(std::span(parts.begin(), risky), kComparison, separator);
  const std::string rest = joined(std::span(risky, parts.end()), kComparison, separator);
  return guards + (guards.empty() || rest.empty() ? "" : separator) + rest;
}

Text binary(Expr a, const char* symbol, Expr b) {
  return {print(a).at(kProduct) + symbol + print(b).at(kPrimary), kProduct};
}

/// `atom + offset` with the offset inside the atom, where the operator allows that.
Text print_shifted(const Atom& atom, int64_t offset) {
  if (atom.kind == AtomKind::floor_div) {
    return binary(atom.operands[0] + offset * atom.operands[1], " // ", atom.operands[1]);
  }
  std::vector<Expr> operands = atom.operands;
  for (Expr& operand : operands) operand += offset;
  return {(atom.kind == AtomKind::min ? "min(" : "max(") + joined(operands, kConditional, ", ") + ")",
          kPrimary};
}

struct Summand {
  int64_t coefficient;
  Text text;
};

/// Takes `m * (x % k)` out of `e` wherever that leaves fewer terms.
void extract_remainders(Expr& e, std::vector<Summand>& summands) {
  for (const Term& term : e.terms()) {
    if (term.atom->kind == AtomKind::symbol) continue;
    for (const Expr factor : factors_of(*term.atom)) {
      const Atom& atom = *factor.atom();
      if (atom.kind != AtomKind::floor_div) continue;
      const Expr remainder = atom.operands[0] - atom.operands[1] * factor;
      const int64_t unit = coefficient_of(remainder, *term.atom);
      if (unit == 0 || coefficient_of(e, *term.atom) != term.coefficient || term.coefficient % unit != 0)
        continue;
      const Expr rest = e - term.coefficient / unit * remainder;
      if (rest.terms().size() + remainder.terms().size() > e.terms().size()) continue;
      summands.push_back({term.coefficient / unit, binary(atom.operands[0], " % ", atom.operands[1])});
      e = rest;
    }
  }
}

/// A factor of `e` other than itself and a number: the cofactor of some atom, or an atom.
std::optional<Expr> proper_factor(Expr e) {
  for (const Term& term : e.terms()) {
    if (term.atom->kind != AtomKind::product) continue;
    for (const Expr factor : term.atom->operands) {
      if (exact_div(e, factor)) return factor;
      Expr cofactor = 0;
      for (const Term& other : e.terms()) {
        cofactor += other.coefficient * exact_div(Expr(*other.atom), factor).value_or(0);
      }
      if (cofactor.is_constant()) continue;
      const int64_t shared = std::gcd(scaled(cofactor).scale, cofactor.offset());
      cofactor = exact_div(cofactor, shared).value();
      if (exact_div(e, cofactor)) return cofactor;
    }
  }
  return std::nullopt;
}

void collect_factors(Expr e, int64_t& number, std::vector<Expr>& factors) {
  if (e.is_constant()) {
    number = narrow(Wide{number} * e.offset());
  } else if (const auto factor = proper_factor(e)) {
    collect_factors(*factor, number, factors);
    collect_factors(exact_div(e, *factor).value(), number, factors);
  } else {
    const int64_t shared = std::gcd(scaled(e).scale, e.offset());
    const bool negative =
        e.offset() <= 0 && std::ranges::all_of(e.terms(), [](Term t) { return t.coefficient < 0; });
    number = narrow(Wide{number} * (negative ? -shared : shared));
    factors.push_back(exact_div(e, negative ? -shared : shared).value());
  }
}

Text print_sum(std::vector<Summand> summands, int64_t offset) {
  std::ranges::sort(summands, {}, [](const Summand& s) {
    return std::pair(s.coefficient < 0, std::string_view(s.text.text));
  });
  if (summands.size() == 1 && summands[0].coefficient == 1 && offset == 0) return summands[0].text;
  const bool offset_first = offset > 0 && summands[0].coefficient < 0;
  std::string text = offset_first ? std::to_string(offset) : "";
  for (const auto& [coefficient, part] : summands) {
    const bool leading_minus = text.empty() && coefficient < 0;
    text += text.empty() ? (leading_minus ? "-" : "") : coefficient < 0 ? " - " : " + ";
    if (std::abs(coefficient) != 1) text += std::to_string(std::abs(coefficient)) + " * ";
    text += part.at(std::abs(coefficient) != 1 || leading_minus ? kFactors : kProduct);
  }
  if (offset != 0 && !offset_first) {
    text += offset < 0 ? " - " + std::to_string(offset).substr(1) : " + " + std::to_string(offset);
  }
  return {text, summands.size() == 1 && offset == 0 ? kProduct : kSum};
}

/// Needs no arithmetic, so it serves where a better form would leave int64.
Text print_terms(Expr e) {
  std::vector<Summand> summands;
  for (const Term& term : e.terms()) summands.push_back({term.coefficient, print(Expr(*term.atom))});
  return print_sum(std::move(summands), e.offset());
}

/// `e <relation> 0`, with each term on the side where it is positive.
Text print_comparison(Expr e, AtomKind kind) try {
  std::vector<Summand> left;
  extract_remainders(e, left);
  Expr positive = 0;
  for (const Term& term : e.terms())
    positive += term.coefficient > 0 ? term.coefficient * Expr(*term.atom) : 0;
  for (const Term& term : e.terms()) {
    if (!left.empty()) left.push_back({term.coefficient, print(Expr(*term.atom))});
  }
  const bool is_order = kind == AtomKind::nonnegative;
  const std::string same = kind == AtomKind::zero ? " == " : " != ";
  if (!left.empty()) {
    const bool flip = std::ranges::all_of(left, [](const Summand& s) { return s.coefficient < 0; });
    for (Summand& summand : left) summand.coefficient *= flip ? -1 : 1;
    return {print_sum(left, 0).at(kSum) + (is_order ? (flip ? " <= " : " >= ") : same) +
                to_string(flip ? Expr(e.offset()) : -Expr(e.offset())),
            kComparison};
  }
  const Expr negative = positive - Expr(e.sum(), 0);
  const auto compare = [](Expr a, const std::string& relation, Expr b) {
    return Text{print(a).at(kSum) + relation + print(b).at(kSum), kComparison};
  };
  if (positive == 0 || (!is_order && negative != 0 && to_string(negative) < to_string(positive))) {
    return compare(negative, is_order ? " <= " : same, positive + e.offset());
  }
  if (is_order && negative != 0 && e.offset() == -1) return compare(positive, " > ", negative);
  return compare(positive, is_order ? " >= " : same, negative - e.offset());
} catch (const ExprOverflow&) {
  const char* relation = kind == AtomKind::nonnegative ? " >= 0" : kind == AtomKind::zero ? " == 0" : " != 0";
  return {print_terms(e).at(kSum) + relation, kComparison};
}

Text print(const Atom& atom) {
  switch (atom.kind) {
    case AtomKind::symbol:
      return {is_plain_name(atom.name) ? atom.name : "dim(" + string_literal(atom.name) + ")", kPrimary};
    case AtomKind::product: return {joined(atom.operands, kPrimary, " * "), kFactors};
    case AtomKind::floor_div:
    case AtomKind::min:
    case AtomKind::max: return print_shifted(atom, 0);
    case AtomKind::select:
      return {print(atom.operands[1]).at(kOr) + " if " + print(atom.operands[0]).at(kOr) + " else " +
                  print(atom.operands[2]).at(kConditional),
              kConditional};
    case AtomKind::all: return {connected(atom.operands, " and "), kAnd};
    case AtomKind::any: return {connected(atom.operands, " or "), kOr};
    default: return print_comparison(atom.operands[0], atom.kind);
  }
}

Text print(Expr e) try {
  if (e.is_constant()) return {std::to_string(e.offset()), e.offset() < 0 ? kProduct : kPrimary};
  if (const Atom* atom = e.atom()) return print(*atom);
  const bool moderate = e.offset() > -(1 << 20) && e.offset() < (1 << 20);
  if (moderate && proper_factor(e)) {
    int64_t number = 1;
    std::vector<Expr> factors;
    collect_factors(e, number, factors);
    return print_sum({{number, {joined(factors, kPrimary, " * "), kFactors}}}, 0);
  }
  std::vector<Summand> summands;
  if (moderate) extract_remainders(e, summands);
  for (const Term& term : e.terms()) summands.push_back({term.coefficient, print(*term.atom)});
  Text plain = print_sum(summands, e.offset());

  const Atom* only = summands.size() == 1 ? Expr(e.sum(), 0).atom() : nullptr;
  if (!moderate || !only || only->kind < AtomKind::floor_div || only->kind > AtomKind::max) return plain;
  Text shifted = print_shifted(*only, e.offset());
  return shifted.text.size() <= plain.text.size() ? shifted : plain;
} catch (const ExprOverflow&) {
  return print_terms(e);
}

}  // namespace

std::string to_string(Expr e) { return print(e).text; }

std::string to_string(std::span<const Expr> list) {
  std::string text = "[";
  for (const Expr e : list) text += (text.size() > 1 ? ", " : "") + to_string(e);
  return text + "]";
}

}  // namespace shapewright

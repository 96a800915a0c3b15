// Sums and products. The normal form is the expanded polynomial over atoms.
#include <algorithm>
#include <numeric>

#include "solver/expr/linear.h"
#include "solver/expr/pool.h"

namespace shapewright {
namespace {

constexpr size_t kMostTerms = 512;

/// `a + factor * b`, without their offsets.
Expr merge_terms(Expr a, int64_t factor, Expr b) {
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  auto left = a.terms().begin();
  for (const Term& term : b.terms()) {
    for (; left != a.terms().end() && left->atom->id < term.atom->id; ++left) terms.push_back(*left);
    Wide coefficient = Wide{factor} * term.coefficient;
    if (left != a.terms().end() && left->atom == term.atom) coefficient += (left++)->coefficient;
    if (coefficient == kInt64Min) throw ExprOverflow();  // so that every coefficient can be negated
    if (coefficient != 0) terms.push_back({narrow(coefficient), term.atom});
  }
  terms.insert(terms.end(), left, a.terms().end());
  return linear(terms);
}

/// `a + factor * b`
Expr add_scaled(Expr a, int64_t factor, Expr b) {
  const int64_t offset = narrow(a.offset() + Wide{factor} * b.offset());
  if (b.is_constant() || factor == 0) return {a.sum(), offset};
  if (a.is_constant() && factor == 1) return {b.sum(), offset};
  const auto merge = [&] { return merge_terms(a, factor, b); };
  return {remembered(Operator::sum, {a.sum(), 0}, {b.sum(), factor}, merge).sum(), offset};
}

Expr monomial(std::vector<Expr> factors) {
  if (factors.size() < 2) return factors.empty() ? 1 : factors[0];
  std::ranges::sort(factors, precedes);
  return factors[0].sum()->pool->intern(AtomKind::product, factors);
}

Expr multiply_out(Expr a, Expr b) {
  if (a.terms().size() * b.terms().size() > kMostTerms) throw ExprOverflow();
  Expr result = add_scaled(add_scaled(0, a.offset(), b), b.offset(), {a.sum(), 0});
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      std::vector<Expr> factors = factors_of(*left.atom);
      for (const Expr factor : factors_of(*right.atom)) factors.push_back(factor);
      result = add_scaled(result, narrow(Wide{left.coefficient} * right.coefficient), monomial(factors));
    }
  }
  return result;
}

struct Monomial {
  int64_t coefficient;
  std::vector<Expr> factors;
};

/// The greatest term in graded lexicographic order, which multiplication preserves.
Monomial leading(Expr e) {
  Monomial best{e.offset(), {}};
  for (const Term& term : e.terms()) {
    std::vector<Expr> factors = factors_of(*term.atom);
    if (factors.size() > best.factors.size() ||
        (factors.size() == best.factors.size() &&
         std::ranges::lexicographical_compare(factors, best.factors, precedes))) {
      best = {term.coefficient, std::move(factors)};
    }
  }
  return best;
}

}  // namespace

bool precedes(Expr a, Expr b) {
  const auto key = [](Expr e) { return std::pair(e.sum() ? e.sum()->id : UINT32_MAX, e.offset()); };
  return key(a) < key(b);
}

Expr linear(std::span<const Term> terms, int64_t offset) {
  return {terms.empty() ? nullptr : terms[0].atom->alone->pool->intern(terms), offset};
}

Scaled scaled(Expr e) {
  int64_t scale = 0;
  for (const Term& term : e.terms()) scale = std::gcd(scale, term.coefficient);
  if (e.terms()[0].coefficient < 0) scale = -scale;
  if (scale == 1) return {1, {e.sum(), 0}, e.offset()};
  const auto divide = [&] {
    std::vector<Term> terms(e.terms().begin(), e.terms().end());
    for (Term& term : terms) term.coefficient /= scale;
    return linear(terms);
  };
  return {scale, remembered(Operator::unit, {e.sum(), 0}, 0, divide), e.offset()};
}

int64_t coefficient_of(Expr e, const Atom& atom) {
  const auto terms = e.terms();
  const auto found = std::ranges::find(terms, &atom, &Term::atom);
  return found == terms.end() ? 0 : found->coefficient;
}

std::vector<Expr> factors_of(const Atom& atom) {
  return atom.kind == AtomKind::product ? atom.operands : std::vector{Expr(atom)};
}

Expr operator+(Expr a, Expr b) { return add_scaled(a, 1, b); }
Expr operator-(Expr a, Expr b) { return add_scaled(a, -1, b); }
Expr operator-(Expr a) { return add_scaled(0, -1, a); }

Expr operator*(Expr a, Expr b) {
  if (a.is_constant()) return add_scaled(0, a.offset(), b);
  if (b.is_constant()) return add_scaled(0, b.offset(), a);
  return remembered(Operator::product, a, b, [&] { return multiply_out(a, b); });
}

Expr product(std::span<const Expr> factors) {
  if (std::ranges::find(factors, Expr(0)) != factors.end()) return 0;
  Expr result = 1;
  for (const Expr factor : factors) result *= factor;
  return result;
}

std::optional<Expr> exact_div(Expr a, Expr b) {
  if (b == 0) return std::nullopt;
  if (b == 1) return a;
  const Monomial divisor = leading(b);
  Expr quotient = 0;
  for (size_t step = 0; a != 0; ++step) {
    const Monomial next = leading(a);
    if (step == kMostTerms || Wide{next.coefficient} % divisor.coefficient != 0 ||
        !std::ranges::includes(next.factors, divisor.factors, precedes)) {
      return std::nullopt;
    }
    std::vector<Expr> factors;
    std::ranges::set_difference(next.factors, divisor.factors, std::back_inserter(factors), precedes);
    const Expr part = narrow(Wide{next.coefficient} / divisor.coefficient) * monomial(factors);
    quotient += part;
    a -= part * b;
  }
  return quotient;
}

}  // namespace shapewright

#include "engine/rewrite/targets/regrouping.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "solver/expr/spelled.h"

namespace shapewright {
namespace {

/// The greatest number that divides all of `size`, and what is left.
std::pair<int64_t, Expr> without_number(Expr size) {
  if (size.is_constant()) return {size.offset(), 1};
  int64_t number = size.offset();
  for (const Term& term : size.terms()) number = std::gcd(number, term.coefficient);
  const auto rest = exact_div(size, number);
  return rest ? std::pair(number, *rest) : std::pair(int64_t{1}, size);
}

/// `size` itself, and its factors of the form `n + 1`, which the normal form has multiplied out.
void add_divisors(Expr size, std::vector<Expr>& divisors) {
  divisors.push_back(size);
  for (const Term& term : size.terms()) {
    for (const Expr factor : term.atom->kind == AtomKind::product ? term.atom->operands : Shape{}) {
      for (const Term& other : size.terms()) {
        if (exact_div(size, factor + other.coefficient)) divisors.push_back(factor + other.coefficient);
      }
    }
  }
}

/// `divisors` are in order of size.
Regrouping::Product factored(Expr size, std::span<const Expr> divisors) {
  auto [number, rest] = without_number(size);
  Regrouping::Product product{number};
  for (const Expr divisor : divisors) {
    for (auto quotient = exact_div(rest, divisor); quotient; quotient = exact_div(rest, divisor)) {
      product.factors.push_back(divisor);
      rest = *quotient;
    }
  }
  if (rest != 1) product.factors.push_back(rest);
  return product;
}

}  // namespace

Regrouping::Regrouping(const Shape& from, const Shape& to)
    : first(static_cast<size_t>(std::ranges::mismatch(from, to).in1 - from.begin())) {
  std::span old = std::span(from).subspan(first);
  std::span made = std::span(to).subspan(first);
  for (; !old.empty() && !made.empty() && old.back() == made.back(); made = made.first(made.size() - 1))
    old = old.first(old.size() - 1);
  std::vector<Expr> divisors;
  for (const Expr size : std::array{old, made} | std::views::join) {
    if (!size.is_constant()) add_divisors(without_number(size).second, divisors);
  }
  std::ranges::stable_sort(divisors, {}, &Expr::size);
  for (const Expr size : old) before.push_back(factored(size, divisors));
  for (const Expr size : made) after.push_back(factored(size, divisors));
}

bool Regrouping::multiplies_sums() const {
  // One sum of single terms is simply multiplied out.
  size_t sums = 0;
  for (const Product& product : before) {
    for (const Expr factor : product.factors) {
      const auto is_product = [](const Term& term) { return term.atom->kind == AtomKind::product; };
      if (is_sum(spelled(factor))) sums += std::ranges::any_of(factor.terms(), is_product) ? 2 : 1;
    }
  }
  return sums > 1;
}

}  // namespace shapewright

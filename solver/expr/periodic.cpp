#include "solver/expr/periodic.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

constexpr int64_t kLongestPeriod = 2048;
constexpr int64_t kLargestValue = int64_t{1} << 40;

/// `f(n + length) == f(n) + rise` for every `n`.
struct Period {
  int64_t length;
  int64_t rise;
};

std::optional<Period> period_of(Expr e);

std::optional<Period> period_of(const Atom& atom) {
  if (atom.kind == AtomKind::symbol) return Period{1, 1};
  const auto first = period_of(atom.operands[0]);
  if (!first) return std::nullopt;
  if (atom.kind >= AtomKind::nonnegative && atom.kind <= AtomKind::nonzero)
    return first->rise == 0 ? first : std::nullopt;
  if (atom.kind == AtomKind::select) {  // both sides must rise alike
    const auto side = period_of(atom.operands[1]);
    const auto gap = period_of(atom.operands[1] - atom.operands[2]);
    if (!side || !gap || gap->rise != 0) return std::nullopt;
    const int64_t length = std::lcm(first->length, std::lcm(side->length, gap->length));
    return length > kLongestPeriod ? std::nullopt
                                   : std::optional(Period{length, side->rise * (length / side->length)});
  }
  const auto divisor = atom.kind == AtomKind::floor_div ? atom.operands[1].constant() : std::nullopt;
  if (!divisor || *divisor > kLongestPeriod) return std::nullopt;
  const int64_t shared = std::gcd(first->rise, *divisor);
  return Period{first->length * (*divisor / shared), first->rise / shared};
}

/// Nothing unless `e`, which has one symbol, is made of sums, divisions by constants, and conditionals on
/// remainders.
std::optional<Period> period_of(Expr e) {
  Period total{1, 0};
  for (const auto [coefficient, atom] : e.terms()) {
    const auto known = period_of(*atom);
    if (!known) return std::nullopt;
    const Period own = *known;
    const int64_t length = std::lcm(total.length, own.length);
    if (length > kLongestPeriod) return std::nullopt;
    const Wide rise =
        Wide{total.rise} * (length / total.length) + Wide{coefficient} * own.rise * (length / own.length);
    if (rise > kLargestValue || rise < -kLargestValue) return std::nullopt;
    total = {length, static_cast<int64_t>(rise)};
  }
  return total;
}

/// The values at 0 to `last`.
std::optional<std::vector<int64_t>> tabulate(Expr e, int64_t last) {
  std::vector<int64_t> values;
  Assignment at;
  for (int64_t n = 0; n <= last; ++n) {
    at.set(*e.symbols()[0], n);
    const auto value = evaluate(e, at);
    if (!value || *value > kLargestValue || *value < -kLargestValue) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

/// Cuts a table that repeats down to one period.
void keep_one_period(std::vector<int64_t>& table) {
  for (size_t length = 1; length < table.size(); ++length) {
    if (table.size() % length == 0 &&
        std::equal(table.begin() + static_cast<ptrdiff_t>(length), table.end(), table.begin())) {
      return table.resize(length);
    }
  }
}

/// Rebuilds a sum from its steps: the commonest step is its slope, and each other one is a division.
Expr shorten(Expr sum) {
  constexpr size_t kMostDivisions = 4;
  const auto period = period_of(sum);
  const auto values = period ? tabulate(sum, period->length) : std::nullopt;
  if (!values) return sum;
  std::vector<int64_t> steps(values->size() - 1);
  for (size_t n = 0; n < steps.size(); ++n) steps[n] = (*values)[n + 1] - (*values)[n];
  keep_one_period(steps);
  std::map<int64_t, size_t> counts;
  for (const int64_t step : steps) ++counts[step];

  const Expr symbol(*sum.symbols()[0]);
  const auto length = std::ssize(steps);
  Expr best = sum;
  for (const auto& [slope, count] : counts) {
    if (steps.size() - count > kMostDivisions) continue;
    Expr form = values->front() + slope * symbol;
    for (int64_t n = 0; n < length; ++n) {
      const int64_t extra = steps[static_cast<size_t>(n)] - slope;
      if (extra != 0) form += extra * floor_div(symbol + length - 1 - n, length);
    }
    if (form.size() < best.size()) best = form;
  }
  return best;
}

}  // namespace

Expr shorten_periodic_sums(Expr e) {
  constexpr uint32_t kOneDivision = 5;  // the size of `3 * ((n + 1) // 2)`, which nothing shortens
  const auto is_plain = [](const Term& term) { return term.atom->kind == AtomKind::symbol; };
  if (e.size() <= kOneDivision || e.is_condition() || std::ranges::all_of(e.terms(), is_plain)) return e;
  std::vector<Term> parts;
  std::ranges::copy_if(e.terms(), std::back_inserter(parts), [](const Term& term) {
    return Expr(*term.atom).symbols().size() == 1 && period_of(Expr(*term.atom));
  });
  const auto symbol_of = [](const Term& term) { return Expr(*term.atom).symbols()[0]->id; };
  std::ranges::stable_sort(parts, {}, symbol_of);
  Expr result = e;
  for (auto next = parts.begin(); next != parts.end();) {
    Expr sum = 0;
    for (const uint32_t symbol = symbol_of(*next); next != parts.end() && symbol_of(*next) == symbol; ++next)
      sum += next->coefficient * Expr(*next->atom);
    if (sum.size() > kOneDivision) result += shorten(sum) - sum;
  }
  return result;
}

std::optional<Expr> as_congruence(Expr condition) {
  if (condition.symbols().size() != 1) return std::nullopt;
  int64_t length = 1;
  for_each_atom(condition, [&](const Atom& atom) {
    if (atom.kind < AtomKind::nonnegative || atom.kind > AtomKind::nonzero) return;
    const auto period = period_of(atom.operands[0]);
    length = period && period->rise == 0 && length <= kLongestPeriod ? std::lcm(length, period->length) : 0;
  });
  auto truth = length > 1 && length <= kLongestPeriod ? tabulate(condition, length - 1) : std::nullopt;
  if (!truth) return std::nullopt;
  keep_one_period(*truth);
  if (std::ranges::count(*truth, 1) != 1) return std::nullopt;
  return eq(floor_mod(Expr(*condition.symbols()[0]), std::ssize(*truth)),
            std::ranges::find(*truth, 1) - truth->begin());
}

}  // namespace shapewright

#include "engine/rewrite/passes/sizes/size_formula.h"

#include <algorithm>
#include <set>

namespace shapewright {
namespace {

constexpr int64_t kLargestDivisor = 1 << 20;

struct Entry {
  int64_t shift = 0;
  int64_t divisor = 1;
  int64_t factor = 1;
  int64_t offset = 0;
};

/// The constant divisors and coefficients that occur, and 1.
std::set<int64_t> numbers_in(Expr e) {
  std::set<int64_t> numbers{1};
  const auto add = [&](int64_t number) {
    if (number > -kLargestDivisor && number < kLargestDivisor) numbers.insert(std::abs(number));
  };
  for (const Term& term : e.terms()) add(term.coefficient);
  for_each_atom(e, [&](const Atom& atom) {
    if (atom.kind == AtomKind::floor_div && atom.operands[1].is_constant()) add(atom.operands[1].offset());
  });
  return numbers;
}

class EntrySearch {
 public:
  EntrySearch(Scope& scope, Expr extent, Expr size, bool is_remainder)
      : scope_(scope), extent_(extent), size_(size), is_remainder_(is_remainder) {
    for (const Assignment& sample : scope.samples(size)) {
      const auto at = evaluate(extent, sample);
      const auto value = evaluate(size, sample);
      if (at && value) seen_.emplace_back(*at, *value);
    }
  }

  std::optional<Entry> run() {
    const std::set<int64_t> own = numbers_in(size_);
    std::set<int64_t> divisors = numbers_in(extent_);
    for (const int64_t given : numbers_in(extent_)) {
      for (const int64_t number : own) divisors.insert(number % given == 0 ? number / given : number);
    }
    for (const int64_t divisor : seen_.empty() ? std::set<int64_t>{} : divisors) {
      for (const int64_t shift : std::set{int64_t{0}, divisor - 1}) {
        for (const int64_t factor : own) {
          if (auto entry = attempt({shift, divisor, factor})) return entry;
          if (auto entry = attempt({shift, divisor, -factor})) return entry;
        }
      }
    }
    return std::nullopt;
  }

 private:
  Expr apply(const Entry& entry, Expr extent) const {
    const Expr shifted = extent + entry.shift;
    return (is_remainder_ ? floor_mod(shifted, entry.divisor) : floor_div(shifted, entry.divisor)) *
               entry.factor +
           entry.offset;
  }

  std::optional<Entry> attempt(Entry entry) const {
    entry.offset = (seen_[0].second - apply(entry, seen_[0].first)).offset();
    const auto fits = [&](const auto& sample) { return apply(entry, sample.first) == sample.second; };
    if (!std::ranges::all_of(seen_, fits) || !scope_.proves_quickly(eq(apply(entry, extent_), size_)))
      return std::nullopt;
    return entry;
  }

  Scope& scope_;
  Expr extent_;
  Expr size_;
  bool is_remainder_;
  std::vector<std::pair<int64_t, int64_t>> seen_;  // the extent and the size
};

}  // namespace

std::optional<SizeFormula> fit_formula(Scope& scope, const Shape& shape, std::span<const Expr> sizes,
                                       bool is_remainder) try {
  SizeFormula formula{is_remainder};
  for (const Expr size : sizes) {
    std::optional<Entry> entry;
    // A constant needs no factor of 0 if it is a remainder by 1, or a dimension of the tensor.
    auto source = is_remainder ? shape.end() : std::ranges::find(shape, size);
    if (source != shape.end()) entry.emplace();
    if (!entry && size.is_constant()) {
      source = shape.begin() + static_cast<ptrdiff_t>(formula.axes.size() % shape.size());
      entry = {0, 1, is_remainder ? 1 : 0, size.offset()};
    }
    for (auto extent = shape.begin(); !entry && extent != shape.end(); source = extent++) {
      if (std::ranges::equal(extent->symbols(), size.symbols()))
        entry = EntrySearch(scope, *extent, size, is_remainder).run();
    }
    if (!entry) return std::nullopt;
    formula.axes.push_back(source - shape.begin());
    formula.shifts.push_back(entry->shift);
    formula.divisors.push_back(entry->divisor);
    formula.factors.push_back(entry->factor);
    formula.offsets.push_back(entry->offset);
  }
  return formula;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

}  // namespace shapewright

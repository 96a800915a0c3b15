#include "engine/rewrite/passes/sizes/lanes.h"

#include <algorithm>
#include <set>

namespace shapewright {
namespace {

constexpr int64_t kLargestDivisor = 1 << 20;

struct Lane {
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

class LaneSearch {
 public:
  LaneSearch(Scope& scope, Expr extent, Expr size, bool is_remainder)
      : scope_(scope), extent_(extent), size_(size), is_remainder_(is_remainder) {
    for (const Assignment& sample : scope.samples(size)) {
      const auto at = evaluate(extent, sample);
      const auto value = evaluate(size, sample);
      if (at && value) seen_.emplace_back(*at, *value);
    }
  }

  std::optional<Lane> run() {
    const std::set<int64_t> own = numbers_in(size_);
    std::set<int64_t> divisors = numbers_in(extent_);
    for (const int64_t given : numbers_in(extent_)) {
      for (const int64_t number : own) divisors.insert(number % given == 0 ? number / given : number);
    }
    for (const int64_t divisor : seen_.empty() ? std::set<int64_t>{} : divisors) {
      for (const int64_t shift : std::set{int64_t{0}, divisor - 1}) {
        for (const int64_t factor : own) {
          if (auto lane = attempt({shift, divisor, factor})) return lane;
          if (auto lane = attempt({shift, divisor, -factor})) return lane;
        }
      }
    }
    return std::nullopt;
  }

 private:
  Expr apply(const Lane& lane, Expr extent) const {
    const Expr shifted = extent + lane.shift;
    return (is_remainder_ ? floor_mod(shifted, lane.divisor) : floor_div(shifted, lane.divisor)) *
               lane.factor +
           lane.offset;
  }

  std::optional<Lane> attempt(Lane lane) const {
    lane.offset = (seen_[0].second - apply(lane, seen_[0].first)).offset();
    const auto fits = [&](const auto& sample) { return apply(lane, sample.first) == sample.second; };
    if (!std::ranges::all_of(seen_, fits) || !scope_.proves_quickly(eq(apply(lane, extent_), size_)))
      return std::nullopt;
    return lane;
  }

  Scope& scope_;
  Expr extent_;
  Expr size_;
  bool is_remainder_;
  std::vector<std::pair<int64_t, int64_t>> seen_;  // the extent and the size
};

}  // namespace

std::optional<Lanes> fit_lanes(Scope& scope, const Shape& shape, std::span<const Expr> sizes,
                               bool is_remainder) try {
  Lanes lanes{is_remainder};
  for (const Expr size : sizes) {
    std::optional<Lane> lane;
    // A constant needs no factor of 0 if it is a remainder by 1, or a dimension of the tensor.
    auto source = is_remainder ? shape.end() : std::ranges::find(shape, size);
    if (source != shape.end()) lane.emplace();
    if (!lane && size.is_constant()) {
      source = shape.begin() + static_cast<ptrdiff_t>(lanes.axes.size() % shape.size());
      lane = {0, 1, is_remainder ? 1 : 0, size.offset()};
    }
    for (auto extent = shape.begin(); !lane && extent != shape.end(); source = extent++) {
      if (std::ranges::equal(extent->symbols(), size.symbols()))
        lane = LaneSearch(scope, *extent, size, is_remainder).run();
    }
    if (!lane) return std::nullopt;
    lanes.axes.push_back(source - shape.begin());
    lanes.shifts.push_back(lane->shift);
    lanes.divisors.push_back(lane->divisor);
    lanes.factors.push_back(lane->factor);
    lanes.offsets.push_back(lane->offset);
  }
  return lanes;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

}  // namespace shapewright

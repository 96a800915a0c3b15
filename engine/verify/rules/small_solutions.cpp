#include "engine/verify/rules/small_solutions.h"

#include <algorithm>

#include "engine/ops/concrete/exact_size.h"

namespace shapewright {
namespace {

/// An early choice that cannot work is left sooner by starting again than by going back.
constexpr int kEffortOfOneStart = 600;

class Search {
 public:
  Search(std::span<const Expr> symbols, int64_t limit, std::mt19937& random)
      : symbols_(symbols), limit_(limit), random_(random), checks_(symbols.size() + 1) {}

  /// A condition is checked as soon as its last symbol has a value.
  void add(Expr condition) {
    if (const Atom* atom = condition.atom(); atom && atom->kind == AtomKind::all) {
      for (const Expr part : atom->operands) add(part);
      return;
    }
    size_t needed = symbols_.size();
    while (needed > 0 && std::ranges::count(condition.symbols(), symbols_[needed - 1].atom()) == 0) --needed;
    checks_[needed].push_back(condition);
  }

  std::optional<Assignment> run() {
    effort_ = kEffortOfOneStart;
    return extend(0) ? std::optional(values_) : std::nullopt;
  }

 private:
  bool extend(size_t done) {
    const auto holds = [&](Expr condition) { return exact_size(condition, values_).value_or(0) != 0; };
    if (!std::ranges::all_of(checks_[done], holds)) return false;
    if (done == symbols_.size()) return true;
    const Interval range = symbols_[done].range();
    const int64_t low = std::max(range.low, -limit_);
    const int64_t count = std::min(range.high, limit_) - low + 1;
    // Nearly anything holds of an empty tensor, so a first try at 0 gets one chance to be something else.
    auto first = static_cast<int64_t>(random_() % static_cast<uint64_t>(count));
    if (first + low == 0) first = static_cast<int64_t>(random_() % static_cast<uint64_t>(count));
    for (int64_t tried = 0; tried < count && effort_-- > 0; ++tried) {
      values_.set(*symbols_[done].atom(), low + (first + tried) % count);
      if (extend(done + 1)) return true;
    }
    return false;
  }

  std::span<const Expr> symbols_;
  int64_t limit_;
  std::mt19937& random_;
  std::vector<std::vector<Expr>> checks_;  // by the number of symbols that they need
  Assignment values_;
  int effort_ = 0;
};

}  // namespace

std::optional<Assignment> small_solution(std::span<const Expr> symbols, std::span<const Expr> conditions,
                                         int64_t limit, int effort, std::mt19937& random) {
  Search search(symbols, limit, random);
  for (const Expr condition : conditions) search.add(condition);
  for (; effort > 0; effort -= kEffortOfOneStart) {
    if (auto values = search.run()) return values;
  }
  return std::nullopt;
}

}  // namespace shapewright

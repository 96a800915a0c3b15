#include "engine/analysis/facts/static_offer.h"

#include <algorithm>

namespace shapewright {
namespace {

class OfferSearch {
 public:
  OfferSearch(Scope& scope, Expr size) : scope_(scope), size_(size) {}

  /// The kinds come in the order of how many sizes they leave: all large ones, all multiples, the small
  /// ones, and last a single one. A later offer wins only if it is proved to follow from the earlier.
  std::optional<StaticOffer> run() {
    for (const Atom* symbol : size_.symbols()) consider(threshold(Expr(*symbol), true));
    for_each_atom(size_, [&](const Atom& atom) { consider_cases(atom); });
    for (const Atom* symbol : size_.symbols()) consider(threshold(Expr(*symbol), false));
    if (best_) return best_;
    const auto sizes = scope_.example(gt(size_, 0) && symbols_are_positive(size_), size_);
    if (!sizes) return std::nullopt;
    Expr pinned = 1;
    for (const auto& [symbol, value] : sizes->entries()) {
      consider(eq(Expr(*symbol), value));
      pinned = pinned && eq(Expr(*symbol), value);
    }
    consider(pinned);
    return best_;
  }

 private:
  std::optional<int64_t> value_under(Expr condition) const {
    Scope inner = scope_.nested();
    if (!inner.assume(condition)) return std::nullopt;
    const auto sizes = inner.example(1, size_);
    const auto value = sizes ? evaluate(size_, *sizes) : std::nullopt;
    return value && inner.proves(eq(size_, *value)) ? value : std::nullopt;
  }

  void consider(Expr condition) {
    if (condition.is_constant()) return;
    if (best_ && (!scope_.proves(implies(best_->condition, condition)) ||
                  scope_.proves(implies(condition, best_->condition))))
      return;
    // That a tensor is empty is no way to make it static.
    if (!scope_.example(condition && symbols_are_positive(size_))) return;
    if (const auto value = value_under(condition)) best_ = {condition, *value};
  }

  void consider_cases(const Atom& atom) {
    const auto& operands = atom.operands;
    if (atom.kind == AtomKind::select) {
      consider(operands[0]);
      consider(!operands[0]);
    } else if (atom.kind == AtomKind::min || atom.kind == AtomKind::max) {
      consider(ge(operands[0], operands[1]));
      consider(le(operands[0], operands[1]));
    } else if (atom.kind == AtomKind::floor_div && operands[1].is_constant()) {
      consider(eq(floor_mod(operands[0] - operands[0].offset(), operands[1]), 0));
    }
  }

  /// The weakest `symbol >= c`, or `symbol <= c`, that is enough; or 0.
  Expr threshold(Expr symbol, bool at_least) const {
    const Interval range = scope_.range(symbol);
    const auto bound = [&](int64_t c) { return at_least ? ge(symbol, c) : le(symbol, c); };
    // It must leave more than the last few sizes, which any division makes equal.
    int64_t enough =
        at_least ? range.low + (range.high - range.low) / 2 : std::max<int64_t>(range.low, 1) + 1;
    int64_t too_weak = at_least ? range.low : range.high;
    if (!value_under(bound(enough))) return 0;
    while (std::abs(enough - too_weak) > 1) {
      const int64_t middle = (enough + too_weak) / 2;
      (value_under(bound(middle)) ? enough : too_weak) = middle;
    }
    return bound(enough);
  }

  Scope& scope_;
  Expr size_;
  std::optional<StaticOffer> best_;
};

}  // namespace

std::optional<StaticOffer> weakest_offer(Scope& scope, Expr size) { return OfferSearch(scope, size).run(); }

Expr symbols_are_positive(Expr size) {
  Expr positive = 1;
  for (const Atom* symbol : size.symbols()) positive = positive && gt(Expr(*symbol), 0);
  return positive;
}

}  // namespace shapewright

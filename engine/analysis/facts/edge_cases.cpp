#include "engine/analysis/facts/edge_cases.h"

#include <unordered_set>

namespace shapewright {
namespace {

class EdgeFinder {
 public:
  explicit EdgeFinder(const Analysis& analysis) : analysis_(analysis) {}

  std::vector<Expr> run() {
    const Region& graph = *analysis_.model().graph;
    for (const SymbolOrigin& origin : analysis_.symbols().all()) {
      if (origin.kind != SymbolKind::input) continue;
      const Interval range = analysis_.scope(graph)->range(origin.symbol);
      for (const int64_t size : {int64_t{0}, int64_t{1}, range.low, range.high}) add(eq(origin.symbol, size));
    }
    for_each_node(graph, [&](const Node& node) {
      for (const Value* output : node.outputs) {
        if (output) look_at(*output);
      }
    });
    return std::move(cases_);
  }

 private:
  void add(Expr condition) {
    if (!condition.is_constant() && seen_.insert(condition).second) cases_.push_back(condition);
  }

  void add_around(Expr difference) {
    for (const int64_t margin : {-1, 0, 1}) add(eq(difference, margin));
  }

  void look_at(const Value& value) {
    std::vector<Expr> sizes = value.type.shape.value_or(Shape{});
    for (const Element& element : value.contents.value_or(Contents{})) sizes.push_back(element.numerator);
    for (const Expr size : sizes) {
      if (!analysis_.symbols().only_inputs(size) || !looked_at_.insert(size).second) continue;
      add_around(size);  // a bound changes its meaning where it turns negative
      for_each_atom(size, [&](const Atom& atom) { look_at(atom); });
    }
  }

  void look_at(const Atom& atom) {
    const auto& operands = atom.operands;
    if (atom.kind == AtomKind::min || atom.kind == AtomKind::max) {
      for (const Expr other : std::span(operands).subspan(1)) add_around(operands[0] - other);
    } else if (atom.kind >= AtomKind::nonnegative && atom.kind <= AtomKind::nonzero) {
      add_around(operands[0]);
    } else if (atom.kind == AtomKind::floor_div && operands[1].is_constant()) {
      for (const Expr dividend : {operands[0], operands[0] + 1}) add(eq(floor_mod(dividend, operands[1]), 0));
    }
  }

  const Analysis& analysis_;
  std::vector<Expr> cases_;
  std::unordered_set<Expr, ExprHash> seen_;
  std::unordered_set<Expr, ExprHash> looked_at_;
};

}  // namespace

std::vector<Expr> edge_cases(const Analysis& analysis) { return EdgeFinder(analysis).run(); }

std::vector<Expr> near_misses(Expr fact) {
  std::vector<Expr> misses;
  for_each_atom(fact, [&](const Atom& atom) {
    if (atom.kind < AtomKind::nonnegative || atom.kind > AtomKind::nonzero) return;
    for (const int64_t margin : {-1, 0, 1}) misses.push_back(!fact && eq(atom.operands[0], margin));
  });
  misses.push_back(!fact);
  std::erase(misses, Expr(0));
  return misses;
}

}  // namespace shapewright

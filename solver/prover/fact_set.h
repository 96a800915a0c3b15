// Conditions that are known to hold, indexed for the prover.
#pragma once

#include <unordered_map>

#include "solver/expr/evaluate.h"

namespace shapewright {

struct Fact {
  Expr condition;
  /// Who vouches for it. The solver only hands it back.
  uint32_t owner = 0;
};

class FactSet {
 public:
  void add(const Fact& fact);

  std::span<const Fact> all() const { return facts_; }
  /// Indices into `all` of the facts in which `symbol` occurs.
  std::span<const uint32_t> about(const Atom& symbol) const;
  /// Indices of the facts that `e` reaches through shared symbols, in order.
  std::vector<uint32_t> reached_by(Expr e) const { return reached_by(e.symbols()); }
  std::vector<uint32_t> reached_by(std::span<const Atom* const> symbols) const;
  /// Interval arithmetic, narrowed wherever a fact bounds a part of `e`.
  Interval range(Expr e) const;

 private:
  Interval range(const Atom& atom) const;
  Interval known_range(const Sum* unit) const;

  std::vector<Fact> facts_;
  std::unordered_map<const Atom*, std::vector<uint32_t>> by_symbol_;
  std::unordered_map<const Sum*, Interval> ranges_;  // of units
  bool bounds_sums_ = false;                         // whether a unit in `ranges_` has several terms
};

}  // namespace shapewright

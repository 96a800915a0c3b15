#include "solver/prover/case_search.h"

#include <algorithm>
#include <array>

#include "solver/expr/linear.h"
#include "solver/expr/quotient.h"
#include "solver/prover/elimination.h"

namespace shapewright {
namespace {

constexpr size_t kMostVariablesInDebt = 4;
constexpr size_t kRowsPerStep = 4;     // a search that may take more steps may solve larger systems
constexpr int kProductSplitSteps = 8;  // the systems that follow one are several times as large
constexpr int kMostProductSplits = 6;  // on one path: each tries one more value of a factor

/// One way for something to hold. The rows are `>= 0` and bypass the normal form, which would see through
/// the very atom that they are meant to pin down.
struct Case {
  Expr condition = 1;
  std::vector<Expr> rows = {};
};

Case equal_if(Expr condition, const Atom& atom, Expr value) {
  return {condition, {Expr(atom) - value, value - Expr(atom)}};
}

class Search {
 public:
  Search(Expr goal, const FactSet& facts, const Assignment& base, int most_steps, int64_t& credit)
      : goal_(goal),
        facts_(facts),
        base_(base),
        most_rows_(kRowsPerStep * static_cast<size_t>(most_steps)),
        steps_left_(most_steps),
        credit_(credit) {
    constexpr size_t kUsualVariables = 16;
    variables_.reserve(kUsualVariables);
    rows_.reserve(3 * kUsualVariables);
    used_.reserve(kUsualVariables);
  }

  Outcome run() {
    const Outcome::Kind kind = try_case({goal_});
    return {kind, kind == Outcome::possible ? std::move(sizes_) : Assignment{}};
  }

 private:
  uint32_t variable(const Atom& atom) {
    const auto found = std::ranges::find(variables_, &atom);
    if (found != variables_.end()) return static_cast<uint32_t>(found - variables_.begin());
    const auto index = static_cast<uint32_t>(variables_.size());
    variables_.push_back(&atom);
    const Interval range = facts_.range(Expr(atom));
    if (range.has_low()) rows_.push_back({{{index, 1}}, -range.low});
    // A bound that no witness comes near only makes rows that overflow.
    if (range.high < (int64_t{1} << 40)) rows_.push_back({{{index, -1}}, range.high});
    describe(atom);
    return index;
  }

  /// Adds what holds of `atom` in every case.
  void describe(const Atom& atom) {
    const Expr self(atom);
    if (atom.kind == AtomKind::min || atom.kind == AtomKind::max) {
      for (const Expr operand : atom.operands)
        add_row(atom.kind == AtomKind::min ? operand - self : self - operand);
    } else if (atom.kind == AtomKind::floor_div && atom.operands[1].is_constant()) {
      const Expr remainder = atom.operands[0] - atom.operands[1] * self;
      add_row(remainder);
      add_row(atom.operands[1] - 1 - remainder);
    }
  }

  void add_row(Expr e) {
    Inequality row{{}, e.offset()};
    for (const Term& term : e.terms()) row.entries.push_back({variable(*term.atom), term.coefficient});
    rows_.push_back(std::move(row));
  }

  void add(Expr condition) {
    if (condition.is_constant()) return add_row(condition - 1);
    if (const auto cleared = clear_divisor(condition); cleared && facts_.range(cleared->divisor).low > 0) {
      return add(cleared->condition);
    }
    const Atom& atom = *condition.atom();
    if (atom.kind == AtomKind::all) {
      for (const Expr part : atom.operands) add(part);
    } else if (atom.kind == AtomKind::nonnegative || atom.kind == AtomKind::zero) {
      add_row(atom.operands[0]);
      if (atom.kind == AtomKind::zero) add_row(-atom.operands[0]);
    } else {
      choices_.push_back(&atom);
    }
  }

  Outcome::Kind try_case(const Case& alternative) {
    const std::array marks{variables_.size(), rows_.size(), choices_.size(), used_.size()};
    add(alternative.condition);
    for (const Expr row : alternative.rows) add_row(row);
    const Outcome::Kind kind = step();
    variables_.resize(marks[0]);
    rows_.resize(marks[1]);
    choices_.resize(marks[2]);
    used_.resize(marks[3]);
    return kind;
  }

  /// One case that cannot be decided ends the search: there can be no proof any more.
  Outcome::Kind split(const std::vector<Case>& cases) {
    for (const Case& alternative : cases) {
      const Outcome::Kind kind = alternative.condition == 0 ? Outcome::impossible : try_case(alternative);
      if (kind != Outcome::impossible) return kind;
    }
    return Outcome::impossible;
  }

  std::optional<int64_t> value_of(Expr e) {
    fill_in(sizes_, e, base_);
    return evaluate(e, sizes_);
  }

  bool holds(Expr condition) { return value_of(condition) == 1; }

  /// True the first time that it is asked about `what` on this path.
  bool first_use(const void* what) {
    if (std::ranges::find(used_, what) != used_.end()) return false;
    used_.push_back(what);
    return true;
  }

  Outcome::Kind step() {
    if (--steps_left_ < 0 || variables_.size() > (credit_ < 0 ? kMostVariablesInDebt : kMostVariables))
      return Outcome::unknown;
    credit_ -= std::ssize(variables_) * std::ssize(variables_) * std::ssize(rows_);
    const Elimination solved = eliminate(rows_, variables_.size(), most_rows_);
    if (solved.kind == Elimination::infeasible) return Outcome::impossible;
    if (solved.kind == Elimination::too_large) return Outcome::unknown;
    if (solved.kind == Elimination::gap) {
      const Expr distance = Expr(*variables_[solved.variable]) - solved.values[solved.variable];
      return split({{1, {-distance}}, {1, {distance - 1}}});
    }
    bool in_range = true;
    for (size_t index = 0; index < variables_.size(); ++index) {
      if (variables_[index]->kind != AtomKind::symbol) continue;
      if (std::ranges::find(moved_, variables_[index]) == moved_.end()) moved_.push_back(variables_[index]);
      sizes_.set(*variables_[index], solved.values[index]);
      in_range = in_range && variables_[index]->range.contains(solved.values[index]);
    }
    const bool goal_holds = in_range && holds(goal_);
    // Facts come in only once the goal is met, or can be taken no further: most have no bearing on it.
    if (const auto kind = goal_holds ? std::nullopt : refine_cases(solved.values)) return *kind;
    bool facts_hold = true;
    for (const Atom* symbol : symbols_in_play()) {
      for (const uint32_t index : facts_.about(*symbol)) {
        const Fact& fact = facts_.all()[index];
        if (holds(fact.condition) && (goal_holds || !bounds_a_variable(fact))) continue;
        if (first_use(&fact)) return try_case({fact.condition});
        facts_hold = facts_hold && holds(fact.condition);
      }
    }
    if (goal_holds && facts_hold) return Outcome::possible;
    const auto kind = refine_cases(solved.values);
    return kind ? *kind : refine_products(solved.values);
  }

  std::vector<const Atom*> symbols_in_play() const {
    std::vector<const Atom*> symbols = moved_;
    for (const Atom* symbol : goal_.symbols()) {
      if (std::ranges::count(moved_, symbol) == 0) symbols.push_back(symbol);
    }
    return symbols;
  }

  /// A fact that holds at the present sizes can still rule out the value that a product has been given.
  bool bounds_a_variable(const Fact& fact) const {
    const auto bound = membership(fact.condition);
    return bound && bound->unit.terms().size() > 1 &&
           std::ranges::any_of(bound->unit.terms(), [&](const Term& term) {
             return term.atom->kind == AtomKind::product && std::ranges::count(variables_, term.atom) > 0;
           });
  }

  bool is_wrong(size_t index, const std::vector<int64_t>& values) {
    return value_of(Expr(*variables_[index])) != values[index];
  }

  /// Splits on a choice that the solution breaks, or an atom to which it gives a value that it does not have.
  std::optional<Outcome::Kind> refine_cases(const std::vector<int64_t>& values) {
    for (const Atom* choice : choices_) {
      if (!holds(Expr(*choice)) && first_use(&choice->operands)) return split(cases_of_choice(*choice));
    }
    for (size_t index = 0; index < variables_.size(); ++index) {
      const Atom& atom = *variables_[index];
      if (atom.kind >= AtomKind::min && is_wrong(index, values) && first_use(&atom))
        return split(cases_of_atom(atom));
    }
    return std::nullopt;
  }

  Outcome::Kind refine_products(const std::vector<int64_t>& values) {
    const Atom* product = nullptr;
    for (size_t index = 0; index < variables_.size(); ++index) {
      const Atom& atom = *variables_[index];
      const bool is_nonlinear = atom.kind == AtomKind::product || has_computed_divisor(atom);
      if (!is_nonlinear || !is_wrong(index, values)) continue;
      if (first_use(&atom)) return split(cases_of_atom(atom));
      if (atom.kind == AtomKind::product) product = &atom;
    }
    if (!product || product_splits_ == kMostProductSplits) return Outcome::unknown;
    steps_left_ -= kProductSplitSteps;
    ++product_splits_;
    const Outcome::Kind kind = split(cases_of_factor(*product));
    --product_splits_;
    return kind;
  }

  static std::vector<Case> cases_of_choice(const Atom& choice) {
    if (choice.kind == AtomKind::nonzero)
      return {{1, {choice.operands[0] - 1}}, {1, {-choice.operands[0] - 1}}};
    std::vector<Case> cases;
    cases.reserve(choice.operands.size());
    for (const Expr part : choice.operands) cases.push_back({part});
    return cases;
  }

  std::vector<Case> cases_of_atom(const Atom& atom) const {
    const auto& operands = atom.operands;
    const Expr self(atom);
    std::vector<Case> cases;
    switch (atom.kind) {
      case AtomKind::min:
      case AtomKind::max:
        for (const Expr operand : operands) cases.push_back(equal_if(1, atom, operand));
        return cases;
      case AtomKind::select:
        return {equal_if(operands[0], atom, operands[1]), equal_if(!operands[0], atom, operands[2])};
      case AtomKind::floor_div: {
        const Expr divisor = operands[1];
        const Expr remainder = operands[0] - divisor * self;
        return {{gt(divisor, 0), {remainder, divisor - 1 - remainder}},
                equal_if(eq(divisor, 0), atom, 0),
                {lt(divisor, 0), {-remainder, remainder - divisor - 1}}};
      }
      case AtomKind::product: return {{1, product_bounds(atom)}};
      default: return {equal_if(self, atom, 1), equal_if(!self, atom, 0)};
    }
  }

  static Expr other_factors(const Atom& product_atom, Expr factor) {
    return exact_div(Expr(product_atom), factor).value();
  }

  /// What follows from multiplying a factor's bounds, or a fact in which it occurs, by the other factors.
  std::vector<Expr> product_bounds(const Atom& atom) const {
    std::vector<Expr> rows;
    for (const Expr factor : atom.operands) {
      const Expr rest = other_factors(atom, factor);
      const Interval own = facts_.range(factor);
      const Interval others = facts_.range(rest);
      if (!others.has_low()) continue;
      if (own.has_low()) rows.push_back((factor - own.low) * (rest - others.low));
      if (own.high < (1 << 20)) rows.push_back((own.high - factor) * (rest - others.low));
      if (others.low < 0) continue;
      if (const Atom& part = *factor.atom();
          part.kind == AtomKind::floor_div && part.operands[1].is_constant()) {
        const Expr remainder = part.operands[0] - part.operands[1] * factor;
        rows.push_back(remainder * rest);
        rows.push_back((part.operands[1] - 1 - remainder) * rest);
      }
    }
    return rows;
  }

  /// Splits at the present value of a factor, where the product is linear in the others.
  std::vector<Case> cases_of_factor(const Atom& atom) {
    // A quotient takes few values where its divisor takes many.
    const auto quotient = std::ranges::find_if(
        atom.operands, [](Expr operand) { return has_computed_divisor(*operand.atom()); });
    const Expr factor = quotient != atom.operands.end()
                            ? *quotient
                            : atom.operands[static_cast<size_t>(product_splits_ - 1) % atom.operands.size()];
    const Expr rest = other_factors(atom, factor);
    const Expr distance = factor - value_of(factor).value_or(0);
    std::vector<Case> cases{{1, {distance, -distance, distance * rest, -distance * rest}},
                            {1, {distance - 1}},
                            {1, {-distance - 1}}};
    if (const Interval others = facts_.range(rest); others.has_low()) {
      cases[1].rows.push_back((distance - 1) * (rest - others.low));
      cases[2].rows.push_back((-distance - 1) * (rest - others.low));
    }
    return cases;
  }

  Expr goal_;
  const FactSet& facts_;
  const Assignment& base_;
  Assignment sizes_;                // of the symbols that have been read or moved
  std::vector<const Atom*> moved_;  // the symbols in which `sizes_` may differ from the base
  size_t most_rows_;
  int steps_left_;
  int64_t& credit_;
  int product_splits_ = 0;
  // The state of the present path, as stacks.
  std::vector<const Atom*> variables_;
  std::vector<Inequality> rows_;
  std::vector<const Atom*> choices_;  // disjunctions and `!=` that must hold
  std::vector<const void*> used_;     // the facts, choices and atoms that have had their turn
};

}  // namespace

void fill_in(Assignment& sizes, Expr e, const Assignment& base) {
  for (const Atom* symbol : e.symbols()) {
    if (sizes.get(*symbol)) continue;
    if (const auto value = base.get(*symbol)) sizes.set(*symbol, *value);
  }
}

Outcome search_cases(Expr goal, const FactSet& facts, const Assignment& base, int most_steps,
                     int64_t& credit) {
  try {
    return Search(goal, facts, base, most_steps, credit).run();
  } catch (const ExprOverflow&) {
    return {};
  }
}

}  // namespace shapewright

// Arithmetic on sizes, and the facts and proofs about them.
#include <algorithm>

#include "engine/analysis/facts/inputs.h"
#include "engine/analysis/facts/requirements.h"
#include "engine/api/state.h"
#include "solver/expr/evaluate.h"
#include "solver/expr/spelled.h"

namespace sw {

using namespace detail;

namespace {

/// Expressions are interned in their graph's pool, so making one holds that graph.
template <class Operation, class... Dims>
Dim combine(const Operation& operation, const Dims&... dims) try {
  State* state = nullptr;
  ((state = state ? state : Access::state(dims)), ...);
  const auto held = state ? hold(*state) : std::unique_lock<std::recursive_mutex>();
  return Access::dim(state, operation(Access::expr(state, dims)...));
} catch (...) {
  rethrow_as_public();
}

Dim binary(Expr (*operation)(Expr, Expr), const Dim& a, const Dim& b) { return combine(operation, a, b); }

const Dim& divisor(const Dim& dim) {
  if (dim == 0) throw Error("a size is divided by 0");
  return dim;
}

Expr expr_of(const Dim& dim) { return Access::expr(Access::state(dim), dim); }

Expr shown(const Dim& dim) { return ir::spelled(expr_of(dim)); }

/// An edit has all sizes that no input defines made anew, and nothing is known any more of the old ones.
Expr current_size(const State& state, const Dim& dim) {
  const Expr e = Access::expr(&state, dim);
  for (const ir::Atom* symbol : state.edits ? e.symbols() : std::span<const ir::Atom* const>()) {
    if (state.model->pool.find_symbol(symbol->name) != Expr(*symbol))
      throw Error("'" + ir::printable(symbol->name) +
                  "' is a size from before an edit; ask the value for its shape again");
  }
  return e;
}

Expr condition_of(const State& state, const Dim& dim) {
  const Expr e = current_size(state, dim);
  if (!e.is_condition())
    throw Error("'" + ir::to_string(e) + "' is a size, not a condition; compare it with something");
  return e;
}

}  // namespace

std::string Dim::to_string() const { return ir::to_string(shown(*this)); }

std::vector<std::string> Dim::symbols() const {
  std::vector<std::string> names;
  for (const ir::Atom* symbol : shown(*this).symbols()) names.push_back(symbol->name);
  return names;
}

int64_t Dim::evaluate(const Sizes& sizes) const {
  const auto is_given = [&](const ir::Atom* symbol) { return sizes.contains(symbol->name); };
  // An axis with no value of its own has that of its name.
  const Expr e = ir::substitute(expr_of(*this), [&](const ir::Atom& atom) {
    const bool is_open = atom.kind == ir::AtomKind::symbol && !is_given(&atom);
    return is_open ? std::optional(ir::spelled(Expr(atom))) : std::nullopt;
  });
  ir::Assignment assignment;
  for (const ir::Atom* symbol : e.symbols()) {
    const auto found = sizes.find(symbol->name);
    if (found == sizes.end()) throw Error("no value is given for '" + ir::printable(symbol->name) + "'");
    // The normal form relies on each symbol's range.
    if (!symbol->range.contains(found->second))
      throw Error("'" + ir::printable(symbol->name) + "' cannot be " + std::to_string(found->second));
    assignment.set(*symbol, found->second);
  }
  const auto value = ir::evaluate(e, assignment);
  if (!value) throw Error("'" + to_string() + "' leaves int64 at " + ir::to_string(assignment));
  return *value;
}

std::string to_string(const Shape& shape) {
  std::vector<Expr> list;
  for (const Dim& dim : shape) list.push_back(shown(dim));
  return ir::to_string(list);
}

Dim operator+(const Dim& a, const Dim& b) { return binary(ir::operator+, a, b); }
Dim operator-(const Dim& a, const Dim& b) { return binary(ir::operator-, a, b); }
Dim operator*(const Dim& a, const Dim& b) { return binary(ir::operator*, a, b); }
Dim floor_div(const Dim& a, const Dim& b) { return binary(ir::floor_div, a, divisor(b)); }
Dim floor_mod(const Dim& a, const Dim& b) { return binary(ir::floor_mod, a, divisor(b)); }
Dim min(const Dim& a, const Dim& b) { return binary(ir::min, a, b); }
Dim max(const Dim& a, const Dim& b) { return binary(ir::max, a, b); }
Dim eq(const Dim& a, const Dim& b) { return binary(ir::eq, a, b); }
Dim le(const Dim& a, const Dim& b) { return binary(ir::le, a, b); }
Dim operator&&(const Dim& a, const Dim& b) { return binary(ir::operator&&, a, b); }
Dim operator||(const Dim& a, const Dim& b) { return binary(ir::operator||, a, b); }
Dim operator!(const Dim& a) { return combine(ir::operator!, a); }

Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false) {
  return combine([](Expr test, Expr a, Expr b) { return ir::select(ir::ne(test, 0), a, b); }, condition,
                 if_true, if_false);
}

Dim Graph::dim(std::string_view text) const {
  return with(*this, [&](State& state, const ir::Region& /*region*/) {
    return Access::dim(&state, state.analysis->parse(text));
  });
}

void Graph::assume(const Dim& condition) {
  with(*this, [&](State& state, const ir::Region& region) {
    if (&region != state.model->graph) throw Error("facts are declared on the main graph");
    if (state.is_changing) throw Error("a shape function cannot change its graph");
    const Expr fact = condition_of(state, condition);
    const std::string text = ir::to_string(fact);
    if (!state.analysis->symbols().only_inputs(fact))
      throw Error("'" + text + "' is not about the inputs' sizes alone, so no run could check it");
    state.analysis->declare_fact(text, ir::kAssumption);
    state.options.assumptions.push_back(text);
    state.has_grown = true;
  });
}

Proof Graph::prove(const Dim& claim) const {
  return with(*this, [&](State& state, const ir::Region& region) -> Proof {
    ir::Scope& scope = state.scope(region);
    const Expr condition = condition_of(state, claim);
    const ir::Verdict verdict = scope.decide(condition);
    if (verdict.kind == ir::Verdict::proved) return {Proof::proved};
    if (condition.is_constant()) return {Proof::refuted};
    // The value of any other symbol is bounded, not free: a run need not exist in which it has it.
    const auto is_free = [&](const ir::Atom* symbol) {
      return state.analysis->symbols().origin(*symbol).kind <= ir::SymbolKind::data;
    };
    const bool may_refute =
        verdict.kind == ir::Verdict::refuted && std::ranges::all_of(condition.symbols(), is_free);
    const auto example = may_refute ? scope.example(!condition) : std::nullopt;
    if (!example) return {Proof::unknown};
    Proof proof{Proof::refuted};
    for (const auto& [symbol, value] : example->entries()) proof.counterexample[symbol->name] = value;
    return proof;
  });
}

Dim Graph::simplify(const Dim& size) const {
  return with(*this, [&](State& state, const ir::Region& region) {
    return Access::dim(&state, state.scope(region).simplify(current_size(state, size)));
  });
}

std::vector<Requirement> Graph::requirements() const {
  return with(*this, [](State& state, const ir::Region& /*region*/) {
    if (state.has_grown) state.analysis->restate();
    std::vector<Requirement> list;
    for (const auto& [condition, origin] : ir::shown_requirements(*state.analysis))
      list.push_back({Access::dim(&state, condition), origin});
    return list;
  });
}

}  // namespace sw

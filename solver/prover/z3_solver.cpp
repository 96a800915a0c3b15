#include "solver/prover/z3_solver.h"

#include <z3++.h>

#include <climits>
#include <new>
#include <string_view>
#include <unordered_map>

#include "solver/prover/z3_script.h"

namespace shapewright {
namespace {

class Translation {
 public:
  explicit Translation(z3::solver& solver) : solver_(solver) {}

  z3::expr condition(Expr e) { return e.is_constant() ? solver_.ctx().bool_val(e != 0) : of(*e.atom()); }

  Outcome witness() {
    const z3::model model = solver_.get_model();
    Outcome outcome{Outcome::possible};
    for (const Atom* symbol : symbols_) {
      int64_t value = 0;
      if (!model.eval(of(*symbol), true).is_numeral_i64(value)) return {};
      outcome.witness.set(*symbol, value);
    }
    return outcome;
  }

 private:
  z3::expr number(int64_t value) { return solver_.ctx().int_val(value); }

  z3::expr integer(Expr e) {
    z3::expr_vector parts(solver_.ctx());
    parts.push_back(number(e.offset()));
    for (const Term& term : e.terms()) {
      const z3::expr atom = of(*term.atom);
      parts.push_back(number(term.coefficient) *
                      (atom.is_bool() ? z3::ite(atom, number(1), number(0)) : atom));
    }
    return z3::sum(parts);
  }

  z3::expr of(const Atom& atom) {
    if (const auto found = done_.find(&atom); found != done_.end()) return found->second;
    return done_.emplace(&atom, atom.kind == AtomKind::symbol ? declare(atom) : translate(atom))
        .first->second;
  }

  z3::expr declare(const Atom& symbol) {
    z3::expr constant = new_integer();
    symbols_.push_back(&symbol);
    if (symbol.range.has_low()) solver_.add(constant >= number(symbol.range.low));
    if (symbol.range.has_high()) solver_.add(constant <= number(symbol.range.high));
    return constant;
  }

  z3::expr translate(const Atom& atom) {
    const auto& operands = atom.operands;
    if (atom.kind == AtomKind::all || atom.kind == AtomKind::any) {
      z3::expr_vector parts(solver_.ctx());
      for (const Expr operand : operands) parts.push_back(condition(operand));
      return atom.kind == AtomKind::all ? z3::mk_and(parts) : z3::mk_or(parts);
    }
    if (atom.kind == AtomKind::select) {
      const z3::expr test = condition(operands[0]);
      const z3::expr if_true = integer(operands[1]);
      return z3::ite(test, if_true, integer(operands[2]));
    }
    z3::expr result = integer(operands[0]);
    if (atom.kind == AtomKind::nonnegative) return result >= 0;
    if (atom.kind == AtomKind::zero) return result == 0;
    if (atom.kind == AtomKind::nonzero) return result != 0;
    for (const Expr operand : std::span(operands).subspan(1)) {
      const z3::expr next = integer(operand);
      switch (atom.kind) {
        case AtomKind::product: result = result * next; break;
        case AtomKind::min: result = z3::ite(result <= next, result, next); break;
        case AtomKind::max: result = z3::ite(result >= next, result, next); break;
        default: result = operand.is_constant() ? result / number(operand.offset()) : quotient(result, next);
      }
    }
    return result;
  }

  /// Z3 reasons far better about a remainder's bounds than about `div` with a computed divisor.
  z3::expr quotient(const z3::expr& dividend, const z3::expr& divisor) {
    z3::expr result = new_integer();
    const z3::expr remainder = dividend - divisor * result;
    solver_.add(z3::implies(divisor > 0, remainder >= 0 && remainder < divisor));
    solver_.add(z3::implies(divisor < 0, remainder <= 0 && remainder > divisor));
    solver_.add(z3::implies(divisor == 0, result == 0));
    return result;
  }

  z3::expr new_integer() {
    z3::context& context = solver_.ctx();
    return context.constant(context.int_symbol(integers_++), context.int_sort());
  }

  z3::solver& solver_;
  std::unordered_map<const Atom*, z3::expr> done_;
  std::vector<const Atom*> symbols_;
  int integers_ = 0;
};

/// In Z3 4.8 the newer engine can run for minutes without looking at the limit. From 4.13 on it is the old
/// one that stalls, and that fails to prove some rules. A host may have another library than we were built
/// with.
unsigned arithmetic_engine() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned ignored = 0;
  Z3_get_version(&major, &minor, &ignored, &ignored);
  return std::pair(major, minor) >= std::pair(4U, 13U) ? 6 : 2;
}

/// Z3 gives up in the same ways for lack of steps and for lack of memory. But the second depends on the
/// machine, so it must not pass for "unknown".
void throw_if_out_of_memory(std::string_view reason) {
  for (const char* word : {"memory", "memout", "bad_alloc"}) {
    if (reason.find(word) != std::string_view::npos) throw std::bad_alloc();
  }
}

using OwnedContext = std::unique_ptr<std::remove_pointer_t<Z3_context>, decltype(&Z3_del_context)>;

/// `z3::context` would go on with the null that means no memory.
OwnedContext new_context() {
  OwnedContext context(Z3_mk_context_rc(nullptr), Z3_del_context);
  if (!context) throw std::bad_alloc();
  return context;
}

}  // namespace

bool is_unsatisfiable(const std::string& script, Theory theory, unsigned effort) try {
  const OwnedContext owned = new_context();
  z3::scoped_context context(owned.get());
  // Z3's own choice of tactics for the reals goes by the clock.
  z3::solver solver = z3::tactic(context(), theory == Theory::reals ? "qfnra-nlsat" : "qffp").mk_solver();
  z3::params settings(context());
  settings.set("rlimit", effort);
  settings.set("timeout", UINT_MAX);
  settings.set("ctrl_c", false);
  solver.set(settings);
  solver.add(context().parse_string(script.c_str()));
  const z3::check_result result = solver.check();
  if (result == z3::unknown) throw_if_out_of_memory(solver.reason_unknown());
  return result == z3::unsat;
} catch (const z3::exception& error) {
  throw_if_out_of_memory(error.msg());
  return false;
}

struct Z3Solver::State {
  OwnedContext owned = new_context();
  z3::scoped_context context{owned.get()};
  // The default solver spends far longer choosing tactics than this one spends on an answer.
  z3::solver solver{context(), z3::solver::simple()};
};

Z3Solver::Z3Solver() = default;
Z3Solver::~Z3Solver() = default;

Outcome Z3Solver::solve(std::span<const Expr> conditions, unsigned effort) try {
  if (!state_) state_ = std::make_unique<State>();
  z3::solver& solver = state_->solver;
  z3::params settings(solver.ctx());
  settings.set("rlimit", effort);
  settings.set("timeout", UINT_MAX);  // none, whatever the host has set for its own use of Z3
  settings.set("arith.solver", arithmetic_engine());
  // Z3 would swap the process's handler of SIGINT, and two threads restore each other's.
  settings.set("ctrl_c", false);
  solver.set(settings);
  solver.push();
  Translation translation(solver);
  for (const Expr condition : conditions) solver.add(translation.condition(condition));
  const z3::check_result result = solver.check();
  if (result == z3::unknown) throw_if_out_of_memory(solver.reason_unknown());
  Outcome outcome{result == z3::unsat ? Outcome::impossible : Outcome::unknown};
  if (result == z3::sat) outcome = translation.witness();
  solver.pop();
  return outcome;
} catch (const z3::exception& error) {  // Z3 reports some exhausted limits this way
  state_.reset();
  throw_if_out_of_memory(error.msg());
  return {};
} catch (...) {
  state_.reset();  // or the next question would have this one's conditions as facts
  throw;
}

}  // namespace shapewright

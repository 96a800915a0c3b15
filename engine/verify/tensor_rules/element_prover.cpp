#include "engine/verify/tensor_rules/element_prover.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "engine/verify/tensor_rules/smt_numbers.h"
#include "engine/verify/terms/plain_index.h"
#include "solver/prover/z3_script.h"

namespace shapewright::terms {
namespace {

constexpr unsigned kSizeEffort = 300'000;
constexpr unsigned kElementEffort = 100'000'000;

/// Puts the premises and the depth back as they were.
template <class Work>
auto within(std::vector<Expr>& premises, size_t& depth, const Work& work) {
  const size_t count = premises.size();
  const size_t old_depth = depth;
  const auto result = work();
  premises.resize(count);
  depth = old_depth;
  return result;
}

void add_parts(Expr condition, std::vector<Expr>& parts) {
  const Atom* atom = condition.atom();
  if (!atom || atom->kind != AtomKind::all) return parts.push_back(condition);
  for (const Expr part : atom->operands) add_parts(part, parts);
}

/// An older symbol that a premise sets equal to this one.
std::optional<Expr> older_twin(const Atom& symbol, std::span<const Expr> premises) {
  std::vector<Expr> parts;
  for (const Expr premise : premises) add_parts(premise, parts);
  for (const Expr part : parts) {
    const auto symbols = part.symbols();
    if (symbols.size() == 2 && symbols[1] == &symbol && part == eq(Expr(*symbols[0]), Expr(symbol)))
      return Expr(*symbols[0]);
  }
  return std::nullopt;
}

/// The condition of the first `select` that is not inside a sum.
std::optional<Expr> open_case(const ElementTerm& term) {
  if (term.kind == ElementTerm::select) return term.index[0];
  for (const ElementTerm& operand : term.operands) {
    if (const auto found = open_case(operand)) return found;
  }
  return std::nullopt;
}

bool is_one_of(const ElementTerm& term, std::initializer_list<std::string_view> functions) {
  return term.kind == ElementTerm::apply && std::ranges::count(functions, term.function) > 0;
}

}  // namespace

/// The question whether two terms without cases are equal. Each element that they read, each sum and each
/// result of a function that is not interpreted is an unknown.
class Script {
 public:
  explicit Script(ElementProver& prover) : prover_(prover), rule_(prover.rule_) {}

  bool proves_same(const ElementTerm& a, const ElementTerm& b, Expr type) {
    const std::string first = text(a, type);
    const std::vector<std::string> given = std::exchange(divisors_, {});
    const std::string second = text(b, type);
    if (first == second) return true;
    for (const std::string& divisor : given) lines_ += fmt::format("(assert (not (= {} 0.0)))\n", divisor);
    std::string fault = fmt::format("(not (= {} {}))", first, second);
    for (const std::string& divisor : divisors_) fault = fmt::format("(or {} (= {} 0.0))", fault, divisor);
    const std::string script = fmt::format("{}(assert {})\n", lines_, fault);
    const auto [entry, is_new] = prover_.answers_.try_emplace(script);
    if (is_new)
      entry->second = is_unsatisfiable(script, is_real() ? Theory::reals : Theory::bits, kElementEffort);
    if (!entry->second) return false;
    prover_.rung = Rung::z3;
    if (is_new && prover_.scripts_)
      prover_.scripts_(prover_.statement, "(set-logic ALL)\n" + script + "(check-sat)\n");
    return true;
  }

 private:
  struct Unknown {
    ElementTerm term;
    Expr type;
    std::vector<std::string> operands;
  };

  bool is_real() const { return rule_.is_rounding || rule_.is_for_any_type; }
  ElementType element(Expr type) const {
    return is_real() ? ElementType::unknown : static_cast<ElementType>(known(type));
  }

  bool is_same(const Unknown& old, const Unknown& next) {
    const ElementTerm& a = old.term;
    const ElementTerm& b = next.term;
    if (a.kind != b.kind || a.function != b.function || old.operands != next.operands) return false;
    if (old.type != next.type && !rule_.is_rounding && !prover_.proves(eq(old.type, next.type))) return false;
    if (a.kind == ElementTerm::constant)
      return std::bit_cast<uint64_t>(a.number) == std::bit_cast<uint64_t>(b.number);
    if (a.kind == ElementTerm::sum) return prover_.are_same_sums(a, b, old.type);
    return (a.kind != ElementTerm::read || a.tensor->name == b.tensor->name) &&
           prover_.are_equal(a.index, b.index);
  }

  std::string unknown(const Unknown& next) {
    for (size_t at = 0; at < unknowns_.size(); ++at) {
      if (is_same(unknowns_[at], next)) return fmt::format("e{}", at);
    }
    std::string name = fmt::format("e{}", unknowns_.size());
    lines_ += fmt::format("(declare-const {} {})\n", name, smt_sort(element(next.type)));
    // A function has one result for equal operands, however they are written.
    for (size_t at = 0; at < unknowns_.size() && next.term.kind == ElementTerm::apply; ++at) {
      const Unknown& old = unknowns_[at];
      if (old.term.kind != ElementTerm::apply || old.term.function != next.term.function ||
          old.type != next.type || old.operands.size() != next.operands.size())
        continue;
      std::string equal;
      for (size_t index = 0; index < old.operands.size(); ++index)
        equal += fmt::format(" (= {} {})", old.operands[index], next.operands[index]);
      lines_ += fmt::format("(assert (=> (and true{}) (= e{} {})))\n", equal, at, name);
    }
    unknowns_.push_back(next);
    return name;
  }

  /// With this for a divisor, most questions are identities of polynomials, which any solver sees at once.
  std::string inverse(const std::string& divisor) {
    const size_t count = unknowns_.size();
    std::string name = unknown({terms::apply("inverse", {}), 0, {divisor}});
    if (unknowns_.size() > count)
      lines_ += fmt::format("(assert (or (= {0} 0.0) (= (* {0} {1}) 1.0)))\n", divisor, name);
    divisors_.push_back(divisor);
    return name;
  }

  /// `type` is that of a term which has none of its own.
  std::string text(const ElementTerm& term, Expr type) {
    if (term.type != 0) type = term.type;
    const bool is_opaque = rule_.is_for_any_type;
    if (term.kind == ElementTerm::constant && !is_opaque) return smt_number(term.number, element(type));
    if (term.kind == ElementTerm::size && term.index[0].is_constant() && rule_.is_rounding)
      return smt_number(static_cast<double>(term.index[0].offset()), element(type));
    if (term.kind != ElementTerm::apply) return unknown({term, type, {}});
    std::vector<std::string> operands;
    operands.reserve(term.operands.size());
    for (const ElementTerm& operand : term.operands) operands.push_back(text(operand, type));
    if (is_opaque) return unknown({term, type, operands});
    if (is_real() && term.function == "Div")
      return fmt::format("(* {} {})", operands[0], inverse(operands[1]));
    const Expr from = term.operands[0].type == 0 ? type : term.operands[0].type;
    const auto meaning = smt_function(term.function, operands, element(from), element(type));
    return meaning ? *meaning : unknown({term, type, operands});
  }

  ElementProver& prover_;
  const TensorRule& rule_;
  std::vector<Unknown> unknowns_;
  std::vector<std::string> divisors_;
  std::string lines_;
};

ElementProver::ElementProver(const TensorRule& rule, ExprPool& pool, const QuestionSink& sink,
                             const ScriptSink& scripts)
    : rule_(rule), pool_(pool), sink_(sink), scripts_(scripts) {
  prover_.z3_effort = kSizeEffort;
}

Expr ElementProver::symbol(const std::string& name, int64_t least) {
  const auto [entry, is_new] = symbols_.try_emplace({name, least});
  if (is_new) entry->second = pool_.new_symbol(name, {least, kInt64Max});
  return entry->second;
}

bool ElementProver::follows(std::vector<Expr> given, Expr claim) {
  std::ranges::sort(given, precedes);
  std::vector<std::pair<const Sum*, int64_t>> key{{claim.sum(), claim.offset()}};
  for (const Expr premise : given) key.emplace_back(premise.sum(), premise.offset());
  const auto [entry, is_new] = verdicts_.try_emplace(std::move(key));
  Verdict& verdict = entry->second;
  if (is_new) {
    prover_.z3_patience = 1;
    prover_.search_credit = Prover{}.search_credit;
    verdict = Scope(prover_).decide(implies(all_of(given), claim));
    if (verdict.kind == Verdict::proved && sink_) sink_(statement, given, claim);
  }
  if (verdict.kind == Verdict::proved) rung = std::max(rung, verdict.rung);
  return verdict.kind == Verdict::proved;
}

/// Each part of a claim gets the premises that are nearest to it first. Most concern one axis, and so come up
/// again at each rank.
bool ElementProver::proves(Expr claim) {
  if (claim.is_constant()) return claim == 1;
  std::vector<Expr> claims;
  add_parts(claim, claims);
  if (claims.size() > 1) return std::ranges::all_of(claims, [&](Expr part) { return proves(part); });
  std::vector<Expr> far;
  for (const Expr premise : premises) add_parts(premise, far);
  if (std::ranges::count(far, claim) > 0) return true;
  std::vector<const Atom*> symbols(claim.symbols().begin(), claim.symbols().end());
  const auto is_reached = [&](const Atom* symbol) { return std::ranges::count(symbols, symbol) > 0; };
  std::vector<Expr> near;
  std::ranges::copy_if(far, std::back_inserter(near), [&](Expr premise) {
    return premise != 1 && std::ranges::all_of(premise.symbols(), is_reached);
  });
  if (follows(near, claim)) return true;
  near.clear();
  for (size_t count = SIZE_MAX; std::exchange(count, near.size()) != near.size();) {
    std::erase_if(far, [&](Expr premise) {
      if (std::ranges::none_of(premise.symbols(), is_reached)) return false;
      symbols.insert(symbols.end(), premise.symbols().begin(), premise.symbols().end());
      near.push_back(premise);
      return true;
    });
  }
  return follows(near, claim);
}

Index ElementProver::position(const Index& extents) {
  Index at;
  ++depth_;
  for (const Expr extent : extents) {
    const size_t back = extents.size() - at.size();
    at.push_back(extent == 1 ? 0 : symbol(fmt::format("index{}[-{}]", depth_, back), 0));
    premises.push_back(lt(at.back(), extent));
  }
  return at;
}

bool ElementProver::are_equal(const Index& a, const Index& b) {
  // Z3 stalls at quotients that differ only in the names of equal sizes.
  const auto renamed = [&](Expr index) {
    return substitute(index, [&](const Atom& atom) {
      return atom.kind == AtomKind::symbol ? older_twin(atom, premises) : std::nullopt;
    });
  };
  return std::ranges::equal(a, b, [&](Expr left, Expr right) {
    return left == right || renamed(left) == renamed(right) || proves(eq(left, right));
  });
}

/// Reads through the results of ops, and takes the branches that the premises decide.
ElementTerm ElementProver::unfolded(ElementTerm term) {
  if (term.kind == ElementTerm::read) {
    for (Expr& entry : term.index) entry = plain_index(entry, [&](Expr claim) { return proves(claim); });
    if (!term.tensor->element) return term;
    ElementTerm inner = unfolded(term.tensor->element(term.index));
    if (inner.type == 0) inner.type = term.type;
    return inner;
  }
  if (term.kind == ElementTerm::select) {
    if (proves(term.index[0])) return unfolded(std::move(term.operands[0]));
    if (proves(!term.index[0])) return unfolded(std::move(term.operands[1]));
  }
  for (ElementTerm& operand : term.operands) operand = unfolded(std::move(operand));
  return term;
}

bool ElementProver::are_same_sums(const ElementTerm& a, const ElementTerm& b, Expr type) {
  return are_equal(a.index, b.index) && within(premises, depth_, [&] {
           const Index at = position(a.index);
           return are_same(a.summand(at), b.summand(at), type);
         });
}

bool ElementProver::are_same_in_each_case(const ElementTerm& a, const ElementTerm& b, Expr type) {
  const auto condition = open_case(a) ? open_case(a) : open_case(b);
  if (!condition) return Script(*this).proves_same(a, b, type);
  const auto holds_if = [&](Expr assumed) {
    return within(premises, depth_, [&] {
      premises.push_back(assumed);
      const auto decided = [&](const auto& self, ElementTerm term) -> ElementTerm {
        if (term.kind == ElementTerm::select && term.index[0] == *condition)
          return self(self, term.operands[assumed == *condition ? 0 : 1]);
        for (ElementTerm& operand : term.operands) operand = self(self, std::move(operand));
        return term;
      };
      return are_same_in_each_case(unfolded(decided(decided, a)), unfolded(decided(decided, b)), type);
    });
  };
  return holds_if(*condition) && holds_if(!*condition);
}

/// The extents of the first sum in which the term is linear.
std::optional<Index> ElementProver::linear_sum(const ElementTerm& term) {
  if (term.kind == ElementTerm::sum && term.function.empty()) return term.index;
  if (!is_one_of(term, {"Add", "Sub", "Mul", "Div"})) return std::nullopt;
  const auto first = linear_sum(term.operands[0]);
  return first || term.function == "Div" ? first : linear_sum(term.operands[1]);
}

/// Two terms, such that `term` is the first plus the sum of the second over `at`. Nothing if it has no such
/// sum.
std::optional<std::pair<ElementTerm, ElementTerm>> ElementProver::parted(const ElementTerm& term,
                                                                         const Index& extents,
                                                                         const Index& at) {
  if (term.kind == ElementTerm::sum && term.function.empty() && are_equal(term.index, extents))
    return std::pair(constant(0), term.summand(at));
  if (!is_one_of(term, {"Add", "Sub", "Mul", "Div"})) return std::nullopt;
  const bool is_product = is_one_of(term, {"Mul", "Div"});
  const auto left = parted(term.operands[0], extents, at);
  const auto right =
      term.function == "Div" || (is_product && left) ? std::nullopt : parted(term.operands[1], extents, at);
  if (!left && !right) return std::nullopt;
  const auto whole = [&](const ElementTerm& operand) {
    return std::pair(operand, is_product ? operand : constant(0));
  };
  const auto a = left.value_or(whole(term.operands[0]));
  const auto b = right.value_or(whole(term.operands[1]));
  return std::pair(terms::apply(term.function, {a.first, b.first}),
                   terms::apply(term.function, {a.second, b.second}));
}

bool ElementProver::are_same(const ElementTerm& a, const ElementTerm& b, Expr type) {
  const ElementTerm first = unfolded(a);
  const ElementTerm second = unfolded(b);
  const auto extents = rule_.is_rounding ? linear_sum(first) : std::nullopt;
  const auto by_linearity = [&] {
    const size_t outside = premises.size();
    const Index at = position(*extents);
    // Those bounds cannot hold if the sum is empty, so only the summands may rest on them.
    const std::vector<Expr> bounds(premises.begin() + outside, premises.end());
    premises.resize(outside);
    const auto left = parted(first, *extents, at);
    const auto right = parted(second, *extents, at);
    if (!left || !right || !are_same_in_each_case(left->first, right->first, type)) return false;
    premises.insert(premises.end(), bounds.begin(), bounds.end());
    return are_same_in_each_case(unfolded(left->second), unfolded(right->second), type);
  };
  return (extents && within(premises, depth_, by_linearity)) || are_same_in_each_case(first, second, type);
}

bool ElementProver::proves_same(const TensorRef& pattern, const TensorRef& replacement) {
  depth_ = 0;
  return within(premises, depth_, [&] {
    const size_t given = premises.size();
    const Index at = position(replacement->shape);
    // Its other outputs may have elements where the first has none.
    if (pattern->op->form == OpTerm::all_outputs) premises.resize(given);
    return are_same(read(pattern, at), read(replacement, at), pattern->type);
  });
}

}  // namespace shapewright::terms

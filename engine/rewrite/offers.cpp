#include "engine/rewrite/offers.h"

#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/analysis/names/spelling.h"
#include "engine/analysis/scalar.h"
#include "engine/rewrite/passes/sizes/reshape_forms.h"
#include "engine/rewrite/passes/sizes/slice_forms.h"

namespace shapewright {
namespace {

constexpr size_t kMostCandidates = 12;
constexpr size_t kMostOffers = 4;
/// Conditions on larger expressions are no help to a person, and cost the most to try.
constexpr uint32_t kLargestCondition = 9;

struct Cut {
  Expr extent;
  Bounds bounds;
  bool operator==(const Cut&) const = default;
};

/// Nodes that are alike, as those of a model's layers are, and how many there are of each.
template <class Kind>
void tally(std::vector<std::pair<Kind, size_t>>& kinds, Kind kind) {
  constexpr size_t kMostKinds = 64;
  const auto found = std::ranges::find(kinds, kind, &std::pair<Kind, size_t>::first);
  if (found != kinds.end()) {
    ++found->second;
  } else if (kinds.size() < kMostKinds) {
    kinds.emplace_back(std::move(kind), 1);
  }
}

/// For a node that gives no rank though its inputs have one: the conditions that have to be decided.
std::vector<Expr> open_questions(const Node& node) {
  const auto has_no_rank = [](const Value* output) { return output && lacks_rank(output->type); };
  if (!(node.is("If") || node.is("Squeeze")) || !node.input(0) ||
      std::ranges::none_of(node.outputs, has_no_rank))
    return {};
  std::vector<Expr> questions;
  if (const auto known = scalar_of(node.input(0)); known && node.is("If")) questions.push_back(ne(*known, 0));
  if (node.is("Squeeze") && !node.input(1) && node.inputs[0]->type.shape) {
    for (const Expr size : *node.inputs[0]->type.shape) questions.push_back(eq(size, 1));
  }
  std::erase_if(questions, [](Expr question) { return question.is_constant(); });
  return questions;
}

class OfferSearch {
 public:
  OfferSearch(Analysis& analysis, std::span<const KeptCheck> checks)
      : analysis_(analysis), scope_(*analysis.scope(*analysis.model().graph)), checks_(checks) {}

  Offers run() {
    for (const KeptCheck& check : checks_) {
      const Expr named = analysis_.spelling().renamed(check.condition);
      if (may_be_offered(named)) candidates_.push_back(named);
    }
    for_each_node(*analysis_.model().graph, [&](const Node& node) {
      if (analysis_.scope(*node.region)) add_open_rank(open_questions(node));
      if (!(node.is("Slice") || node.is("Reshape")) || !analysis_.scope(*node.region) ||
          node.inputs.size() < 2 || !has_computed_operand(node) || !node.inputs[0]->type.shape ||
          node.outputs.empty() || !node.outputs[0] || !node.outputs[0]->type.shape)
        return;
      node.is("Slice") ? add_slice(node) : add_reshape(node);
    });
    std::vector<Offer> offers;
    for (const Expr candidate : candidates_) {
      if (const Offer offer = appraise(candidate); offer.gains() > 0) offers.push_back(offer);
    }
    std::ranges::stable_sort(offers, std::greater(), [](const Offer& offer) {
      return std::tuple(offer.ranks, offer.slices, offer.reshapes, offer.checks);
    });
    // An offer is left out if one that asks for less buys as much.
    const std::vector<Offer> all = offers;
    std::erase_if(offers, [&](const Offer& offer) {
      return std::ranges::any_of(all, [&](const Offer& other) {
        return other.slices >= offer.slices && other.reshapes >= offer.reshapes &&
               other.checks >= offer.checks && other.ranks >= offer.ranks && asks_for_less(other, offer);
      });
    });
    offers.resize(std::min(offers.size(), kMostOffers));
    return {std::move(offers), appraise_names()};
  }

 private:
  bool asks_for_less(const Offer& a, const Offer& b) {
    return scope_.proves_quickly(implies(b.assumption, a.assumption)) &&
           !scope_.proves_quickly(implies(a.assumption, b.assumption));
  }

  bool may_be_offered(Expr condition) const {
    return !condition.is_constant() && condition.size() <= kLargestCondition &&
           candidates_.size() < kMostCandidates && analysis_.symbols().only_inputs(condition) &&
           std::ranges::count(candidates_, condition) == 0;
  }

  void consider(Expr exact) {
    const Expr condition = analysis_.spelling().renamed(exact);
    if (may_be_offered(condition) && !scope_.proves_quickly(exact)) candidates_.push_back(condition);
  }

  /// A bound is constant from one end or the other once it stays on one side of each clamp.
  void consider_bound(Expr bound, Expr extent) {
    if (bound.is_constant()) return;
    for (const Expr condition : {ge(bound, 0), lt(bound, 0), ge(bound, extent)}) consider(condition);
    for_each_atom(bound, [&](const Atom& atom) {
      const auto& operands = atom.operands;
      if (atom.kind == AtomKind::floor_div && operands[1].is_constant())
        consider(eq(floor_mod(operands[0] - operands[0].offset(), operands[1]), 0));
      if (atom.kind != AtomKind::min && atom.kind != AtomKind::max && atom.kind != AtomKind::select) return;
      const Expr choice = atom.kind == AtomKind::select ? operands[0] : ge(operands[0], operands[1]);
      consider(choice);
      consider(atom.kind == AtomKind::select ? !choice : le(operands[0], operands[1]));
    });
  }

  void add_open_rank(std::vector<Expr> questions) {
    std::erase_if(questions, [&](Expr question) { return scope_.proves_quickly(!question); });
    if (questions.empty()) return;
    consider(all_of(questions));
    consider(!any_of(questions));
    tally(open_ranks_, std::move(questions));
  }

  void add_slice(const Node& node) try {
    std::vector<Cut> cuts;
    for (const auto& [axis, bounds] :
         slice_bounds(InferenceContext(analysis_, node)).value_or(std::vector<AxisCut<Bounds>>{})) {
      if (!bounds.step.is_constant() || !analysis_.symbols().only_inputs(bounds.start) ||
          !analysis_.symbols().only_inputs(bounds.end))
        return;
      if (!is_constant(bounds)) cuts.push_back({(*node.inputs[0]->type.shape)[axis], bounds});
    }
    for (const auto& [extent, bounds] : cuts) {
      consider_bound(bounds.start, extent);
      consider_bound(bounds.end, extent);
    }
    if (!cuts.empty()) tally(slices_, std::move(cuts));
  } catch (const ExprOverflow&) {  // no offer is made for it
  }

  void add_reshape(const Node& node) try {
    const auto target = constant_target(scope_, *node.inputs[0]->type.shape, *node.outputs[0]->type.shape);
    if (!target) unlike_reshapes_.emplace_back(&*node.inputs[0]->type.shape, &*node.outputs[0]->type.shape);
    if (!target || target->second.is_constant() || scope_.proves_quickly(target->second)) return;
    Expr positive = 1;
    for (const Atom* symbol : target->second.symbols()) positive = positive && ge(Expr(*symbol), 1);
    consider(scope_.simplify(positive));
    tally(reshapes_, target->second);
  } catch (const ExprOverflow&) {  // no offer is made for it
  }

  Offer appraise(Expr assumption) try {
    Offer offer{assumption};
    // To pin a size to one value is to give its shape, which the user can do without our advice, unless
    // the rank turns on that value.
    const auto is_pinned = [](const Scope& scope, const Atom* symbol) {
      return scope.range(Expr(*symbol)).is_point();
    };
    const Expr given = all_of(analysis_.spelling().for_each_axis(assumption));
    Scope assumed = scope_.nested();
    if (!assumed.assume(given)) return offer;
    for (const auto& [questions, count] : open_ranks_) {
      const auto is_decided = [&](Expr e) { return assumed.proves_quickly(e) || assumed.proves_quickly(!e); };
      if (std::ranges::all_of(questions, is_decided)) offer.ranks += count;
    }
    if (offer.ranks == 0 && std::ranges::any_of(assumption.symbols(), [&](const Atom* symbol) {
          return is_pinned(assumed, symbol);
        }))
      return offer;
    count_gains(assumed, given, offer);
    return offer;
  } catch (const ExprOverflow&) {
    return {assumption};
  }

  std::optional<Offer> appraise_names() try {
    Spelling& spelling = analysis_.spelling();
    if (!spelling.has_hints() || !spelling.dropped().empty()) return std::nullopt;
    std::vector<Expr> equations;
    for (const auto& [cuts, count] : slices_) {
      for (const auto& [extent, bounds] : cuts) {
        for (const Expr size : {extent, bounds.start, bounds.end})
          equations.push_back(spelling.names_hold(size));
      }
    }
    for (const auto& [from, to] : unlike_reshapes_) {
      for (const Shape* shape : {from, to}) {
        for (const Expr size : *shape) equations.push_back(spelling.names_hold(size));
      }
    }
    for (const auto& [condition, count] : reshapes_) equations.push_back(spelling.names_hold(condition));
    for (const KeptCheck& check : checks_) equations.push_back(spelling.names_hold(check.condition));
    Offer offer{all_of(equations)};
    if (offer.assumption.is_constant()) return std::nullopt;
    Scope assumed = scope_.nested();
    if (!assumed.assume(offer.assumption)) return std::nullopt;
    count_gains(assumed, offer.assumption, offer);
    for (const auto& [from, to] : unlike_reshapes_) {
      const auto simplified = [&](Shape shape) {
        for (Expr& size : shape) size = assumed.simplify(size);
        return shape;
      };
      const auto target = constant_target(assumed, simplified(*from), simplified(*to));
      offer.reshapes += target && assumed.proves_quickly(target->second);
    }
    return offer.gains() > 0 ? std::optional(offer) : std::nullopt;
  } catch (const ExprOverflow&) {
    return std::nullopt;
  }

  void count_gains(Scope& assumed, Expr given, Offer& offer) {
    const auto bears_on = [&](Expr e) {
      return std::ranges::find_first_of(e.symbols(), given.symbols()) != e.symbols().end();
    };
    for (const auto& [cuts, count] : slices_) {
      const auto becomes_constant = [&](const Cut& cut) {
        return (bears_on(cut.extent) || bears_on(cut.bounds.start) || bears_on(cut.bounds.end)) &&
               has_constant_form(assumed, cut.extent, cut.bounds);
      };
      if (std::ranges::all_of(cuts, becomes_constant)) offer.slices += count;
    }
    for (const auto& [condition, count] : reshapes_) {
      if (bears_on(condition) && assumed.proves_quickly(condition)) offer.reshapes += count;
    }
    // The facts have each check's condition already, so it must follow from the assumption alone.
    Scope alone(analysis_.prover());
    if (checks_.empty() || !alone.assume(given)) return;
    std::map<std::string_view, bool> may_go;
    for (const KeptCheck& check : checks_)
      may_go.try_emplace(check.node, true).first->second &= alone.proves_quickly(check.condition);
    for (const auto& [node, goes] : may_go) offer.checks += goes;
  }

  Analysis& analysis_;
  Scope& scope_;
  std::span<const KeptCheck> checks_;
  std::vector<std::pair<const Shape*, const Shape*>> unlike_reshapes_;  // that have no constant target at all
  std::vector<Expr> candidates_;
  std::vector<std::pair<std::vector<Cut>, size_t>> slices_;
  std::vector<std::pair<std::vector<Expr>, size_t>> open_ranks_;
  std::vector<std::pair<Expr, size_t>> reshapes_;  // by the condition under which the target is constant
};

}  // namespace

Offers find_offers(Analysis& analysis, std::span<const KeptCheck> checks) {
  return OfferSearch(analysis, checks).run();
}

}  // namespace shapewright

#include "engine/rewrite/targets/refusals.h"

#include <algorithm>

#include "engine/analysis/facts/static_offer.h"
#include "engine/analysis/names/lookalikes.h"
#include "engine/analysis/names/spelling.h"
#include "solver/expr/spelled.h"

namespace shapewright {
namespace {

class Cures {
 public:
  explicit Cures(Analysis& analysis) : analysis_(analysis) {}

  /// Only a cure for all of `breaches` is offered.
  void offer(const Node& node, std::span<const Breach> breaches, Refusal& refusal) {
    std::vector<Expr> sizes;
    for (const Breach& breach : breaches) {
      if (breach.sizes.empty()) return;
      for (const Expr size : breach.sizes) {
        if (!analysis_.symbols().only_inputs(size)) return;
        if (!size.is_constant() && std::ranges::count(sizes, size) == 0) sizes.push_back(size);
      }
    }
    for (const Value* input : analysis_.model().graph->inputs) {
      const auto is_of_input = [&](const Atom* symbol) {
        return analysis_.symbols().origin(*symbol).value == input;
      };
      if (std::ranges::any_of(sizes,
                              [&](Expr size) { return std::ranges::any_of(size.symbols(), is_of_input); }))
        refusal.inputs.push_back(input->name);
    }
    Scope& scope = *analysis_.scope(*node.region);
    const bool has_own_facts = breaches.size() == 1 && !breaches[0].facts.empty();
    if (const Expr fact = has_own_facts ? plainest(scope, breaches[0].facts) : assumption(scope, sizes);
        !fact.is_constant())
      refusal.assumption = to_string(spelled(fact));
  }

 private:
  /// All of `facts`, each as a bound or a remainder if that is enough for it.
  Expr plainest(Scope& scope, std::span<const Expr> facts) try {
    Expr all = 1;
    for (const Expr fact : facts) {
      const auto offer = fact.symbols().size() == 1 ? weakest_offer(scope, fact) : std::nullopt;
      // One that is enough only together with the node's own demand would leave the node there as a check.
      const bool is_enough = offer && Scope(analysis_.prover()).proves(implies(offer->condition, fact));
      all = all && (is_enough ? offer->condition : scope.simplify(fact));
    }
    return all;
  } catch (const ExprOverflow&) {
    return 0;
  }

  /// A fact under which all `sizes` are constant, or 0. To fix an input's size outright is `--shape`'s job.
  Expr assumption(Scope& scope, std::span<const Expr> sizes) try {
    Expr all = 1;
    for (const Expr size : sizes) {
      const auto [entry, is_new] = offers_.try_emplace(size, 0);
      if (is_new && !size.is_symbol()) {
        if (const auto offer = weakest_offer(scope, size)) entry->second = offer->condition;
      }
      all = all && entry->second;
    }
    return all.is_constant() || scope.example(all) ? all : 0;
  } catch (const ExprOverflow&) {
    return 0;
  }

  Analysis& analysis_;
  std::unordered_map<Expr, Expr, ExprHash> offers_;
};

/// An importer that parses sizes can read this one, but does not clamp its own, and fails where the two
/// differ.
bool is_plain_clamp(std::string_view size) {
  const auto has = [&](std::string_view part) { return size.find(part) != std::string_view::npos; };
  return (has("max(") || has("min(")) && !has("//") && !has(" if ") && !has("#");
}

}  // namespace

std::vector<Refusal> find_refusals(Analysis& analysis, const Target& target) {
  Limits limits(analysis, target);
  Cures cures(analysis);
  std::vector<Refusal> refusals;
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    const auto breaches = analysis.scope(*node.region) ? limits.breaches(node) : std::vector<Breach>();
    if (breaches.empty()) return;
    Refusal& refusal = refusals.emplace_back(Refusal{describe(node), ""});
    for (const Breach& breach : breaches)
      refusal.reason += (refusal.reason.empty() ? "" : "; ") + breach.reason;
    cures.offer(node, breaches, refusal);
  });
  return refusals;
}

void name_equal_axes_alike(const Analysis& analysis) {
  Scope& facts = *analysis.scope(*analysis.model().graph);
  std::unordered_map<Expr, Expr, ExprHash> first_of_size;
  for (const SymbolOrigin& axis : analysis.symbols().all()) {
    if (axis.kind != SymbolKind::input || analysis.spelling().has_name(*axis.symbol.atom())) continue;
    const Expr size = facts.simplify(axis.symbol);
    const auto [first, is_new] = first_of_size.emplace(size, axis.symbol);
    if (!is_new && !size.is_constant()) analysis.spelling().add(axis.symbol, first->second);
  }
  analysis.spelling().use_facts(facts);
}

void fit_annotations(const Model& model, const std::optional<Target>& target) {
  const auto needs_comment = [&](const AnnotatedDim& dim) {
    return target && target->comments_sizes ? true : is_plain_clamp(dim.name);
  };
  for_each_node(*model.graph, [&](const Node& node) {
    for (Value* value : node.outputs) {
      if (!value || !value->annotation.dims ||
          std::ranges::count(value->uses, model.graph->exit, &Use::node) > 0)
        continue;
      for (AnnotatedDim& dim : *value->annotation.dims) {
        if (needs_comment(dim)) add_comment(dim, "");
      }
    }
  });
}

}  // namespace shapewright

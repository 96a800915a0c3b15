#include "engine/verify/models/trial_sizes.h"

#include <algorithm>
#include <set>

#include "engine/analysis/facts/edge_cases.h"
#include "engine/verify/models/size_search.h"

namespace shapewright {
namespace {

constexpr size_t kMostOfEachSort = 64;
constexpr size_t kMostAttempts = 512;
constexpr size_t kMostMissesOfAFact = 2;
/// An edge farther out than this is left out: the run could take minutes.
constexpr int64_t kLargestSize = 2048;

class SizeFinder {
 public:
  explicit SizeFinder(const Analysis& analysis) : analysis_(analysis), model_(analysis.model()) {
    for (const SymbolOrigin& origin : analysis.symbols().all()) {
      has_sizes_from_data_ |= origin.kind == SymbolKind::data || origin.kind == SymbolKind::element;
    }
    for (const Fact& fact : analysis.scope(*model_.graph)->facts()) {
      if (analysis.symbols().only_inputs(fact.condition)) facts_.push_back(fact);
    }
  }

  std::vector<TrialSizes> run() {
    const auto usual = choose_sizes(model_, *analysis_.scope(*model_.graph));
    if (!usual) throw Error("found no sizes that meet the requirements; give --shape");
    add(*usual);
    add_edges();
    add_near_misses();
    add_single_moves(*usual);
    return std::move(trials_);
  }

 private:
  /// The input types, the flags and the limit on floats: no node has to enforce these.
  bool is_given(const Fact& fact) const {
    const FactOwner::Kind kind = analysis_.owner(fact).kind;
    return kind == FactOwner::definition || kind == FactOwner::declared || kind == FactOwner::limit;
  }

  /// False if the sizes are not new, or are ruled out.
  bool add(const Assignment& sizes) {
    TrialSizes trial{.sizes = sizes, .data_may_decide = has_sizes_from_data_};
    for (const Fact& fact : facts_) {
      if (evaluate(fact.condition, sizes) != 0) continue;
      if (is_given(fact)) return false;
      trial.breaks_stored_fact |= analysis_.owner(fact).kind != FactOwner::success;
      trial.data_may_decide = false;
    }
    std::vector<int64_t> values;
    for (const auto& [symbol, value] : sizes.entries()) values.push_back(value);
    if (!seen_.insert(std::move(values)).second) return false;
    trials_.push_back(std::move(trial));
    return true;
  }

  bool add_example(Scope& scope, Expr condition) {
    const auto sizes = choose_sizes(model_, scope, condition, kLargestSize);
    return sizes && add(*sizes);
  }

  void add_edges() {
    const std::vector<Expr> edges = edge_cases(analysis_);
    for (const Expr edge : std::span(edges).first(std::min(edges.size(), kMostAttempts))) {
      if (trials_.size() < kMostOfEachSort) add_example(*analysis_.scope(*model_.graph), edge);
    }
  }

  /// The other facts hold, so that no other node's failure hides that this one's is gone.
  void add_near_misses() {
    const size_t most = trials_.size() + kMostOfEachSort;
    for (const Fact& broken : std::span(facts_).first(std::min(facts_.size(), kMostAttempts))) {
      if (is_given(broken)) continue;
      Prover prover;
      Scope others(prover);
      for (const Fact& fact : facts_) {
        if (&fact != &broken) others.assume(fact.condition);
      }
      const size_t enough = std::min(most, trials_.size() + kMostMissesOfAFact);
      for (const Expr miss : near_misses(broken.condition)) {
        if (trials_.size() < enough) add_example(others, miss);
      }
      if (trials_.size() == most) return;
    }
  }

  /// These owe nothing to the facts that were learned, and part the axes that share a name.
  void add_single_moves(const Assignment& usual) {
    const size_t most = trials_.size() + kMostOfEachSort;
    for (const int64_t move : {1, -1, -2}) {
      for (const auto& [symbol, size] : usual.entries()) {
        const SymbolOrigin& origin = analysis_.symbols().origin(*symbol);
        if (origin.kind != SymbolKind::input || origin.value->initializer || size + move < 0) continue;
        Assignment moved = usual;
        moved.set(*symbol, size + move);
        if (trials_.size() < most) add(moved);
      }
    }
  }

  const Analysis& analysis_;
  const Model& model_;
  bool has_sizes_from_data_ = false;
  std::vector<Fact> facts_;  // about the inputs
  std::set<std::vector<int64_t>> seen_;
  std::vector<TrialSizes> trials_;
};

}  // namespace

std::vector<TrialSizes> trial_sizes(const Analysis& analysis) { return SizeFinder(analysis).run(); }

}  // namespace shapewright

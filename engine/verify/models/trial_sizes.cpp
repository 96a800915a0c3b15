#include "engine/verify/models/trial_sizes.h"

#include <algorithm>
#include <cmath>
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
/// The same for a size at which two models are suspected to differ, and where none smaller will do.
constexpr int64_t kLargestSuspect = 1 << 22;
constexpr std::array<int64_t, 6> kGrowingSizes{3, 4, 5, 8, 17, 40};
constexpr double kMostPositions = 70'000;

class SizeFinder {
 public:
  explicit SizeFinder(
      const Analysis& analysis, std::function<bool()> has_time = [] { return true; })
      : analysis_(analysis), model_(analysis.model()), has_time_(std::move(has_time)) {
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

  std::vector<Assignment> run_for_difference(std::span<const Expr> suspects, size_t most) {
    Scope& facts = *analysis_.scope(*model_.graph);
    std::vector<Expr> axes;
    for (const SymbolOrigin& origin : analysis_.symbols().all()) {
      if (origin.kind == SymbolKind::input) axes.push_back(origin.symbol);
    }
    for (const Expr suspect : suspects) {
      if (!has_time_()) break;
      const auto example_within = [&](int64_t largest) {
        Expr is_small = 1;
        for (const Atom* symbol : suspect.symbols())
          is_small = is_small && le(Expr(*symbol), largest) && ge(Expr(*symbol), -largest);
        return facts.example(suspect && is_small);
      };
      auto values = example_within(kLargestSize);
      if (!values && suspect.symbols().size() == 1) values = example_within(kLargestSuspect);
      Expr same = 1;
      for (const Expr axis : values ? axes : std::vector<Expr>()) {
        if (std::ranges::count(suspect.symbols(), axis.atom()) > 0)
          same = same && eq(axis, evaluate(axis, *values).value_or(0));
      }
      if (values) add_example(facts, same, kLargestSuspect, elements_in(suspect, *values));
    }
    if (!add_example(facts, 1)) add_example(facts, 1, kLargestSuspect);
    for (const int64_t least : kGrowingSizes) {
      Expr are_large = 1;
      for (const Expr axis : axes) are_large = are_large && ge(axis, std::min(least, facts.range(axis).high));
      if (std::pow(static_cast<double>(least), static_cast<double>(most_free_axes())) <= kMostPositions)
        add_example(facts, are_large);
    }
    if (trials_.empty()) throw Error("found no sizes that meet the requirements; give --shape");
    add_edges();
    add_single_moves(Assignment(trials_[0].sizes));
    std::vector<Assignment> found;
    for (const TrialSizes& trial : trials_) {
      const auto is_broken = [&](const Fact& fact) { return evaluate(fact.condition, trial.sizes) == 0; };
      if (found.size() < most && std::ranges::none_of(facts_, is_broken)) found.push_back(trial.sizes);
    }
    std::ranges::stable_sort(found, {}, [&](const Assignment& sizes) {
      std::pair<bool, int64_t> is_empty_and_total;
      for (const Expr axis : axes) {
        is_empty_and_total.first = is_empty_and_total.first || evaluate(axis, sizes) == 0;
        is_empty_and_total.second += evaluate(axis, sizes).value_or(0);
      }
      return is_empty_and_total;
    });
    return found;
  }

 private:
  size_t most_free_axes() const {
    size_t most = 0;
    for (const Value* input : model_.graph->inputs) {
      if (input->type.shape)
        most = std::max<size_t>(most, std::ranges::count_if(*input->type.shape, &Expr::sum));
    }
    return most;
  }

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

  bool add_example(Scope& scope, Expr condition, int64_t largest = kLargestSize,
                   const Assignment& elements = {}) {
    if (!trials_.empty() && !has_time_()) return false;
    auto sizes = choose_sizes(model_, scope, condition, largest);
    if (!sizes) return false;
    for (const auto& [symbol, value] : elements.entries()) sizes->set(*symbol, value);
    return add(*sizes);
  }

  /// Those of `values` that are the elements of small inputs.
  Assignment elements_in(Expr condition, const Assignment& values) const {
    Assignment elements;
    for (const Atom* symbol : condition.symbols()) {
      const auto all = analysis_.symbols().all();
      const auto origin = std::ranges::find(all, Expr(*symbol), &SymbolOrigin::symbol);
      const auto value = values.get(*symbol);
      if (value && origin != all.end() && origin->kind == SymbolKind::element && !origin->value->producer)
        elements.set(*symbol, *value);
    }
    return elements;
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
  std::function<bool()> has_time_;
  bool has_sizes_from_data_ = false;
  std::vector<Fact> facts_;  // about the inputs
  std::set<std::vector<int64_t>> seen_;
  std::vector<TrialSizes> trials_;
};

}  // namespace

std::vector<TrialSizes> trial_sizes(const Analysis& analysis) { return SizeFinder(analysis).run(); }

std::vector<Assignment> telling_sizes(const Analysis& analysis, std::span<const Expr> suspects, size_t most,
                                      const std::function<bool()>& has_time) {
  return SizeFinder(analysis, has_time).run_for_difference(suspects, most);
}

}  // namespace shapewright

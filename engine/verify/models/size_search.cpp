// A decoder has dozens of axes, tied by products and broadcasts, on which the prover gives up. Trying numbers
// one axis at a time finds sizes at once, so the prover is asked only for those that lie far out.
#include "engine/verify/models/size_search.h"

#include <algorithm>
#include <set>

#include "engine/analysis/facts/inputs.h"
#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

constexpr int64_t kUsualSize = 2;
constexpr int64_t kMostSizesScanned = 4096;
constexpr int kMostSizesPursued = 6;
constexpr int64_t kMostSteps = 200'000;

struct Axis {
  Expr symbol;
  std::string name;              // in the file; may be empty
  std::vector<Expr> tests = {};  // the conditions that can be decided once this axis has its size
};

/// Those that `first` speaks of come first, and a `past + seq` after its parts.
std::vector<Axis> open_axes(const Model& model, Expr first) {
  std::vector<Axis> axes;
  for (const Value* input : model.graph->inputs) {
    const auto& stated = input->annotation.dims;
    for (size_t axis = 0; const Expr dim : input->type.shape.value_or(Shape{})) {
      const bool is_named = dim.is_symbol() && stated && axis < stated->size();
      for (const Atom* symbol : dim.symbols()) {
        if (std::ranges::count(axes, Expr(*symbol), &Axis::symbol) == 0)
          axes.push_back({Expr(*symbol), is_named ? (*stated)[axis].name : ""});
      }
      ++axis;
    }
  }
  std::ranges::stable_partition(axes, is_plain_name, &Axis::name);
  std::ranges::stable_partition(
      axes, [&](const Axis& axis) { return std::ranges::count(first.symbols(), axis.symbol.atom()) > 0; });
  return axes;
}

/// A default fixes the sizes that it shares with other inputs.
std::vector<Expr> sizes_of_defaults(const Model& model) {
  std::vector<Expr> fixed;
  for (const Value* input : model.graph->inputs) {
    if (!input->initializer || !input->type.shape ||
        input->type.shape->size() != input->initializer->dims.size())
      continue;
    for (size_t axis = 0; const Expr dim : *input->type.shape)
      fixed.push_back(eq(dim, input->initializer->dims[axis++]));
  }
  return fixed;
}

/// Depth first. From a dead end it jumps back to the last axis that has a part in it.
class SizeSearch {
 public:
  SizeSearch(const Model& model, Scope& facts, Expr condition, int64_t largest)
      : facts_(facts), largest_(largest), axes_(open_axes(model, condition)), wanted_(condition) {
    for (size_t place = 0; const Axis& axis : axes_) places_[axis.symbol.atom()] = place++;
    add_test(condition);
    for (const Expr fixed : sizes_of_defaults(model)) {
      add_test(fixed);
      wanted_ = wanted_ && fixed;
    }
    for (const Fact& fact : facts.facts()) add_test(fact.condition);
  }

  std::optional<Assignment> run() {
    std::set<size_t> blamed;
    if (wanted_ != 0 && extend(0, blamed)) return sizes_;
    Expr all = 0;
    for (const Axis& axis : axes_) all = all + axis.symbol;
    const auto example = facts_.example(wanted_, all);
    if (!example) return std::nullopt;
    for (const Axis& axis : axes_) {
      const int64_t size = example->get(*axis.symbol.atom()).value_or(kUsualSize);
      if (size > largest_) return std::nullopt;
      sizes_.set(*axis.symbol.atom(), size);
    }
    return sizes_;
  }

 private:
  /// One that involves a size from data cannot be tested.
  void add_test(Expr condition) {
    size_t last = 0;
    for (const Atom* symbol : condition.symbols()) {
      const auto found = places_.find(symbol);
      if (found == places_.end()) return;
      last = std::max(last, found->second);
    }
    if (!condition.is_constant()) axes_[last].tests.push_back(condition);
  }

  /// Names are mostly true, and may tell of a relation that no node was seen to demand.
  int64_t size_by_name(size_t place) const {
    std::map<std::string, Expr> named;
    for (const Axis& earlier : std::span(axes_).first(place)) {
      if (!is_placeholder(earlier.name))
        named.emplace(earlier.name, sizes_.get(*earlier.symbol.atom()).value_or(0));
    }
    const auto size = parse_dimension(axes_[place].name, named);
    return size.value_or(kUsualSize).constant().value_or(kUsualSize);
  }

  /// In the order of preference. 0 is the last, since it leaves nothing to compare.
  std::vector<int64_t> candidates(size_t place) const {
    const Axis& axis = axes_[place];
    std::vector<int64_t> sizes{size_by_name(place)};
    const Interval range = facts_.range(axis.symbol);
    const int64_t low = std::max<int64_t>(range.low, 1);
    if (sizes[0] != kUsualSize) sizes.push_back(kUsualSize);
    for (int64_t size = low; size <= std::min({range.high, largest_, low + kMostSizesScanned}); ++size) {
      if (size != sizes[0] && size != kUsualSize) sizes.push_back(size);
    }
    if (sizes[0] != 0) sizes.push_back(0);
    std::erase_if(sizes, [&](int64_t size) { return !range.contains(size) || size > largest_; });
    return sizes;
  }

  /// Gives sizes to the axes from `place` on. If it cannot, adds the earlier axes that are why to `blamed`.
  bool extend(size_t place, std::set<size_t>& blamed) {
    if (place == axes_.size()) return true;
    const Axis& axis = axes_[place];
    std::set<size_t> own;
    int pursued = 0;
    for (const int64_t size : candidates(place)) {
      if (++steps_ > kMostSteps || pursued == kMostSizesPursued) break;
      sizes_.set(*axis.symbol.atom(), size);
      const auto broken =
          std::ranges::find_if(axis.tests, [&](Expr test) { return evaluate(test, sizes_) != 1; });
      if (broken != axis.tests.end()) {
        for (const Atom* symbol : broken->symbols()) own.insert(places_.at(symbol));
        continue;
      }
      ++pursued;
      std::set<size_t> later;
      if (extend(place + 1, later)) return true;
      if (!later.contains(place)) {
        own = std::move(later);
        break;
      }
      own.merge(later);
    }
    own.erase(place);
    blamed.merge(own);
    return false;
  }

  Scope& facts_;
  int64_t largest_;
  std::vector<Axis> axes_;
  Expr wanted_;
  std::unordered_map<const Atom*, size_t> places_;
  Assignment sizes_;
  int64_t steps_ = 0;
};

}  // namespace

std::optional<Assignment> choose_sizes(const Model& model, Scope& facts, Expr condition, int64_t largest) {
  return SizeSearch(model, facts, condition, largest).run();
}

}  // namespace shapewright

#include "engine/rewrite/passes/folding/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_set>
#include <utility>

namespace shapewright {
namespace {

/// Nodes that fold together or not at all, since large tensors join them.
struct Group {
  std::vector<Node*> nodes;
  int64_t growth = 0;  // the bytes that they leave less those that they free
};

const SparseTensor* sparse_form(const Value& value) {
  if (!value.producer) return value.sparse.get();
  return value.producer->attributes.empty() ? nullptr : value.producer->attributes[0].sparse.get();
}

class Planner {
 public:
  Planner(std::span<Node* const> nodes, const std::function<Bulk(const Value&)>& bulk,
          const GrowthBudget& budget)
      : nodes_(nodes), bulk_(bulk), budget_(budget), open_(nodes.begin(), nodes.end()) {}

  FoldPlan run() {
    set_aside_huge_results();
    std::vector<Group> growing = growing_groups(false);
    std::ranges::stable_sort(growing, {}, &Group::growth);
    const std::vector<bool> is_granted = budget_.is_given ? cheapest_first(growing) : all_or_nothing(growing);
    int64_t wanted = budget_.spent;
    for (const Group& group : growing) wanted += group.growth;
    open_.clear();
    for (size_t index = 0; index < growing.size(); ++index) {
      if (is_granted[index]) plan_.growth += growing[index].growth;
      if (!is_granted[index]) open_.insert(growing[index].nodes.begin(), growing[index].nodes.end());
    }
    // The first nodes of a refused group may cost nothing by themselves.
    for (const Group& group : growing_groups(true)) {
      const std::string reason = fmt::format(
          "it would grow the file by {} bytes, and all such folds by {}; the limit is {} (--max-growth)",
          group.growth, wanted, budget_.limit);
      for (const Node* node : group.nodes) {
        if (!has_small_results(*node)) plan_.staying.emplace(node, reason);
      }
    }
    return std::move(plan_);
  }

 private:
  bool has_small_results(const Node& node) const {
    return std::ranges::all_of(node.outputs,
                               [&](const Value* output) { return !output || bulk_(*output).is_small; });
  }

  /// A result that outweighs the budget and all that it is made from must not spoil its group.
  void set_aside_huge_results() {
    std::unordered_map<const Node*, int64_t> made_from;
    for (const Node* node : nodes_) {
      int64_t bytes = 0;
      for (const Value* input : node->inputs) {
        if (input) bytes += input->constant ? bulk_(*input).bytes : made_from.at(input->producer);
        bytes = std::min(bytes, kMostBytes);
      }
      made_from[node] = bytes;
    }
    const auto stays = [&](Use use) { return !open_.contains(use.node); };
    for (const Node* node : nodes_ | std::views::reverse) {
      for (const Value* output : node->outputs) {
        const Bulk bulk = output && std::ranges::any_of(output->uses, stays) ? bulk_(*output) : Bulk{};
        if (bulk.is_small || bulk.bytes <= made_from[node] + budget_.limit) continue;
        open_.erase(node);
        plan_.staying.emplace(
            node, fmt::format("its result has {}{} bytes, and the file may grow by {} (--max-growth)",
                              bulk.bytes == kMostBytes ? "over " : "", bulk.bytes, budget_.limit));
      }
    }
  }

  /// The groups of the open nodes that grow the file. With `closes_early`, a group that has cost nothing so
  /// far takes no further node.
  std::vector<Group> growing_groups(bool closes_early) const {
    struct Reading {
      size_t readers = 0;
      std::optional<size_t> group = {};  // of the node that made it or last read it
    };
    std::unordered_map<const Value*, Reading> readings;
    std::vector<Group> groups;
    std::vector<size_t> joined;  // by group: the later one that took it in, or itself
    const auto join = [&](size_t earlier) {
      while (joined[earlier] != earlier) earlier = joined[earlier] = joined[joined[earlier]];
      Group& from = groups[earlier];
      Group& to = groups.back();
      if (&from == &to || (closes_early && from.growth <= 0)) return;
      if (from.nodes.size() > to.nodes.size()) std::swap(from.nodes, to.nodes);
      std::ranges::copy(std::exchange(from.nodes, {}), std::back_inserter(to.nodes));
      to.growth += std::exchange(from.growth, 0);
      joined[earlier] = groups.size() - 1;
    };
    for (Node* node : nodes_) {
      if (!open_.contains(node)) continue;
      const size_t own = joined.emplace_back(groups.size());
      Group& group = groups.emplace_back(Group{{node}});
      for (const Value* input : node->inputs) {
        if (!input || !(is_in_file(*input) || open_.contains(input->producer))) continue;
        const Bulk bulk = bulk_(*input);
        if (bulk.is_small) {  // these are shared all over a model, and join nothing
          group.growth -= input->uses.size() == 1 ? bulk.bytes : 0;
          continue;
        }
        Reading& reading = readings[input];
        if (++reading.readers == input->uses.size()) group.growth -= bulk.bytes;
        if (const auto earlier = std::exchange(reading.group, own)) join(*earlier);
      }
      for (const Value* output : node->outputs) {
        if (!output || output->uses.empty() || bulk_(*output).is_small) continue;
        group.growth += bulk_(*output).bytes;
        readings[output].group = own;
      }
    }
    std::erase_if(groups, [](const Group& group) { return group.growth <= 0; });
    return groups;
  }

  std::vector<bool> cheapest_first(std::span<const Group> groups) const {
    std::vector<bool> is_granted;
    int64_t spent = budget_.spent;
    for (const Group& group : groups) is_granted.push_back((spent += group.growth) <= budget_.limit);
    return is_granted;
  }

  /// Groups of about one size go together. Those that pass the limit would pass it in a later run too, so
  /// they get only what is left. Of the others a later run must find none, or all.
  std::vector<bool> all_or_nothing(std::span<const Group> groups) const {
    const auto magnitude = [](const Group& group) {
      return std::bit_width(static_cast<uint64_t>(group.growth));
    };
    std::array<int64_t, 64> sums{};
    for (const Group& group : groups) sums.at(magnitude(group)) += group.growth;
    int64_t left = budget_.limit + budget_.saved - budget_.spent;
    for (const int64_t sum : sums) left -= sum <= budget_.limit ? sum : 0;
    std::array<bool, 64> fits{};
    for (size_t at = 0; left >= 0 && at < sums.size(); ++at) {
      fits[at] = sums[at] <= std::max(budget_.limit, left);
      if (fits[at] && sums[at] > budget_.limit) left -= sums[at];
    }
    std::vector<bool> is_granted;
    for (const Group& group : groups) is_granted.push_back(fits.at(magnitude(group)));
    return is_granted;
  }

  std::span<Node* const> nodes_;
  const std::function<Bulk(const Value&)>& bulk_;
  const GrowthBudget& budget_;
  std::unordered_set<const Node*> open_;  // those that are still to be judged
  FoldPlan plan_;
};

}  // namespace

Bulk bulk_of(ElementType element, std::span<const int64_t> dims) {
  double count = 1;
  for (const int64_t dim : dims) count = std::min(count * static_cast<double>(dim), 8.0 * kMostBytes);
  return {std::min((static_cast<int64_t>(count) * bit_width(element) + 7) / 8, kMostBytes),
          count <= kLargestContents};
}

Bulk bulk_of(const Value& value) {
  const auto dims = value.type.shape ? constants_of(*value.type.shape) : std::nullopt;
  Bulk bulk = dims ? bulk_of(value.type.element, *dims) : Bulk{};
  if (const SparseTensor* sparse = is_in_file(value) ? sparse_form(value) : nullptr)
    bulk.bytes = std::ssize(sparse->values.bytes) + std::ssize(sparse->indices.bytes);
  return bulk;
}

bool is_in_file(const Value& value) {
  return value.constant && (!value.producer || value.producer->is("Constant"));
}

FoldPlan plan_folds(std::span<Node* const> nodes, const std::function<Bulk(const Value&)>& bulk,
                    const GrowthBudget& budget) {
  return Planner(nodes, bulk, budget).run();
}

}  // namespace shapewright

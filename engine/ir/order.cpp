#include "engine/ir/order.h"

#include <algorithm>
#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/depth_first_search.hpp>
#include <unordered_map>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

/// An edge leads from a node to one that it needs.
using Dependencies = boost::compressed_sparse_row_graph<boost::directedS>;
using Edges = std::vector<std::pair<size_t, size_t>>;

/// Calls `visit` on each node of `region` whose output `node`, or anything in its regions, uses.
template <class Visit>
void for_each_need(const Region& region, const Node& node, const Visit& visit) {
  for (const Value* input : node.inputs) {
    if (input && input->producer && input->region == &region) visit(*input->producer);
  }
  for (const Region* inner : node.regions()) {
    for (const Node* held : inner->nodes) for_each_need(region, *held, visit);
    for_each_need(region, *inner->exit, visit);
  }
}

/// A quick test that most files pass: nodes were made in their order, and each is younger than what it reads.
bool is_in_order(const Region& region) {
  uint32_t last = 0;
  return std::ranges::all_of(region.nodes, [&](const Node* node) {
    const auto is_older = [&](const Value* input) {
      return !input || !input->producer || input->producer->id < node->id;
    };
    return std::exchange(last, node->id) < node->id && std::ranges::all_of(node->inputs, is_older) &&
           node->regions().empty();
  });
}

struct Sorter : boost::default_dfs_visitor {
  const std::vector<Node*>& nodes;
  std::vector<size_t>& path;

  void discover_vertex(size_t vertex, const Dependencies& /*graph*/) const { path.push_back(vertex); }

  void finish_vertex(size_t vertex, const Dependencies& /*graph*/) const {
    path.pop_back();
    move_node(*nodes[vertex], *nodes[vertex]->region, nullptr);
  }

  void back_edge(Dependencies::edge_descriptor edge, const Dependencies& graph) const {
    constexpr int kMostShown = 6;
    const auto first = std::ranges::find(path, boost::target(edge, graph));
    std::string message = "the graph has a cycle: " + describe(*nodes[*first]);
    for (auto next = first + 1; next != path.end() && next - first <= kMostShown; ++next) {
      message += next - first == kMostShown ? " needs others, the last of which"
                                            : " needs " + describe(*nodes[*next]) + ", which";
    }
    throw Error(message + (first + 1 == path.end() ? " needs its own output" : " needs the first"));
  }
};

/// The nodes are in order, so one walk from the back finds all that is needed.
struct Liveness {
  size_t first;  // a region's nodes are younger than its exit
  std::vector<bool> is_live;
  bool has_regions;  // if not, the attributes need not be fetched from memory
  std::vector<Node*> dead = {};

  void mark(const Node* node) {
    if (node && node->id > first) is_live[node->id - first] = true;
  }

  void mark_inputs(const Node& node) {
    for (const Value* input : node.inputs) mark(input ? input->producer : nullptr);
  }

  void sweep(const Region& region, bool is_needed) {
    if (is_needed) mark_inputs(*region.exit);
    std::for_each(region.nodes.rbegin(), region.nodes.rend(), [&](Node* node) {
      const bool lives = is_live[node->id - first];
      const std::vector<Region*> regions = has_regions ? node->regions() : std::vector<Region*>();
      std::for_each(regions.rbegin(), regions.rend(), [&](const Region* inner) { sweep(*inner, lives); });
      lives ? mark_inputs(*node) : dead.push_back(node);
    });
  }
};

}  // namespace

void sort_nodes(Region& region) {
  if (is_in_order(region)) return;
  const std::vector<Node*> nodes(region.nodes.begin(), region.nodes.end());
  std::unordered_map<const Node*, size_t> place(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) place.emplace(nodes[index], index);
  Edges edges;
  bool sorted = true;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for_each_need(region, *nodes[index], [&](const Node& needed) {
      edges.emplace_back(index, place.at(&needed));
      sorted = sorted && edges.back().second < index;
    });
    for (Region* inner : nodes[index]->regions()) sort_nodes(*inner);
  }
  if (sorted) return;
  std::vector<size_t> path;
  const Dependencies graph(boost::edges_are_sorted, edges.begin(), edges.end(), nodes.size());
  boost::depth_first_search(graph, boost::visitor(Sorter{{}, nodes, path}));
}

std::vector<Node*> dead_nodes(const Model& model, const Region& region, std::span<const Node* const> kept) {
  Liveness liveness{region.exit->id, std::vector<bool>(model.node_ids() - region.exit->id),
                    model.region_ids() > 1};
  for (const Node* node : kept) liveness.mark(node);
  liveness.sweep(region, true);
  std::ranges::reverse(liveness.dead);
  return std::move(liveness.dead);
}

}  // namespace shapewright

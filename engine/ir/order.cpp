#include "engine/ir/order.h"

#include <boost/graph/breadth_first_search.hpp>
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

}  // namespace

void sort_nodes(Region& region) {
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
  // A region's nodes are younger than its exit, which is vertex 0.
  const size_t first = region.exit->id;
  Edges edges;
  const auto add_inputs = [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input && input->producer && input->producer->id > first)
        edges.emplace_back(node.id - first, input->producer->id - first);
    }
  };
  add_inputs(*region.exit);
  for (const Node* node : kept) edges.emplace_back(0, node->id - first);
  for_each_node(region, [&](const Node& node) {
    add_inputs(node);
    for (const Region* inner : node.regions()) {
      edges.emplace_back(node.id - first, inner->exit->id - first);
      add_inputs(*inner->exit);
    }
  });
  const size_t count = model.node_ids() - first;
  const Dependencies graph(boost::edges_are_unsorted_multi_pass, edges.begin(), edges.end(), count);
  std::vector<boost::default_color_type> colors(count, boost::white_color);
  boost::breadth_first_visit(graph, 0, boost::color_map(colors.data()));
  std::vector<Node*> dead;
  for_each_node(region, [&](Node& node) {
    if (colors[node.id - first] == boost::white_color) dead.push_back(&node);
  });
  return dead;
}

}  // namespace shapewright

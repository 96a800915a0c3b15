// Copies of graphs, nodes and tensors as all the views show them. They outlast changes to the model, and
// they leave out its weights, so no view can leak one.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "engine/report/steps/phrase.h"
#include "engine/rewrite/editor/history.h"

namespace shapewright::dump {

struct TensorView {
  uint32_t id = 0;  // of the value, which has one view for each state in which it was seen
  std::string name;
  Type type;
  bool is_constant = false;
  std::optional<Contents> contents;  // absent where they may be weights
  Phrase value;                      // the same for a person, or empty
};

struct AttributeView {
  std::string name;
  Attribute::Data data;  // `monostate` if only `text` speaks of it
  Phrase text;
};

struct NodeView;

struct RegionView {
  std::string name;  // of the attribute or function that holds it
  std::vector<const TensorView*> inputs;
  std::vector<const NodeView*> nodes;  // without those that only state a constant
  std::vector<const TensorView*> outputs;
};

struct NodeView {
  uint32_t id = 0;
  std::string op;
  std::string domain;
  std::string name;
  std::vector<const TensorView*> inputs;   // null for one that is left out
  std::vector<const TensorView*> outputs;  // without those that are left out
  std::vector<AttributeView> attributes;
  std::vector<RegionView> regions;
  /// It is `Shape` or `Size`, or it makes a small tensor of fixed size from those and from constants.
  bool is_shape = false;

  bool is(std::string_view name_of_op) const { return op == name_of_op && domain.empty(); }
};

/// The inputs that are there, and the outputs of the node's regions.
std::vector<const TensorView*> operands_of(const NodeView& node);
/// The outputs, and the inputs of the node's regions.
std::vector<const TensorView*> results_of(const NodeView& node);
/// The nodes of `region` and of the regions in it, each before those that it holds.
std::vector<const NodeView*> all_nodes(const RegionView& region);
/// `Slice`, `com.microsoft.Attention`
std::string full_op(const NodeView& node);

/// Owns the views, and never moves one.
class Catalog {
 public:
  RegionView add_graph(const Region& region, std::string name = "");
  /// The nodes added from now on read the tensors of `graph`, which decides whether they are shape nodes.
  void return_to(const RegionView& graph);
  const NodeView* add(const NodeSketch& node);
  const NodeView* keep(NodeView node) { return &nodes_.emplace_back(std::move(node)); }

 private:
  RegionView add_region(const Region& region, std::string name);
  NodeView view_of(const NodeSketch& node);
  void note_shape_tensors(const NodeView& node);
  const TensorView* add(const ValueSketch& value);

  std::deque<NodeView> nodes_;
  std::deque<TensorView> tensors_;
  std::unordered_map<uint32_t, const TensorView*> latest_;  // by id
  std::unordered_set<uint32_t> shape_tensors_;
};

bool is_slice(const NodeView& node);

/// The slice as Python writes it, `[:, -1:, :]`, with the bounds as the node has them. Empty for another op,
/// and where the rank, the axes or the bounds are not known.
Phrase slice_notation(const NodeView& node);

}  // namespace shapewright::dump

#include "engine/rewrite/passes/sizes/rebuild_shapes.h"

#include <algorithm>

#include "engine/rewrite/passes/sizes/shape_builder.h"
#include "engine/rewrite/targets/symbolic_sizes.h"

namespace shapewright {
namespace {

/// Past this many nodes a chain is simply long, which keeps the pass linear.
constexpr size_t kLongestChain = 200;

/// By node id.
std::vector<bool> dead_marks(const Editor& editor) {
  std::vector<bool> is_dead(editor.model().node_ids());
  for (const Node* node : editor.dead_code()) is_dead[node->id] = true;
  return is_dead;
}

size_t count_live_nodes(const Editor& editor, const std::vector<bool>& is_dead) {
  size_t count = 0;
  for_each_node(*editor.model().graph,
                [&](const Node& node) { count += !is_dead[node.id] && !node.is("Constant"); });
  return count;
}

/// A graph whose sizes every importer can follow stays one, even if another form has fewer nodes.
ShapeBuilder::Style style_for(const Editor& editor, const std::vector<bool>& is_dead) {
  std::vector<Node*> nodes = editor.nodes();
  std::erase_if(nodes, [&](const Node* node) { return is_dead[node->id]; });
  const bool reads_shapes = std::ranges::any_of(nodes, [](const Node* node) { return node->is("Shape"); });
  return reads_shapes && are_all_sizes_symbolic(nodes) ? ShapeBuilder::scalars : ShapeBuilder::fewest;
}

class Rebuilder {
 public:
  Rebuilder(Editor& editor, const ComputedSlices& computed, ShapeBuilder::Style style)
      : editor_(editor), slices_(computed), builder_(editor, style) {}

  /// `before` is the number of live nodes.
  void run(size_t before) {
    const size_t steps = editor_.journal().size();
    mark_data_nodes(*editor_.model().graph);
    editor_.start_trial();
    walk(*editor_.model().graph);
    const size_t after =
        editor_.journal().size() == steps ? before : count_live_nodes(editor_, dead_marks(editor_));
    // Each choice was the cheaper one by itself, but a chain that many shared may have been cheaper in all.
    editor_.end_trial(after < before || (after == before && has_simplified_a_slice_));
    editor_.remove_dead_code();
  }

 private:
  /// Whether the value could be computed from sizes and from run-time values that exist without it.
  bool is_rebuildable(const Value& value) const {
    if (!value.producer || value.constant || editor_.is_protected(value) || !is_list_of_sizes(value) ||
        value.contents->empty())
      return false;
    return std::ranges::none_of(*value.contents, [&](const Element& element) {
      return element.numerator.is_symbol() &&
             editor_.analysis().symbols().origin(*element.numerator.atom()).value == &value;
    });
  }

  bool is_marked(const Node& node) const { return node.id < needed_.size() && needed_[node.id]; }
  void mark(const Node& node) {
    if (node.id >= needed_.size()) needed_.resize(editor_.model().node_ids());
    needed_[node.id] = true;
  }
  bool is_needed(const Node* node) const { return !node || node->is("Constant") || is_marked(*node); }

  bool may_change(const Node& node) const {
    return editor_.analysis().scope(*node.region) && !editor_.is_kept(node) && &node != node.region->exit;
  }

  /// Marks what is needed for the sake of data, and not merely for a size.
  void mark_data_nodes(const Region& region) {
    const auto mark_inputs = [&](const Node& node) {
      for (const Value* input : node.inputs) {
        if (input && input->producer && (!is_rebuildable(*input) || !may_change(node)))
          mark(*input->producer);
      }
    };
    mark_inputs(*region.exit);
    std::for_each(region.nodes.rbegin(), region.nodes.rend(), [&](const Node* node) {
      if (editor_.is_kept(*node)) mark(*node);
      if (!is_marked(*node)) return;
      for (const Region* inner : node->regions()) mark_data_nodes(*inner);
      mark_inputs(*node);
    });
  }

  /// The nodes that using `values` would add to those that are needed anyway.
  std::vector<Node*> extra_nodes(std::span<Value* const> values, size_t most = kLongestChain) {
    std::vector<Node*> found;
    visited_.resize(editor_.model().node_ids());
    const auto reach = [&](const Value* value) {
      if (!value || is_needed(value->producer) || visited_[value->producer->id]) return;
      visited_[value->producer->id] = true;
      found.push_back(value->producer);
    };
    std::ranges::for_each(values, reach);
    for (size_t next = 0; next < found.size() && found.size() < most; ++next)
      std::ranges::for_each(found[next]->inputs, reach);
    for (const Node* node : found) visited_[node->id] = false;
    return found;
  }

  void offer(Value* value) {
    if (!value || value->constant) return;
    if (editor_.can_write("Shape", value->type)) builder_.offer_dimensions(*value);
    if (is_list_of_sizes(*value) && !value->contents->empty()) builder_.offer_contents(*value);
  }

  void walk(Region& region) {
    builder_.enter_region();
    std::ranges::for_each(region.inputs, [&](Value* input) { offer(input); });
    for (Node* node : std::vector(region.nodes.begin(), region.nodes.end())) {
      const bool is_data_node = is_marked(*node);
      const auto best = slices_.find(node);
      if (best != slices_.end() && (is_data_node || !node->is("Slice"))) give_operands(*node, best->second);
      if (is_data_node && may_change(*node)) rebuild_operands(*node);
      builder_.discard_unused();
      for (Region* inner : node->regions()) {
        if (editor_.analysis().scope(*inner)) walk(*inner);
      }
      for (Value* output : node->outputs) {
        // A run-time value has no other source, whatever it costs.
        const bool is_source = output && output->contents && !is_rebuildable(*output);
        if (is_data_node || (is_source && is_list_of_sizes(*output))) offer(output);
      }
    }
    builder_.leave_region();
  }

  void give_operands(Node& slice, const SliceOperands& best) {
    std::vector<Value*> inputs{slice.inputs[0]};
    for (const auto* list : {&best.starts, &best.ends, &best.axes, &best.steps})
      inputs.push_back(cheapest(*list, slice));
    const bool is_complete = std::ranges::count(inputs, nullptr) == 0;
    if (!slice.is("Slice")) {
      if (!is_complete || editor_.model().opset("") < 10 || !editor_.can_write({"Slice", inputs}, &slice))
        throw Error(describe(slice) + ": its bounds cannot be computed with the ops of this opset");
      editor_.step(kWriteSlice, slice, [&] {
        editor_.credit(shown(inputs));
        editor_.set_operation(slice, {"Slice", std::move(inputs)});
      });
      return;
    }
    // Operands that only spell out the defaults are no gain.
    if (!is_complete || std::ranges::mismatch(slice.inputs, inputs).in1 == slice.inputs.end() ||
        extra_nodes(inputs).size() > extra_nodes(slice.inputs).size())
      return;
    if (change_inputs(slice, inputs)) has_simplified_a_slice_ = true;
  }

  /// For the record of a step: the nodes that only these operands need, in order.
  std::vector<Node*> shown(std::span<Value* const> operands) {
    std::vector<Node*> nodes =
        editor_.journal().is_recording() ? extra_nodes(operands) : std::vector<Node*>();
    std::ranges::sort(nodes, {}, &Node::id);
    return nodes;
  }

  bool change_inputs(Node& node, const std::vector<Value*>& inputs) {
    const auto not_in = [](std::vector<Value*> values, const std::vector<Value*>& others) {
      std::erase_if(values, [&](const Value* value) { return std::ranges::count(others, value) > 0; });
      return values;
    };
    std::vector<Node*> before = shown(not_in(node.inputs, inputs));
    before.push_back(&node);
    return editor_.step(kRebuildShapes, before, [&] {
      editor_.credit(shown(not_in(inputs, node.inputs)));
      editor_.set_inputs(node, inputs);
    });
  }

  /// One of the node's own operands if it has these sizes, and otherwise a new value.
  Value* cheapest(const std::vector<Expr>& sizes, Node& node) {
    for (Value* input : node.inputs) {
      const bool fits = input && is_list_of_sizes(*input) && input->type.shape->size() == 1 &&
                        integers_of(*input->contents) == sizes;
      if (fits && (input->constant || !constants_of(sizes))) return input;
    }
    return build(sizes, node);
  }

  Value* build(const std::vector<Expr>& sizes, Node& node) {
    constexpr size_t kFewestByFormula = 2;
    const auto cost = [&](Value* value) { return value ? extra_nodes({&value, 1}).size() : SIZE_MAX; };
    Value* best = builder_.vector(sizes, node);
    if (cost(best) <= kFewestByFormula || !node.inputs[0] || !is_needed(node.inputs[0]->producer))
      return best;
    Value* other = builder_.by_formula(sizes, *node.inputs[0], node);
    return cost(other) < cost(best) ? other : best;
  }

  void rebuild_operands(Node& node) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      Value* old = node.inputs[index];
      if (!old || is_needed(old->producer)) continue;
      const std::vector<Expr> sizes =
          is_rebuildable(*old) ? integers_of(*old->contents).value() : std::vector<Expr>{};
      Value* built = sizes.empty()              ? nullptr
                     : old->type.shape->empty() ? builder_.scalar(sizes[0], node)
                                                : build(sizes, node);
      if (built && extra_nodes({&built, 1}).size() < extra_nodes({&old, 1}).size()) {
        std::vector<Value*> inputs = node.inputs;
        inputs[index] = built;
        change_inputs(node, inputs);
      }
      builder_.discard_unused();
      for (Node* extra : extra_nodes({&node.inputs[index], 1}, SIZE_MAX)) {
        mark(*extra);
        for (Value* output : extra->outputs) {
          if (output && is_list_of_sizes(*output)) offer(output);
        }
      }
    }
  }

  Editor& editor_;
  const ComputedSlices& slices_;
  ShapeBuilder builder_;
  std::vector<bool> needed_;   // by node id
  std::vector<bool> visited_;  // by node id; all false between calls
  bool has_simplified_a_slice_ = false;
};

}  // namespace

void rebuild_shapes(Editor& editor, const ComputedSlices& computed) {
  const std::vector<bool> is_dead = dead_marks(editor);
  Rebuilder(editor, computed, style_for(editor, is_dead)).run(count_live_nodes(editor, is_dead));
}

}  // namespace shapewright

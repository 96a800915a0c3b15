#include "engine/rewrite/rebuild_shapes.h"

#include <algorithm>

#include "engine/rewrite/shape_builder.h"

namespace shapewright {
namespace {

/// Past this many nodes a chain is simply long, which keeps the pass linear.
constexpr size_t kLongestChain = 200;

bool has_size_contents(const Value& value) {
  return value.type.element == ElementType::int64 && value.contents && value.type.shape &&
         value.type.shape->size() <= 1 && std::ranges::all_of(*value.contents, &Element::is_integer);
}

size_t count_live_nodes(const Editor& editor) {
  const auto counts = [](const Node* node) { return !node->is("Constant"); };
  size_t count = 0;
  for_each_node(*editor.model().graph, [&](const Node& node) { count += counts(&node); });
  return count - static_cast<size_t>(std::ranges::count_if(editor.dead_code(), counts));
}

class Rebuilder {
 public:
  Rebuilder(Editor& editor, const SliceWishes& wishes) : editor_(editor), wishes_(wishes), builder_(editor) {}

  bool run() {
    const size_t before = count_live_nodes(editor_);
    mark_data_nodes(*editor_.model().graph);
    walk(*editor_.model().graph);
    const size_t after = journal_.empty() ? before : count_live_nodes(editor_);
    // Each choice was the cheaper one by itself, but a chain that many shared may have been cheaper in all.
    const bool undo = after > before || (after == before && !granted_a_wish_);
    for (; undo && !journal_.empty(); journal_.pop_back())
      set_inputs(*journal_.back().first, journal_.back().second);
    editor_.remove_dead_code();
    if (after < before) editor_.count_step("rebuild-shapes", before - after);
    return after < before;
  }

 private:
  /// Whether the value could be computed from sizes and from run-time values that exist without it.
  bool is_rebuildable(const Value& value) const {
    if (!value.producer || value.constant || !has_size_contents(value) || value.contents->empty())
      return false;
    return std::ranges::none_of(*value.contents, [&](const Element& element) {
      return element.numerator.is_symbol() &&
             editor_.analysis().symbols().origin(*element.numerator.atom()).value == &value;
    });
  }

  bool is_needed(const Node* node) const { return !node || node->is("Constant") || needed_.contains(node); }

  bool may_change(const Node& node) const {
    return editor_.analysis().scope(*node.region) && !editor_.is_kept(node) && &node != node.region->exit;
  }

  /// Marks what is needed for the sake of data, and not merely for a size.
  void mark_data_nodes(const Region& region) {
    const auto mark_inputs = [&](const Node& node) {
      for (const Value* input : node.inputs) {
        if (input && input->producer && (!may_change(node) || !is_rebuildable(*input)))
          needed_.insert(input->producer);
      }
    };
    mark_inputs(*region.exit);
    std::for_each(region.nodes.rbegin(), region.nodes.rend(), [&](const Node* node) {
      if (editor_.is_kept(*node)) needed_.insert(node);
      if (!needed_.contains(node)) return;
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
    builder_.offer_dimensions(*value);
    if (has_size_contents(*value) && !value->contents->empty()) builder_.offer_contents(*value);
  }

  void walk(Region& region) {
    builder_.enter_region();
    std::ranges::for_each(region.inputs, [&](Value* input) { offer(input); });
    for (Node* node : std::vector(region.nodes.begin(), region.nodes.end())) {
      const bool is_data_node = needed_.contains(node);
      const auto wish = wishes_.find(node);
      if (wish != wishes_.end() && (is_data_node || !node->is("Slice"))) grant(*node, wish->second);
      if (is_data_node && may_change(*node)) rebuild_operands(*node);
      for (Region* inner : node->regions()) {
        if (editor_.analysis().scope(*inner)) walk(*inner);
      }
      for (Value* output : node->outputs) {
        // A run-time value has no other source, whatever it costs.
        const bool is_source = output && output->contents && !is_rebuildable(*output);
        if (is_data_node || (is_source && has_size_contents(*output))) offer(output);
      }
    }
    builder_.leave_region();
  }

  void grant(Node& slice, const SliceWish& wish) {
    std::vector<Value*> inputs{slice.inputs[0]};
    for (const auto* list : {&wish.starts, &wish.ends, &wish.axes, &wish.steps})
      inputs.push_back(cheapest(*list, slice));
    const bool is_complete = std::ranges::count(inputs, nullptr) == 0;
    if (!slice.is("Slice")) {
      if (is_complete && editor_.model().opset("") >= 10)
        return Editor::restore(slice, {"Slice", std::move(inputs)});
      throw Error(describe(slice) + ": its bounds cannot be computed with the ops of this opset");
    }
    if (!is_complete || inputs == slice.inputs ||
        extra_nodes(inputs).size() > extra_nodes(slice.inputs).size())
      return;
    journal_.emplace_back(&slice, slice.inputs);
    set_inputs(slice, inputs);
    granted_a_wish_ = true;
  }

  /// One of the node's own operands if it has these sizes, and otherwise a new value.
  Value* cheapest(const std::vector<Expr>& sizes, Node& node) {
    for (Value* input : node.inputs) {
      const bool fits = input && has_size_contents(*input) && input->type.shape->size() == 1 &&
                        integers_of(*input->contents) == sizes;
      if (fits && (input->constant || !constants_of(sizes))) return input;
    }
    return builder_.vector(sizes, node);
  }

  void rebuild_operands(Node& node) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      Value* old = node.inputs[index];
      if (!old || is_needed(old->producer)) continue;
      const std::vector<Expr> sizes =
          is_rebuildable(*old) ? integers_of(*old->contents).value() : std::vector<Expr>{};
      Value* built = sizes.empty()              ? nullptr
                     : old->type.shape->empty() ? builder_.scalar(sizes[0], node)
                                                : builder_.vector(sizes, node);
      if (built && extra_nodes({&built, 1}).size() < extra_nodes({&old, 1}).size()) {
        journal_.emplace_back(&node, node.inputs);
        set_input(node, index, built);
      }
      for (Node* extra : extra_nodes({&node.inputs[index], 1}, SIZE_MAX)) {
        needed_.insert(extra);
        for (Value* output : extra->outputs) {
          if (output && has_size_contents(*output)) offer(output);
        }
      }
    }
  }

  Editor& editor_;
  const SliceWishes& wishes_;
  ShapeBuilder builder_;
  std::unordered_set<const Node*> needed_;
  std::vector<bool> visited_;                                   // by node id; all false between calls
  std::vector<std::pair<Node*, std::vector<Value*>>> journal_;  // nodes, and the inputs that they had
  bool granted_a_wish_ = false;
};

}  // namespace

bool rebuild_shapes(Editor& editor, const SliceWishes& wishes) { return Rebuilder(editor, wishes).run(); }

}  // namespace shapewright

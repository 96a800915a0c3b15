// The editor's changes that can be undone. They are undone last first, so each finds the graph as it left it.
#include <algorithm>

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

void Editor::start_trial() { trial_ = Trial{journal_.size()}; }

void Editor::end_trial(bool is_accepted) {
  const Trial trial = *std::exchange(trial_, std::nullopt);
  if (is_accepted) return;
  std::for_each(trial.undos.rbegin(), trial.undos.rend(), [](const auto& undo) { undo(); });
  journal_.take_back(trial.steps);
  forget_order();
}

void Editor::on_undo(std::function<void()> undo) {
  note_change();
  if (trial_) trial_->undos.push_back(std::move(undo));
}

void Editor::set_input(Node& node, size_t index, Value* value) {
  on_undo([&node, index, old = node.inputs[index]] { shapewright::set_input(node, index, old); });
  shapewright::set_input(node, index, value);
  journal_.made(node);
}

void Editor::set_inputs(Node& node, std::span<Value* const> values) {
  on_undo([&node, old = node.inputs] { shapewright::set_inputs(node, old); });
  shapewright::set_inputs(node, values);
  journal_.made(node);
}

/// By the node before it, since others may be appended in the meantime.
void Editor::remember_place(Node& node) {
  const Node* before = &node == node.region->nodes.front() ? nullptr : *std::prev(node.position);
  on_undo([&node, region = node.region, before] {
    if (node.region) region->nodes.erase(node.position);
    node.position = region->nodes.insert(before ? std::next(before->position) : region->nodes.begin(), &node);
    node.region = region;
  });
  forget_order();
}

void Editor::move(Node& node, Node& before) {
  remember_place(node);
  move_node(node, *node.region, &before);
}

void Editor::rename(Value& value, std::string name) {
  on_undo([&value, old = value.name] { value.name = old; });
  value.name = std::move(name);
}

void Editor::set_annotation(Value& value, Annotation annotation) {
  on_undo([&value, old = value.annotation] { value.annotation = old; });
  value.annotation = std::move(annotation);
}

void Editor::orphan(Value* value) {
  if (value) on_undo([value, region = std::exchange(value->region, nullptr)] { value->region = region; });
}

void Editor::erase(Node& node) {
  for (Region* inner : node.regions()) {
    set_inputs(*inner->exit, {});
    while (!inner->nodes.empty()) erase(*inner->nodes.back());
    for (Value* value : inner->inputs) orphan(value);
    for (Value* value : inner->initializers) orphan(value);
  }
  set_inputs(node, {});
  remember_place(node);
  erase_node(node);
  for (Value* output : node.outputs) orphan(output);
}

void Editor::erase_initializer(Value& value) {
  std::vector<Value*>& all = value.region->initializers;
  const auto place = all.erase(std::ranges::find(all, &value)) - all.begin();
  on_undo([&all, &value, place] { all.insert(all.begin() + place, &value); });
  orphan(&value);
}

}  // namespace shapewright

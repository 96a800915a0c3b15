#include "engine/formats/written_names.h"

#include <algorithm>
#include <memory_resource>
#include <unordered_set>

#include "engine/formats/onnx/side_tables.h"

namespace shapewright {
namespace {

bool is_input(const Value& value) {
  return !value.producer && std::ranges::count(value.region->inputs, &value) > 0;
}

/// Whether nothing outside the graph's edges knows it by name.
bool may_rename(const Value& value) {
  return !value.is_pinned && (value.region->parent || !(is_output(value) || is_input(value)));
}

class ClashFinder {
 public:
  explicit ClashFinder(const Model& model) : scopes(model.region_ids(), &memory) {}

  void visit(const Region& region) {
    scopes[region.id].reserve(region.nodes.size() + region.initializers.size() + region.inputs.size());
    // Inputs and outputs go first, since callers know them by name.
    for (const Value* input : region.inputs) define(region, input);
    for (const Value* output : region.outputs()) define(region, output);
    for (const Value* initializer : region.initializers) define(region, initializer);
    for (const Node* node : region.nodes) {
      for (const Value* output : node->outputs) define(region, output);
    }
    for (const Node* node : region.nodes) {
      check_uses(*node);
      for (const Region* inner : node->regions()) visit(*inner);
    }
    check_uses(*region.exit);
  }

  std::pmr::monotonic_buffer_resource memory;
  std::pmr::vector<std::pmr::unordered_map<std::string_view, const Value*>> scopes;  // by region id
  std::vector<const Value*> clashing;

 private:
  void define(const Region& region, const Value* value) {
    if (!value || value->region != &region) return;
    const Value*& holder = scopes[region.id].try_emplace(value->name, value).first->second;
    if (holder != value && value->is_pinned && may_rename(*holder)) std::swap(holder, value);
    if (holder != value || value->name.empty()) clashing.push_back(value);
  }

  void check_uses(const Node& node) {
    for (const Value* input : node.inputs) {
      for (const Region* region = node.region; input && region != input->region && region->parent;
           region = region->parent->region) {
        const auto hiding = scopes[region->id].find(input->name);
        if (hiding != scopes[region->id].end()) clashing.push_back(hiding->second);
      }
    }
  }
};

}  // namespace

WrittenNames::WrittenNames(const Model& model) {
  ClashFinder finder(model);
  finder.visit(*model.graph);
  for (const Function& function : model.functions) finder.visit(*function.body);
  rename_nodes(*model.graph);
  for (const Function& function : model.functions) rename_nodes(*function.body);
  std::unordered_set<std::string_view> taken = training_names(model);
  // The values that had these names when the file was read are pinned. Any other came by one since.
  const auto check_against_training = [&](const Value* value) {
    if (value && taken.contains(value->name) && may_rename(*value)) finder.clashing.push_back(value);
  };
  if (!taken.empty()) {
    std::ranges::for_each(model.graph->initializers, check_against_training);
    for (const Node* node : model.graph->nodes) std::ranges::for_each(node->outputs, check_against_training);
  }
  if (finder.clashing.empty()) return;
  for (const auto& scope : finder.scopes) {
    for (const auto& entry : scope) taken.insert(entry.first);
  }
  size_t suffix = 0;  // never repeats, so new names differ from each other
  for (const Value* value : finder.clashing) {
    std::string& name = renamed_[value];
    while (name.empty() || taken.contains(name)) name = value->name + "_" + std::to_string(++suffix);
  }
}

void WrittenNames::rename_nodes(const Region& region) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<std::string_view> taken(region.nodes.size(), &memory);
  std::vector<const Node*> repeats;
  for (const Node* node : region.nodes) {
    if (!node->name.empty() && !taken.insert(node->name).second) repeats.push_back(node);
    for (const Region* inner : node->regions()) rename_nodes(*inner);
  }
  size_t suffix = 0;
  for (const Node* node : repeats) {
    std::string& name = renamed_nodes_[node];
    while (name.empty() || taken.contains(name)) name = node->name + "_" + std::to_string(++suffix);
  }
}

std::string_view WrittenNames::operator()(const Node& node) const {
  const auto found = renamed_nodes_.find(&node);
  return found == renamed_nodes_.end() ? node.name : found->second;
}

std::string_view WrittenNames::operator()(const Value* value) const {
  if (!value) return "";
  if (renamed_.empty()) return value->name;
  const auto found = renamed_.find(value);
  return found == renamed_.end() ? value->name : found->second;
}

}  // namespace shapewright

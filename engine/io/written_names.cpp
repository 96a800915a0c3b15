#include "engine/io/written_names.h"

#include <unordered_set>

namespace shapewright {
namespace {

class ClashFinder {
 public:
  explicit ClashFinder(const Model& model) : scopes(model.region_ids()) {}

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

  std::vector<std::unordered_map<std::string_view, const Value*>> scopes;  // by region id
  std::vector<const Value*> clashing;

 private:
  void define(const Region& region, const Value* value) {
    if (!value || value->region != &region) return;
    const Value* holder = scopes[region.id].try_emplace(value->name, value).first->second;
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
  if (finder.clashing.empty()) return;
  std::unordered_set<std::string_view> taken;
  for (const auto& scope : finder.scopes) {
    for (const auto& entry : scope) taken.insert(entry.first);
  }
  size_t suffix = 0;  // never repeats, so new names differ from each other
  for (const Value* value : finder.clashing) {
    std::string& name = renamed_[value];
    while (name.empty() || taken.contains(name)) name = value->name + "_" + std::to_string(++suffix);
  }
}

std::string_view WrittenNames::operator()(const Value* value) const {
  if (!value) return "";
  if (renamed_.empty()) return value->name;
  const auto found = renamed_.find(value);
  return found == renamed_.end() ? value->name : found->second;
}

}  // namespace shapewright

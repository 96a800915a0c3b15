#include "engine/rewrite/passes/local_names.h"

#include <algorithm>

namespace shapewright {
namespace {

bool is_input(const Value& value) {
  return !value.producer && std::ranges::count(value.region->inputs, &value) > 0;
}

class Separator {
 public:
  Separator(Model& model, std::span<const std::string> keep) : model_(model), keep_(keep) {}

  void walk(const Region& region) {
    scopes_.emplace_back();
    for (Value* value : region.inputs) scopes_.back().emplace(value->name, value);
    for (Value* value : region.initializers) define(*value);
    for (const Node* node : region.nodes) {
      for (Value* value : node->outputs) {
        if (value) define(*value);
      }
    }
    for (const Node* node : region.nodes) {
      for (const Region* inner : node->regions()) walk(*inner);
    }
    scopes_.pop_back();
  }

 private:
  bool may_rename(const Value& value) const {
    return !value.is_pinned && std::ranges::count(keep_, value.name) == 0 &&
           (value.region->parent || !(is_input(value) || is_output(value)));
  }

  void define(Value& value) {
    for (const auto& scope : std::span(scopes_).first(scopes_.size() - 1)) {
      const auto outer = scope.find(value.name);
      if (outer == scope.end() || outer->second->name != value.name || is_input(value)) continue;
      Value& renamed = may_rename(value) ? value : *outer->second;
      if (may_rename(renamed)) renamed.name = model_.unique_name(renamed.name);
    }
    scopes_.back().emplace(value.name, &value);
  }

  Model& model_;
  std::span<const std::string> keep_;
  std::vector<std::unordered_map<std::string, Value*>> scopes_;  // the innermost is last
};

}  // namespace

void separate_local_names(Model& model, std::span<const std::string> keep) {
  if (model.region_ids() > 1) Separator(model, keep).walk(*model.graph);
}

}  // namespace shapewright

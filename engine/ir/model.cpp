#include "engine/ir/model.h"

#include <algorithm>

namespace shapewright {
namespace {

template <class T>
T& append(std::deque<T>& storage) {
  T& entry = storage.emplace_back();
  entry.id = static_cast<uint32_t>(storage.size() - 1);
  return entry;
}

size_t hash_of(std::string_view name) { return std::hash<std::string_view>()(name); }

}  // namespace

Model::Model() { graph = &new_region(nullptr); }

Region& Model::new_region(Node* parent) {
  Region& region = append(regions_);
  region.parent = parent;
  region.exit = &append(nodes_);
  region.exit->region = &region;
  return region;
}

Value& Model::new_value(Region& region, std::string name) {
  Value& value = append(values_);
  value.name = std::move(name);
  value.region = &region;
  return value;
}

Node& Model::new_node(Region& region, Node* before, std::string op, std::string domain) {
  Node& node = append(nodes_);
  node.op = std::move(op);
  node.domain = std::move(domain);
  node.region = &region;
  node.position = region.nodes.insert(before ? before->position : region.nodes.end(), &node);
  return node;
}

Value& Model::new_output(Node& node, std::string name) {
  Value& value = new_value(*node.region, std::move(name));
  value.producer = &node;
  node.outputs.push_back(&value);
  return value;
}

void Model::count_names() {
  if (named_ == 0) names_.reserve(values_.size() * 5 / 4);
  for (; named_ < values_.size(); ++named_) ++names_[hash_of(values_[named_].name)];
}

bool Model::is_shared(const std::string& name) {
  count_names();
  const auto found = names_.find(hash_of(name));
  return found != names_.end() && found->second > 1;
}

std::string Model::unique_name(const std::string& hint) {
  count_names();
  std::string name = hint;
  while (!names_.try_emplace(hash_of(name), 0).second) name = hint + "_" + std::to_string(++next_suffix_);
  return name;
}

int64_t Model::opset(std::string_view domain) const { return version_of(opsets, domain); }

const Function* Model::callee(const Node& node) const {
  const auto found = std::ranges::find_if(functions, [&](const Function& function) {
    return function.name == node.op && function.domain == node.domain && function.overload == node.overload;
  });
  return found == functions.end() ? nullptr : &*found;
}

int64_t version_of(std::span<const Opset> opsets, std::string_view domain) {
  const auto found = std::ranges::find(opsets, domain, &Opset::domain);
  return found == opsets.end() ? 0 : found->version;
}

}  // namespace shapewright

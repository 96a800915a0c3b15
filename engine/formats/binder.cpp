#include "engine/formats/binder.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/formats/onnx/onnx_type.h"
#include "engine/ir/order.h"

namespace shapewright {
namespace {

void apply(Value& value, Declaration&& declaration) {
  if (!is_blank(declaration.annotation) && is_blank(value.annotation))
    value.annotation = std::move(declaration.annotation);
  if (value.unparsed.empty()) value.unparsed = std::move(declaration.unparsed);
}

bool same_data(const Tensor& a, const Tensor& b) {
  return a.element == b.element && a.dims == b.dims && a.strings == b.strings &&
         as_chars(a.bytes) == as_chars(b.bytes);
}

std::string describe_definition(const Value& value) {
  if (value.producer) return "by " + describe(*value.producer);
  return value.initializer ? "as an initializer" : "as an input";
}

void check_default_opset(const Region& region, const std::vector<Opset>& opsets) {
  if (version_of(opsets, "") > 0) return;
  for_each_node(region, [](const Node& node) {
    if (!node.domain.empty()) return;
    throw Error(describe(node) + " has no meaning, as the model imports no opset of the default domain");
  });
}

/// A function that does not import a domain which it uses takes the model's version.
void inherit_opsets(Function& function, const Model& model) {
  for_each_node(*function.body, [&](const Node& node) {
    if (version_of(function.opsets, node.domain) != 0) return;
    if (const int64_t version = model.opset(node.domain)) import_opset(function.opsets, node.domain, version);
  });
}

}  // namespace

Binder::Scope& Binder::scope(const Region& region) {
  if (scopes_.size() <= region.id) scopes_.resize(region.id + 1);
  return scopes_[region.id];
}

Value* Binder::find(const Region& region, std::string_view name) {
  const Scope& names = scope(region);
  const auto found = names.find(name);
  return found == names.end() ? nullptr : found->second;
}

void Binder::define(Value& value, Declaration&& declaration) {
  if (value.name.empty()) throw PlacedError("an input or initializer has no name", declaration.offset);
  const auto [entry, is_new] = scope(*value.region).emplace(value.name, &value);
  if (!is_new) {
    throw PlacedError(fmt::format("'{}' is defined twice: {} and {}", printable(value.name),
                                  describe_definition(*entry->second), describe_definition(value)),
                      declaration.offset);
  }
  apply(value, std::move(declaration));
}

void Binder::define_input(Region& region, Declaration declaration) {
  region.inputs.push_back(&model_.new_value(region, std::string(declaration.name)));
  define(*region.inputs.back(), std::move(declaration));
}

void Binder::define_initializer(Region& region, Declaration declaration, std::shared_ptr<const Tensor> data,
                                std::shared_ptr<const SparseTensor> sparse) {
  Value* known = find(region, declaration.name);
  // Some exporters list a shared weight once for each use.
  if (known && known->initializer && same_data(*known->initializer, *data)) return;
  const bool is_default = known && !known->producer && !known->initializer;
  Value& value = is_default ? *known : model_.new_value(region, std::string(declaration.name));
  value.initializer = std::move(data);
  value.sparse = std::move(sparse);
  region.initializers.push_back(&value);
  if (is_default) return apply(value, std::move(declaration));
  define(value, std::move(declaration));
}

void Binder::define_output(Node& node, Declaration declaration) {
  if (declaration.name.empty()) return node.outputs.push_back(nullptr);
  Value& value = model_.new_output(node, std::string(declaration.name));
  define(value, std::move(declaration));
}

void Binder::use(Node& node, std::string_view name, size_t offset) {
  if (!name.empty() || &node == node.region->exit) uses_.push_back({&node, node.inputs.size(), name, offset});
  add_input(node, nullptr);
}

void Binder::annotate(const Region& region, Declaration declaration) {
  if (Value* value = find(region, declaration.name)) apply(*value, std::move(declaration));
}

void Binder::bind(const PendingUse& use) {
  const Region* own = use.node->region;
  for (const Region* region = own; region; region = region->parent ? region->parent->region : nullptr) {
    if (Value* value = find(*region, use.name)) return set_input(*use.node, use.index, value);
  }
  std::string user = describe(*use.node) + " uses";
  if (use.node == own->exit) {
    user = (own->parent ? "a graph in " + describe(*own->parent) : "the graph") + " has the output";
  }
  throw PlacedError(fmt::format("{} '{}', which nothing defines", user, printable(use.name)), use.offset);
}

void Binder::finish() {
  for (const PendingUse& use : uses_) bind(use);
  sort_nodes(*model_.graph);
  check_default_opset(*model_.graph, model_.opsets);
  for (Function& function : model_.functions) {
    sort_nodes(*function.body);
    inherit_opsets(function, model_);
    check_default_opset(*function.body, function.opsets);
  }
}

void import_opset(std::vector<Opset>& opsets, std::string_view domain, int64_t version) {
  const std::string canonical = canonical_domain(domain);
  const auto found = std::ranges::find(opsets, canonical, &Opset::domain);
  (found == opsets.end() ? opsets.emplace_back() : *found) = {canonical, version};
}

}  // namespace shapewright

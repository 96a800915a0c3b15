// Reading a graph: its values, nodes and attributes.
#include <algorithm>

#include "engine/api/state.h"
#include "engine/ops/opaque.h"
#include "engine/report/summary.h"

namespace sw {

using namespace detail;

namespace {

template <class Targets>
auto handles(State& state, const Targets& targets) {
  std::vector<decltype(Access::handle(state, targets.front()))> list;
  list.reserve(targets.size());
  for (auto* target : targets) list.push_back(Access::handle(state, target));
  return list;
}

/// Under the facts as they are now, which may be more than when the value was inferred.
std::vector<Expr> restated(const State& state, const ir::Value& value, std::vector<Expr> list) {
  ir::Scope* scope = state.has_grown ? state.analysis->scope(*value.region) : nullptr;
  for (Expr& e : list) e = scope ? scope->simplify(e) : e;
  return list;
}

std::string why_no_shape(const State& state, const ir::Value& value) {
  if (!lacks_rank(value.type)) return "it is " + to_string(value.type);
  return value.region == state.model->graph ? why_no_rank(*state.analysis, &value) : "its rank is not known";
}

void index_names(State& state, const ir::Region& region) {
  const auto add = [&](const std::vector<ir::Value*>& values) {
    for (ir::Value* value : values) {
      if (value) state.names.emplace(value->name, value);
    }
  };
  add(region.inputs);
  add(region.initializers);
  for (const ir::Node* node : region.nodes) {
    add(node->outputs);
    for (const ir::Region* inner : node->regions()) index_names(state, *inner);
  }
}

std::optional<Attribute::Data> public_data(State& state, const ir::Attribute::Data& stored) {
  return std::visit(
      [&]<class T>(const T& data) -> std::optional<Attribute::Data> {
        if constexpr (std::is_same_v<T, std::shared_ptr<const ir::Tensor>>) {
          return to_public(*data);
        } else if constexpr (std::is_same_v<T, ir::Region*>) {
          return Access::handle(state, data);
        } else if constexpr (std::is_same_v<T, std::vector<Expr>>) {
          return Access::dims(&state, data);
        } else if constexpr (std::is_constructible_v<Attribute::Data, std::in_place_type_t<T>, T>) {
          return data;
        } else {
          return std::nullopt;
        }
      },
      stored);
}

}  // namespace

std::vector<Attribute> detail::attributes_of(State& state, const ir::Node& node) {
  std::vector<Attribute> list;
  for (const ir::Attribute& attribute : node.attributes) {
    if (auto data = public_data(state, attribute.data)) list.emplace_back(attribute.name, *std::move(data));
  }
  return list;
}

size_t Value::id() const {
  return with<Need::name>(*this, [](State& /*state*/, const ir::Value& value) { return value.id; });
}

std::string Value::name() const {
  return with<Need::name>(*this, [](State& /*state*/, const ir::Value& value) { return value.name; });
}

ElementType Value::element() const {
  return with(*this, [](State& /*state*/, const ir::Value& value) {
    return value.type.kind <= ir::TypeKind::sparse_tensor ? to_public(value.type.element)
                                                          : ElementType::unknown;
  });
}

bool Value::has_shape() const {
  return with(*this, [](State& /*state*/, const ir::Value& value) { return value.type.shape.has_value(); });
}

Shape Value::shape() const {
  return with(*this, [](State& state, const ir::Value& value) {
    if (!value.type.shape)
      throw Error("'" + ir::printable(value.name) + "' has no shape: " + why_no_shape(state, value));
    return Access::dims(&state, restated(state, value, *value.type.shape));
  });
}

std::string Value::type() const {
  return with(*this, [](const State& state, const ir::Value& value) {
    ir::Type current = value.type;
    if (current.shape) current.shape = restated(state, value, *current.shape);
    return to_string(current);
  });
}

std::optional<std::vector<Dim>> Value::contents() const {
  return with(*this, [](State& state, const ir::Value& value) -> std::optional<std::vector<Dim>> {
    const auto list =
        value.contents && !is_float(value.type.element) ? integers_of(*value.contents) : std::nullopt;
    if (!list) return std::nullopt;
    return Access::dims(&state, restated(state, value, *list));
  });
}

std::optional<Tensor> Value::constant() const {
  return with(*this, [](State& /*state*/, const ir::Value& value) {
    return value.constant ? std::optional(to_public(*value.constant)) : std::nullopt;
  });
}

Node Value::producer() const {
  return with<Need::edges>(
      *this, [](State& state, const ir::Value& value) { return Access::handle(state, value.producer); });
}

std::vector<Node> Value::users() const {
  return with<Need::edges>(*this, [](State& state, const ir::Value& value) {
    std::vector<ir::Node*> nodes;
    for (const ir::Use use : value.uses) {
      if (!ir::is_output(use)) nodes.push_back(use.node);
    }
    std::ranges::sort(nodes, {}, &ir::Node::id);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    return handles(state, nodes);
  });
}

Value Value::origin() const {
  return with<Need::edges>(*this, [](const State& state, const ir::Value& value) {
    const bool is_old = state.source && value.id < state.originals.size();
    return is_old ? Access::handle(*state.source, state.originals[value.id]) : Value();
  });
}

std::string Node::op() const {
  return with<Need::name>(*this, [](State& /*state*/, const ir::Node& node) { return qualified_op(node); });
}

std::string Node::name() const {
  return with<Need::name>(*this, [](State& /*state*/, const ir::Node& node) { return node.name; });
}

std::vector<Value> Node::inputs() const {
  return with<Need::edges>(*this,
                           [](State& state, const ir::Node& node) { return handles(state, node.inputs); });
}

std::vector<Value> Node::outputs() const {
  return with<Need::edges>(*this,
                           [](State& state, const ir::Node& node) { return handles(state, node.outputs); });
}

std::vector<Attribute> Node::attributes() const { return with<Need::edges>(*this, attributes_of); }

std::string Node::why_opaque() const {
  return with(*this, [](const State& state, const ir::Node& node) {
    return node.is_opaque ? ir::why_opaque(node, state.model->opsets) : "";
  });
}

std::vector<Value> Graph::inputs() const {
  return with<Need::edges>(
      *this, [](State& state, const ir::Region& region) { return handles(state, region.inputs); });
}

std::vector<Value> Graph::outputs() const {
  return with<Need::edges>(
      *this, [](State& state, const ir::Region& region) { return handles(state, region.outputs()); });
}

std::vector<Node> Graph::nodes() const {
  return with<Need::edges>(
      *this, [](State& state, const ir::Region& region) { return handles(state, region.nodes); });
}

Value Graph::find(const std::string& name) const {
  return with<Need::edges>(*this, [&](State& state, const ir::Region& region) {
    const auto listed = state.interface.find(name);
    if (listed != state.interface.end() && listed->second->region == &region)
      return Access::handle(state, listed->second);
    if (state.names.empty()) {
      index_names(state, *state.model->graph);
      for (const auto& [open, outer] : state.open_regions) index_names(state, *open);
    }
    ir::Value* first = nullptr;
    for (auto [entry, end] = state.names.equal_range(name); entry != end; ++entry) {
      ir::Value* value = entry->second;
      if (value->region == &region && value->name == name && (!first || value->id < first->id)) first = value;
    }
    return Access::handle(state, first);
  });
}

int64_t Graph::opset(std::string_view domain) const {
  return with<Need::name>(
      *this, [&](const State& state, const ir::Region& /*region*/) { return state.model->opset(domain); });
}

}  // namespace sw

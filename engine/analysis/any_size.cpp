#include "engine/analysis/any_size.h"

#include <algorithm>

#include "engine/analysis/analysis.h"
#include "engine/ops/custom_op.h"

namespace shapewright {
namespace {

/// A pass replaces a handful of nodes at a time.
constexpr size_t kMostFollowed = 48;

bool is_plain(const Node* node) {
  return node && !node->custom && node->domain != kOwnDomain && node->regions().empty() &&
         definition_of(*node);
}

/// `value` and the nearest that it is computed from.
std::vector<const Value*> sources_of(const Value& value) {
  std::vector<const Value*> found{&value};
  for (size_t next = 0; next < found.size() && found.size() < kMostFollowed; ++next) {
    if (!is_plain(found[next]->producer)) continue;
    for (const Value* input : found[next]->producer->inputs) {
      if (input && std::ranges::count(found, input) == 0) found.push_back(input);
    }
  }
  return found;
}

/// A small model with copies of the nodes that only one of two values comes of.
class Excerpt {
 public:
  Excerpt(const Model& whole, const Value& old, const Value& value, const IsFixed& is_fixed)
      : old_side_(sources_of(old)), new_side_(sources_of(value)), is_fixed_(is_fixed) {
    model_.ir_version = whole.ir_version;
    model_.opsets = whole.opsets;
  }

  Value* copy(const Value* value) {
    if (!value) return nullptr;
    if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
    const bool is_of_one = std::ranges::count(old_side_, value) != std::ranges::count(new_side_, value);
    if (!is_of_one || value->constant || !is_plain(value->producer)) return copies_[value] = &source(*value);
    const Node& node = copy(*value->producer, copies(value->producer->inputs));
    for (size_t index = 0; index < node.outputs.size(); ++index)
      copies_.emplace(value->producer->outputs[index], node.outputs[index]);
    if (std::ranges::count(new_side_, value) > 0) new_nodes_.emplace(&node, value->producer);
    return copies_.at(value);
  }

  std::vector<Value*> copies(std::span<Value* const> values) {
    std::vector<Value*> all;
    for (const Value* value : values) all.push_back(copy(value));
    return all;
  }

  const Node& copy(const Node& node, std::span<Value* const> inputs) {
    Node& result = model_.new_node(*model_.graph, nullptr, node.op, node.domain);
    result.attributes = node.attributes;
    set_inputs(result, inputs);
    result.outputs.reserve(node.outputs.size());
    for (const Value* output : node.outputs) {
      if (output) add_input(*model_.graph->exit, &model_.new_output(result, next_name()));
      if (!output) result.outputs.push_back(nullptr);
    }
    return result;
  }

  std::optional<std::vector<const Node*>> compare(std::span<Value* const> left,
                                                  std::span<Value* const> right) {
    const Analysis analysis(model_);
    Scope& scope = *analysis.scope(*model_.graph);
    const auto agree = [&](const Value* a, const Value* b) {
      return !a || (are_alike(scope, a->type, b->type) && are_alike(scope, a->contents, b->contents));
    };
    if (!std::ranges::equal(left, right, agree)) return std::nullopt;
    std::vector<const Node*> teachers;
    for (const FactOwner& owner : analysis.owners()) {
      if (new_nodes_.contains(owner.node)) teachers.push_back(new_nodes_.at(owner.node));
    }
    return teachers;
  }

 private:
  std::string next_name() const { return "v" + std::to_string(model_.value_ids()); }

  Value& source(const Value& value) {
    Value& result = model_.new_value(*model_.graph, next_name());
    (value.constant ? model_.graph->initializers : model_.graph->inputs).push_back(&result);
    result.initializer = value.constant;
    if (value.type.kind != TypeKind::tensor) return result;
    result.annotation.kind = TypeKind::tensor;
    result.annotation.element = value.type.element;
    if (!value.type.shape) return result;
    for (size_t axis = 0; AnnotatedDim & dim : result.annotation.dims.emplace(value.type.shape->size())) {
      if (is_fixed_(value, axis)) dim.value = (*value.type.shape)[axis].constant();
      ++axis;
    }
    return result;
  }

  std::vector<const Value*> old_side_;
  std::vector<const Value*> new_side_;
  const IsFixed& is_fixed_;
  Model model_;
  std::unordered_map<const Value*, Value*> copies_;
  std::unordered_map<const Node*, const Node*> new_nodes_;  // by their copies
};

}  // namespace

bool are_alike(Scope& scope, const Type& a, const Type& b) {
  if (!a.shape || !b.shape) return a == b;
  return a.kind == b.kind && a.element == b.element &&
         std::ranges::equal(*a.shape, *b.shape,
                            [&](Expr x, Expr y) { return x == y || scope.proves_quickly(eq(x, y)); });
}

bool are_alike(Scope& scope, const std::optional<Contents>& a, const std::optional<Contents>& b) {
  if (!a || !b) return a == b;
  return std::ranges::equal(*a, *b, [&](Element x, const Element& y) {
    if (scope.simplify(x.numerator) == scope.simplify(y.numerator)) x.numerator = y.numerator;
    return x == y;
  });
}

std::optional<std::vector<const Node*>> alike_at_any_size(const Model& model, const Value& old,
                                                          const Value& value, std::span<const Use> readers,
                                                          const IsFixed& is_fixed) try {
  if (readers.size() > kMostFollowed) return std::nullopt;
  Excerpt excerpt(model, old, value, is_fixed);
  Value* const was = excerpt.copy(&old);
  Value* const is = excerpt.copy(&value);
  if (readers.empty()) return excerpt.compare({&was, 1}, {&is, 1});
  std::vector<Value*> before;
  std::vector<Value*> after;
  for (const Use use : readers) {
    if (!is_plain(use.node)) return std::nullopt;
    std::vector<Value*> inputs = excerpt.copies(use.node->inputs);
    std::ranges::copy(excerpt.copy(*use.node, inputs).outputs, std::back_inserter(after));
    for (const Use other : readers) {
      if (other.node == use.node) inputs[other.index] = was;
    }
    std::ranges::copy(excerpt.copy(*use.node, inputs).outputs, std::back_inserter(before));
  }
  return excerpt.compare(before, after);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace shapewright

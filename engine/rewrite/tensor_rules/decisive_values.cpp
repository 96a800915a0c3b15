#include "engine/rewrite/tensor_rules/decisive_values.h"

#include <algorithm>

#include "engine/ops/op.h"

namespace shapewright::terms {
namespace {

/// The integers of a quantised tensor stand for floats.
bool may_make_indices(const Node& node) {
  if (node.op.find("uantize") != std::string::npos || node.op.starts_with("QLinear") ||
      node.op.ends_with("Integer"))
    return false;
  return std::ranges::any_of(node.outputs, [](const Value* output) {
    return output && !output->uses.empty() && output->type.kind <= TypeKind::tensor &&
           !is_float(output->type.element) && output->type.element != ElementType::boolean;
  });
}

/// The operands that are sizes, indices or conditions, though they need not be integers.
std::span<Value* const> deciding_operands(const Node& node) {
  const std::span<Value* const> all = node.inputs;
  if (all.empty() || node.is("Range")) return all;
  if (node.is("Resize") || node.is("Upsample") || node.is("Compress") || node.is("RoiAlign") ||
      node.is("MaxRoiPool"))
    return all.subspan(1);
  if (node.is("If") || node.is("Unique")) return all.first(1);
  return all.first(node.is("OneHot") || node.is("Loop") ? std::min<size_t>(all.size(), 2) : 0);
}

}  // namespace

DecisiveValues::DecisiveValues(const Model& model) : is_decisive_(model.value_ids()) {
  for_each_node(*model.graph, [&](const Node& node) {
    // What a function does with its operands is not followed.
    if (model.callee(node) || (node.regions().empty() && may_make_indices(node))) add_sources(node);
    for (const Value* operand : deciding_operands(node)) add(operand);
    for (const Region* body : node.regions()) {
      if (node.is("Loop") && !body->outputs().empty()) add(body->outputs()[0]);
    }
  });
  while (!pending_.empty()) {
    const Value& value = *pending_.back();
    pending_.pop_back();
    const bool is_passed_in = !value.producer && !value.initializer && value.region;
    if (const Node* source = is_passed_in ? value.region->parent : value.producer) add_sources(*source);
  }
}

void DecisiveValues::add(const Value* value) {
  if (!value || is_decisive_[value->id]) return;
  is_decisive_[value->id] = true;
  pending_.push_back(value);
}

void DecisiveValues::add_sources(const Node& node) {
  if (has_trait(node, Trait::reads_only_shape)) return;
  for (const Value* input : std::span(node.inputs).first(node.is("CastLike") ? 1 : node.inputs.size()))
    add(input);
  for (const Region* inner : node.regions()) {
    for (const Value* output : inner->outputs()) add(output);
  }
}

}  // namespace shapewright::terms

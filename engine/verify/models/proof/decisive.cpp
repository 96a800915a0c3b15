#include "engine/verify/models/proof/decisive.h"

#include <algorithm>

#include "engine/ops/op.h"

namespace shapewright::proof {
namespace {

constexpr auto kStepwise = std::to_array<std::string_view>(
    {"Ceil", "Floor", "Hardmax", "Mod", "OneHot", "Range", "Round", "Shrink", "Sign", "ThresholdedRelu"});
constexpr auto kProducts = std::to_array<std::string_view>(
    {"Conv", "ConvTranspose", "Einsum", "GRU", "Gemm", "LSTM", "MatMul", "RNN"});

bool decides_by(const Node& node, size_t operand) {
  if (has_trait(node, Trait::reads_only_shape) || !node.regions().empty() ||
      node.op.find("Sequence") != std::string::npos)
    return false;
  if (node.is("Resize") || node.is("Upsample")) return operand > 0;
  const auto is_whole = [](const Value* output) {
    return output && !output->uses.empty() && !is_float(output->type.element);
  };
  return std::ranges::count(kStepwise, node.op) > 0 || std::ranges::any_of(node.outputs, is_whole);
}

/// What the value is computed from, at one step. Within a loop that is more than it need be.
std::vector<const Value*> sources_of(const Value& value) {
  const Node* node = value.producer ? value.producer : value.constant ? nullptr : value.region->parent;
  if (!node || has_trait(*node, Trait::reads_only_shape)) return {};
  std::vector<const Value*> sources(node->inputs.begin(), node->inputs.end());
  for (const Region* region : node->regions())
    std::ranges::copy(region->outputs(), std::back_inserter(sources));
  std::erase(sources, nullptr);
  return sources;
}

void mark_weighed(const Region& region, std::vector<bool>& is_weighed) {
  const auto mark = [&](const Value* value, bool is_product) {
    if (value)
      is_weighed[value->id] = is_product || std::ranges::any_of(sources_of(*value), [&](const Value* source) {
                                return is_weighed[source->id] && is_float(source->type.element);
                              });
  };
  for (const Value* input : region.inputs) mark(input, false);
  for (const Node* node : region.nodes) {
    for (const Region* inner : node->regions()) mark_weighed(*inner, is_weighed);
    for (const Value* output : node->outputs) mark(output, std::ranges::count(kProducts, node->op) > 0);
  }
}

}  // namespace

std::vector<bool> decisive_values(const Model& model) {
  std::vector<bool> is_weighed(model.value_ids());
  mark_weighed(*model.graph, is_weighed);
  std::vector<bool> is_decisive(model.value_ids());
  std::vector<const Value*> pending;
  const auto add = [&](const Value* value) {
    if (!value || is_weighed[value->id] || is_decisive[value->id] || !is_float(value->type.element)) return;
    is_decisive[value->id] = true;
    pending.push_back(value);
  };
  for_each_node(*model.graph, [&](const Node& node) {
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      if (decides_by(node, at)) add(node.inputs[at]);
    }
  });
  while (!pending.empty()) {
    const std::vector<const Value*> sources = sources_of(*pending.back());
    pending.pop_back();
    std::ranges::for_each(sources, add);
  }
  return is_decisive;
}

}  // namespace shapewright::proof

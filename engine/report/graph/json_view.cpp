#include "engine/report/json_list.h"
#include "engine/report/views.h"
#include "solver/expr/spelled.h"

namespace shapewright::dump {
namespace {

Json size_json(Expr size) {
  return size.is_constant() ? Json(size.offset()) : Json(to_string(spelled(size)));
}

/// Only integers are listed: a float that is followed is a fraction with a note on its rounding.
Json contents_json(const TensorView& tensor) {
  if (!tensor.contents || is_float(tensor.type.element)) return nullptr;
  return list_of(*tensor.contents, [](const Element& element) {
    return element.known() ? size_json(element.numerator) : Json();
  });
}

Json tensor_json(const TensorView* tensor) {
  if (!tensor) return nullptr;
  return {{"name", tensor->name},
          {"type", to_string(tensor->type)},
          {"shape", tensor->type.shape ? list_of(*tensor->type.shape, size_json) : Json()},
          {"constant", tensor->is_constant},
          {"contents", contents_json(*tensor)}};
}

Json attribute_json(const AttributeView& attribute) {
  return std::visit(
      [&]<class T>(const T& data) -> Json {
        if constexpr (std::is_same_v<T, std::vector<Expr>>) {
          return list_of(data, size_json);
        } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string> ||
                             std::is_same_v<T, std::vector<int64_t>> ||
                             std::is_same_v<T, std::vector<float>> ||
                             std::is_same_v<T, std::vector<std::string>>) {
          return data;
        } else {
          return {{"summary", text_of(attribute.text)}};
        }
      },
      attribute.data);
}

Json region_json(const RegionView& region);

Json node_json(const NodeView* node) {
  Json json{{"name", node->name},
            {"op", node->op},
            {"domain", node->domain},
            {"inputs", list_of(node->inputs, tensor_json)},
            {"outputs", list_of(node->outputs, tensor_json)},
            {"attributes", Json::object()},
            {"regions", list_of(node->regions, region_json)}};
  for (const AttributeView& attribute : node->attributes)
    json["attributes"][attribute.name] = attribute_json(attribute);
  if (const Phrase cuts = slice_notation(*node); !cuts.empty()) json["cuts"] = text_of(cuts);
  return json;
}

Json region_json(const RegionView& region) {
  return {{"name", region.name},
          {"inputs", list_of(region.inputs, tensor_json)},
          {"nodes", list_of(region.nodes, node_json)},
          {"outputs", list_of(region.outputs, tensor_json)}};
}

Json claim_json(const Claim& claim) {
  const auto fact_json = [](const GivenFact& fact) {
    return Json{{"fact", to_string(fact.condition)}, {"from", fact.origin}};
  };
  return {{"about", claim.about},
          {"condition", to_string(claim.condition)},
          {"by", to_string(claim.rung)},
          {"facts", list_of(claim.facts, fact_json)}};
}

Json step_json(const StepView* view) {
  const auto result_name = [](const NodeView* node) { return node->outputs[0]->name; };
  return {{"step", view->number},
          {"rule", view->step->name},
          {"proved", view->step->is_proved},
          {"grade", view->step->is_proved ? Json(view->step->is_rounding ? "rounding" : "exact") : Json()},
          {"before", list_of(view->before, node_json)},
          {"after", list_of(view->after, node_json)},
          {"kept", list_of(view->kept, result_name)},
          {"unused", list_of(view->unused, result_name)},
          {"claims", list_of(view->claims, claim_json)}};
}

Json miss_json(const NearMiss* miss) {
  return {{"rule", miss->rule},
          {"reason", miss->reason},
          {"condition", miss->condition ? Json(to_string(*miss->condition)) : Json()},
          {"counterexample", miss->counterexample.empty() ? Json() : Json(miss->counterexample)}};
}

Json answer_json(const WhyNot& answer) {
  const SliceFate* slice = answer.slice;
  return {{"node", node_json(answer.node)},
          {"gone", answer.is_gone},
          {"slice", slice ? Json{{"kind", to_string(slice->kind)}, {"reason", slice->reason}} : Json()},
          {"steps", list_of(answer.steps, [](const StepView* view) { return view->number; })},
          {"near_misses", list_of(answer.near_misses, miss_json)}};
}

}  // namespace

std::string graph_json(std::span<const RegionView> graphs) {
  return printed(
      1, {{"graph", region_json(graphs.front())}, {"functions", list_of(graphs.subspan(1), region_json)}});
}

std::string steps_json(std::span<const StepView* const> steps) {
  return printed(1, {{"steps", list_of(steps, step_json)}});
}

std::string why_not_json(std::span<const WhyNot> answers) {
  return printed(1, {{"nodes", list_of(answers, answer_json)}});
}

}  // namespace shapewright::dump

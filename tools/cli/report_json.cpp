#include <nlohmann/json.hpp>

#include "solver/expr/spelled.h"
#include "tools/cli/report.h"

namespace shapewright {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(Expr e) { return e.is_constant() ? Json(e.offset()) : Json(to_string(spelled(e))); }

Json json_of(const Report::Tensor& tensor) {
  const Type& type = tensor.value->type;
  Json shape = type.shape ? Json::array() : Json();
  for (const Expr dim : type.shape.value_or(Shape{})) shape.push_back(json_of(dim));
  return {{"name", tensor.value->name},
          {"type", to_string(type)},
          {"shape", shape},
          {"input", tensor.is_input},
          {"output", tensor.is_output}};
}

Json json_of(const Report::Condition& entry) { return {{"fact", entry.fact}, {"from", entry.origin}}; }

Json json_of(const Report::FreshSymbol& symbol) {
  return {{"name", symbol.name}, {"kind", symbol.kind}, {"reason", symbol.reason}};
}

Json json_of(const Report::Gap& gap) {
  return {{"node", gap.node}, {"reason", gap.reason}, {"unranked", gap.unranked}};
}

Json json_of(const Census& census) {
  return {{"nodes", census.nodes}, {"slices", census.slices}, {"dynamic_slices", census.dynamic_slices}};
}

Json json_of(const DynamicSlice& slice) {
  return {{"node", slice.node},
          {"slice", slice.notation},
          {"kind", slice.run_time ? "run-time" : "symbolic"},
          {"reason", slice.reason}};
}

Json json_of(const Offer& offer) {
  return {{"assume", to_string(offer.assumption)},
          {"slices", offer.slices},
          {"reshapes", offer.reshapes},
          {"checks", offer.checks}};
}

Json json_of(const KeptCheck& check) { return {{"node", check.node}, {"fact", json_of(check.condition)}}; }

Json json_of(const DimensionStory& story) {
  Json json{{"size", json_of(story.size)},
            {"sources", Json::array()},
            {"examples", Json::array()},
            {"static_if", nullptr}};
  for (const auto& [size, source] : story.steps)
    json["sources"].push_back({{"size", json_of(size)}, {"from", source}});
  for (const auto& [sizes, value] : story.examples) {
    Json at;
    for (const auto& [symbol, size] : sizes.entries()) at[symbol->name] = size;
    json["examples"].push_back({{"at", at}, {"size", value}});
  }
  if (story.offer)
    json["static_if"] = {{"assume", to_string(story.offer->condition)}, {"size", story.offer->value}};
  return json;
}

template <class T>
Json list_of(const std::vector<T>& entries) {
  Json list = Json::array();
  for (const T& entry : entries) list.push_back(json_of(entry));
  return list;
}

/// In ASCII, so that no name can speak to a terminal. A name that is not UTF-8 has its stray bytes replaced.
std::string printed(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_json(const std::vector<Explanation>& explanations) {
  Json json = Json::array();
  for (const auto& [value, dimensions, why_no_rank] : explanations) {
    json.push_back({{"name", value->name},
                    {"type", to_string(value->type)},
                    {"dimensions", list_of(dimensions)},
                    {"why_no_rank", why_no_rank.empty() ? Json() : Json(why_no_rank)}});
  }
  return printed(json);
}

std::string to_json(const Report& report) {
  Json json;
  if (const Optimization* result = report.optimization) {
    json["before"] = json_of(result->before);
    json["after"] = json_of(result->after);
    json["steps"] = Json::object();
    for (const auto& [name, count] : result->steps) json["steps"][name] = count;
    json["checked"] = report.checked.same;
    json["checked_refusals"] = report.checked.refused;
    json["dynamic_slices"] = list_of(result->dynamic_slices);
    json["offers"] = list_of(result->offers.assumptions);
    json["trust_names"] = result->offers.names ? json_of(*result->offers.names) : Json();
    if (result->offers.names) json["trust_names"].erase("assume");
    json["kept_checks"] = list_of(result->kept_checks);
  }
  json["dimensions"] = {{"constant", report.dimensions.constant},
                        {"symbolic", report.dimensions.symbolic},
                        {"fresh", report.dimensions.fresh},
                        {"unranked_tensors", report.dimensions.unranked}};
  json["requires"] = list_of(report.requirements);
  json["other_facts"] = list_of(report.other_facts);
  json["fresh_sizes"] = list_of(report.fresh_symbols);
  json["stops"] = list_of(report.gaps);
  for (size_t rung = 0; rung < kRungs; ++rung)
    json["prover"][to_string(static_cast<Rung>(rung))] = report.answers[rung];
  json["tensors"] = list_of(report.tensors);
  return printed(json);
}

}  // namespace shapewright

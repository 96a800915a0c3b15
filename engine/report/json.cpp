// Reports and explanations as JSON, with the keys that the manual lists.
#include "engine/report/json_list.h"
#include "shapewright/explain.h"
#include "shapewright/targets.h"

namespace sw {
namespace {

using namespace shapewright::dump;

Json size_json(const ShownSize& size) {
  return std::visit([](const auto& held) { return Json(held); }, size);
}

Json tensor_json(const Report::TensorType& tensor) {
  return {{"name", tensor.name},
          {"type", tensor.type},
          {"shape", tensor.shape ? list_of(*tensor.shape, size_json) : Json()},
          {"input", tensor.is_input},
          {"output", tensor.is_output}};
}

Json fact_json(const Report::Fact& entry) { return {{"fact", entry.fact}, {"from", entry.origin}}; }

Json census_json(const Report::Census& census) {
  return {{"nodes", census.nodes}, {"slices", census.slices}, {"dynamic_slices", census.dynamic_slices}};
}

Json offer_json(const Report::Offer& offer) {
  Json json{{"assume", offer.assumption},
            {"slices", offer.slices},
            {"reshapes", offer.reshapes},
            {"checks", offer.checks},
            {"ranks", offer.ranks}};
  if (offer.assumption.empty()) json.erase("assume");
  return json;
}

Json target_json(const Target& target) {
  return {{"target", target.name},
          {"describes", target.describes},
          {"tested", target.is_tested},
          {"falls_back", target.falls_back}};
}

Json refusal_json(const Report::Refusal& refusal) {
  return {{"node", refusal.node},
          {"reason", refusal.reason},
          {"fix_inputs", refusal.fix_inputs},
          {"assume", refusal.assume.empty() ? Json() : Json(refusal.assume)}};
}

void add_changes(const Report& report, Json& json) {
  json["before"] = census_json(report.before);
  json["after"] = census_json(report.after);
  json["ops"] = report.ops;
  const auto bytes = [](std::optional<uint64_t> size) { return size ? Json(*size) : Json(); };
  json["bytes"] = {{"before", bytes(report.bytes_before)}, {"after", bytes(report.bytes_after)}};
  json["steps"] = report.steps;
  json["proved"] = report.checked.proved.empty() ? Json() : Json(report.checked.proved);
  json["checked"] = report.checked.same;
  json["checked_refusals"] = report.checked.refused;
  json["dynamic_slices"] = list_of(report.still_dynamic, [](const Report::StillDynamic& slice) {
    return Json{{"node", slice.node},
                {"slice", slice.slice},
                {"kind", slice.run_time ? "run-time" : "symbolic"},
                {"reason", slice.reason}};
  });
  json["target"] = report.target.empty() ? Json() : Json(report.target);
  json["refusals"] = list_of(report.refusals, refusal_json);
  json["offers"] = list_of(report.offers, offer_json);
  json["trust_names"] = report.trust_names ? offer_json(*report.trust_names) : Json();
  json["kept_checks"] = list_of(report.kept_checks, [](const Report::KeptCheck& check) {
    return Json{{"node", check.node}, {"fact", check.fact == "0" ? Json(0) : Json(check.fact)}};
  });
}

Json dimension_json(const Explanation::Dimension& dimension) {
  const auto source = [](const Explanation::Source& step) {
    return Json{{"size", size_json(step.size)}, {"from", step.origin}};
  };
  const auto example = [](const Explanation::Example& one) {
    Json at;
    for (const auto& [name, size] : one.at) at[name] = size;
    return Json{{"at", at}, {"size", one.size}};
  };
  const auto& offer = dimension.static_if;
  return {{"size", size_json(dimension.size)},
          {"sources", list_of(dimension.sources, source)},
          {"examples", list_of(dimension.examples, example)},
          {"static_if", offer ? Json{{"assume", offer->assume}, {"size", offer->size}} : Json()}};
}

}  // namespace

std::string to_json(const std::vector<Explanation>& explanations) {
  return printed(2, list_of(explanations, [](const Explanation& tensor) {
                   return Json{
                       {"name", tensor.name},
                       {"type", tensor.type},
                       {"dimensions", list_of(tensor.dimensions, dimension_json)},
                       {"why_no_rank", tensor.why_no_rank.empty() ? Json() : Json(tensor.why_no_rank)}};
                 }));
}

std::string to_json(const std::vector<Target>& targets) { return printed(2, list_of(targets, target_json)); }

std::string to_json(const std::vector<TargetCheck>& checks) {
  return printed(2, list_of(checks, [](const TargetCheck& check) {
                   Json json = target_json(check.target);
                   json["refusals"] = list_of(check.refusals, refusal_json);
                   json["after_optimize"] = list_of(check.after_optimize, refusal_json);
                   return json;
                 }));
}

std::string to_json(const Report& report) {
  Json json;
  if (report.is_of_optimize) add_changes(report, json);
  json["warnings"] = report.warnings;
  json["dimensions"] = {{"constant", report.dimensions.constant},
                        {"symbolic", report.dimensions.symbolic},
                        {"fresh", report.dimensions.fresh},
                        {"unranked_tensors", report.dimensions.unranked_tensors}};
  json["requires"] = list_of(report.requirements, fact_json);
  json["other_facts"] = list_of(report.other_facts, fact_json);
  json["fresh_sizes"] = list_of(report.fresh_sizes, [](const Report::FreshSize& size) {
    return Json{{"name", size.name}, {"kind", size.kind}, {"reason", size.reason}};
  });
  json["stops"] = list_of(report.stops, [](const Report::Stop& stop) {
    return Json{{"node", stop.node}, {"reason", stop.reason}, {"unranked", stop.unranked}};
  });
  for (const auto& [method, answers] : report.prover) json["prover"][method] = answers;
  json["tensors"] = list_of(report.tensors, tensor_json);
  return printed(2, json);
}

}  // namespace sw

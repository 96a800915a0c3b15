#include "engine/report/verdict_page.h"

#include "engine/ir/error.h"
#include "engine/ir/values.h"
#include "engine/report/graph/page_tables.h"

namespace shapewright::dump {
namespace {

using Ids = std::unordered_map<std::string_view, uint32_t>;

Ids ids_by_name(const Model& model) {
  Ids ids;
  for_each_value(*model.graph, [&](const Value& value) { ids.emplace(value.name, value.id); });
  ids.erase("");
  return ids;
}

/// From the ids of the second model to those of the first, one to one.
std::unordered_map<uint32_t, uint32_t> shared_ids(Ids first, Ids second, const NamePairs& partners) {
  std::unordered_map<uint32_t, uint32_t> shared;
  for (const auto& [a, b] : partners) {
    if (!first.contains(a) || !second.contains(b)) continue;
    shared.emplace(second.extract(b).mapped(), first.extract(a).mapped());
  }
  for (const auto& [name, id] : second) {
    if (first.contains(name)) shared.emplace(id, first.at(name));
  }
  return shared;
}

std::string title_of(const Compared& side) {
  return side.path.empty() ? "a model in memory"
                           : printable(std::filesystem::path(side.path).filename().string());
}

}  // namespace

std::string verdict_html(const sw::Verification& found, const Compared& first, const Compared& second,
                         const NamePairs& partners) {
  const Ids first_ids = ids_by_name(first.model);
  const Ids second_ids = ids_by_name(second.model);
  const auto shared = shared_ids(first_ids, second_ids, partners);
  const auto offset = static_cast<uint32_t>(first.model.value_ids());
  std::string place = "tensor";
  if (!partners.empty() && first_ids.contains(partners[0].first)) {
    place += "/" + std::to_string(first_ids.at(partners[0].first));
  } else if (!partners.empty() && second_ids.contains(partners[0].second)) {
    const uint32_t id = second_ids.at(partners[0].second);
    place += "/" + std::to_string(shared.contains(id) ? shared.at(id) : id + offset);
  }
  const std::array titles{title_of(first), title_of(second)};
  Json data{{"title", titles[0] + " and " + titles[1]}, {"place", place}};
  data["verdict"] = {{"text", to_text(found)},
                     {"titles", Json::array({"First: " + titles[0], "Second: " + titles[1]})}};
  for (const char* table : {"rules", "steps", "misses", "slices", "requires", "offers"})
    data[table] = Json::array();
  PageTables tables;
  std::array<Catalog, 2> catalogs;
  tables.turn_to(first.analysis);
  data["original"] = tables.region(catalogs[0].add_graph(*first.model.graph));
  tables.turn_to(second.analysis, offset, shared);
  data["result"] = tables.region(catalogs[1].add_graph(*second.model.graph));
  return std::move(tables).page(std::move(data));
}

}  // namespace shapewright::dump

// The page of a run of the optimizer.
#include <filesystem>

#include "engine/analysis/facts/requirements.h"
#include "engine/report/graph/page_tables.h"
#include "engine/report/views.h"

namespace shapewright::dump {
namespace {

class StoryPage : PageTables {
 public:
  explicit StoryPage(const Story& story) : story_(story), analysis_(*story.run->analysis) {}

  std::string build(const sw::Report& report, const std::string& path, const std::string& place) && {
    const Optimization& run = *story_.run;
    Json data{{"title", printable(std::filesystem::path(path).filename().string())}, {"place", place}};
    data.get_ref<Json::object_t&>().reserve(32);  // growing would copy all that it holds
    turn_to(&analysis_);
    data["original"] = region(story_.original);
    data["result"] = region(story_.result);
    data["counts"] = list_of(std::array{run.before, run.after}, [](const Census& census) {
      return Json{census.nodes, census.slices, census.dynamic_slices};
    });
    data["dimensions"] = {report.dimensions.constant, report.dimensions.symbolic, report.dimensions.fresh};
    data["requires"] = list_of(shown_requirements(analysis_), [&](const Requirement& requirement) {
      return Json{size(requirement.condition), visible(requirement.origin)};
    });
    data["otherFacts"] = list_of(report.other_facts, [](const sw::Report::Fact& entry) {
      return Json::array({visible(entry.fact), visible(entry.origin)});
    });
    data["stops"] = list_of(report.stops, [](const sw::Report::Stop& gap) {
      return Json::array({gap.node, visible(gap.reason)});
    });
    data["offers"] = list_of(run.offers.assumptions, [&](const Offer& offer) {
      return Json{size(offer.assumption), offer.slices, offer.reshapes, offer.checks, offer.ranks};
    });
    data["slices"] = list_of(story_.slices, [&](const SliceFate& fate) {
      return Json{node(fate.before), node(fate.after), to_string(fate.kind_before), to_string(fate.kind),
                  visible(fate.reason)};
    });
    data["steps"] = list_of(story_.steps, [&](const StepView& view) { return step(view); });
    data["misses"] = list_of(story_.near_misses, [&](const NearMiss& miss) {
      return Json{miss.node, rule(miss.rule, true), word(visible(miss.reason)),
                  miss.condition ? Json(size(*miss.condition)) : Json(), word(visible(miss.counterexample))};
    });
    data["rules"] = std::move(rules_.rows);
    return std::move(*this).page(std::move(data));
  }

 private:
  size_t rule(const std::string& name, bool is_proved) {
    return rules_.number(name, [&] {
      const auto found = std::ranges::find(story_.rules, name, &Rule::name);
      const bool is_rounding = found != story_.rules.end() && found->is_rounding;
      return Json{visible(name), is_proved, visible(definition_of(story_.rules, name)), is_rounding};
    });
  }

  Json picture(const Picture& view) {
    Json row = Json::array({view.left_out});
    for (const auto& [drawn, mark] : view.nodes) {
      row.push_back(node(drawn));
      row.push_back(static_cast<int>(mark));
    }
    return row;
  }

  Json step(const StepView& view) {
    const auto fact = [&](const GivenFact& given) {
      return Json{size(given.condition), word(visible(given.origin))};
    };
    const auto claim = [&](const Claim& made) {
      return Json{size(made.condition), word(to_string(made.rung)), list_of(made.facts, fact),
                  word(visible(made.about))};
    };
    return Json::array({rule(view.step->name, view.step->is_proved), nodes(view.before), nodes(view.after),
                        nodes(view.unused), picture(view.picture_before), picture(view.picture_after),
                        list_of(view.claims, claim), view.number, nodes(view.kept)});
  }

  const Story& story_;
  const Analysis& analysis_;
  Table<std::string> rules_;
};

}  // namespace

std::string report_html(const Story& story, const sw::Report& report, const std::string& path,
                        const std::string& place) {
  return StoryPage(story).build(report, path, place);
}

}  // namespace shapewright::dump

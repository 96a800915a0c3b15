#include "engine/report/views.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/formats/text/text.h"

namespace shapewright::dump {
namespace {

using sw::DumpOptions;
using Steps = std::vector<const StepView*>;

std::string drawn(const Dot& dot, const std::string& format) {
  return format == "svg" ? draw_svg(dot) : dot.text;
}

/// What the nodes around a tensor make, in the original or in the result.
TensorIds tensors_around(Story& story, const std::string& name, size_t depth) {
  const TensorIds centre =
      find_tensors(std::array<const RegionView*, 2>{&story.original, &story.result}, name);
  TensorIds tensors = centre;
  for (const RegionView* graph : {&story.original, &story.result}) {
    for (const NodeView* node : all_nodes(cut_around(story.catalog, *graph, centre, depth))) {
      for (const TensorView* output : node->outputs) tensors.insert(output->id);
    }
  }
  return tensors;
}

Steps chosen_steps(const DumpOptions& options, Story& story) {
  for (const std::string& name : options.rule) {
    if (definition_of(story.rules, name).empty())
      throw Error(fmt::format("--rule: there is no rule or pass named '{}'; 'rules list' names them",
                              printable(name)));
  }
  if (options.step && std::ranges::count(story.steps, *options.step, &StepView::number) == 0) {
    throw Error(
        fmt::format("--step: there is no step '{}'; {}", printable(*options.step),
                    story.steps.empty() ? "the run has none" : "the last is " + story.steps.back().number));
  }
  std::unordered_set<const StepView*> near;
  for (const uint32_t tensor :
       options.around ? tensors_around(story, *options.around, options.depth) : TensorIds{}) {
    for (const StepView* view : story.steps_of(tensor)) near.insert(view);
  }
  Steps steps;
  for (const StepView& view : story.steps) {
    if ((options.rule.empty() || std::ranges::count(options.rule, view.step->name) > 0) &&
        (!options.step || options.step == view.number) && (!options.around || near.contains(&view)))
      steps.push_back(&view);
  }
  return steps;
}

/// The page holds everything, so a filter only says where it opens.
std::string place_in_page(const DumpOptions& options, Story& story) {
  const Steps steps = chosen_steps(options, story);
  if (const auto& name = options.why_not ? options.why_not : options.around)
    return fmt::format("tensor/{}", std::ranges::min(tensors_around(story, *name, 0)));
  return (options.rewrites || !options.rule.empty() || options.step) && !steps.empty()
             ? fmt::format("step/{}", steps[0]->number)
             : "";
}

}  // namespace

std::string graph_view(const DumpOptions& options, const Model& model) {
  const std::string format = dump_format(options);
  if (format == "text" && !options.around) {
    const bool brief = options.brief;
    return visible(
        print_text(model, {.elide_weights = brief, .show_contents = true, .inline_constants = brief}));
  }
  Catalog catalog;
  std::vector<RegionView> graphs{catalog.add_graph(*model.graph, model.graph->name)};
  TensorIds centre;
  if (options.around) {
    centre = find_tensors(std::array<const RegionView*, 1>{graphs.data()}, *options.around);
    graphs[0] = cut_around(catalog, graphs[0], centre, options.depth);
  } else {
    for (const Function& function : model.functions)
      graphs.push_back(catalog.add_graph(*function.body, function.name));
  }
  if (format == "text") return visible(graph_text(graphs[0]));
  return format == "json" ? graph_json(graphs) : drawn(graph_dot(graphs, centre), format);
}

std::string story_view(const DumpOptions& options, Story& story, const sw::Report& report,
                       const std::string& path) {
  const std::string format = dump_format(options);
  if (format == "html") return report_html(story, report, path, place_in_page(options, story));
  if (options.why_not) {
    const std::vector<WhyNot> answers = why_not(story, *options.why_not);
    return format == "json" ? why_not_json(answers) : why_not_text(answers);
  }
  const Steps steps = chosen_steps(options, story);
  if (format == "text") return steps_text(steps);
  return format == "json" ? steps_json(steps) : drawn(steps_dot(steps), format);
}

}  // namespace shapewright::dump

#include "tools/cli/dump_command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

#include "engine/formats/files/output_file.h"
#include "engine/formats/text/text.h"
#include "tools/cli/command_files.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/terminal.h"
#include "engine/report/graph/dot_view.h"
#include "engine/report/graph/html_view.h"
#include "engine/report/graph/json_view.h"
#include "engine/report/graph/text_view.h"

namespace shapewright {
namespace {

using namespace dump;
using Steps = std::vector<const StepView*>;

FileFormat file_format(const DumpFlags& flags) {
  const std::string format = dump_format(flags);
  if (format == "json") return FileFormat::json;
  if (format == "dot") return FileFormat::dot;
  if (format == "svg") return FileFormat::svg;
  if (format == "html") return FileFormat::html;
  const bool reads_back = !flags.around && !flags.brief && !shows_rewrites(flags);
  return reads_back ? FileFormat::text_form : FileFormat::plain_text;
}

void check_output(const DumpFlags& flags, const Model& model) {
  CommandFiles files(model);
  for (const std::string& path : flags.rewrite.rule_files) files.reads(path, "--rules");
  files.writes(flags.output, "--output", file_format(flags));
}

void deliver(const DumpFlags& flags, const std::string& bytes, Highlight highlight) {
  if (!flags.output.empty() && !is_standard_output(flags.output)) return write_file(flags.output, bytes);
  print_to(stdout, bytes, dump_format(flags) == "text" ? highlight : Highlight::none);
}

std::string drawn(const Dot& dot, const std::string& format) {
  return format == "svg" ? draw_svg(dot) : dot.text;
}

std::string graph_view(const DumpFlags& flags, const Model& model) {
  const std::string format = dump_format(flags);
  if (format == "text" && !flags.around) {
    const bool brief = flags.brief || (flags.output.empty() && isatty(STDOUT_FILENO) != 0);
    return visible(
        print_text(model, {.elide_weights = brief, .show_contents = true, .inline_constants = brief}));
  }
  Catalog catalog;
  std::vector<RegionView> graphs{catalog.add_graph(*model.graph, model.graph->name)};
  TensorIds centre;
  if (flags.around) {
    centre = find_tensors(std::array<const RegionView*, 1>{graphs.data()}, *flags.around);
    graphs[0] = cut_around(catalog, graphs[0], centre, flags.depth);
  } else {
    for (const Function& function : model.functions)
      graphs.push_back(catalog.add_graph(*function.body, function.name));
  }
  if (format == "text") return graph_text(graphs[0]);
  return format == "json" ? graph_json(graphs) : drawn(graph_dot(graphs, centre), format);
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

Steps chosen_steps(const DumpFlags& flags, Story& story) {
  for (const std::string& name : flags.only_rules) {
    if (definition_of(story.rules, name).empty())
      throw Error(fmt::format("--rule: there is no rule or pass named '{}'; 'rules list' names them",
                              printable(name)));
  }
  if (flags.step && std::ranges::count(story.steps, *flags.step, &StepView::number) == 0) {
    throw Error(
        fmt::format("--step: there is no step '{}'; {}", printable(*flags.step),
                    story.steps.empty() ? "the run has none" : "the last is " + story.steps.back().number));
  }
  std::unordered_set<const StepView*> near;
  for (const uint32_t tensor :
       flags.around ? tensors_around(story, *flags.around, flags.depth) : TensorIds{}) {
    for (const StepView* view : story.steps_of(tensor)) near.insert(view);
  }
  Steps steps;
  for (const StepView& view : story.steps) {
    if ((flags.only_rules.empty() || std::ranges::count(flags.only_rules, view.step->name) > 0) &&
        (!flags.step || flags.step == view.number) && (!flags.around || near.contains(&view)))
      steps.push_back(&view);
  }
  return steps;
}

/// The page holds everything, so a filter only says where it opens.
std::string place_in_page(const DumpFlags& flags, Story& story) {
  const Steps steps = chosen_steps(flags, story);
  if (const auto& name = flags.why_not ? flags.why_not : flags.around)
    return fmt::format("tensor/{}", std::ranges::min(tensors_around(story, *name, 0)));
  return flags.rewrites && !steps.empty() ? fmt::format("step/{}", steps[0]->number) : "";
}

std::string story_view(const DumpFlags& flags, Story& story) {
  const std::string format = dump_format(flags);
  if (format == "html") return report_html(story, flags.input, place_in_page(flags, story));
  if (flags.why_not) {
    const std::vector<WhyNot> answers = why_not(story, *flags.why_not);
    return format == "json" ? why_not_json(answers) : why_not_text(answers);
  }
  const Steps steps = chosen_steps(flags, story);
  if (format == "text") return steps_text(steps);
  return format == "json" ? steps_json(steps) : drawn(steps_dot(steps), format);
}

}  // namespace

std::string dump_format(const DumpFlags& flags) {
  if (flags.json) return "json";
  if (!flags.format.empty()) return boost::to_lower_copy(flags.format);
  const std::string extension =
      boost::to_lower_copy(std::filesystem::path(flags.output).extension().string());
  if (extension == ".gv") return "dot";
  if (extension == ".htm") return "html";
  const bool is_format =
      extension == ".json" || extension == ".dot" || extension == ".svg" || extension == ".html";
  return is_format ? extension.substr(1) : "text";
}

bool shows_rewrites(const DumpFlags& flags) {
  return flags.rewrites || flags.why_not || dump_format(flags) == "html";
}

void dump_command(const DumpFlags& flags) {
  std::string bytes;
  if (!shows_rewrites(flags)) {
    const OpenModel open(flags);
    check_output(flags, *open.model);
    annotate_and_warn(*open.analysis, flags.input);
    in_file(flags.input, [&] { bytes = graph_view(flags, *open.model); });
    return deliver(flags, bytes, Highlight::graph);
  }
  const std::unique_ptr<Model> model = read_input(flags);
  check_output(flags, *model);
  const std::vector<Rule> own_rules = load_rule_files(flags.rewrite);
  OptimizeOptions options = optimize_options(flags.rewrite, own_rules);
  options.analysis = flags.analysis;
  Story story;
  story.listen(options);
  in_file(flags.input, [&] {
    const ProgressBar bar;
    options.analysis = bar.watching(options.analysis);
    const Optimization run = optimize(*model, options);
    story.finish(run);
    bytes = story_view(flags, story);
  });
  deliver(flags, bytes, Highlight::report);
}

}  // namespace shapewright

// The views of a graph and of a run, in each format, and the choice of the one that the options ask for.
#pragma once

#include "engine/report/steps/story.h"
#include "shapewright/dump.h"

namespace shapewright::dump {

/// Both throw Error for a name that names nothing. `model` is annotated, and `path` is that of its file.
std::string graph_view(const sw::DumpOptions& options, const Model& model);
std::string story_view(const sw::DumpOptions& options, Story& story, const sw::Report& report,
                       const std::string& path);

// As lines of text. A node's line is the one of the text form, with constants in place.
std::string graph_text(const RegionView& graph);
std::string steps_text(std::span<const StepView* const> steps);
std::string why_not_text(std::span<const WhyNot> answers);
/// `'length >= 1' on axis 1: seq >= 1, by intervals`
std::string claim_text(const Claim& claim);

// As JSON, with the keys that docs/dump.md lists.
/// The first region is the main graph, and the rest are functions.
std::string graph_json(std::span<const RegionView> graphs);
std::string steps_json(std::span<const StepView* const> steps);
std::string why_not_json(std::span<const WhyNot> answers);

/// A view in Graphviz's language.
struct Dot {
  std::string text;
  size_t nodes = 0;
};

/// The first region is the main graph, and the rest are functions. What makes `centre` stands out.
Dot graph_dot(std::span<const RegionView> graphs, const TensorIds& centre);
/// Each step's neighbourhood before and after.
Dot steps_dot(std::span<const StepView* const> steps);

/// Runs `dot`. Throws Error if it is missing or fails, and at once for a graph that it would take minutes on.
std::string draw_svg(const Dot& dot);

/// The report as one page that needs nothing else: the files of page/, and the story as tables of JSON.
/// `path` is the model's. `place` is where the page opens, as page/app.js spells it: `step/12`, `tensor/7`,
/// or nothing.
std::string report_html(const Story& story, const sw::Report& report, const std::string& path,
                        const std::string& place = "");

}  // namespace shapewright::dump

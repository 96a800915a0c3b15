// The views in Graphviz's language, and drawn by it.
#pragma once

#include "engine/report/graph/neighbourhood.h"
#include "engine/report/steps/replay.h"

namespace shapewright::dump {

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

}  // namespace shapewright::dump

// Chooses the rules for one axis. TOSA's amounts are attributes, so each must be proved constant.
#pragma once

#include <array>

#include "engine/formats/tosa/slices/slice_rules.h"
#include "shapewright/graph.h"

namespace shapewright::convert {

/// The facts of a graph, and one more that is only supposed.
struct Facts {
  bool prove(const sw::Dim& claim) const { return static_cast<bool>(graph.prove(!supposed || claim)); }
  /// The one value that `size` has under them, or else `size`.
  sw::Dim settled(const sw::Dim& size) const;

  sw::Graph graph;
  sw::Dim supposed = 1;
};

/// Every axis goes through the same stages, so that one op can serve all. Most moves are `none`.
inline constexpr std::array kStages{Move::slice,   Move::reverse, Move::slice,
                                    Move::reverse, Move::pad,     Move::pick};
struct AxisPlan {
  std::array<Move, kStages.size()> moves;
  std::array<sw::Dim, kStages.size()> extents;  // after each
};

std::optional<AxisPlan> plan_axis(const Facts& facts, const Picking& picking);

/// A fact under which there would be a plan.
std::optional<std::string> enabling_fact(const sw::Graph& graph, const Picking& picking);

}  // namespace shapewright::convert

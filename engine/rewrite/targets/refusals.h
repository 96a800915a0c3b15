// What a target would not take of a model, and what would cure it.
#pragma once

#include "engine/rewrite/targets/limits.h"

namespace shapewright {

struct Refusal {
  std::string node;
  std::string reason;
  /// The inputs whose sizes, if `--shape` fixed them, would cure it. Empty if that would not.
  std::vector<std::string> inputs = {};
  /// A fact that would cure it, or empty.
  std::string assumption = {};
};

/// One for each node that breaks a limit, in the order of the graph.
std::vector<Refusal> find_refusals(Analysis& analysis, const Target& target);

/// Input axes that are proved equal get the name of the first, as an importer knows only names.
void name_equal_axes_alike(const Analysis& analysis);
/// Writes the annotations of an annotated model as the target can digest them, or without one as most can.
void fit_annotations(const Model& model, const std::optional<Target>& target);

}  // namespace shapewright

// Target profiles: which back ends are described, and what one of them would not take of a graph. To rewrite
// a graph for one, set `OptimizeOptions::target`.
#pragma once

#include "shapewright/report.h"

namespace sw {

struct Target {
  std::string name;
  /// The back end and its version.
  std::string describes;
  /// Whether the profile was held to the back end itself, and not only to its documents.
  bool is_tested = false;
  /// Whether a node that it does not take runs on the CPU. If not, the model is refused.
  bool falls_back = false;
};

struct TargetCheck {
  Target target;
  /// Of the graph as it is.
  std::vector<Report::Refusal> refusals = {};
  /// Of what `optimize` makes of it for this target.
  std::vector<Report::Refusal> after_optimize = {};
};

/// The built-in profiles.
SW_API std::vector<Target> list_targets();

/// Each of `targets` is the name of a built-in profile or the path of a file. None means all built-in ones.
SW_API std::vector<TargetCheck> check_targets(const Graph& graph,
                                              const std::vector<std::string>& targets = {},
                                              const Progress& progress = {});

SW_API std::string to_text(const std::vector<Target>& targets);
SW_API std::string to_json(const std::vector<Target>& targets);
/// With more than one target, the lists are cut.
SW_API std::string to_text(const std::vector<TargetCheck>& checks);
SW_API std::string to_json(const std::vector<TargetCheck>& checks);

}  // namespace sw

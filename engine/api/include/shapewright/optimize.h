// The main job: hand a graph over, and take back one with static slices and fewer nodes.
#pragma once

#include "shapewright/graph.h"

namespace sw {

struct OptimizeOptions {
  /// No node whose success taught a fact is changed or removed, even where others demand the same.
  bool keep_checks = false;
  /// A slice whose bounds follow from the inputs' sizes becomes a "shapewright.StaticSlice", with no nodes
  /// to compute them. For a back end of your own: other runtimes do not know that op.
  bool static_slices = false;
  /// The names of tensors that stay, as if they were outputs.
  std::vector<std::string> keep = {};
  /// The names of rules and native passes that are not to run.
  std::vector<std::string> disable = {};
  /// The most steps to take.
  std::optional<size_t> stop_after = {};
  Progress progress = {};
};

struct Report {
  /// Nodes other than `Constant`, those of subgraphs included.
  struct Census {
    size_t nodes = 0;
    size_t slices = 0;
    size_t dynamic_slices = 0;
  };
  struct StillDynamic {
    std::string node;
    std::string reason;
  };
  /// With `assumption`, this many more slices and `Reshape` targets would become constant.
  struct Offer {
    std::string assumption;
    size_t slices = 0;
    size_t reshapes = 0;
    /// And this many of `kept_checks` could go.
    size_t checks = 0;
  };
  /// A node that stays as it is, since without it the result would take sizes at which `fact` is false.
  struct KeptCheck {
    std::string node;
    std::string fact;
  };

  Census before = {};
  Census after = {};
  /// How often each rule or pass changed something.
  std::map<std::string, size_t> steps = {};
  std::vector<StillDynamic> still_dynamic = {};
  std::vector<Offer> offers = {};
  std::vector<KeptCheck> kept_checks = {};
  /// What `LoadOptions::trust_names` would buy, if anything. Its assumption is empty.
  std::optional<Offer> trust_names = {};
};

struct Optimized {
  Graph graph;
  Report report;
};

/// Leaves `graph` as it is; the two share their weights. The result gives the same outputs wherever `graph`
/// runs, and no values at sizes that `graph` refuses.
SW_API Optimized optimize(const Graph& graph, const OptimizeOptions& options = {});

}  // namespace sw

// Changing a size that a graph's inputs fix, or freeing it.
#pragma once

#include "shapewright/graph.h"

namespace sw {

struct ResizeOptions {
  /// "x=batch,3,320,320", in any spelling of `LoadOptions::shapes`. The shape of another tensor settles what
  /// would be ambiguous, and is checked.
  std::vector<std::string> shapes = {};
  /// Facts about the new sizes, such as "height % 32 == 0".
  std::vector<std::string> assume = {};
  /// The axis of the inputs along which rows must stay apart. A size with "batch" in its name is a batch on
  /// any axis. Without a value, no size is.
  std::optional<size_t> batch_axis = 0;
  std::filesystem::path output = {};
  Progress progress = {};
};

struct ResizeReport {
  struct Port {
    std::string name;
    std::string before;  // its type
    std::string after;
  };
  /// A constant that stood for an old size, or a node that had to change with it.
  struct Change {
    std::string node;
    std::string what;
    std::string before;
    std::string after;
  };

  std::vector<Port> inputs = {};
  std::vector<Port> outputs = {};
  std::vector<Change> changes = {};
  /// Whether the result went through an exact `optimize`, as it does if nodes had to be added.
  bool is_optimized = false;
  /// Each change is proved to leave the results at the old sizes as they were, and `verify` checks that for
  /// the whole. If it could not decide, this is the number of its runs, in which both agreed. Otherwise it is
  /// 0.
  size_t samples = 0;
  /// The result runs at all new sizes from 1 up that meet these.
  std::vector<std::string> runs_if = {};
  /// Whether a batch changed. Each row is then proved to be computed from that row alone.
  bool rows_apart = false;
  std::vector<std::string> warnings = {};
};

struct Resized {
  Graph graph;
  ResizeReport report;
};

/// Throws Error, which names the node, where a size is built into weights, rows are mixed, or it is ambiguous
/// what should change.
SW_API Resized resize(const Graph& graph, const ResizeOptions& options);

SW_API std::string to_text(const ResizeReport& report);
SW_API std::string to_json(const ResizeReport& report);

}  // namespace sw

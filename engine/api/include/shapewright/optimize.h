// The main job: hand a graph over, and take back one with static slices and fewer nodes.
#pragma once

#include "shapewright/check.h"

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
  /// Files of more rules, which are proved as they are read.
  std::vector<std::filesystem::path> rules = {};
  /// Throws Error, naming what is left, if a size or a slice bound is still computed.
  bool require_static = false;
  /// Holds the result to the original with `sw::check`. Inputs or other tolerances in `check_with` turn this
  /// on too.
  bool check = false;
  CheckOptions check_with = {};
  /// Takes only the steps that keep each bit of the results, and none that rounds in another way.
  bool exact = false;
  /// By how many bytes folding constants may grow the file.
  std::optional<size_t> max_growth = {};

  // Files are written only if all else succeeds, and none may be an input or another of them.
  /// The result, as `Graph::save` writes it. It may replace the model's own file. A name that ends in `.swg`
  /// implies `static_slices`.
  std::filesystem::path output = {};
  /// An HTML page that shows each step and its proof.
  std::filesystem::path report = {};
  /// A folder for what the rewrites rest on, as SMT-LIB 2.
  std::filesystem::path emit_proofs = {};

  /// The back end to write for: the name of a built-in profile, or the path of one.
  std::string target = {};
  /// The version of ONNX's own ops that the result is to have.
  std::optional<int64_t> opset = {};
};

struct Optimized {
  Graph graph;
  Report report;
};

/// Leaves `graph` as it is; the two share their weights. The result gives the same outputs wherever `graph`
/// runs, and no values at sizes that `graph` refuses.
SW_API Optimized optimize(const Graph& graph, const OptimizeOptions& options = {});

/// The same. Given the only handle of a graph from `LoadOptions::lazy` that was not yet asked anything, it
/// rewrites that graph itself, which spares a copy. The result's values then have no `origin`.
SW_API Optimized optimize(Graph&& graph, const OptimizeOptions& options = {});

}  // namespace sw

// The main job: infer, rewrite, and bring the graph back into the form in which it is written.
#pragma once

#include "engine/rewrite/rule.h"
#include "engine/rewrite/slice_census.h"

namespace shapewright {

struct OptimizeOptions {
  AnalysisOptions analysis;
  std::span<const Rule> rules = builtin_rules();
  /// No node whose success taught a fact is changed or removed.
  bool keep_checks = false;
  /// The result is not for ONNX, so a static slice of the inputs' sizes stays one.
  bool keep_static_slices = false;
};

struct Optimization {
  std::unique_ptr<Analysis> analysis;  // current for the rewritten graph
  Census before;
  Census after;
  std::map<std::string, size_t, std::less<>> steps;  // by rule or pass
  std::vector<DynamicSlice> dynamic_slices;
};

/// Throws Error as `Analysis` does.
Optimization optimize(Model& model, const OptimizeOptions& options = {});

}  // namespace shapewright

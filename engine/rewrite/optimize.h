// The main job: infer, rewrite, and bring the graph back into the form in which it is written.
#pragma once

#include "engine/rewrite/demands.h"
#include "engine/rewrite/editor/history.h"
#include "engine/rewrite/offers.h"
#include "engine/rewrite/slice_census.h"
#include "engine/rewrite/targets/refusals.h"
#include "engine/verify/rules/rule.h"

namespace shapewright {

struct OptimizeOptions {
  AnalysisOptions analysis;
  std::span<const Rule> rules = builtin_rules();
  /// No node whose success taught a fact is changed or removed, even where others demand the same.
  bool keep_checks = false;
  /// The result is not for ONNX, so a static slice of the inputs' sizes stays one.
  bool keep_static_slices = false;
  /// Tensors that stay, under their names, as if they were outputs.
  std::vector<std::string> keep = {};
  /// The names of rules and native passes that are not to run.
  std::vector<std::string> disabled = {};
  /// The most steps to take.
  std::optional<size_t> stop_after = {};
  /// Whether the nodes that nothing uses are a builder's leftovers, which were never meant to run.
  bool has_leftovers = false;
  /// Off only to test a rule by itself, where the result may take sizes that the original refuses.
  bool keep_refusals = true;
  /// No rewrite may round in another way.
  bool exact = false;
  /// By how many bytes folding may grow the file, in place of the default.
  std::optional<size_t> max_growth = {};
  /// Whether to fill `Optimization::history`.
  bool record = false;
  /// Is shown the graph as it was given, but for inlined calls, once it is inferred.
  std::function<void(const Analysis&)> see_original = {};
  /// The back end that the result is for. Its `disabled` must be among those above.
  std::optional<Target> target = {};
};

struct Optimization {
  std::unique_ptr<Analysis> analysis;  // current for the rewritten graph
  Census before;
  Census after;
  std::map<std::string, size_t, std::less<>> steps;  // by rule or pass
  std::vector<DynamicSlice> dynamic_slices;
  std::vector<KeptCheck> kept_checks;
  Offers offers;
  History history;
  /// The name of the target, if there is one, and what it still does not take.
  std::string target;
  std::vector<Refusal> refusals;
};

/// Throws Error as `Analysis` does, and for a name in the options that names nothing.
Optimization optimize(Model& model, const OptimizeOptions& options = {});

}  // namespace shapewright

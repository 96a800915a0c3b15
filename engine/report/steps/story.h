// A run of the optimizer as the views tell it: the graph before and after, each step, and each slice's fate.
#pragma once

#include "engine/report/graph/neighbourhood.h"
#include "engine/report/steps/replay.h"
#include "engine/rewrite/optimize.h"

namespace shapewright::dump {

enum class SliceKind : uint8_t { constant, symbolic, run_time, gone };
const char* to_string(SliceKind kind);

/// What became of a slice of the original, or where a new one came from.
struct SliceFate {
  const NodeView* before = nullptr;  // null if a step made it
  const NodeView* after = nullptr;   // what computes its result now, if anything does
  SliceKind kind_before = SliceKind::gone;
  SliceKind kind = SliceKind::gone;
  std::string reason;
};

/// Valid while the model and the `Optimization` live.
class Story {
 public:
  /// Has the run with `options` keep its record. The story must not move until that is over.
  void listen(OptimizeOptions& options);
  void finish(const Optimization& optimization);

  /// The steps that changed or gave up what makes the tensor with this id.
  std::vector<const StepView*> steps_of(uint32_t tensor) const;

  const Optimization* run = nullptr;
  std::span<const Rule> rules;
  Catalog catalog;
  RegionView original;
  RegionView result;
  std::vector<StepView> steps;
  std::vector<SliceFate> slices;
  std::vector<NearMiss> near_misses;  // once each, though a rule may miss in the same way at several operands

 private:
  void list_slices();
  std::string reason_of(const SliceFate& fate) const;

  std::unordered_map<uint32_t, std::vector<const StepView*>> steps_by_tensor_;
};

/// A rule's own lines, or the sentence that describes a native pass. Empty for any other name.
std::string definition_of(std::span<const Rule> rules, std::string_view name);

/// Why a node is as it is: the steps that it went through, and the rules that nearly matched it.
struct WhyNot {
  const NodeView* node = nullptr;  // as in the result, or as in the original if it is gone
  bool is_gone = false;
  const SliceFate* slice = nullptr;
  std::vector<const StepView*> steps;
  std::vector<const NearMiss*> near_misses;
};

/// One for each node that has this name or makes a tensor of this name. Throws Error if there is none.
std::vector<WhyNot> why_not(const Story& story, const std::string& name);

}  // namespace shapewright::dump

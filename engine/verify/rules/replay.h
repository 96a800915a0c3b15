// Running both sides of a rule on the executor's kernels, at given values of its names.
#pragma once

#include <map>

#include "engine/ir/model.h"
#include "engine/verify/rules/rule_instance.h"
#include "solver/expr/evaluate.h"

namespace shapewright {

inline constexpr const char* kTooLargeToReplay = "the tensors are too large";

/// The condition that the instance's element types are ones that `InstanceGraph` can fill.
Expr is_playable(const RuleInstance& instance);

/// One side of a rule as an ONNX graph. All elements of its inputs differ, so that a wrong index shows.
struct InstanceGraph {
  enum Side : uint8_t { pattern, replacement };
  /// Throws CannotRun if the tensors would be large, or there is no such graph. Each `Pointwise` is a `Neg`,
  /// which the rule matches, or with `spells_functions` its factor times the operand, plus 7.
  InstanceGraph(const RuleInstance& instance, const Assignment& values, Side side,
                bool spells_functions = false);

  Model model;
  std::vector<Tensor> inputs;
  std::map<std::string, int64_t> factors;  // by the name of the function
};

/// The outputs of a graph without regions. `sizes` binds the symbols of its static slices. Throws CannotRun.
std::vector<Tensor> run_graph(const Model& model, std::span<const Tensor> inputs,
                              const Assignment* sizes = nullptr);
bool are_identical(std::span<const Tensor> a, std::span<const Tensor> b);

/// `float32[2] {1, 2}`
std::string show(const Tensor& tensor);
/// What each side gives, as lines for a person. Nothing unless the pattern runs, and the replacement fails or
/// gives another result.
std::optional<std::vector<std::string>> replay(const RuleInstance& instance, const Assignment& values);

}  // namespace shapewright

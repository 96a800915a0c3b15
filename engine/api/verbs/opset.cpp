// The step of `optimize` that changes the opset. It works on copies, since a model can be inferred only once.
#include "engine/adapt/opset/opset.h"

#include "engine/api/verbs/pipeline.h"
#include "engine/rewrite/passes/onnx_forms.h"

namespace sw {

using namespace detail;

namespace {

/// A copy whose `originals` are those of `state`.
std::shared_ptr<State> next_copy(State& state) {
  auto next = state.copy();
  for (ir::Value*& value : next->originals)
    value = value && value->id < state.originals.size() ? state.originals[value->id] : nullptr;
  return next;
}

/// Uses `work` up. Gives a copy at the opset, which counts only if there are no obstacles.
std::pair<std::shared_ptr<State>, ir::Obstacles> converted(State& work, int64_t opset,
                                                           const ir::OptimizeOptions& options) {
  const int64_t from = work.model->opset("");
  ir::inline_for_opset(*work.model, opset);
  ir::Analysis analysis(*work.model, options.analysis);
  if (work.model->opset(ir::kOwnDomain) != 0) ir::expand_own_ops(analysis);
  const size_t old_values = work.model->value_ids();
  const ir::Obstacles obstacles = ir::convert_opset(analysis, opset, options.exact);
  if (!obstacles.empty()) return {nullptr, obstacles};
  const auto checked = work.copy();
  const auto is_new = [&](const ir::Value& value) { return checked->originals[value.id]->id >= old_values; };
  return {next_copy(work), ir::lost_types(ir::Analysis(*checked->model, options.analysis), from, is_new)};
}

}  // namespace

void detail::move_to_opset(State& state, int64_t opset, const ir::OptimizeOptions& options) {
  ir::check_opset(opset);
  if (state.model->opset("") == opset) return;
  auto [result, obstacles] = converted(*state.copy(), opset, options);
  if (!obstacles.empty()) {
    // Rewriting makes operands constant, and takes out nodes that need not be expressed at all.
    const auto rewritten = state.copy();
    const ir::Optimization steps = ir::optimize(*rewritten->model, options);
    std::tie(result, obstacles) = converted(*next_copy(*rewritten), opset, options);
  }
  if (!obstacles.empty()) throw ir::Error(ir::describe(obstacles, opset));
  state.take_model(*result);
}

}  // namespace sw

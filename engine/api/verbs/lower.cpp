#include "shapewright/lower.h"

#include <algorithm>

#include "engine/adapt/opset/opset.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/formats/files/output_file.h"
#include "engine/formats/tensorflow/import.h"
#include "engine/formats/tosa/tosa.h"
#include "engine/ir/inline.h"

namespace sw {

using namespace detail;

namespace {

/// A copy of `graph` after `change`, which gets it not yet inferred, optimized for the profile `target`.
Graph changed(const Graph& graph, const std::string& target, const std::function<void(State&)>& change) {
  const std::shared_ptr<State> state = Whole(graph, "lowered")->copy();
  in_file(*state, [&] { change(*state); });
  const std::shared_ptr<State> next = state->copy();
  return optimize(Access::handle(*next, next->model->graph), {.static_slices = true, .target = target}).graph;
}

/// Without calls, and as far as can be with the ops of the profile `target` alone.
Graph aimed_at(const Graph& graph, const std::string& target) {
  constexpr int kMostRounds = 3;  // the parts of an op may have parts
  const ir::Target profile = ir::builtin_target(target).value();
  const auto is_lacking = [&](std::string_view op) { return !profile.has_op(op); };
  Graph result = changed(graph, target, [](State& state) {
    state.require_weights("lowering");
    ir::inline_calls(*state.model, [&](const ir::Function& callee) {
      // An op means what its version says.
      return std::ranges::all_of(callee.opsets, [&](const ir::Opset& opset) {
        return state.model->opset(opset.domain) == 0 || state.model->opset(opset.domain) == opset.version;
      });
    });
  });
  for (int round = 0; round < kMostRounds; ++round) {
    bool has_parts = false;
    ir::for_each_node(*Access::state(result).model->graph, [&](const ir::Node& node) {
      has_parts = has_parts || (is_lacking(node.op) && ir::can_decompose(node.op));
    });
    if (!has_parts) break;
    result = changed(result, target, [&](State& state) {
      ir::Analysis analysis(*state.model, state.options);
      ir::decompose(analysis, is_lacking);
    });
  }
  return result;
}

}  // namespace

Lowered lower(const Graph& graph, const LowerOptions& options) try {
  if (options.to != "tosa")
    throw BadOptions("the one target is 'tosa', not '" + ir::printable(options.to) + "'");
  const Whole state(graph, "lowered");
  ir::FileUses(*state->model).writes(options.output, "--output", ir::FileFormat::mlir);
  const Graph optimized = aimed_at(graph, options.to);
  const bool rounds_as_litert = std::ranges::any_of(state->model->metadata, [](const auto& entry) {
    return entry.first == ir::convert::kRoundingKey && entry.second == ir::convert::kLitertRounding;
  });
  Lowered lowered = in_file(*state, [&] {
    try {
      return ir::convert::lower_to_tosa(optimized, rounds_as_litert);
    } catch (const Error& error) {
      throw ir::Error(error.what());
    }
  });
  for (std::string& requirement : lowered.requirements) requirement = ir::visible(requirement);
  if (!options.output.empty()) ir::write_file(options.output, lowered.text);
  return lowered;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

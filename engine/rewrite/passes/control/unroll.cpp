#include "engine/rewrite/passes/control/unroll.h"

#include <algorithm>

#include "engine/analysis/regions/loop_refusals.h"
#include "engine/analysis/scalar.h"
#include "engine/rewrite/passes/passes.h"
#include "engine/rewrite/targets/quantised.h"
#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

constexpr int64_t kMostTrips = 64;
/// How many nodes a loop may become, with the loops in it.
constexpr int64_t kMostNodes = 65536;
/// About how many nodes around a loop may go with it: those that start a sequence or read a stack, say.
constexpr int64_t kNodesAround = 6;

Region& body_of(const Node& loop) { return **loop.attribute<Region*>("body"); }
size_t carried_count(const Node& loop) { return body_of(loop).inputs.size() - 2; }

/// `fallback` for an input that is left out.
std::optional<int64_t> stored_scalar(const Value* value, int64_t fallback) {
  if (!value) return fallback;
  const auto known = value->constant ? scalar_of(value) : std::nullopt;
  return known ? known->constant() : std::nullopt;
}

/// Whether the body's condition is computed from nothing but constants and the number of the trip.
bool has_fixed_condition(const Node& loop) {
  const Region& body = body_of(loop);
  std::unordered_set<const Value*> seen{nullptr, body.inputs[0], body.inputs[1]};
  std::vector<const Value*> pending{body.outputs()[0]};
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second || value->constant) continue;
    if (value->region != &body) return false;
    if (const Node* producer = value->producer) {
      if (!producer->regions().empty()) return false;
      pending.insert(pending.end(), producer->inputs.begin(), producer->inputs.end());
      continue;
    }
    const auto place = std::ranges::find(body.inputs, value) - body.inputs.begin();
    if (place == std::ssize(body.inputs)) return false;
    pending.insert(pending.end(), {loop.inputs[place], body.outputs()[place - 1]});
  }
  return true;
}

std::optional<int64_t> fixed_trips(const Node& loop) {
  const auto most = stored_scalar(loop.input(0), kInt64Max);
  const auto starts = stored_scalar(loop.input(1), 1);
  if (starts == 0 || (most && *most <= 0)) return 0;
  if (!most || !starts) return std::nullopt;
  if (*most == 1) return 1;
  const auto trip = scalar_of(body_of(loop).inputs[0]);
  const auto goes_on = scalar_of(body_of(loop).outputs()[0]);
  if (!trip || !goes_on || !has_fixed_condition(loop)) return std::nullopt;
  for (int64_t done = 1; done <= kMostTrips; ++done) {
    if (done == *most) return done;
    Assignment sizes;
    if (trip->is_symbol()) sizes.set(*trip->atom(), done - 1);
    const auto again = evaluate(*goes_on, sizes);
    // Without a first condition the spec ignores the body's, and ONNX Runtime does not.
    if (!again || (*again == 0 && !loop.input(1))) return std::nullopt;
    if (*again == 0) return done;
  }
  return std::nullopt;
}

/// A seeded random node, for one, would start its numbers anew in each copy.
bool can_copy(const Region& body) {
  bool can = std::ranges::none_of(body.inputs, [](const Value* input) { return bool(input->initializer); });
  for_each_node(body, [&](const Node& node) {
    can = can && (may_fold_or_merge(node) || node.is("If") || node.is("Loop") || node.is("Scan"));
  });
  return can;
}

bool can_give_outputs(const Editor& editor, const Node& loop, int64_t trips) {
  const Region& body = body_of(loop);
  for (size_t index = 0; index < loop.outputs.size(); ++index) {
    const Value* output = loop.outputs[index];
    const Value& last = *body.outputs()[index + 1];
    if (index < carried_count(loop)) {
      const bool is_own = trips > 0 && last.producer && last.region == &body &&
                          std::ranges::count(body.outputs(), &last) == 1;
      if (output && !is_own && !editor.can_write("Identity", output->type)) return false;
    } else if (trips == 0) {  // the shape of an empty stack comes from annotations
      if (output && (!output->uses.empty() || editor.is_protected(*output))) return false;
    } else if (!editor.can_write("Unsqueeze", last.type) || !editor.can_write("Concat", last.type)) {
      return false;
    }
  }
  return true;
}

/// Each trip needs its own copy of a node that computes data from the trip's inputs. Others may fold or
/// merge.
bool may_pay(const Region& body, int64_t trips) {
  std::unordered_set<const Value*> varying(body.inputs.begin(), body.inputs.end());
  int64_t saved = kNodesAround;
  for (const Node* node : body.nodes) {
    const bool varies =
        std::ranges::any_of(node->inputs, [&](const Value* in) { return varying.contains(in); });
    const bool makes_data = std::ranges::any_of(node->outputs, [](const Value* output) {
      return output && output->type.kind == TypeKind::tensor && !output->contents;
    });
    if (varies) std::ranges::remove_copy(node->outputs, std::inserter(varying, varying.end()), nullptr);
    saved += varies && makes_data && !node->is("Identity") ? 1 - trips : 1;
  }
  return saved >= 0;
}

/// The nodes of `region` once its loops are unrolled, or just over the limit. The trips of an inner loop may
/// become known only when the outer one is unrolled.
int64_t unrolled_size(const Region& region) {
  int64_t size = 0;
  for (const Node* node : region.nodes) {
    const int64_t copies =
        node->is("Loop") ? std::clamp<int64_t>(stored_scalar(node->input(0), kMostTrips).value_or(kMostTrips),
                                               1, kMostTrips)
                         : 1;
    ++size;
    for (const Region* inner : node->regions()) size += copies * unrolled_size(*inner);
  }
  return std::min(size, kMostNodes + 1);
}

/// Whether only the edge of the body keeps a quantisation from nodes that may move data.
bool shields_quantisation(const Node& loop) {
  const Region& body = body_of(loop);
  const auto is_outer = [&](const Value* value) {
    return follows_dequantize(value) && value->region != &body;
  };
  return std::ranges::any_of(loop.inputs, follows_dequantize) ||
         std::ranges::any_of(body.outputs(), follows_dequantize) ||
         std::ranges::any_of(loop.outputs, precedes_quantize) ||
         std::ranges::any_of(body.inputs, precedes_quantize) ||
         std::ranges::any_of(body.nodes, [&](const Node* node) {
           return moves_data(*node) && std::ranges::any_of(node->inputs, is_outer);
         });
}

}  // namespace

std::optional<int64_t> trips_to_unroll(const Editor& editor, const Node& node, bool at_any_cost) {
  if (!node.is("Loop") || editor.is_kept(node) || !node.attribute<Region*>("body")) return std::nullopt;
  const Region& body = body_of(node);
  if (body.inputs.size() != std::max<size_t>(node.inputs.size(), 2) ||
      body.outputs().size() <= std::max(carried_count(node), node.outputs.size()))
    return std::nullopt;
  const auto trips = fixed_trips(node);
  if (!trips || !can_give_outputs(editor, node, *trips)) return std::nullopt;
  if (*trips == 0) return trips;
  if (shields_quantisation(node) || (at_any_cost && *trips > 1 && *trips * unrolled_size(body) > kMostNodes))
    return std::nullopt;
  // A Concat does not refuse all the parts that a Loop does.
  if (*trips > 1 && loop_may_refuse_more(editor.analysis(), node)) return std::nullopt;
  return editor.analysis().scope(body) && can_copy(body) && (at_any_cost || may_pay(body, *trips))
             ? trips
             : std::nullopt;
}

void unroll(Editor& editor, Node& loop, int64_t trips) {
  editor.step(kUnrollLoop, loop, [&] { editor.unroll(loop, trips); });
}

}  // namespace shapewright

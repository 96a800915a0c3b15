#include "engine/rewrite/slice_census.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "engine/ir/inline.h"
#include "engine/ops/movement/slice_dialects.h"
#include "engine/rewrite/passes/sizes/slice_forms.h"
#include "solver/expr/spelled.h"

namespace shapewright {
namespace {

/// Tells slices apart by the file alone, so it works before inference too.
class SliceKinds {
 public:
  explicit SliceKinds(const Model& model) : model_(model), is_input_(model.value_ids()) {
    for (const Value* input : model.graph->inputs) is_input_[input->id] = true;
  }

  const Model& model() const { return model_; }

  bool has_computed_operand(const Node& node) const {
    return !node.inputs.empty() && !std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                                                [&](const Value* input) { return is_fixed(input); });
  }

  bool is_dynamic_slice(const Node& node) const {
    if (node.is("Slice")) return has_computed_operand(node);
    return is_static_slice(node) && std::ranges::any_of(node.attributes, [](const Attribute& attribute) {
             const auto* list = std::get_if<std::vector<Expr>>(&attribute.data);
             return list ? !constants_of(*list)
                         : std::holds_alternative<std::vector<std::string>>(attribute.data);
           });
  }

 private:
  bool is_fixed(const Value* value) const {
    if (!value || value->producer) return !value || value->producer->is("Constant");
    const bool is_input = value->region == model_.graph
                              ? is_input_[value->id]
                              : std::ranges::count(value->region->inputs, value) > 0;
    return value->initializer && (model_.ir_version < 4 || !is_input);
  }

  const Model& model_;
  std::vector<bool> is_input_;  // by value id, for the main graph, which may have thousands
};

Census count_region(const SliceKinds& kinds, const Region& region,
                    std::unordered_map<const Function*, Census>& functions, int depth) {
  Census census;
  for_each_node(region, [&](const Node& node) {
    if (const Function* callee = depth < kDeepestCall ? kinds.model().callee(node) : nullptr) {
      if (functions.emplace(callee, Census{}).second) {
        const Census body = count_region(kinds, *callee->body, functions, depth + 1);
        functions[callee] = body;
      }
      const Census& body = functions[callee];
      census.nodes += body.nodes;
      census.slices += body.slices;
      census.dynamic_slices += body.dynamic_slices;
      for (const auto& [op, count] : body.ops) census.ops[op] += count;
      return;
    }
    if (node.is("Constant")) return;
    ++census.nodes;
    ++census.ops[node.domain.empty() ? node.op : node.domain + "." + node.op];
    const bool is_foreign_slice =
        node.domain == kOwnDomain && (node.op == kStridedSlice || node.op == kSizedSlice);
    census.slices += is_foreign_slice || node.is("Slice") || is_static_slice(node);
    census.dynamic_slices +=
        is_foreign_slice ? kinds.has_computed_operand(node) : kinds.is_dynamic_slice(node);
  });
  return census;
}

std::string notation(const Value& tensor, const std::vector<AxisCut<Bounds>>& cuts) {
  std::vector<std::string> parts;
  for (const auto& [axis, bounds] : cuts) {
    const bool down = bounds.step.is_constant() && bounds.step.offset() < 0;
    const bool open_end =
        bounds.end == kInt64Max || bounds.end == INT32_MAX || (down && le(bounds.end, INT32_MIN) == 1);
    parts.resize(std::max(parts.size(), axis + 1), ":");
    parts[axis] =
        fmt::format("{}:{}{}", bounds.start == (down ? -1 : 0) ? "" : to_string(spelled(bounds.start)),
                    open_end ? "" : to_string(spelled(bounds.end)),
                    bounds.step == 1 ? "" : ":" + to_string(spelled(bounds.step)));
  }
  return fmt::format("{}[{}]", printable(tensor.name), fmt::join(parts, ", "));
}

void explain_bounds(Analysis& analysis, const Node& node, const std::vector<AxisCut<Bounds>>& cuts,
                    DynamicSlice& slice) {
  slice.notation = notation(*node.inputs[0], cuts);
  for (const auto& [axis, bounds] : cuts) {
    for (const auto& [name, bound] :
         {std::pair{"start", bounds.start}, {"end", bounds.end}, {"step", bounds.step}}) {
      for (const Atom* symbol : bound.symbols()) {
        const SymbolOrigin& origin = analysis.symbols().origin(*symbol);
        if (origin.kind != SymbolKind::input) {
          slice.run_time = true;
          slice.reason = fmt::format("its {} on axis {} depends on {}", name, axis, describe(origin));
          return;
        }
        if (!slice.reason.empty()) continue;
        slice.reason = fmt::format(
            "its {} on axis {} changes with {}, and no constant is proved to pick the same elements at every "
            "size",
            name, axis, to_string(spelled(Expr(*symbol))));
      }
    }
  }
  if (slice.reason.empty()) slice.reason = "its bounds are known, but the node is kept as it is";
}

DynamicSlice explain(Analysis& analysis, SliceForms& forms, const Node& node) {
  DynamicSlice slice{describe(node), "", false, "", node.id};
  if (!analysis.scope(*node.region)) {
    slice.reason = "it is in a region that never runs, or that belongs to an op that is not known";
  } else if (const auto given = forms.given_bounds(node)) {
    explain_bounds(analysis, node, *given, slice);
  } else if (const auto windows = forms.windows(node); !windows) {
    slice.run_time = true;
    slice.reason = node.inputs[0]->type.shape ? "its axes, or the number of its bounds, are not known"
                                              : "the rank of its input is not known";
  } else {
    std::vector<AxisCut<Bounds>> cuts;
    for (const auto& [axis, window] : *windows) {
      cuts.push_back(
          {axis, forms.written(*analysis.scope(*node.region), (*node.inputs[0]->type.shape)[axis], window)});
    }
    if (std::ranges::all_of(cuts, [](const AxisCut<Bounds>& entry) { return is_constant(entry.cut); })) {
      slice.reason = "its count follows the size of its input; in ONNX its bounds are constant";
    }
    explain_bounds(analysis, node, cuts, slice);
  }
  return slice;
}

}  // namespace

Census take_census(const Model& model) {
  std::unordered_map<const Function*, Census> functions;
  return count_region(SliceKinds(model), *model.graph, functions, 0);
}

std::vector<DynamicSlice> explain_dynamic_slices(Analysis& analysis) {
  const Model& model = analysis.model();
  const SliceKinds kinds(model);
  SliceForms forms(analysis);
  std::vector<DynamicSlice> slices;
  for_each_node(*model.graph, [&](const Node& node) {
    if (kinds.is_dynamic_slice(node)) slices.push_back(explain(analysis, forms, node));
  });
  for (const Function& function : model.functions) {
    for_each_node(*function.body, [&](const Node& node) {
      if (!kinds.is_dynamic_slice(node)) return;
      slices.push_back({describe(node), "", false,
                        "its function, '" + printable(function.name) +
                            "', has other opsets than the model, or is never called",
                        node.id});
    });
  }
  return slices;
}

}  // namespace shapewright

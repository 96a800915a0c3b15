#include "engine/analysis/facts/unknown_demands.h"

#include <algorithm>
#include <array>

#include "engine/analysis/analysis.h"
#include "engine/analysis/facts/index_bounds.h"
#include "engine/ops/custom_op.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

/// These, like pointwise ops and reductions, state in their definitions all that ONNX Runtime demands of
/// sizes.
constexpr auto kFullyStated =
    std::to_array<std::string_view>({"CastLike", "Concat", "Dropout", "MatMul", "Transpose"});
/// So do these, if the operands after the first are short enough to be followed.
constexpr auto kTakeLists =
    std::to_array<std::string_view>({"Expand", "Pad", "Range", "Reshape", "Slice", "Split", "SplitToSequence",
                                     "Squeeze", "Tile", "TopK", "Unsqueeze"});

bool has_fixed_shape(const Value* value) {
  return !value || (value->type.shape && std::ranges::all_of(*value->type.shape, &Expr::is_constant));
}

bool is_followed(const Value* value) { return !value || value->constant || value->contents; }

bool has_list(const Attribute& attribute) {
  return std::holds_alternative<std::vector<int64_t>>(attribute.data) ||
         std::holds_alternative<std::vector<float>>(attribute.data);
}

/// That the operand is empty, and a computed 0 in the target copies another size from it.
Expr copies_into_empty(const Node& reshape) {
  const Value* source = reshape.input(0);
  const auto& target = reshape.inputs[1]->contents;
  if (!source || !source->type.shape || !target) return 0;
  const Shape& shape = *source->type.shape;
  Expr copies = 0;
  for (size_t axis = 0; axis < std::min(shape.size(), target->size()); ++axis) {
    const Expr entry = (*target)[axis].numerator;
    if (!entry.is_constant()) copies = copies || (eq(entry, 0) && ne(shape[axis], 0));
  }
  return copies && is_empty(shape);
}

}  // namespace

bool has_computed_axes(const Node& node) {
  const bool has_axes_second =
      node.is("Squeeze") || node.is("Unsqueeze") || has_trait(node, Trait::reduction);
  const Value* axes = has_axes_second                      ? node.input(1)
                      : node.is("Slice") || node.is("Pad") ? node.input(3)
                                                           : nullptr;
  const auto listed = axes && !axes->constant && axes->contents ? integers_of(*axes->contents) : std::nullopt;
  return listed && !constants_of(*listed);
}

bool may_demand_more(const Node& node) {
  if (has_computed_axes(node)) return true;
  if (node.domain == kOwnDomain || !definition_of(node) || std::ranges::all_of(node.inputs, has_fixed_shape))
    return false;
  if (node.inputs.size() == 1 && has_trait(node, Trait::pointwise)) return false;
  if (!node.domain.empty()) return true;
  if (node.inputs.size() == 1 && node.attributes.empty()) return false;
  if (std::ranges::any_of(node.inputs, [](const Value* input) { return input && lacks_rank(input->type); }))
    return !node.is("Shape") && !node.is("Cast");
  if (node.op.starts_with("Sequence")) return false;  // they demand only a position in range
  if (node.is("Gather")) return !is_followed(node.input(1)) && !has_known_ends(node.input(1));
  if (std::ranges::count(kTakeLists, node.op) > 0)
    return !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_followed);
  if (has_trait(node, Trait::pointwise | Trait::reduction) || std::ranges::count(kFullyStated, node.op) > 0)
    return false;
  return node.inputs.size() > 1 || std::ranges::any_of(node.attributes, has_list);
}

bool is_lax_when_empty(const Node& node) {
  if (!node.is("Reshape")) return node.is("Concat") || node.is("ConcatFromSequence");
  const int64_t* allows_zero = node.attribute<int64_t>("allowzero");
  return node.input(1) && !node.inputs[1]->constant && (!allows_zero || *allows_zero == 0);
}

Expr enforced_part(const Node& node, Expr condition) try {
  if (!is_lax_when_empty(node)) return condition;
  if (node.is("Reshape")) return condition || copies_into_empty(node);
  std::vector<Expr> ways{condition};
  for (const Value* operand : node.inputs) {
    if (!operand) continue;
    const Type& type = operand->type;
    for (const Type& part : type.members ? std::span(*type.members) : std::span(&type, 1)) {
      if (part.shape) ways.push_back(is_empty(*part.shape));
    }
  }
  return any_of(ways);
} catch (const ExprOverflow&) {
  return 1;
}

}  // namespace shapewright

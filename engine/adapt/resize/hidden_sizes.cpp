#include "engine/adapt/resize/hidden_sizes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/analysis/inference_context.h"
#include "engine/analysis/sources.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

/// A sum that was made a mean, or a variance that was made unbiased, by a number.
std::string count_as_factor(const ChangedSizes& sizes, const Node& node) {
  for (size_t index = 0; index < 2; ++index) {
    const Value& reduced = *node.inputs[index];
    const Tensor* factor = node.inputs[1 - index]->constant.get();
    if (!factor || factor->size() != 1 || !is_readable(factor->element) || !reduced.producer ||
        !has_trait(*reduced.producer, Trait::reduction) || !reduced.type.shape ||
        !reduced.producer->inputs[0]->type.shape)
      continue;
    const auto count =
        exact_div(product(*reduced.producer->inputs[0]->type.shape), product(*reduced.type.shape));
    if (!count || !sizes.varies(*count) || !sizes.at_old(*count).is_constant()) continue;
    const auto old = static_cast<double>(sizes.at_old(*count).offset());
    constexpr double kRounding = 1e-6;
    for (const double suspect : {old, old - 1, old / (old - 1)}) {
      const double number = factor->real(0);
      if (suspect > 1 &&
          (std::abs(number / suspect - 1) < kRounding || std::abs(number * suspect - 1) < kRounding))
        return fmt::format("it scales a reduction of {} elements by {:g}, which may stand for their number",
                           old, number);
    }
  }
  return "";
}

bool has_changing_axis(const ChangedSizes& sizes, const Value& value) {
  return std::ranges::any_of(value.type.shape.value_or(Shape{}),
                             [&](Expr size) { return sizes.varies(size); });
}

bool is_computed_from_constants(const Value& value) {
  return !value.constant && std::ranges::all_of(with_sources({&value}), [](const Value* source) {
    return source->producer || source->constant;
  });
}

/// A loop that steps through a changing tensor must learn from its size when to stop.
bool stops_at_old_size(const ChangedSizes& sizes, const Node& loop) {
  const Region& body = *loop.regions().at(0);
  for (const Value* decision : {loop.input(0), loop.input(1), body.outputs().at(0)}) {
    if (decision && std::ranges::any_of(decision->contents.value_or(Contents{}),
                                        [&](const Element& one) { return sizes.follows(one.numerator); }))
      return false;
  }
  bool steps = false;
  for_each_node(body, [&](const Node& node) {
    if (!has_trait(node, Trait::slice | Trait::indexed) || !node.input(1) || node.inputs[1]->constant) return;
    const Value* result = node.outputs.at(0);
    const auto changing = [&](const Value& value) {
      return std::ranges::count_if(value.type.shape.value_or(Shape{}),
                                   [&](Expr size) { return sizes.varies(size); });
    };
    steps = steps || (has_changing_axis(sizes, *node.inputs[0]) && result &&
                      (has_trait(node, Trait::slice) ? result->type.shape != node.inputs[0]->type.shape
                                                     : changing(*result) < changing(*node.inputs[0])));
  });
  return steps;
}

/// Padding up to a length or a multiple is uneven. So is that for a window, which `has_stale_padding` judges.
std::string uneven_padding(Analysis& analysis, const ChangedSizes& sizes, const Node& node) try {
  const auto is_window = [](Use use) {
    return use.node->op.find("Conv") != std::string::npos || use.node->find_attribute("kernel_shape");
  };
  if (std::ranges::all_of(node.outputs[0]->uses, is_window)) return "";
  InferenceContext op(analysis, node);
  for (size_t axis = 0; const PadAmounts& amounts : pad_amounts(op)) {
    if (sizes.varies(op.shape(0)[axis]) && amounts.before.is_constant() && amounts.after.is_constant() &&
        amounts.before != amounts.after)
      return fmt::format("it pads axis {} by {} and {}, which may have been made for the old size", axis,
                         to_string(amounts.before), to_string(amounts.after));
    ++axis;
  }
  return "";
} catch (const Undetermined&) {
  return "";
}

/// A pool over the whole of some axes, where no global pool has taken its place.
std::string whole_axis_as_window(const ChangedSizes& sizes, const Node& node) {
  const auto* window = node.attribute<std::vector<int64_t>>("kernel_shape");
  const Shape source = node.inputs[0]->type.shape.value_or(Shape{});
  const Shape result = node.outputs[0]->type.shape.value_or(Shape{});
  if (!window || source.size() != window->size() + 2 || result.size() != source.size()) return "";
  for (size_t axis = 2; axis < source.size(); ++axis) {
    if (sizes.varies(source[axis]) && sizes.at_old(source[axis]) == (*window)[axis - 2] &&
        sizes.at_old(result[axis]) == 1)
      return fmt::format("its window of {} on axis {} may stand for the old size", (*window)[axis - 2], axis);
  }
  return "";
}

}  // namespace

std::string hidden_size_in(Analysis& analysis, const ChangedSizes& sizes, const Node& node) {
  const bool has_result = !node.outputs.empty() && node.outputs[0];
  if (node.is("Mul") || node.is("Div")) return count_as_factor(sizes, node);
  if (node.is("Loop") && analysis.scope(*node.regions().at(0)) && stops_at_old_size(sizes, node))
    return "it steps through a tensor whose size changes, and the number of its trips does not";
  if (!node.input(0) || !has_changing_axis(sizes, *node.inputs[0])) return "";
  if (has_result && node.is("Pad")) return uneven_padding(analysis, sizes, node);
  if (has_result && node.op.ends_with("Pool")) return whole_axis_as_window(sizes, node);
  if (has_trait(node, Trait::indexed) && is_computed_from_constants(*node.inputs[1]) &&
      !has_changing_axis(sizes, *node.inputs[1]))
    return fmt::format("its indices '{}' were made for the old size", printable(node.inputs[1]->name));
  const bool is_recurrent = node.is("RNN") || node.is("GRU") || node.is("LSTM");
  const Value* lengths = is_recurrent ? node.input(4) : node.is("ReverseSequence") ? node.input(1) : nullptr;
  if (lengths && (lengths->constant || is_computed_from_constants(*lengths)))
    return fmt::format("its lengths '{}' were made for the old size", printable(lengths->name));
  return "";
}

bool has_stale_padding(Analysis& analysis, const ChangedSizes& sizes, const Node& node) {
  const auto* pads = node.attribute<std::vector<int64_t>>("pads");
  const auto* strides = node.attribute<std::vector<int64_t>>("strides");
  const Value* data = node.input(0);
  if (!strides || !data || !data->type.shape || node.is("ConvTranspose") ||
      data->type.shape->size() != strides->size() + 2)
    return false;
  const Node* before = made_by(data, "Pad");
  const auto amounts =
      before && before->input(1) && before->inputs[1]->constant ? list_in(before->inputs[1]) : std::nullopt;
  const size_t rank = data->type.shape->size();
  for (size_t axis = 0; axis < strides->size(); ++axis) {
    const bool is_uneven =
        (pads && pads->size() == 2 * strides->size() && (*pads)[axis] != (*pads)[axis + strides->size()]) ||
        (amounts && amounts->size() == 2 * rank && (*amounts)[axis + 2] != (*amounts)[axis + 2 + rank]);
    const Expr extent = (*data->type.shape)[axis + 2];
    const Expr change = SizeEditor::with(sizes.numbers, extent) - sizes.at_old(extent);
    if (is_uneven && !analysis.scope(*node.region)->proves(eq(floor_mod(change, (*strides)[axis]), 0)))
      return true;
  }
  return false;
}

}  // namespace shapewright

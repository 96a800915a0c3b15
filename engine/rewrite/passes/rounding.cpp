#include "engine/rewrite/passes/rounding.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "engine/ir/word_list.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/numbers/convert.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

constexpr Trait kCopies = Trait::moves_elements | Trait::reads_only_shape;
/// Lists of ops, with a space on either side of each name.
constexpr std::string_view kExactOnIntegers =
    " CumSum MatMul Pow ReduceProd ReduceSum ScatterElements ScatterND Sum TopK Unique ";
/// Rounded, to within `kRelativeError`, and monotone wherever their inputs keep their signs.
constexpr std::string_view kWellRounded = " Exp Log Pow Reciprocal ";
/// Sixteen times the spacing of float32.
constexpr double kRelativeError = 0x1p-19;
constexpr size_t kMostCornerInputs = 3;
/// Bounds take many passes, so a result of more elements goes without.
constexpr int64_t kMostBounded = int64_t{1} << 18;

bool is_wide_float(ElementType type) { return type == ElementType::float32 || type == ElementType::float64; }
bool is_half(ElementType type) { return type == ElementType::float16 || type == ElementType::bfloat16; }

bool copies(const Node& node) {
  const auto* reduction = node.attribute<std::string>("reduction");
  return has_trait(node, kCopies) || (node.op.starts_with("Scatter") && (!reduction || *reduction == "none"));
}

Tensor converted(const Tensor& tensor, ElementType element) {
  Tensor result;
  result.element = element;
  result.dims = tensor.dims;
  eval::convert(tensor.bytes.data(), tensor.element, allocate_bytes(result), element, tensor.size());
  return result;
}

/// A runtime may compute a chain of 16-bit floats in float32, and round only at its end. So there is a result
/// only if it needs no rounding.
std::optional<Tensor> unrounded_result(const Node& node, int64_t opset, std::vector<const Tensor*> operands) {
  const ElementType half = operands[0]->element;
  std::deque<Tensor> widened;
  for (const Tensor*& operand : operands) {
    if (operand && operand->element == half)
      operand = &widened.emplace_back(converted(*operand, ElementType::float32));
    else if (operand && is_float(operand->element))
      return std::nullopt;
  }
  const Tensor wide = evaluate_node(node, opset, operands).at(0);
  widened.clear();
  Tensor narrow = converted(wide, half);
  const Tensor back = converted(narrow, ElementType::float32);
  if (!wide.bytes.empty() && std::memcmp(back.bytes.data(), wide.bytes.data(), wide.bytes.size()) != 0)
    return std::nullopt;
  return narrow;
}

template <class Function>
Tensor mapped(const Tensor& tensor, const Function& function) {
  std::vector<double> wide(static_cast<size_t>(tensor.size()));
  for (int64_t index = 0; double& element : wide) element = function(index++);
  if (tensor.element == ElementType::float64)
    return make_tensor(tensor.element, tensor.dims, std::as_bytes(std::span(wide)));
  const std::vector<float> narrow(wide.begin(), wide.end());
  return make_tensor(tensor.element, tensor.dims, std::as_bytes(std::span(narrow)));
}

bool keeps_its_signs(const Estimate* input) {
  if (!input || !input->bounds) return true;
  for (int64_t index = 0; index < input->value.size(); ++index) {
    if (input->bounds->first.real(index) < 0 && input->bounds->second.real(index) > 0) return false;
  }
  return true;
}

/// The first output with each inexact input at either of its bounds. Empty if those do not enclose it.
std::vector<Tensor> corners(const Node& node, int64_t opset, std::span<const Estimate* const> inputs) {
  const bool needs_signs = node.is("Div") || lists(kWellRounded, node.op);
  if (node.outputs.size() != 1 || !(needs_signs || copies(node) || has_trait(node, Trait::monotone)))
    return {};
  std::vector<size_t> inexact;
  std::vector<const Tensor*> operands;
  for (const Estimate* input : inputs) {
    if (input && !input->is_exact) inexact.push_back(operands.size());
    if ((input && !input->is_exact && !input->bounds) || (needs_signs && !keeps_its_signs(input))) return {};
    operands.push_back(input ? &input->value : nullptr);
  }
  std::vector<Tensor> results;
  for (size_t corner = 0; inexact.size() <= kMostCornerInputs && corner < size_t{1} << inexact.size();
       ++corner) {
    for (size_t bit = 0; bit < inexact.size(); ++bit) {
      const auto& [low, high] = *inputs[inexact[bit]]->bounds;
      operands[inexact[bit]] = (corner >> bit & 1) != 0 ? &high : &low;
    }
    results.push_back(evaluate_node(node, opset, operands)[0]);
  }
  return results;
}

Tensor bound(const std::vector<Tensor>& corners, double direction, double error) {
  return mapped(corners[0], [&](int64_t index) {
    double extreme = corners[0].real(index);
    for (const Tensor& corner : corners)
      extreme = direction * std::max(direction * extreme, direction * corner.real(index));
    return extreme * (1 + std::copysign(error, direction * extreme));
  });
}

}  // namespace

bool is_one_exact_pass(const Node& node) { return copies(node) || has_trait(node, Trait::exact); }

bool cuts_floats(const Node& node, ElementType result) {
  if (has_trait(node, Trait::reads_only_shape)) return false;
  return !is_float(result) || lists(" Ceil Floor Mod Range Round Sign ", node.op);
}

std::optional<std::vector<Estimate>> estimate_node(const Node& node, int64_t opset,
                                                   std::span<const Estimate* const> inputs) {
  std::vector<const Tensor*> operands;
  for (const Estimate* input : inputs) operands.push_back(input ? &input->value : nullptr);
  const auto is_whole = [](const Tensor* tensor) { return !tensor || is_integer(tensor->element); };
  const bool rounds = !is_one_exact_pass(node) &&
                      !(lists(kExactOnIntegers, node.op) && std::ranges::all_of(operands, is_whole));
  const bool is_exact =
      !rounds && std::ranges::all_of(inputs, [](const Estimate* input) { return !input || input->is_exact; });
  const bool rounds_alike = is_exact && (copies(node) || node.op.starts_with("Cast"));
  if (is_exact && !rounds_alike && operands[0] && is_half(operands[0]->element) && node.outputs.size() == 1 &&
      node.outputs[0]->type.element == operands[0]->element) {
    auto result = unrounded_result(node, opset, operands);
    return result ? std::optional(std::vector<Estimate>{{std::move(*result)}}) : std::nullopt;
  }
  std::vector<Estimate> outputs;
  for (Tensor& tensor : evaluate_node(node, opset, operands)) {
    if (is_float(tensor.element) && !is_wide_float(tensor.element) && !rounds_alike) return std::nullopt;
    outputs.push_back({std::move(tensor), is_exact});
  }
  if (is_exact) return outputs;
  const std::vector<Tensor> tried =
      outputs.at(0).value.size() <= kMostBounded ? corners(node, opset, inputs) : std::vector<Tensor>();
  for (Estimate& output : outputs) {
    if (cuts_floats(node, output.value.element) || !is_float(output.value.element)) {
      const auto agrees = [&](const Tensor& corner) {
        return std::ranges::equal(corner.bytes, output.value.bytes);
      };
      if (rounds || tried.empty() || !std::ranges::all_of(tried, agrees)) return std::nullopt;
      output.is_exact = true;
    } else if (!tried.empty()) {
      output.bounds = {bound(tried, -1, rounds ? kRelativeError : 0),
                       bound(tried, 1, rounds ? kRelativeError : 0)};
    }
  }
  return outputs;
}

}  // namespace shapewright

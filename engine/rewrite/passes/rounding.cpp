#include "engine/rewrite/passes/rounding.h"

#include <algorithm>
#include <cmath>

#include "engine/ops/concrete/evaluate_node.h"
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

bool is_in(std::string_view list, const Node& node) {
  return list.find(" " + node.op + " ") != std::string_view::npos;
}

bool is_wide_float(ElementType type) { return type == ElementType::float32 || type == ElementType::float64; }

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
  const bool needs_signs = node.is("Div") || is_in(kWellRounded, node);
  if (node.outputs.size() != 1 || !(needs_signs || has_trait(node, kCopies | Trait::monotone))) return {};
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

bool is_one_exact_pass(const Node& node) { return has_trait(node, kCopies | Trait::exact); }

bool cuts_floats(const Node& node, ElementType result) {
  if (has_trait(node, Trait::reads_only_shape)) return false;
  return !is_float(result) || is_in(" Ceil Floor Mod Range Round Sign ", node);
}

std::optional<std::vector<Estimate>> estimate_node(const Node& node, int64_t opset,
                                                   std::span<const Estimate* const> inputs) {
  std::vector<const Tensor*> operands;
  for (const Estimate* input : inputs) operands.push_back(input ? &input->value : nullptr);
  const auto is_whole = [](const Tensor* tensor) { return !tensor || is_integer(tensor->element); };
  const bool rounds =
      !is_one_exact_pass(node) && !(is_in(kExactOnIntegers, node) && std::ranges::all_of(operands, is_whole));
  const bool is_exact =
      !rounds && std::ranges::all_of(inputs, [](const Estimate* input) { return !input || input->is_exact; });
  std::vector<Estimate> outputs;
  for (Tensor& tensor : evaluate_node(node, opset, operands)) {
    // A runtime may compute a chain of narrow floats in float32, and round only at its end.
    const bool is_narrow = is_float(tensor.element) && !is_wide_float(tensor.element);
    if (is_narrow && !(is_exact && (has_trait(node, kCopies) || node.op.starts_with("Cast"))))
      return std::nullopt;
    outputs.push_back({std::move(tensor), is_exact});
  }
  if (is_exact) return outputs;
  const std::vector<Tensor> tried = corners(node, opset, inputs);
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

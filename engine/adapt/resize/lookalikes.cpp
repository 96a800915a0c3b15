#include "engine/adapt/resize/lookalikes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/ir/word_list.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

using OldSizes = Lookalikes::OldSizes;

/// A longer list is data, unless all its numbers are the same.
constexpr int64_t kLongestList = 8;
constexpr int kDeepest = 6;
/// A count or an offset this close to a size may have been computed from it.
constexpr double kNear = 2;
/// Half of a smaller size is too common a number to be a sign of anything.
constexpr double kSmallestHalved = 16;

/// Ops whose integers are axes, windows or widths of weights, or are dealt with where the op is adapted. Each
/// is between spaces.
constexpr std::string_view kUnderstood =
    " ArgMax ArgMin AveragePool BatchNormalization Concat Conv ConvInteger ConvTranspose CumProd CumSum "
    "DeformConv DepthToSpace DequantizeLinear FusedConv GRU GroupNormalization If LRN LSTM Loop LpPool "
    "MatMulNBits MaxPool Pad QLinearConv QuantizeLinear RNN ReverseSequence SpaceToDepth Split Transpose ";
constexpr std::string_view kNoSizes =
    " axes axis dtype kv_num_heads num_heads output_datatype q_num_heads scan_input_axes scan_output_axes "
    "softmax_precision stash_type ";

struct Number {
  double value;
  ElementType element;
};

void add_numbers(const Tensor& data, std::vector<Number>& found) {
  if (!is_readable(data.element)) return;
  const bool is_list = data.size() <= kLongestList;
  for (int64_t index = 1; !is_list && index < data.size(); ++index) {
    if (data.real(index) != data.real(0)) return;
  }
  for (int64_t index = 0; index < (is_list ? data.size() : 1); ++index)
    found.push_back({data.real(index), data.element});
}

/// The numbers of a constant, or of those that an operand is made from where no tool has folded them.
template <class Test>
void add_numbers(const Value* value, const Test& is_visited, std::vector<Number>& found, int depth = 0) {
  if (!value) return;
  if (value->constant) return add_numbers(*value->constant, found);
  const Node* node = value->producer;
  if (!node || depth == kDeepest) return;
  if (node->is("ConstantOfShape")) {
    if (const auto* fill = node->attribute<std::shared_ptr<const Tensor>>("value"))
      add_numbers(**fill, found);
  } else if (has_trait(*node, Trait::reshape) || node->is("Expand") || node->is("Tile")) {
    add_numbers(node->input(0), is_visited, found, depth + 1);
  } else if (node->is("Concat") || (has_trait(*node, Trait::pointwise) && !is_visited(value))) {
    for (const Value* input : node->inputs) add_numbers(input, is_visited, found, depth + 1);
  }
}

double rounding_of(ElementType element) {
  constexpr double kOfBfloat16 = 4e-3;
  constexpr double kOfFloat16 = 5e-4;
  constexpr double kOfFloat32 = 1e-6;
  if (element == ElementType::bfloat16) return kOfBfloat16;
  return element == ElementType::float16 ? kOfFloat16 : kOfFloat32;
}

/// The size, the last index, their halves and roots, their ratio, or the reciprocal of any of those.
bool is_made_from(Number number, int64_t old) {
  const auto size = static_cast<double>(old);
  const double magnitude = std::abs(number.value);
  const double half = size < kSmallestHalved ? 1 : 0.5;
  const auto matches = [&](double suspect) {
    return suspect > 1 && (std::abs(magnitude / suspect - 1) < rounding_of(number.element) ||
                           std::abs(magnitude * suspect - 1) < rounding_of(number.element));
  };
  return magnitude != 1 && old > 1 &&
         std::ranges::any_of(std::array{size, size - 1, size * half, (size - 1) * half, std::sqrt(size),
                                        std::sqrt(size - 1), size / (size - 1)},
                             matches);
}

/// The nearest of the sizes, if it is near. Numbers up to 2 are near to too much.
std::optional<int64_t> size_near(double number, const OldSizes& sizes) {
  const auto distance = [&](int64_t size) { return std::abs(std::abs(number) - static_cast<double>(size)); };
  const int64_t nearest = std::ranges::min(sizes, {}, distance);
  const bool is_near = std::abs(number) > 1 && distance(nearest) <= (std::abs(number) > kNear ? kNear : 0);
  return is_near ? std::optional(nearest) : std::nullopt;
}

std::string doubt(std::string_view what, double number, int64_t size) {
  return fmt::format("{} {:g}, which may stand for the old size {}", what, number, size);
}

std::string in_arithmetic(const std::vector<Number>& numbers, const OldSizes& sizes) {
  for (const Number number : numbers) {
    for (const int64_t size : sizes) {
      if (is_made_from(number, size)) return doubt("it computes with", number.value, size);
    }
  }
  return "";
}

std::string in_counts(const std::vector<Number>& numbers, const OldSizes& sizes) {
  for (const Number number : numbers) {
    if (const auto size = size_near(number.value, sizes)) return doubt("it is given", number.value, *size);
  }
  return "";
}

/// An axis that the node brings to a fixed size.
std::string in_result(const Node& node, const OldSizes& sizes) {
  const Shape source = node.inputs[0]->type.shape.value_or(Shape{});
  const Shape result = node.outputs[0]->type.shape.value_or(Shape{});
  for (size_t back = 1; back <= result.size(); ++back) {
    const auto extent = result[result.size() - back].constant();
    if (extent && sizes.contains(*extent) &&
        (back > source.size() || source[source.size() - back] != *extent))
      return doubt("it makes an axis of", static_cast<double>(*extent), *extent);
  }
  return "";
}

std::string in_attributes(const Node& node, const OldSizes& sizes) {
  for (const Attribute& attribute : node.attributes) {
    std::vector<int64_t> numbers;
    if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.data)) numbers = *list;
    if (const auto* one = std::get_if<int64_t>(&attribute.data)) numbers = {*one};
    if (lists(kNoSizes, attribute.name)) continue;
    for (const int64_t number : numbers) {
      if (const auto size = size_near(static_cast<double>(number), sizes))
        return doubt(fmt::format("its attribute '{}' has", printable(attribute.name)),
                     static_cast<double>(number), *size);
    }
  }
  return "";
}

/// Nothing is known of what the integers of such an op mean, so any but 0 and 1 may come of a size.
template <class Numbers>
std::string in_other_op(const Node& node, const Numbers& numbers_of, const OldSizes& sizes) {
  for (size_t index = 0; index < node.inputs.size(); ++index) {
    if (node.is("DFT") && index == 2) continue;  // its axis
    for (const Number number : numbers_of(index)) {
      const bool is_count = number.element == ElementType::int64 || number.element == ElementType::int32 ||
                            (node.is("OneHot") && index == 1);
      if (is_count && std::abs(number.value) > 1)
        return fmt::format("its operand '{}' has {:g}, which may have been made for the old size",
                           printable(node.inputs[index]->name), number.value);
    }
    if (std::string found = in_arithmetic(numbers_of(index), sizes); !found.empty()) return found;
  }
  return in_attributes(node, sizes);
}

/// A division by a number is folded into these.
std::vector<Number> factors_of(const Node& node) {
  const float* factor =
      node.attribute<float>(node.op == "Gemm" || node.op.starts_with("Fused") ? "alpha" : "scale");
  return factor ? std::vector<Number>{{*factor, ElementType::float32}} : std::vector<Number>();
}

}  // namespace

void Lookalikes::add_sizes_of(const Value* value, OldSizes& found) const {
  if (!value) return;
  if (const auto known = reached_.find(value); known != reached_.end())
    found.insert(known->second.begin(), known->second.end());
  Expr changing = 1;
  Expr all = 1;
  for (const Expr size : value->type.shape.value_or(Shape{})) {
    const Expr old = sizes_.at_old(size);
    if (!old.is_constant()) continue;
    all = all * old;
    if (!sizes_.varies(size)) continue;
    changing = changing * old;
    found.insert(old.offset());
  }
  if (changing != 1) found.insert({changing.offset(), all.offset()});
}

std::string Lookalikes::visit(const Node& node) {
  OldSizes old;
  for (const Value* input : node.inputs) add_sizes_of(input, old);
  for (const Region* region : node.regions()) {
    for (const Value* output : region->outputs()) add_sizes_of(output, old);
  }
  // What is computed from a shape follows it by itself.
  if (old.empty() || has_trait(node, Trait::reads_only_shape)) return "";
  for (const Value* output : node.outputs) {
    if (output) reached_[output] = old;
  }
  const auto numbers_of = [&](size_t index) {
    std::vector<Number> found;
    add_numbers(
        node.input(index), [&](const Value* value) { return reached_.contains(value); }, found);
    return found;
  };
  if (std::string found = in_arithmetic(factors_of(node), old); !found.empty()) return found;
  if (has_trait(node, Trait::pointwise)) {
    // A square or a cube is no sign of a size.
    for (size_t index = 0; index < (node.is("Pow") ? 1 : node.inputs.size()); ++index) {
      for (const Number number : numbers_of(index)) {
        std::string found = in_arithmetic({number}, old);
        const std::pair use{node.op, number.value};
        if (found.empty() && std::isfinite(number.value)) plain_numbers_.insert(use);
        if (!found.empty() && !plain_numbers_.contains(use)) return found;
      }
    }
    return "";
  }
  if (node.is("Expand") || node.is("Tile") || node.is("Resize") || node.is("Upsample"))
    return node.outputs.at(0) ? in_result(node, old) : "";
  if (node.is("Slice")) return in_counts(numbers_of(4), old);
  if (node.is("TopK"))
    return node.input(1) && node.inputs[1]->constant ? in_counts(numbers_of(1), old)
                                                     : in_attributes(node, old);
  if (has_trait(node, Trait::reshape | Trait::reduction | Trait::indexed) || lists(kUnderstood, node.op))
    return "";
  return in_other_op(node, numbers_of, old);
}

void Lookalikes::enter(const Region& region) {
  OldSizes old;
  for (const Value* input : region.parent->inputs) add_sizes_of(input, old);
  for (const Value* input : region.inputs) reached_[input] = old;
}

}  // namespace shapewright

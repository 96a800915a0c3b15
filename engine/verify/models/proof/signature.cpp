#include "engine/verify/models/proof/signature.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/ops/attributes.h"
#include "engine/ops/op.h"

namespace shapewright::proof {
namespace {

/// From these opsets on, later versions of pointwise ops, and of those listed, only add types and attributes.
constexpr int64_t kPointwiseSettled = 7;
constexpr int64_t kListedSettled = 11;
constexpr auto kSettled = std::to_array<std::string_view>({"ArgMax",
                                                           "ArgMin",
                                                           "AveragePool",
                                                           "BatchNormalization",
                                                           "Conv",
                                                           "ConvTranspose",
                                                           "CumSum",
                                                           "DepthToSpace",
                                                           "DequantizeLinear",
                                                           "Einsum",
                                                           "GRU",
                                                           "Gather",
                                                           "GatherElements",
                                                           "GatherND",
                                                           "Gemm",
                                                           "GlobalAveragePool",
                                                           "GlobalMaxPool",
                                                           "If",
                                                           "InstanceNormalization",
                                                           "LRN",
                                                           "LSTM",
                                                           "LayerNormalization",
                                                           "Loop",
                                                           "MatMul",
                                                           "MaxPool",
                                                           "NonMaxSuppression",
                                                           "NonZero",
                                                           "OneHot",
                                                           "QuantizeLinear",
                                                           "RNN",
                                                           "Range",
                                                           "Resize",
                                                           "ScatterElements",
                                                           "ScatterND",
                                                           "SpaceToDepth",
                                                           "TopK",
                                                           "Trilu"});

struct Default {
  std::string_view op;
  std::string_view name;
  double number;
  const char* word = nullptr;
};

constexpr Default kDefaults[] = {
#include "engine/verify/models/proof/defaults.inc"
};

bool are_usual_activations(const Node& node, std::span<const std::string> words) {
  const size_t count = node.is("LSTM") ? 3 : node.is("GRU") ? 2 : 1;
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at] != (at % count == 0 && count > 1 ? "Sigmoid" : "Tanh")) return false;
  }
  return words.size() == count || words.size() == 2 * count;
}

bool is_default(const Node& node, const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.data)) {
    const auto are_all = [&](int64_t value) { return std::ranges::count(*list, value) == std::ssize(*list); };
    if (!node.op.starts_with("Conv") && !node.op.ends_with("Pool")) return false;
    if (name == "kernel_shape") return node.op.starts_with("Conv");  // the weights have it
    return name == "strides" || name == "dilations"
               ? are_all(1)
               : (name == "pads" || name == "output_padding") && are_all(0);
  }
  if (const auto* words = std::get_if<std::vector<std::string>>(&attribute.data))
    return name == "activations" && are_usual_activations(node, *words);
  const auto* found = std::ranges::find_if(
      kDefaults, [&](const Default& row) { return row.op == node.op && row.name == name; });
  if (found == std::end(kDefaults)) return false;
  const auto* word = std::get_if<std::string>(&attribute.data);
  const auto* integer = std::get_if<int64_t>(&attribute.data);
  const auto* real = std::get_if<float>(&attribute.data);
  if (found->word) return word && *word == found->word;
  return integer ? static_cast<double>(*integer) == found->number : real && *real == found->number;
}

std::string counted(std::string_view text) { return fmt::format("{}:{}", text.size(), text); }

struct Spelling {
  std::string operator()(std::monostate /*none*/) const { return "?"; }
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(float number) const { return fmt::format("{:a}", number); }
  std::string operator()(const std::string& text) const { return counted(text); }
  std::string operator()(const std::shared_ptr<const Tensor>& tensor) const {
    return fmt::format("{}{}{}{}", to_string(tensor->element), tensor->dims, (*this)(tensor->strings),
                       counted({reinterpret_cast<const char*>(tensor->bytes.data()), tensor->bytes.size()}));
  }
  std::string operator()(Region* /*region*/) const { return "region"; }
  std::string operator()(const Annotation& type) const {
    return fmt::format("{}{}{}", static_cast<int>(type.kind), to_string(type.element), (*this)(type.inner));
  }
  /// The symbols of the two models have nothing to do with each other, whatever they are called.
  std::string operator()(Expr size) const {
    return fmt::format("{}+{}", fmt::ptr(size.sum()), size.offset());
  }
  template <class Item>
  std::string operator()(const std::vector<Item>& list) const {
    std::string text = "[";
    for (const Item& item : list) text += (*this)(item) + ",";
    return text + "]";
  }
};

}  // namespace

std::string signature_of(const OpContext& op, std::initializer_list<std::string_view> without) {
  const Node& node = op.node();
  const bool is_known = node.domain.empty() && op_of(node);
  if (is_known && node.op.ends_with("max") && op.has_shape(0)) {
    const auto [begin, end] = softmax_axes(op);
    return fmt::format("{} from {} to {}", node.op, begin, end);
  }
  const bool is_settled =
      is_known && (has_trait(node, Trait::pointwise)
                       ? op.opset() >= kPointwiseSettled
                       : op.opset() >= kListedSettled && std::ranges::count(kSettled, node.op) > 0);
  std::string text = is_settled ? node.op
                                : fmt::format("{}{}{} {}", counted(node.domain), counted(node.op),
                                              counted(node.overload), op.opset());
  std::vector<const Attribute*> stated;
  for (const Attribute& attribute : node.attributes) {
    if (std::ranges::count(without, attribute.name) == 0 && !(is_known && is_default(node, attribute)))
      stated.push_back(&attribute);
  }
  std::ranges::sort(stated, {}, &Attribute::name);
  for (const Attribute* attribute : stated) {
    text += fmt::format(" {}={}", counted(attribute->name), std::visit(Spelling(), attribute->data));
    if (attribute->data.index() == 0) text += counted(attribute->unparsed);
  }
  return text;
}

}  // namespace shapewright::proof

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
  if (const auto* word = std::get_if<std::string>(&attribute.data))
    return name == "auto_pad" && *word == "NOTSET";
  const auto* number = std::get_if<int64_t>(&attribute.data);
  if (!number) return false;
  if (name == "group" || name == "saturate") return *number == 1;
  if (name == "axis") return *number == 0 && has_trait(node, Trait::indexed);
  return *number == 0 && (name == "ceil_mode" || name == "storage_order" || name == "count_include_pad" ||
                          name == "batch_dims" || name == "layout" || name == "training_mode");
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

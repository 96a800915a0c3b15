#include "engine/formats/tensorflow/translation.h"

#include <algorithm>
#include <ranges>

#include "engine/formats/tensorflow/layout.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

constexpr size_t kLongestSizeList = 64;

const Conversion* find_in(std::initializer_list<std::span<const Conversion>> tables, std::string_view op) {
  for (const auto table : tables) {
    const auto found = std::ranges::find(table, op, &Conversion::op);
    if (found != table.end()) return &*found;
  }
  return nullptr;
}

/// The last four tables follow TFLite's kernels, and TensorFlow's ops of those names differ.
const Conversion* find_conversion(const SourceNode& node) {
  const Conversion* shared = find_in({slicing_conversions(), shaping_conversions(), math_conversions(),
                                      reduction_conversions(), image_conversions(), checking_conversions()},
                                     node.op);
  if (shared || !node.is_tflite) return shared;
  return find_in(
      {control_conversions(), recurrent_conversions(), placing_conversions(), numeric_conversions()},
      node.op);
}

/// These give their first inputs back. `PlaceholderWithDefault` is taken at its default.
bool is_identity(std::string_view op) {
  constexpr std::string_view kOps[] = {"Identity", "IdentityN",       "StopGradient",
                                       "Snapshot", "PreventGradient", "PlaceholderWithDefault"};
  return std::ranges::count(kOps, op) > 0;
}

bool reshapes(std::string_view op) { return op == "Reshape" || op == "Squeeze" || op == "ExpandDims"; }

/// Keras reshapes its biases and filters, which are still stored data then.
void follow_data(const Operand& source, Operand& result) {
  if (!source.data || source.data->element != result.value.element() || !result.value.has_shape()) return;
  sw::Tensor data = *source.data;
  data.dims.clear();
  for (const sw::Dim& dim : result.value.shape()) {
    if (!dim.constant()) return;
    data.dims.push_back(*dim.constant());
  }
  result.data = std::move(data);
}

/// Those on whose elements an output depends. A runtime may skip a node of which only the shape is wanted.
std::unordered_set<int> tensors_read(const SourceBody& body) {
  constexpr std::string_view kMeasures[] = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"};
  std::unordered_set<int> read(body.outputs.begin(), body.outputs.end());
  const auto is_read = [&](int tensor) { return tensor != kNoTensor && read.contains(tensor); };
  for (const SourceNode& node : std::views::reverse(body.nodes)) {
    if (std::ranges::count(kMeasures, node.op) == 0 && std::ranges::any_of(node.outputs, is_read))
      read.insert(node.inputs.begin(), node.inputs.end());
  }
  return read;
}

/// Whether an op that moves data cannot copy its quantised inputs as they are.
bool rescales(const Call& call) {
  if (call.results.empty() || !call.results[0]) return false;
  const SourceTensor& result = *call.results[0];
  if (call.node.op == "GatherV2") return result.element == sw::ElementType::float32;
  const auto differs = [&](const SourceTensor* source) {
    return source && source->quantization != result.quantization;
  };
  return call.node.op == "ConcatV2" && result.quantization &&
         (!call.text("activation", "").empty() || std::ranges::any_of(call.sources, differs));
}

/// To most ops, integers of 32 bits or more are sizes, indices or a bias, whatever scale they carry.
void take_as_reals(Call& call) {
  // LiteRT's kernels for these work on the integers, so all of those count as the result's do.
  constexpr std::string_view kKeepScale[] = {"MaxPool", "AvgPool", "ResizeBilinear", "Maximum",
                                             "Minimum", "Select",  "SelectV2"};
  const SourceTensor* result = call.results.empty() ? nullptr : call.results[0];
  const bool keeps_scale = result && result->quantization && std::ranges::count(kKeepScale, call.node.op) > 0;
  for (size_t index = 0; index < call.operands.size(); ++index) {
    const SourceTensor* source = call.sources[index];
    if (!source || (call.node.op != "Quantize" && element_bits(source->element) > 16)) continue;
    Operand*& given = call.operands[index];
    given = keeps_scale && call.element(index) == result->element
                ? call.hold({.integers = given, .quantization = *result->quantization})
                : call.as_reals(index);
  }
}

}  // namespace

bool can_convert(const SourceNode& node) { return is_identity(node.op) || find_conversion(node); }

Values Translation::run(const SourceBody& body, std::vector<Operand> inputs) {
  for (size_t index = 0; index < inputs.size(); ++index)
    operands_[body.inputs[index]] = hold(std::move(inputs[index]));
  const std::unordered_set<int> read = tensors_read(body);
  for (const SourceNode& node : body.nodes)
    add(node, !node.outputs.empty() && read.contains(node.outputs[0]));
  checks_.conclude();
  Values outputs;
  for (const int tensor : body.outputs) {
    const std::string& name = source_.tensors[tensor].name;
    to_.begin(name);
    sw::Value& value = outputs.emplace_back(Call{to_, checks_, store_}.value_of(*operand(tensor)));
    // An input that is an output too has one name for both.
    if (checks_.has_any() && std::ranges::count(body.inputs, tensor) == 0) {
      if (value.name() == name) value.set_name(name + "/unchecked");
      value = checks_.guarded(value);
    }
  }
  return outputs;
}

Values Translation::run_inner(Builder& inner, const SourceBody& body, std::vector<Operand> inputs) {
  // A loop's body is built again if a size changes in it, and with it the loops within.
  constexpr int kMostAttempts = 256;
  if (++(*attempts_)[body.outputs.empty() ? kNoTensor : body.outputs[0]] > kMostAttempts)
    throw sw::Error("too many loops whose sizes change lie within one another");
  Translation translation(source_, inner);
  translation.attempts_ = attempts_;
  const std::string node = inner.node();
  Values outputs = translation.run(body, std::move(inputs));
  inner.begin(node);
  return outputs;
}

Operand* Translation::operand(int tensor, bool keeps_packed) {
  Operand*& known = operands_[tensor];
  const SourceTensor& source = source_.tensors[tensor];
  if (!known && !source.data) throw sw::Error("nothing gives tensor " + in_quotes(source.name));
  if (!known) known = hold({{}, source.data, source.name});
  if (keeps_packed || !known->data || element_bits(known->data->element) % 8 == 0) return known;
  Operand*& unpacked = unpacked_[known];
  return unpacked ? unpacked : unpacked = hold({{}, widened(*known->data)});
}

void Translation::add(const SourceNode& node, bool is_read) try {
  to_.begin(node.name);
  Call call{to_, checks_, store_, node,    {},
            {},  {},      {},     is_read, std::bind_front(&Translation::run_inner, this)};
  const auto described = [&](int tensor) { return tensor == kNoTensor ? nullptr : &source_.tensors[tensor]; };
  std::ranges::transform(node.inputs, std::back_inserter(call.sources), described);
  std::ranges::transform(node.outputs, std::back_inserter(call.results), described);
  // Of ONNX's ops only `DequantizeLinear` takes 4 bits, and the integer kernels that it is fused into do not.
  const bool is_hybrid =
      node.op == "FullyConnected" && !call.results.empty() && !call.results[0]->quantization;
  for (const int tensor : node.inputs) {
    const SourceTensor* source = described(tensor);
    // A custom op may be handed memory to work in, as an input that nothing gives.
    const bool is_left_out = !source || (node.op == "Custom" && !source->data && !operands_.contains(tensor));
    call.operands.push_back(is_left_out ? nullptr : operand(tensor, is_hybrid && source->element == kInt4));
  }
  // Stored weights stay integers until an op takes them, so that it can lay them out first.
  const bool is_deferred = node.op == "Dequantize" && call.operand(0).data && call.sources[0]->quantization;
  if (is_deferred) call.operands[0] = call.as_reals(0);
  const bool is_alias = is_deferred || is_identity(node.op);
  const Values results = is_alias ? Values{} : convert(call, *find_conversion(node));
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    const int tensor = node.outputs[index];
    if (tensor == kNoTensor) continue;
    if (is_alias) {
      operands_[tensor] = &call.operand(index);
    } else if (index < results.size()) {
      to_.claim(results[index], source_.tensors[tensor].name);
      operands_[tensor] = hold({results[index]});
      if (reshapes(node.op) || is_check(node.op)) follow_data(call.operand(0), *operands_[tensor]);
    } else {
      throw sw::Error("its output " + std::to_string(index) + " cannot be converted");
    }
  }
} catch (const sw::Error& error) {
  throw sw::Error("node " + in_quotes(node.name) + " (" + node.spelling + "): " + error.what());
}

Values Translation::convert(Call& call, const Conversion& conversion) {
  call.target = conversion.target;
  if ((conversion.traits & kOfIntegers) == 0 || rescales(call)) take_as_reals(call);
  const bool in_int64 = (conversion.traits & kOfSizes) != 0 && widen(call);
  const bool in_other_layout = !in_int64 && relay(call, (conversion.traits & kPointwise) != 0);
  Values results = conversion.convert(to_, call);
  for (size_t index = 0; index < results.size(); ++index) {
    sw::Value& result = results[index];
    result = call.stored_result(result, index);
    if (in_int64 && result.element() == sw::ElementType::int64) result = to_.narrowed(result);
    if (in_other_layout) result = to_.channels_last(result);
    if (reshapes(call.node.op)) result = keep_layout(call, result);
  }
  return results;
}

/// Puts int64 in the place of the operands, if they are sizes, conditions and small int32 constants.
bool Translation::widen(Call& call) {
  bool has_size = false;
  for (const Operand* given : call.operands) {
    if (!given) return false;
    const bool is_size = static_cast<bool>(to_.wide_form(given->value));
    const bool is_small = given->data && given->data->element == sw::ElementType::int32 &&
                          element_count(given->data->dims) <= kLongestSizeList;
    if (!is_size && !is_small && (!given->value || given->value.element() != sw::ElementType::boolean))
      return false;
    has_size = has_size || is_size;
  }
  for (size_t index = 0; has_size && index < call.operands.size(); ++index) {
    Operand*& given = call.operands[index];
    if (call.element(index) != sw::ElementType::int32) continue;
    given = given->data ? hold({{}, sw::Tensor::of_integers(given->data->dims, given->data->integers())})
                        : hold({to_.wide_form(given->value)});
  }
  return has_size;
}

}  // namespace shapewright::convert

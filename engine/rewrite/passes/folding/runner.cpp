#include "engine/rewrite/passes/folding/runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/concrete_context.h"
#include "engine/ops/op.h"
#include "engine/rewrite/passes/disputes/disputed_values.h"

namespace shapewright {
namespace {

constexpr int64_t kMiB = int64_t{1} << 20;
/// A node that reads and writes no more than this is not charged.
constexpr int64_t kLightBytes = int64_t{64} << 10;
constexpr double kMostSteps = 1 << 28;

template <class Plain>
void append(std::string& key, std::span<const Plain> items) {
  key.append(std::to_string(items.size())).append(":");
  key.append(reinterpret_cast<const char*>(items.data()), items.size_bytes());
}

void append(std::string& key, Computation& computation, const std::shared_ptr<const Tensor>& tensor) {
  key += fmt::format("{}{}", static_cast<int>(tensor->element), tensor->external ? 'e' : 'i');
  append<int64_t>(key, tensor->dims);
  if (tensor->size() <= kLargestContents) return append(key, tensor->bytes);
  key += fmt::format("@{};", static_cast<const void*>(tensor->bytes.data()));
  computation.weights.push_back(tensor);
}

void append(std::string& key, Computation& computation, const Attribute& attribute) {
  append<char>(key, attribute.name);
  key += static_cast<char>(attribute.data.index());
  std::visit(
      [&]<class Data>(const Data& data) {
        if constexpr (std::is_arithmetic_v<Data>) {
          append<Data>(key, {&data, 1});
        } else if constexpr (std::is_same_v<Data, std::shared_ptr<const Tensor>>) {
          append(key, computation, data);
        } else if constexpr (std::is_same_v<Data, std::vector<std::string>>) {
          for (const std::string& word : data) append<char>(key, word);
        } else if constexpr (requires { requires std::is_arithmetic_v<typename Data::value_type>; }) {
          append<typename Data::value_type>(key, data);
        }
      },
      attribute.data);
}

/// How many multiplications or comparisons go into `count` elements of the result, where that can be many
/// more than the tensors have. Nothing if it is not known.
std::optional<double> steps_of(const Node& node, std::span<const Estimate* const> inputs, double count) {
  const auto size = [&](size_t index) { return static_cast<double>(inputs[index]->value.size()); };
  const auto over_axis = [&](size_t index, size_t axis) {
    const std::vector<int64_t>& dims = inputs[index]->value.dims;
    return axis < dims.size() ? static_cast<double>(std::max<int64_t>(dims[axis], 1)) : 1;
  };
  if (node.is("MatMul")) return count * over_axis(0, inputs[0]->value.dims.size() - 1);
  if (node.is("Gemm")) return size(0) * std::max(over_axis(1, 0), over_axis(1, 1));
  if (node.is("Conv")) return count * size(1) / over_axis(1, 0);
  if (node.is("ConvTranspose")) return size(0) * size(1) / over_axis(1, 0);
  double steps = 1;
  if (node.is("Einsum")) {
    for (size_t index = 0; index < inputs.size(); ++index) steps *= inputs[index] ? size(index) : 1;
    return steps;
  }
  if (const auto* window = node.attribute<std::vector<int64_t>>("kernel_shape")) {
    for (const int64_t extent : *window) steps *= static_cast<double>(extent);
    return steps * (count + 1);
  }
  if (has_trait(node, Trait::pointwise)) return count * static_cast<double>(inputs.size()) / 2;
  const bool is_one_pass = is_one_exact_pass(node) || has_trait(node, Trait::reduction) ||
                           node.is("CumSum") || node.op.starts_with("Scatter") ||
                           node.op.ends_with("Softmax") || node.is("LpNormalization");
  return is_one_pass ? std::optional(0.0) : std::nullopt;
}

/// ONNX Runtime reads lists of sizes while it infers shapes, and only from the model itself.
bool may_be_external(const Tensor& tensor) {
  return tensor.element != ElementType::int64 || std::ssize(tensor.bytes) > kLightBytes;
}

}  // namespace

ConstantRunner::ConstantRunner(int64_t weights, int64_t growth)
    : most_held_(64 * kMiB + 4 * (weights + growth)), most_work_(512 * kMiB + 256 * (weights + growth)) {}

Computation& ConstantRunner::computation_of(const Node& node,
                                            const std::unordered_map<const Node*, Computation*>& makers) {
  Computation computation{computations_.size()};
  std::string key = node.domain + "." + node.op + "(";
  for (const Value* input : node.inputs) {
    if (input && input->constant) {
      append(key, computation, input->constant);
    } else if (input) {
      const std::vector<Value*>& siblings = input->producer->outputs;
      key += fmt::format("#{}.{}", makers.at(input->producer)->number,
                         std::ranges::find(siblings, input) - siblings.begin());
    }
    key += ',';
  }
  for (const Value* output : node.outputs) key += output ? '+' : '-';
  for (const Attribute& attribute : node.attributes) append(key, computation, attribute);
  return computations_.try_emplace(std::move(key), std::move(computation)).first->second;
}

/// Empty if the node may run, and otherwise the limit that it would pass.
std::string ConstantRunner::charge(const Node& node, int64_t opset, std::span<const Estimate* const> inputs,
                                   int64_t held) {
  ConcreteContext op(node, opset);
  int64_t read = 0;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index]) continue;
    op.set_input(index, inputs[index]->value);
    read += std::ssize(inputs[index]->value.bytes);
  }
  op.define();
  int64_t written = 0;
  double count = 0;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (!node.outputs[index]) continue;
    const ElementType element = op.results()[index].type.element;
    if (bit_width(element) == 0) return "its result is no tensor of numbers";
    // Where the data decide the size, the most is a row of coordinates for each byte.
    const int64_t bytes = op.is_late(index) ? read * 8 * (std::ssize(op.shape(0)) + 1)
                                            : bulk_of(element, op.output_dims(index)).bytes;
    written += bytes;
    count += 8.0 * static_cast<double>(bytes) / bit_width(element);
  }
  const std::optional<double> steps = steps_of(node, inputs, count);
  if (!steps && read > kLightBytes) return fmt::format("this op is folded on at most {} bytes", kLightBytes);
  if (steps > kMostSteps && !has_trait(node, Trait::pointwise)) return "it would take more than 2^28 steps";
  if (std::max(read, written) <= kLightBytes && steps.value_or(0) <= kMiB) return {};
  if (held + written > most_held_)
    return fmt::format("folding would hold more than {} MiB at once, the limit for this model",
                       most_held_ / kMiB);
  const double work = std::max(static_cast<double>(std::max(read / 2, written)), steps.value_or(0));
  if (work_ + work > static_cast<double>(most_work_))
    return fmt::format("folding would compute more than {} MiB, the limit for this model", most_work_ / kMiB);
  work_ += work;
  return {};
}

std::vector<Estimate> ConstantRunner::run(Computation& computation, const Node& node, int64_t opset,
                                          std::span<const Estimate* const> inputs, int64_t held) try {
  if (computation.refusal.empty()) computation.refusal = charge(node, opset, inputs, held);
  if (!computation.refusal.empty()) return {};
  auto results = estimate_node(node, opset, inputs);
  if (!results || has_disputed_values(node, opset, inputs, *results)) {
    computation.refusal = results ? "the spec and ONNX Runtime may not agree on its values"
                                  : "runtimes may round differently on the way to its result";
    computation.needs_runtime_inputs = true;
    return {};
  }
  const bool reads_external =
      std::ranges::any_of(inputs, [](const Estimate* input) { return input && input->value.external; });
  computation.bulks.clear();
  for (Estimate& result : *results) {
    result.value.external = reads_external && may_be_external(result.value);
    computation.bulks.push_back(bulk_of(result.value.element, result.value.dims));
    computation.is_exact = computation.is_exact && result.is_exact;
  }
  return std::move(*results);
} catch (const CannotRun& failure) {
  computation.refusal = "it cannot be run: " + failure.reason;
  return {};
} catch (const Undetermined& failure) {
  computation.refusal = "it cannot be run: " + failure.reason;
  return {};
}

}  // namespace shapewright

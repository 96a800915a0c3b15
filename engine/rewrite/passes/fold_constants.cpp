// Constant folding. Our `Log` or `Pow` may round otherwise than the runtime's, which is harmless unless the
// result is then cut to an integer or compared. So such results carry bounds, and stay nodes if it matters.
#include <algorithm>
#include <set>

#include "engine/ops/concrete/concrete_context.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/rewrite/passes/disputes/disputed_values.h"
#include "engine/rewrite/passes/passes.h"
#include "engine/rewrite/passes/rounding.h"

namespace shapewright {
namespace {

/// What one fold may add to the model. It also bounds the inputs of an op that is more than a pass over them.
constexpr size_t kMostGrowth = size_t{64} << 10;
constexpr size_t kLargestResult = size_t{16} << 20;

size_t bytes_of(const Tensor& tensor) { return tensor.bytes.size(); }

/// Whether small inputs and a small result may still take long: sums over many axes, or huge windows.
bool may_take_long(const Node& node, std::span<const Estimate* const> inputs, size_t written) {
  constexpr double kMostSteps = 1 << 28;
  double steps = 1;
  if (node.is("Einsum")) {
    for (const Estimate* input : inputs) steps *= input ? static_cast<double>(input->value.size()) : 1;
  } else if (const auto* window = node.attribute<std::vector<int64_t>>("kernel_shape")) {
    for (const int64_t extent : *window) steps *= static_cast<double>(extent);
    steps *= static_cast<double>(written + 1);
  }
  return steps > kMostSteps || node.is("RoiAlign");
}

/// Whether `value`, through small float tensors, may reach an op at which a last digit changes a size.
bool may_decide_a_size(const Value& value) {
  constexpr size_t kMostFollowed = 64;
  const auto is_short = [](const Value* tensor) {
    return tensor && tensor->type.shape && is_small(*tensor->type.shape);
  };
  if (!is_short(&value)) return false;
  std::vector<const Value*> reached{&value};
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const auto [user, index] : reached[next]->uses) {
      if (user->is("Range") || (index > 0 && (user->is("Resize") || user->is("Upsample")))) return true;
      const Value* result = user->outputs.empty() ? nullptr : user->outputs[0];
      if (!is_short(result)) continue;
      if (cuts_floats(*user, result->type.element)) return true;
      if (is_float(result->type.element) && std::ranges::count(reached, result) == 0)
        reached.push_back(result);
      if (reached.size() > kMostFollowed) return true;
    }
  }
  return false;
}

class Folder {
 public:
  explicit Folder(Editor& editor) : editor_(editor) {}

  bool run() {
    std::vector<Node*> evaluated;
    for (Node* node : editor_.nodes()) {
      if (is_candidate(*node) && evaluate(*node)) evaluated.push_back(node);
    }
    for (const Node* node : evaluated) guard_sizes(*node);
    for (Node* node : evaluated) {
      const auto is_stored = [](const Value* input) { return !input || input->constant; };
      if (!held_back_.contains(node) && std::ranges::all_of(node->inputs, is_stored))
        editor_.step(kFoldConstants, *node, [&] { store(*node); });
    }
    return has_learned_;
  }

 private:
  struct Result {
    Estimate estimate;
    std::vector<const Node*> roundings;  // the ops before it whose results are not exact
  };

  bool is_candidate(const Node& node) const {
    const auto is_known = [&](const Value* input) {
      return !input || input->constant || results_.contains(input);
    };
    const auto is_tensor = [&](const Value* output) {
      return !output || (output->type.kind == TypeKind::tensor && editor_.can_store(*output));
    };
    return !node.inputs.empty() && std::ranges::all_of(node.inputs, is_known) && is_used(node) &&
           (node.domain.empty() || has_trait(node, Trait::pointwise)) &&
           std::ranges::all_of(node.outputs, is_tensor) && !editor_.is_kept(node) &&
           may_fold_or_merge(node) && std::ranges::none_of(node.inputs, [&](const Value* input) {
             return input && editor_.is_protected(*input);
           });
  }

  bool is_within_caps(const Node& node, std::span<const Estimate* const> inputs) const {
    ConcreteContext op(node, editor_.model().opset(node.domain));
    size_t read = 0;
    size_t freed = 0;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!inputs[index]) continue;
      const Tensor& tensor = inputs[index]->value;
      if (tensor.external && bytes_of(tensor) > kMostGrowth) return false;
      op.set_input(index, tensor);
      read += bytes_of(tensor);
      if (node.inputs[index]->uses.size() == 1) freed += bytes_of(tensor);
    }
    if (read > kMostGrowth && !is_one_exact_pass(node)) return false;
    op.define();
    size_t written = 0;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (!node.outputs[index]) continue;
      const ElementType element = op.results()[index].type.element;
      if (bit_width(element) == 0 || (op.is_late(index) && read > kMostGrowth / sizeof(int64_t)))
        return false;
      if (!op.is_late(index))
        written += std::min(byte_size(element, op.output_dims(index)), kLargestResult + 1);
    }
    return written <= std::min(freed + kMostGrowth, kLargestResult) && !may_take_long(node, inputs, written);
  }

  bool evaluate(const Node& node) try {
    std::deque<Estimate> stored;
    std::vector<const Estimate*> inputs;
    std::set<const Node*> roundings;
    for (const Value* input : node.inputs) {
      const auto found = results_.find(input);
      if (found != results_.end())
        roundings.insert(found->second.roundings.begin(), found->second.roundings.end());
      inputs.push_back(!input                    ? nullptr
                       : found != results_.end() ? &found->second.estimate
                                                 : &stored.emplace_back(Estimate{*input->constant}));
    }
    if (!is_within_caps(node, inputs)) return false;
    auto outputs = estimate_node(node, editor_.model().opset(node.domain), inputs);
    if (!outputs || has_disputed_values(node, editor_.model().opset(node.domain), inputs, *outputs)) {
      held_back_.insert(roundings.begin(), roundings.end());
      return false;
    }
    if (roundings.empty()) roundings.insert(&node);
    for (size_t index = 0; index < outputs->size(); ++index) {
      if (!node.outputs[index]) continue;
      Result& result = results_[node.outputs[index]] = {std::move((*outputs)[index]), {}};
      if (!result.estimate.is_exact) result.roundings.assign(roundings.begin(), roundings.end());
    }
    return true;
  } catch (const CannotRun&) {
    return false;
  } catch (const Undetermined&) {
    return false;
  }

  void guard_sizes(const Node& node) {
    for (const Value* output : node.outputs) {
      if (!output || results_[output].estimate.is_exact) continue;
      const auto is_folded = [&](Use use) {
        return !use.node->outputs.empty() && results_.contains(use.node->outputs[0]);
      };
      if (!std::ranges::all_of(output->uses, is_folded) && may_decide_a_size(*output))
        held_back_.insert(results_[output].roundings.begin(), results_[output].roundings.end());
    }
  }

  static bool is_news(const Value& value) {
    if (!value.type.shape || !constants_of(*value.type.shape)) return true;
    if (!is_small(*value.type.shape)) return false;
    return !is_float(value.type.element) || may_decide_a_size(value);
  }

  void store(const Node& node) {
    for (Value* output : std::vector(node.outputs)) {
      if (!output || output->uses.empty()) continue;
      has_learned_ = has_learned_ || is_news(*output);
      editor_.store(*output, std::move(results_[output].estimate.value));
    }
  }

  Editor& editor_;
  std::unordered_map<const Value*, Result> results_;
  std::unordered_set<const Node*> held_back_;
  bool has_learned_ = false;
};

}  // namespace

bool fold_constants(Editor& editor) {
  return editor.journal().allows(kFoldConstants.name) && Folder(editor).run();
}

}  // namespace shapewright

#include "engine/rewrite/tensor_rules/cost.h"

#include <algorithm>

#include "engine/ops/op.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {
namespace {

/// New constants may outweigh the old by about what the saved nodes took, or by a bias for their weights.
constexpr int64_t kSmallGrowth = 256;
constexpr int64_t kWeightsPerBias = 8;
constexpr size_t kLargestPatch = 512;

int64_t bytes_of(const Value& value) { return std::ssize(value.constant->bytes); }

/// ONNX Runtime computes `Exp` and the like in one way for whole vectors, and in another for what is left
/// over.
bool ignores_places(const Node& node) { return has_trait(node, Trait::exact) || node.is("PRelu"); }

/// The pointwise nodes across which Transposes of one order can all be moved, from the Transposes on.
class Patch {
 public:
  Patch(const Editor& editor, const Node& start, std::vector<int64_t> order, bool keeps_bits)
      : editor_(editor), region_(start.region), order_(std::move(order)), keeps_bits_(keeps_bits) {
    if (takes(start)) grow(start);
  }

  /// By how many nodes the graph shrinks once they are all behind it.
  int gain() const {
    int gain = 0;
    for (const Value* value : values_) {
      bool is_needed = false;
      for (const Use use : value->uses) {
        if (!use.node->is("Transpose")) {
          is_needed = is_needed || !inside_.contains(use.node);
        } else if (!is_source(*value) && undoes(*use.node)) {
          ++gain;
        }
      }
      gain += (is_source(*value) ? 1 : 0) - (is_needed ? 1 : 0);
    }
    return inside_.size() < kLargestPatch ? gain : 0;
  }

 private:
  std::vector<int64_t> order_of(const Node& transpose) const {
    if (const auto* order = transpose.attribute<std::vector<int64_t>>("perm")) return *order;
    std::vector<int64_t> reversed;
    const auto& shape = transpose.inputs[0]->type.shape;
    for (int64_t axis = shape ? std::ssize(*shape) : 0; axis-- > 0;) reversed.push_back(axis);
    return reversed;
  }

  bool undoes(const Node& transpose) const {
    std::vector<int64_t> back(order_.size());
    for (size_t axis = 0; axis < order_.size(); ++axis) back[order_[axis]] = static_cast<int64_t>(axis);
    return order_of(transpose) == back && is_free(transpose);
  }

  bool is_free(const Node& node) const { return node.region == region_ && !editor_.is_kept(node); }

  bool is_source(const Value& value) const {
    const Node* node = value.producer;
    return node && node->is("Transpose") && is_free(*node) && order_of(*node) == order_ &&
           !is_dequantized(*node->inputs[0]);
  }

  bool is_bystander(const Value& value) const {
    const auto& shape = value.type.shape;
    if (!shape || shape->size() > order_.size() || is_dequantized(value)) return false;
    return shape->empty() || (value.constant && (value.uses.size() == 1 || bytes_of(value) <= kSmallGrowth));
  }

  std::span<Value* const> operands(const Node& node) const {
    const size_t count =
        node.is("PRelu") ? node.inputs.size() : pointwise_operands(node, editor_.model().opset(""));
    return std::span(node.inputs).first(count);
  }

  bool takes(const Node& node) {
    const auto [entry, is_new] = known_.try_emplace(&node, false);
    if (!is_new || known_.size() > kLargestPatch) return entry->second;
    const auto all = operands(node);
    if (all.empty() || all.size() > 2 || (keeps_bits_ && !ignores_places(node)) || !is_free(node) ||
        !is_used(node) || !editor_.can_write("Transpose", node.outputs[0]->type))
      return false;
    const auto is_turned = [&](const Value* operand) {
      return operand && (is_source(*operand) || (operand->producer && takes(*operand->producer)));
    };
    const auto is_fit = [&](const Value* operand) {
      return operand && (is_bystander(*operand) || is_turned(operand));
    };
    const bool has_turned = node.is("PRelu") ? is_turned(all[0]) : std::ranges::any_of(all, is_turned);
    return known_[&node] = has_turned && std::ranges::all_of(all, is_fit);
  }

  void grow(const Node& node) {
    if (!inside_.insert(&node).second) return;
    add(*node.outputs[0]);
    for (const Value* operand : operands(node)) {
      if (!is_bystander(*operand)) add(*operand);
    }
  }

  void add(const Value& value) {
    if (!values_.insert(&value).second) return;
    if (!is_source(value)) grow(*value.producer);
    for (const Use use : value.uses) {
      if (takes(*use.node)) grow(*use.node);
    }
  }

  const Editor& editor_;
  const Region* region_;
  std::vector<int64_t> order_;
  bool keeps_bits_;
  std::unordered_map<const Node*, bool> known_;
  std::unordered_set<const Node*> inside_;
  std::unordered_set<const Value*> values_;  // that the nodes make, and the Transposes that they read
};

/// The order of the Transpose that the match moves across a pointwise op, if it does.
std::optional<std::vector<int64_t>> moved_order(const Instance& instance) {
  const TermTensor& last = *instance.replacement;
  const std::string_view crossed = instance.pattern->op->name;
  if (last.value || !last.op || last.op->name != "Transpose" || (crossed != kPointwise && crossed != "PRelu"))
    return std::nullopt;
  return Computer(false).numbers(std::get<Index>(last.parameters[0].value));
}

class Balance {
 public:
  Balance(const Editor& editor, const Instance& instance, const Overlay& overlay) : editor_(editor) {
    add(instance.replacement);
    std::for_each(overlay.nodes.rbegin(), overlay.nodes.rend(), [&](const Node* node) {
      if (freed.empty() || is_freed(*node->outputs[0])) freed.push_back(node);
    });
    std::vector<const Value*> old;
    for (const Node* node : freed)
      std::ranges::copy_if(node->inputs, std::back_inserter(old), std::identity());
    old_reads = old.size();
    for (const Value* const& value : old) {
      if (!value->constant || &*std::ranges::find(old, value) != &value) continue;
      own_bytes += bytes_of(*value);
      if (is_freed(*value)) growth -= bytes_of(*value);
    }
  }

  std::vector<const Node*> freed;
  size_t new_nodes = 0;
  size_t old_reads = 0;
  int64_t growth = 0;     // of the constants, in bytes
  int64_t own_bytes = 0;  // of the constants that the freed nodes read
  bool lacks_constant = false;

 private:
  bool is_freed(const Value& value) const {
    return std::ranges::count(reused_, &value) == 0 && !editor_.is_protected(value) &&
           std::ranges::all_of(value.uses, [&](Use use) { return std::ranges::count(freed, use.node) > 0; });
  }

  void add(const TensorRef& tensor) {
    if (!tensor || std::ranges::count(seen_, tensor) > 0) return;
    seen_.push_back(tensor);
    if (tensor->value) return reused_.push_back(tensor->value);
    if (is_constant(*tensor)) {
      growth +=
          Computer(false).number(product(tensor->shape) * bit_width(Computer::element(tensor->type))) / 8;
      return;
    }
    ++new_nodes;
    lacks_constant = lacks_constant || !tensor->op || tensor->op->form == OpTerm::of_constants;
    for (const TensorRef& operand : tensor->operands) add(operand);
  }

  const Editor& editor_;
  std::vector<TensorRef> seen_;
  std::vector<const Value*> reused_;
};

}  // namespace

bool is_dequantized(const Value& value) { return value.producer && value.producer->op == "DequantizeLinear"; }

bool is_constant(const TermTensor& tensor) {
  if (tensor.data || tensor.value || !tensor.op) return tensor.data || (!tensor.value && tensor.number);
  // Whether our kernel of some other op gives what the runtime's does is for the folding pass to judge.
  if (tensor.has_other_attributes) return false;
  return std::ranges::all_of(tensor.operands,
                             [](const TensorRef& operand) { return !operand || is_constant(*operand); });
}

const char* why_it_does_not_pay(const Editor& editor, const Instance& instance, const Overlay& overlay,
                                const std::function<bool()>& must_not_round) {
  const Balance balance(editor, instance, overlay);
  const TermTensor& last = *instance.replacement;
  if (balance.lacks_constant) return "a tensor in it would have to be a constant";
  if (balance.growth > std::max(kSmallGrowth, balance.own_bytes / kWeightsPerBias))
    return "the file would grow, as it does if other nodes read the same weights";
  if (const auto order = moved_order(instance)) {
    const Node& root = *overlay.nodes.back();
    const bool keeps_bits = must_not_round();
    if (keeps_bits && !ignores_places(root)) return "its op may round an element by where that lies";
    const bool pays =
        balance.new_nodes < balance.freed.size() || Patch(editor, root, *order, keeps_bits).gain() > 0;
    return pays ? nullptr : "moving the Transpose on would not make one go";
  }
  if (balance.new_nodes < balance.freed.size()) return nullptr;
  // One node for one, which reads from further back, or reads less.
  if (balance.new_nodes == 1) {
    const auto reads =
        std::ranges::count_if(last.operands, [](const TensorRef& operand) { return operand != nullptr; });
    if (overlay.nodes.size() > 1 ? last.op == instance.pattern->op : std::cmp_less(reads, balance.old_reads))
      return nullptr;
  }
  return balance.freed.size() < overlay.nodes.size()
             ? "it saves no node, since others read a tensor inside it"
             : "it saves no node";
}

}  // namespace shapewright::terms

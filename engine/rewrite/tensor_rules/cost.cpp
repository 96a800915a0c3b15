#include "engine/rewrite/tensor_rules/cost.h"

#include <algorithm>

#include "engine/rewrite/passes/sizes/slice_forms.h"
#include "engine/rewrite/tensor_rules/moves.h"
#include "engine/rewrite/tensor_rules/writer.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {
namespace {

/// New constants may outweigh the old by `kSmallGrowth`, or by a bias for their weights.
constexpr int64_t kWeightsPerBias = 8;
constexpr size_t kMostBehindIndices = 64;
constexpr int64_t kMostFoldedIndices = 4096;
/// It takes about so many nodes to compute a bound of a slice.
constexpr size_t kNodesOfBound = 3;
/// A scatter is slow, and many back ends lack it, so it is worth a `Concat` and two slices.
constexpr size_t kWorthOfScatter = 3;

int64_t bytes_of(const Value& value) { return std::ssize(value.constant->bytes); }

/// The nodes that run only for the indices of `reader`, and would not be folded.
size_t nodes_behind_indices(const Editor& editor, const Node& reader) {
  std::vector<const Node*> found{&reader};
  const auto is_found = [&](Use use) { return std::ranges::count(found, use.node) > 0; };
  const auto consider = [&](const Value* value) {
    const Node* node = value ? value->producer : nullptr;
    if (node && !value->constant && node->outputs.size() == 1 && !editor.is_kept(*node) &&
        std::ranges::count(found, node) == 0 && std::ranges::all_of(value->uses, is_found))
      found.push_back(node);
  };
  const auto count = product(*reader.inputs[1]->type.shape).constant();
  if (!count || *count > kMostFoldedIndices) consider(reader.inputs[1]);
  for (size_t next = 1; next < std::min(found.size(), kMostBehindIndices); ++next)
    std::ranges::for_each(found[next]->inputs, consider);
  return found.size() - 1;
}

/// Other rules take out a slice that cuts nothing, or one that leaves nothing for a `Concat`.
bool is_idle_slice(const TermTensor& tensor) {
  return tensor.op && tensor.op->name == "Slice" &&
         (tensor.shape == tensor.operands[0]->shape || std::ranges::count(tensor.shape, Expr(0)) > 0);
}

/// How many bounds of a new slice have to be computed at run time.
size_t computed_bounds(Scope& scope, const TermTensor& slice) {
  const Index starts = written_bounds(scope, slice, "starts");
  const Index ends = written_bounds(scope, slice, "ends");
  size_t count = 0;
  for (size_t at = 0; at < starts.size(); ++at) {
    const auto axis = static_cast<size_t>(known(std::get<Index>(slice.parameter("axes"))[at]));
    const Bounds bounds{starts[at], ends[at], 1};
    if (!shapewright::is_constant(bounds) &&
        !has_constant_form(scope, slice.operands[0]->shape[axis], bounds))
      count += (starts[at].is_constant() ? 0 : 1) + (ends[at].is_constant() ? 0 : 1);
  }
  return count;
}

class Balance {
 public:
  Balance(const Editor& editor, const Instance& instance, const Overlay& overlay)
      : editor_(editor), scope_(*editor.analysis().scope(*overlay.nodes.back()->region)) {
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
    if (!is_idle_slice(*tensor)) {
      const bool is_new_slice = tensor->op && tensor->op->name == "Slice" && !tensor->node;
      new_nodes += 1 + (is_new_slice ? kNodesOfBound * computed_bounds(scope_, *tensor) : 0);
    }
    lacks_constant =
        lacks_constant || !tensor->op || (tensor->op->form == OpTerm::reshaping && tensor != seen_[0]);
    for (const TensorRef& operand : tensor->operands) add(operand);
  }

  const Editor& editor_;
  Scope& scope_;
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
  const Node& root = *overlay.nodes.back();
  if (const Node* moved = moved_node(instance, overlay)) {
    const bool keeps_bits = moved->is("Transpose") && must_not_round();
    if (keeps_bits && !ignores_places(root)) return "its op may round an element by where that lies";
    if (balance.new_nodes < balance.freed.size() || move_pays(editor, *moved, root, keeps_bits))
      return nullptr;
    return moved->is("Transpose") ? "moving the Transpose on would not make one go" : kReshapeWouldStay;
  }
  if (balance.new_nodes < balance.freed.size()) return nullptr;
  if (instance.pattern->op->form == OpTerm::indexed && (!last.op || last.op->form != OpTerm::indexed)) {
    const size_t worth = instance.pattern->op->name == "ScatterND" ? kWorthOfScatter : 1;
    if (balance.new_nodes <= worth + nodes_behind_indices(editor, root)) return nullptr;
  }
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

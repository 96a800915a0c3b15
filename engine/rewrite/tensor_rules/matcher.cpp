#include "engine/rewrite/tensor_rules/matcher.h"

#include <algorithm>
#include <cstring>

#include "engine/ops/op.h"
#include "engine/verify/tensor_rules/nodes.h"
#include "engine/verify/terms/choices.h"

namespace shapewright::terms {
namespace {

constexpr int kDeepestCopy = 8;
/// A rule with many commutative ops has many ways to fail.
constexpr int kMostWays = 4096;

/// The tensor whose elements are the only ones that `value` can have. Null for zeros.
std::optional<const Tensor*> elements_of(const Value& value, int depth = 0) {
  if (value.constant) return value.constant.get();
  const Node* node = value.producer;
  if (!node || !node->input(0) || depth == kDeepestCopy) return std::nullopt;
  if (node->is("ConstantOfShape")) {
    const auto* fill = node->attribute<std::shared_ptr<const Tensor>>("value");
    return fill || node->attributes.empty() ? std::optional(fill ? fill->get() : nullptr) : std::nullopt;
  }
  const bool copies = has_trait(*node, Trait::reshape | Trait::slice) || node->is("Expand") ||
                      node->is("Tile") || node->is("Transpose") || node->is("Split");
  return copies ? elements_of(*node->inputs[0], depth + 1) : std::nullopt;
}

bool holds_only(const Value& value, double number, bool is_over_reals) {
  const auto elements = elements_of(value);
  if (!elements) return false;
  const Tensor* data = *elements;
  if (data && (!is_readable(data->element) || data->size() == 0)) return false;
  if (!are_same_number(data ? data->real(0) : 0, number, type_number(value.type.element), is_over_reals))
    return false;
  const size_t width = data ? data->bytes.size() / static_cast<size_t>(data->size()) : 0;
  return !data ||
         std::memcmp(data->bytes.data(), data->bytes.data() + width, data->bytes.size() - width) == 0;
}

constexpr Makers kAnyMaker = ~Makers{0};
constexpr Makers kNumber = 1;
constexpr Makers kReshape = 2;

Makers bit_of(std::string_view op) {
  return Makers{4} << (op.empty() ? 0 : (static_cast<size_t>(op.front() * 7 + op.back()) + op.size()) % 62);
}

Makers possible_makers(const TensorRule& rule, const Formula& pattern) {
  if (pattern.kind == Formula::decimal) return kNumber;
  if (pattern.kind == Formula::either)
    return possible_makers(rule, pattern.operands[0]) | possible_makers(rule, pattern.operands[1]);
  if (pattern.kind == Formula::name && rule.names[pattern.slot].kind == Name::label)
    return possible_makers(rule, rule.names[pattern.slot].formula);
  Makers makers = pattern.kind == Formula::op ? 0 : kAnyMaker;
  for (const OpTerm* op : pattern.ops) {
    makers |= op->name == kPointwise || op->form == OpTerm::indexed ? kAnyMaker
              : op->form == OpTerm::reshaping                       ? kReshape
                                                                    : bit_of(op->name);
  }
  return makers;
}

/// A cheap test that most nodes fail: the ops and numbers are there in some order.
bool may_fit(const TensorRule& rule, const Formula& pattern, const Value* value, int depth = 0) {
  constexpr int kDeepest = 4;
  if (pattern.kind == Formula::either)
    return may_fit(rule, pattern.operands[0], value, depth) ||
           may_fit(rule, pattern.operands[1], value, depth);
  if (pattern.kind == Formula::decimal) return value && holds_only(*value, pattern.number, rule.is_rounding);
  if (pattern.kind == Formula::name) return may_fit(rule, rule.names[pattern.slot].formula, value, depth);
  if (pattern.kind != Formula::op || depth == kDeepest) return true;
  const Node* node = value ? value->producer : nullptr;
  const auto is_matrix = [](const Value* input) {
    return input && input->type.shape && input->type.shape->size() == 2;
  };
  const auto is_it = [&](const OpTerm* op) {
    return stands_for(*op, *node) &&
           (op->form != OpTerm::of_matrices || std::ranges::all_of(node->inputs, is_matrix)) &&
           (op->form != OpTerm::indexed || has_grid(*node));
  };
  const auto is_there = [&](const Formula& operand) {
    const bool is_any = operand.kind == Formula::keyword ||
                        (operand.kind == Formula::name && rule.names[operand.slot].kind != Name::label);
    return is_any || std::ranges::any_of(node->inputs, [&](const Value* input) {
             return may_fit(rule, operand, input, depth + 1);
           });
  };
  // The last node was picked by its op, so there the operands are likelier to fail.
  if (!node || (depth > 0 && std::ranges::none_of(pattern.ops, is_it))) return false;
  return std::ranges::all_of(pattern.operands, is_there) &&
         (depth > 0 || std::ranges::any_of(pattern.ops, is_it));
}

class Matcher {
 public:
  Matcher(const TensorRule& rule, Node& root, int64_t opset) : rule_(rule), root_(root), opset_(opset) {}

  bool run(const std::function<bool(const Overlay&)>& accept) {
    int ways = 0;
    do {
      overlay_.nodes.clear();
      overlay_.picks.clear();
      is_bound_ = 0;
      if (fits(rule_.pattern, first_output(root_)) && accept(overlay_)) return true;
    } while (++ways < kMostWays && choices_.advance());
    return false;
  }

 private:
  size_t choose(size_t options) { return options == 1 ? 0 : choices_.choose(options); }

  bool fits(const Formula& pattern, Value* value) {
    switch (pattern.kind) {
      case Formula::none: return !value;
      case Formula::decimal: return value && holds_only(*value, pattern.number, rule_.is_rounding);
      case Formula::op: return value && value->producer && fits_op(pattern, *value);
      case Formula::either: {
        const size_t side = choose(2);
        overlay_.picks.push_back({&pattern, side, 0});
        return fits(pattern.operands[side], value);
      }
      default: break;
    }
    const uint64_t bit = uint64_t{1} << pattern.slot;
    if ((is_bound_ & bit) != 0) return bound_[pattern.slot] == value;
    is_bound_ |= bit;
    bound_[pattern.slot] = value;
    const Name& name = rule_.names[pattern.slot];
    return name.kind != Name::label || fits(name.formula, value);
  }

  bool has_right_outputs(const Node& node, const OpTerm& op) const {
    if (node.outputs.size() == 1) return true;
    if (op.form == OpTerm::all_outputs) return &node == &root_;
    return op.form == OpTerm::spare_outputs && node.outputs[0] &&
           std::all_of(node.outputs.begin() + 1, node.outputs.end(), [](const Value* output) {
             return !output || (output->uses.empty() && !output->is_pinned);
           });
  }

  bool fits_op(const Formula& pattern, Value& value) {
    Node& node = *value.producer;
    const auto found = std::ranges::find_if(pattern.ops, [&](const OpTerm* op) {
      return op->name == kPointwise ? pointwise_operands(node, opset_) > 0 : stands_for(*op, node);
    });
    if (found == pattern.ops.end() || node.region != root_.region) return false;
    const OpTerm& op = **found;
    if (opset_ < op.since || !has_right_outputs(node, op)) return false;
    const size_t count = count_operands(node, op, opset_);
    const size_t arity = pattern.arity();
    const size_t turn = op.form == OpTerm::commutative && count > 0 ? choose(count) : 0;
    for (size_t index = 0; index < std::max(count, arity); ++index) {
      Value* operand = operand_of(node, op, opset_, index, turn);
      if (index < arity ? !fits(pattern.operands[index], operand) : operand != nullptr) return false;
    }
    overlay_.picks.push_back({&pattern, static_cast<size_t>(found - pattern.ops.begin()), turn});
    if (std::ranges::count(overlay_.nodes, &node) == 0) overlay_.nodes.push_back(&node);
    return true;
  }

  const TensorRule& rule_;
  Node& root_;
  int64_t opset_;
  Choices choices_;
  Overlay overlay_;
  std::array<Value*, kMostNames> bound_{};
  uint64_t is_bound_ = 0;  // a bit for each name
};

}  // namespace

Makers makers_of_operands(const Node& node) {
  Makers makers = 0;
  for (const Value* input : node.inputs) {
    if (input && elements_of(*input)) makers |= kNumber;
    if (input && input->producer)
      makers |= bit_of(input->producer->op) | (has_trait(*input->producer, Trait::reshape) ? kReshape : 0);
  }
  return makers;
}

std::vector<Makers> needed_makers(const TensorRule& rule) {
  const Formula* root = &rule.pattern;
  if (root->kind == Formula::name) root = &rule.names[root->slot].formula;
  std::vector<Makers> needed;
  for (size_t index = 0; root->kind == Formula::op && index < root->arity(); ++index)
    needed.push_back(possible_makers(rule, root->operands[index]));
  std::erase(needed, kAnyMaker);
  return needed;
}

bool has_grid(const Node& node) {
  const Value* indices = node.input(1);
  return indices && indices->type.shape && (indices->type.shape->size() > 1 || !node.is("Gather"));
}

bool find_overlay(const TensorRule& rule, Node& root, int64_t opset,
                  const std::function<bool(const Overlay&)>& accept) {
  return may_fit(rule, rule.pattern, first_output(root)) && Matcher(rule, root, opset).run(accept);
}

}  // namespace shapewright::terms

#include "engine/rewrite/tensor_rules/moves.h"

#include <algorithm>

#include "engine/ops/op.h"
#include "engine/rewrite/tensor_rules/cost.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {
namespace {

constexpr size_t kLargestPatch = 512;
/// As in `transposes-past-concat`.
constexpr size_t kMostJoined = 6;

using Order = std::vector<int64_t>;

Order order_of(const Node& transpose) {
  if (const auto* order = transpose.attribute<Order>("perm")) return *order;
  Order reversed;
  const auto& shape = transpose.inputs[0]->type.shape;
  for (int64_t axis = shape ? std::ssize(*shape) : 0; axis-- > 0;) reversed.push_back(axis);
  return reversed;
}

/// Lists of sizes are rebuilt from their expressions, and are left alone.
bool is_reshape(const Node& node) {
  return has_trait(node, Trait::reshape) && !node.is("Identity") && node.inputs[0]->type.shape &&
         node.outputs[0]->type.shape && !node.outputs[0]->contents;
}

/// A node of one operand with its parameters, if its op's term covers it.
std::optional<TermTensor> as_term(const Node& node, int64_t opset) try {
  const std::vector<const OpTerm*> ops = terms_named(node.op);
  if (ops.empty() || opset < ops[0]->since) return std::nullopt;
  TermTensor made{.op = ops[0], .operands = {given_tensor(*node.inputs[0])}, .value = node.outputs[0]};
  read_node(made, opset, {});
  const Setting setting{.opset = opset};
  Conditions conditions;
  TermContext(made, setting, conditions).define();
  return conditions.limits.empty() ? std::optional(std::move(made)) : std::nullopt;
} catch (const CannotRun&) {
  return std::nullopt;
} catch (const Undetermined&) {
  return std::nullopt;
}

/// The nodes past which all that are like one Transpose or Reshape can be moved, from those on.
class Patch {
 public:
  Patch(const Editor& editor, const Node& moved, const Node& start, bool keeps_bits)
      : editor_(editor),
        moved_(moved),
        turns_(moved.is("Transpose")),
        order_(turns_ ? order_of(moved) : Order()),
        keeps_bits_(keeps_bits) {
    if (effect_of(start) != stops) grow(start);
  }

  /// By how many nodes the graph shrinks once they are all behind it.
  int gain() const {
    int gain = 0;
    for (const Value* value : values_) {
      bool is_needed = false;
      for (const Use use : value->uses) {
        if (!is_source(*value) && undoes(*use.node)) {
          ++gain;
        } else if (!turns_ || !use.node->is("Transpose")) {
          is_needed = is_needed || !inside_.contains(use.node);
        }
      }
      gain += (is_source(*value) ? 1 : 0) - (is_needed ? 1 : 0);
    }
    return inside_.size() < kLargestPatch ? gain : 0;
  }

 private:
  /// What a node does to one that is moved up to it.
  enum Effect : uint8_t { stops, passes, absorbs };

  const Shape& before() const { return *moved_.inputs[0]->type.shape; }
  const Shape& after() const { return *moved_.outputs[0]->type.shape; }
  bool is_free(const Node& node) const { return node.region == moved_.region && !editor_.is_kept(node); }

  bool undoes(const Node& node) const {
    if (!turns_) return is_reshape(node) && is_free(node) && node.outputs[0]->type.shape == before();
    if (!node.is("Transpose") || !is_free(node)) return false;
    Order back(order_.size());
    for (size_t axis = 0; axis < order_.size(); ++axis) back[order_[axis]] = static_cast<int64_t>(axis);
    return order_of(node) == back;
  }

  bool is_source(const Value& value) const {
    const Node* node = value.producer;
    if (!node || !is_free(*node)) return false;
    const bool is_alike =
        turns_ ? node->is("Transpose") && order_of(*node) == order_
               : is_reshape(*node) && node->inputs[0]->type.shape == before() && value.type.shape == after();
    return is_alike && !is_dequantized(*node->inputs[0]);
  }

  /// Whether a new Transpose of it would merge with one that it has, or with the reshape that makes it.
  bool turns_for_free(const Value& value) const {
    if (std::ranges::any_of(value.uses, [&](Use use) { return undoes(*use.node); }))
      return !value.producer ||
             !has_trait(*value.producer, Trait::pointwise | Trait::moves_elements | Trait::reduction);
    const Shape& shape = *value.type.shape;
    Order long_axes;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != 1) long_axes.push_back(order_[axis]);
    }
    return value.producer && is_reshape(*value.producer) && is_free(*value.producer) &&
           value.uses.size() == 1 && std::ranges::is_sorted(long_axes);
  }

  bool is_bystander(const Value& value) const {
    const auto& shape = value.type.shape;
    if (!shape || is_dequantized(value)) return false;
    if (shape->empty()) return true;
    if (!turns_) {
      const auto ends_so = [&](const Shape& whole) {
        return !whole.empty() && whole.back() == shape->back();
      };
      return shape->size() == 1 && ends_so(before()) && ends_so(after()) && !is_source(value);
    }
    if (!value.constant) return shape->size() == order_.size() && !is_source(value) && turns_for_free(value);
    return shape->size() <= order_.size() &&
           (value.uses.size() == 1 || std::ssize(value.constant->bytes) <= kSmallGrowth);
  }

  std::span<Value* const> operands(const Node& node) const {
    const std::span all(node.inputs);
    if (turns_ && node.is("Concat")) return all.first(all.size() > kMostJoined ? 0 : all.size());
    if (turns_ && (node.is("Pad") || node.is("Slice") || has_trait(node, Trait::reduction)))
      return all.first(1);
    const size_t count = turns_ && node.is("PRelu") ? all.size() : pointwise_operands(node, opset());
    return all.first(count > (turns_ ? 3 : 2) ? 0 : count);
  }

  int64_t opset() const { return editor_.model().opset(""); }

  bool is_covered(const Node& node) const {
    if (!node.is("Pad") && !node.is("Slice")) return true;
    const auto term = node.outputs[0]->contents ? std::nullopt : as_term(node, opset());
    return term && (node.is("Pad") || std::get<Index>(term->parameter("axes")).size() == 1);
  }

  Effect effect_of_reduction(const Node& node) const {
    const ElementType type = node.inputs[0]->type.element;
    const bool may_round = !keeps_bits_ && (type == ElementType::float32 || type == ElementType::float64);
    const auto term = may_round ? as_term(node, opset()) : std::nullopt;
    if (!term) return stops;
    Order folded;
    Order rest;
    for (int64_t axis = 0; const int64_t source : order_)
      (std::ranges::count(std::get<Index>(term->parameter("axes")), Expr(axis++)) > 0 ? folded : rest)
          .push_back(source);
    if (!std::ranges::is_sorted(folded)) return stops;
    return term->shape.size() == order_.size() ? passes : std::ranges::is_sorted(rest) ? absorbs : stops;
  }

  bool reaches(const Value& value) {
    return is_source(value) || (value.producer && effect_of(*value.producer) == passes);
  }

  Effect effect_of(const Node& node) {
    const auto [entry, is_new] = known_.try_emplace(&node, stops);
    if (!is_new || known_.size() > kLargestPatch) return entry->second;
    const auto all = operands(node);
    if (all.empty() || (keeps_bits_ && !ignores_places(node)) || !is_free(node) || !is_used(node))
      return stops;
    const auto is_reached = [&](const Value* operand) { return operand && reaches(*operand); };
    const auto is_fit = [&](const Value* operand) {
      return operand &&
             ((all.size() == 2 && !node.is("Concat") && is_bystander(*operand)) || is_reached(operand));
    };
    const bool has_reached = node.is("PRelu") ? is_reached(all[0]) : std::ranges::any_of(all, is_reached);
    if (!has_reached || !std::ranges::all_of(all, is_fit) || !is_covered(node)) return stops;
    const Type& result = node.outputs[0]->type;
    if (result.element != moved_.outputs[0]->type.element && !editor_.can_write(moved_.op, result))
      return stops;
    return known_[&node] = has_trait(node, Trait::reduction) ? effect_of_reduction(node) : passes;
  }

  void grow(const Node& node) {
    if (!inside_.insert(&node).second) return;
    if (effect_of(node) == passes) add(*node.outputs[0]);
    for (const Value* operand : operands(node)) {
      if (reaches(*operand)) add(*operand);
    }
  }

  void add(const Value& value) {
    if (!values_.insert(&value).second) return;
    if (!is_source(value)) grow(*value.producer);
    for (const Use use : value.uses) {
      if (effect_of(*use.node) != stops) grow(*use.node);
    }
  }

  const Editor& editor_;
  const Node& moved_;
  bool turns_;
  Order order_;
  bool keeps_bits_;
  std::unordered_map<const Node*, Effect> known_;
  std::unordered_set<const Node*> inside_;
  std::unordered_set<const Value*> values_;  // that the nodes make, and the sources that they read
};

}  // namespace

bool ignores_places(const Node& node) {
  return has_trait(node, Trait::exact | Trait::moves_elements) || node.is("PRelu");
}

const Node* moved_node(const Instance& instance, const Overlay& overlay) {
  const TermTensor& last = *instance.replacement;
  const OpTerm* passed = instance.pattern->op;
  if (last.value || !last.op || last.op == passed || last.operands.empty() || last.operands[0]->value ||
      last.operands[0]->op != passed)
    return nullptr;
  const Node& first = *overlay.nodes.front();
  return stands_for(*last.op, first) && (first.is("Transpose") || is_reshape(first)) ? &first : nullptr;
}

bool move_pays(const Editor& editor, const Node& moved, const Node& passed, bool keeps_bits) {
  return Patch(editor, moved, passed, keeps_bits).gain() > 0;
}

bool is_idle_move_of_reshape(const Editor& editor, const TensorRule& rule, const Overlay& overlay) {
  const Formula& last = rule.replacement;
  if (overlay.nodes.size() != 2 || last.kind != Formula::op || !last.ops.empty() || last.arity() != 1 ||
      last.operands[0].kind != Formula::op)
    return false;
  const std::vector<const OpTerm*>& ops = rule.names[last.slot].formula.ops;
  const Node& first = *overlay.nodes[0];
  const Node& passed = *overlay.nodes[1];
  if (ops.empty() || ops[0]->form != OpTerm::reshaping || !has_trait(passed, Trait::pointwise)) return false;
  return !is_reshape(first) || !move_pays(editor, first, passed, false);
}

}  // namespace shapewright::terms

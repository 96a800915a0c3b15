#include "engine/rewrite/tensor_rules/driver.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/analysis/facts/index_window.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/limits.h"
#include "engine/rewrite/tensor_rules/cost.h"
#include "engine/rewrite/tensor_rules/moves.h"
#include "engine/rewrite/tensor_rules/writer.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {
namespace {

/// A user's rules may undo each other.
constexpr size_t kStepsPerNode = 16;

/// Null if the proof covers the types of all tensors.
const char* why_types_are_unproved(const Instance& instance) {
  const TensorRule& rule = instance.rule();
  if (rule.is_for_any_type) return nullptr;
  for (const TensorRef& tensor : tensors_of(instance.pattern)) {
    if (tensor->type != 0 && std::ranges::count(rule.types(), Computer::element(tensor->type)) == 0)
      return rule.is_rounding ? "it rounds, and so is for float32 and float64 alone"
                              : "it is not proved for this type";
  }
  return nullptr;
}

bool is_too_new(const TensorRule& rule, int64_t opset) {
  return !rule.replacement.ops.empty() && opset < rule.replacement.ops[0]->since;
}

/// An op that the match has already makes things no worse.
bool writes_missing_op(const Target& target, const TermTensor& tensor, const Overlay* match) {
  if (tensor.value || !tensor.op || is_constant(tensor)) return false;
  const auto is_same = [&](const Node* node) { return node == tensor.node || node->op == tensor.op->name; };
  if (!target.has_op(tensor.op->name) && !(match && std::ranges::any_of(match->nodes, is_same))) return true;
  return std::ranges::any_of(tensor.operands, [&](const TensorRef& operand) {
    return operand && writes_missing_op(target, *operand, match);
  });
}

}  // namespace

Driver::Driver(Editor& editor, std::span<const Rule> rules, bool is_exact, const Target* target,
               bool legalises)
    : editor_(editor),
      rules_(rules),
      is_exact_(is_exact),
      target_(target),
      legalises_(legalises),
      opset_(editor.model().opset("")) {}

void Driver::run() {
  const std::vector<Node*> nodes = editor_.nodes();
  const size_t steps = editor_.journal().size();
  decisive_.reset();
  misses_.clear();
  for (Node* next : nodes) {
    size_t fuel = kStepsPerNode;
    for (pending_.assign(1, next); !pending_.empty() && fuel > 0;) {
      Node* node = pending_.back();
      if (try_rules(*node)) {
        --fuel;
      } else {
        std::erase(pending_, node);
      }
    }
  }
  if (editor_.journal().size() > steps) editor_.remove_dead_code();
}

void Driver::note_misses() {
  for (Miss& miss : misses_) {
    if (miss.node->region) editor_.note_miss(*miss.rule, *miss.node, std::move(miss.why));
  }
}

const std::vector<Driver::Candidate>& Driver::rules_for(const Node& node) {
  const auto [entry, is_new] = by_root_.try_emplace(op_of(node));
  const auto is_root = [&](const OpTerm* root) { return stands_for(*root, node); };
  for (const Rule& rule : is_new ? rules_ : std::span<const Rule>()) {
    if (!rule.over_tensors || rule.is_for_targets != legalises_) continue;
    // Only a record has use for the places where a rule would fit in a newer opset.
    if (std::ranges::any_of(rule.over_tensors->roots, is_root) &&
        (editor_.journal().is_recording() || !is_too_new(*rule.over_tensors, opset_)))
      entry->second.push_back({&rule, needed_makers(*rule.over_tensors)});
  }
  return entry->second;
}

bool Driver::is_decisive(const Value& value) {
  if (!decisive_) decisive_.emplace(editor_.model());
  return decisive_->contains(value);
}

bool Driver::try_rules(Node& node) {
  if (!node.region || node.is_opaque || !is_used(node)) return false;
  // A node of constants alone is for the folding pass.
  const auto is_computed = [](const Value* input) { return input && !input->constant; };
  if (std::ranges::none_of(node.inputs, is_computed)) return false;
  const std::vector<Candidate>& rules = rules_for(node);
  if (rules.empty() || editor_.is_kept(node)) return false;
  if (legalises_ && Limits(editor_.analysis(), *target_).breaches(node).empty()) return false;
  // Most gathers pick by data, and only a record has use for hearing that from each rule.
  const auto proves = [&](Expr claim) {
    return editor_.analysis().scope(*node.region)->proves_quickly(claim);
  };
  if (op_of(node)->has(Trait::indexed) && !editor_.journal().is_recording() &&
      !(has_grid(node) && index_window(node, proves)))
    return false;
  const size_t misses = misses_.size();
  const Makers makers = makers_of_operands(node);
  for (const Candidate& candidate : rules) {
    if (std::ranges::any_of(candidate.needed, [&](Makers needed) { return (needed & makers) == 0; }))
      continue;
    const Rule* rule = candidate.rule;
    const auto accept = [&](const Overlay& overlay) { return apply(*rule, overlay); };
    if (!find_overlay(*rule->over_tensors, node, opset_, std::ref(accept))) continue;
    misses_.resize(misses);
    return true;
  }
  return false;
}

bool Driver::apply(const Rule& rule, const Overlay& overlay) {
  if (!editor_.journal().allows(rule.name)) return false;
  std::optional<Mismatch> why = why_not_here(*rule.over_tensors, overlay);
  try {
    if (!why) why = rewrite(rule, overlay);
  } catch (const CannotRun& failure) {
    why = {failure.reason};
  } catch (const Undetermined& failure) {
    why = {failure.reason};
  } catch (const ExprOverflow&) {
    why = {"its arithmetic leaves the range of int64"};
  }
  const bool is_noted =
      !misses_.empty() && misses_.back().rule == &rule && misses_.back().node == overlay.nodes.back();
  if (why && editor_.journal().is_recording() && !is_noted)
    misses_.push_back({&rule, overlay.nodes.back(), *why});
  return !why;
}

std::optional<Mismatch> Driver::why_not_here(const TensorRule& rule, const Overlay& overlay) {
  const Node& root = *overlay.nodes.back();
  if (is_too_new(rule, opset_)) return Mismatch{kCannotBeWritten};
  if (const char* reason = editor_.why_match_is_protected(overlay.nodes)) return Mismatch{reason};
  for (const Node* node : overlay.nodes) {
    if (editor_.is_kept(*node)) return Mismatch{"a node in it is kept, as the check that it makes is"};
    const auto is_quantized = [](const Value* input) { return input && is_dequantized(*input); };
    if (rule.replacement.kind != Formula::name && std::ranges::any_of(node->inputs, is_quantized))
      return Mismatch{"it reads a DequantizeLinear"};
  }
  if (is_idle_move_of_reshape(editor_, rule, overlay)) return Mismatch{kReshapeWouldStay};
  if (!rule.is_rounding) return std::nullopt;
  if (is_exact_) return Mismatch{"it rounds, and --exact rules that out"};
  for (const Value* output : root.outputs) {
    if (!output) continue;
    if (std::ranges::count(rule.types(), output->type.element) == 0)
      return Mismatch{"it rounds, and so is for float32 and float64 alone"};
    if (is_decisive(*output))
      return Mismatch{"it rounds, and a size or an index is computed from its result"};
  }
  return std::nullopt;
}

std::optional<Mismatch> Driver::rewrite(const Rule& rule, const Overlay& overlay) {
  Node& root = *overlay.nodes.back();
  Scope& scope = *editor_.analysis().scope(*root.region);
  Instance instance(*rule.over_tensors, {.opset = opset_});
  const auto proves = [&](Expr claim) { return scope.proves_quickly(claim); };
  instance.make_pattern(root, overlay.picks, proves);
  if (const char* reason = why_types_are_unproved(instance)) return Mismatch{reason};
  std::vector<std::pair<Expr, std::string>> claims;
  const auto is_proved = [&](Expr claim, std::string about) {
    if (claim != 1) claims.emplace_back(claim, std::move(about));
    return claim == 1 || (claim != 0 && scope.proves_quickly(claim));
  };
  for (const Condition& condition : rule.over_tensors->conditions) {
    const Expr claim = instance.condition(condition);
    if (!is_proved(claim, "'" + condition.text + "'"))
      return Mismatch{fmt::format("'{}' is {}", condition.text, claim == 0 ? "false" : "not proved"), claim};
  }
  for (const Expr limit : instance.of_pattern.limits) {
    if (!is_proved(limit, "that the operands have the sizes of the pattern"))
      return Mismatch{
          limit == 0 ? "a number in it broadcasts the other operand" : "its sizes are not proved to fit",
          limit};
  }
  instance.make_replacement(proves);
  const auto must_not_round = [&] { return is_exact_ || is_decisive(*first_output(root)); };
  if (target_ && writes_missing_op(*target_, *instance.replacement, legalises_ ? nullptr : &overlay))
    return Mismatch{"the target lacks an op of its replacement"};
  if (const char* reason =
          legalises_ ? nullptr : why_it_does_not_pay(editor_, instance, overlay, must_not_round))
    return Mismatch{reason};
  if (!editor_.begin(rule, overlay.nodes)) return Mismatch{"it is held back"};
  std::vector<Node*> made;
  try {
    made = write_replacement(editor_, root, instance);
  } catch (...) {
    editor_.finish();
    throw;
  }
  for (auto& [claim, about] : claims) editor_.claim(*root.region, claim, std::move(about));
  editor_.finish();
  // What the runtime demands of an inner node, beyond its definition, it now demands of the root.
  if (const Node* model = instance.replacement->value ? nullptr : instance.replacement->node;
      model && model != &root && model->inputs[0] == root.inputs[0] &&
      model->outputs[0]->type.shape == root.outputs[0]->type.shape)
    editor_.analysis().note_twin(*model->outputs[0], *root.outputs[0]);
  std::for_each(overlay.nodes.rbegin(), overlay.nodes.rend(),
                [&](Node* node) { editor_.erase_if_unused(*node); });
  pending_.insert(pending_.end(), made.rbegin(), made.rend());
  return std::nullopt;
}

}  // namespace shapewright::terms

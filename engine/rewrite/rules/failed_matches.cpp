#include "engine/rewrite/rules/failed_matches.h"

#include <algorithm>

#include "engine/analysis/inference_context.h"

namespace shapewright {
namespace {

/// Wider nodes are rare, and would be hashed again for each of their users.
constexpr size_t kMostOperands = 16;
/// Far more than one layer has, and few enough to stay in the processor's cache.
constexpr size_t kMostRemembered = 8192;

struct Hash {
  size_t value = 0;

  void add(size_t part) {
    value = (value ^ part) * 0xBF58476D1CE4E5B9ULL + 1;
    value ^= value >> 29;
  }
  void add_size(Expr size) {
    add(size.sum() ? size.sum()->id : 0);
    add(static_cast<size_t>(size.offset()));
  }
  void add_type(const Type& type) {
    add(static_cast<size_t>(type.element));
    add(type.shape->size());
    for (const Expr size : *type.shape) add_size(size);
  }
};

/// Whether it matters which values the operands are, and not only what they look like.
bool asks_for_identity(const Rule& rule, const RuleTerm& term) {
  if (!term.fill.empty()) return true;
  if (!term.is(RuleOp::concat)) return false;
  return term.operands.size() != rule.tensors.size() ||
         std::ranges::any_of(term.operands, [](const RuleTerm& operand) { return operand.op != nullptr; });
}

}  // namespace

/// By its facts, since each inference makes a new scope, and most come to the same ones.
size_t FailedMatches::look_of(const Scope& scope) {
  FactsSeen& seen = facts_[&scope];
  Hash hash{seen.hash};
  for (const Fact& fact : scope.facts().subspan(seen.count)) hash.add_size(fact.condition);
  seen = {scope.facts().size(), hash.value};
  return seen.hash;
}

/// All that the matcher reads of one node.
std::optional<size_t> FailedMatches::look_of(const Value& result, const RuleOp& op) {
  for (const auto& [value, look] : looks_) {
    if (value == &result) return look;
  }
  std::optional<size_t>& look = looks_.emplace_back(&result, std::nullopt).second;
  const Node& node = *result.producer;
  if (node.inputs.empty() || node.inputs.size() > kMostOperands) return std::nullopt;
  const auto tensors = std::span(node.inputs).first(op.kind == RuleOp::concat ? node.inputs.size() : 1);
  if (!has_shape(&result) || !std::ranges::all_of(tensors, has_shape)) return std::nullopt;
  Hash hash;
  hash.add_type(result.type);
  for (const Value* tensor : tensors) hash.add_type(tensor->type);
  try {
    const std::optional<Arguments> arguments = op.read(InferenceContext(analysis_, node), result);
    if (!arguments) return look = 0;
    for (const Parameters& axis : arguments->axes) {
      for (const Expr parameter : std::span(axis).first(op.parameters)) hash.add_size(parameter);
    }
    hash.add(arguments->along);
    return look = hash.value;
  } catch (const ExprOverflow&) {  // the matcher refuses these three, with its reason
  } catch (const Undetermined&) {
  } catch (const CannotRun&) {
  }
  return std::nullopt;
}

/// Nothing if the place cannot be summed up. The ops line up with the pattern's.
std::optional<size_t> FailedMatches::look_of(const Rule& rule, const Node& root) {
  Hash hash;
  hash.add(std::hash<const void*>()(&rule));
  hash.add(look_of(*analysis_.scope(*root.region)));
  const Value* result = root.outputs[0];
  for (const RuleTerm* term = &rule.pattern; term->op; term = &term->operands.front()) {
    const auto look = asks_for_identity(rule, *term) ? std::nullopt : look_of(*result, *term->op);
    if (!look) return std::nullopt;
    hash.add(*look);
    result = result->producer->inputs[0];
  }
  return hash.value;
}

bool FailedMatches::match(const Rule& rule, Node& node, const MatchListener& listener) {
  if (!ops_line_up(rule.pattern, node)) return false;
  const auto look = listener.on_mismatch ? std::nullopt : look_of(rule, node);
  if (!look) return match_rule(rule, node, analysis_, listener);
  if (failed_.contains(*look)) return false;
  bool has_matched = false;
  const auto note_match = [&](Match& match) {
    has_matched = true;
    return listener.on_match(match);
  };
  const bool is_taken = match_rule(rule, node, analysis_, {note_match});
  if (failed_.size() == kMostRemembered) failed_.clear();
  if (!has_matched) failed_.insert(*look);
  return is_taken;
}

}  // namespace shapewright

#include "engine/analysis/inference_context.h"

#include <algorithm>

#include "engine/analysis/facts/unknown_demands.h"
#include "engine/ops/movement/slice.h"
#include "solver/expr/quotient.h"

namespace shapewright {

InferenceContext::InferenceContext(Analysis& analysis, const Node& node, const Analysis::Frame& frame)
    : OpContext(node, version_of(frame.opsets, node.domain)), analysis_(analysis), frame_(frame) {}

InferenceContext::InferenceContext(Analysis& analysis, const Node& node)
    : InferenceContext(analysis, node, {analysis.scope(*node.region), analysis.model().opsets, false, 0}) {}

const Contents* InferenceContext::contents(size_t index) const {
  const Value* value = node().input(index);
  return value && value->contents ? &*value->contents : nullptr;
}

const Tensor* InferenceContext::constant(size_t index) const {
  const Value* value = node().input(index);
  return value ? value->constant.get() : nullptr;
}

const Value& InferenceContext::first_output() const {
  const auto found =
      std::ranges::find_if(node().outputs, [](const Value* output) { return output != nullptr; });
  if (found == node().outputs.end()) throw Undetermined{"it has no output"};
  return **found;
}

void InferenceContext::bound(Expr size, Expr low, std::optional<Expr> high) {
  if (!frame_.teaches) return;
  analysis_.assume(*frame_.scope, ge(size, low), {FactOwner::definition, &node()});
  if (high) analysis_.assume(*frame_.scope, le(size, *high), {FactOwner::definition, &node()});
}

Expr InferenceContext::fresh_size(Freshness why, Expr low, std::optional<Expr> high) {
  if (high && proves(eq(low, *high))) return low;
  if (why != Freshness::data) analysis_.note_gap();
  const SymbolKind kind = why == Freshness::data       ? SymbolKind::data
                          : why == Freshness::rounding ? SymbolKind::rounding
                                                       : SymbolKind::unknown;
  const Expr size = analysis_.symbols_.add_size(kind, first_output(), &node());
  bound(size, low, high);
  return size;
}

Expr InferenceContext::abbreviate(Expr size, Expr high) {
  if (!analysis_.symbols_.mentions(size, SymbolKind::element)) return size;
  size = simplify(size);
  constexpr uint32_t kReadable = 6;
  if (size.size() <= kReadable || !analysis_.symbols_.mentions(size, SymbolKind::element)) return size;
  const Expr symbol = analysis_.abbreviation(size, SymbolKind::data, first_output());
  bound(symbol, 0, high);
  return symbol;
}

void InferenceContext::limit_to_precision(Expr size, int bits) {
  const Expr limit = int64_t{1} << bits;
  const Expr exact = lt(size, limit) && gt(size, -limit);
  if (proves(exact)) return;
  // The limit is granted to sizes. Run-time data may be any number, unless it has become a dimension.
  const auto is_of_dimension = [&](Expr dim) { return std::ranges::equal(dim.symbols(), size.symbols()); };
  const bool is_data = analysis_.symbols_.mentions(size, SymbolKind::element) &&
                       !(has_input(0) && has_shape(0) && std::ranges::any_of(shape(0), is_of_dimension));
  if (!frame_.teaches || is_data || analysis_.assume(*frame_.scope, exact, {FactOwner::limit, &node()})) {
    throw Undetermined{"'" + to_string(size) + "' may be too large for the float that it passes through"};
  }
}

/// Each layer of a decoder relates its own input axes to the others' by products and cases. The prover could
/// not tell whether a rewritten graph still demands hundreds of those, so no rewrite is to rely on them.
bool InferenceContext::is_plain(Expr condition) const {
  constexpr size_t kMostPlainCases = 2;
  const SymbolTable& symbols = analysis_.symbols_;
  if (symbols.mentions(condition, SymbolKind::too_large)) return false;
  if (condition.symbols().size() < 2 || !symbols.only_inputs(condition)) return true;
  bool is_linear = true;
  size_t cases = 0;
  size_t choices = 0;
  for_each_atom(condition, [&](const Atom& atom) {
    is_linear = is_linear && atom.kind != AtomKind::product && !has_computed_divisor(atom);
    cases += atom.kind >= AtomKind::min && atom.kind <= AtomKind::select;
    choices += atom.kind == AtomKind::any;
  });
  return is_linear && (cases == 0 || (cases <= kMostPlainCases && choices == 0));
}

bool InferenceContext::learn(Expr condition) {
  if (!frame_.teaches) return !frame_.scope->proves(!condition);
  Scope& facts = *frame_.scope;
  if (analysis_.infers_demands_ && &facts == analysis_.scope(*analysis_.model().graph))
    analysis_.demanded_.insert(enforced_part(node(), condition));
  if (analysis_.learns_only_plain_facts_ && !is_plain(condition) && !is_static_slice(node())) {
    if (facts.proves_quickly(condition)) return true;
    if (!is_plain(facts.simplify(condition))) {
      analysis_.unlearned_.push_back({&node(), enforced_part(node(), condition), &facts});
      return true;
    }
  }
  const FactOwner::Kind kind = is_static_slice(node()) ? FactOwner::stored : FactOwner::success;
  const auto conflict = analysis_.assume(*frame_.scope, condition, {kind, &node()});
  conflict_ = conflict.value_or("");
  return !conflict;
}

}  // namespace shapewright

#include "engine/verify/terms/element_source.h"

#include <algorithm>

namespace shapewright {
namespace {

/// A series of functions is a number with a digit for each. A cast's digit is its element type, and those of
/// a rule's pointwise functions follow.
constexpr int64_t kFirstPointwiseDigit = 128;
constexpr int64_t kMostNames = 8;  // one for each op of a pattern
constexpr int64_t kDigits = kFirstPointwiseDigit + kMostNames;

ElementSource either(Expr condition, ElementSource a, const ElementSource& b) {
  a.origin = select(condition, a.origin, b.origin);
  a.sorted_along = select(condition, a.sorted_along, b.sorted_along);
  a.applied = select(condition, a.applied, b.applied);
  for (size_t axis = 0; axis < a.index.size(); ++axis)
    a.index[axis] = select(condition, a.index[axis], b.index[axis]);
  return a;
}

/// The terms that name a fill or a function, outermost first.
void collect_named(const RuleTerm& term, std::vector<const RuleTerm*>& named) {
  if (!term.fill.empty()) named.push_back(&term);
  for (const RuleTerm& operand : term.operands) collect_named(operand, named);
}

/// A small number for the name of a fill or a function of the pattern.
int64_t number_of(const Rule& rule, const std::string& name) {
  std::vector<const RuleTerm*> named;
  collect_named(rule.pattern, named);
  return std::ranges::find(named, name, &RuleTerm::fill) - named.begin();
}

/// Pads with the same fill share a number. One of any mode equals nothing that a replacement can make.
ElementSource padding(const Rule& rule, const RuleTerm& pad, size_t axes) {
  const int64_t number =
      pad.fill.empty() ? kMostNames + static_cast<int64_t>(pad.position) : number_of(rule, pad.fill);
  return {-1 - number, std::vector<Expr>(axes)};
}

ElementSource in_pad(const Rule& rule, const Draft& draft, std::vector<Expr> index) {
  const Draft& operand = draft.operands[0];
  Expr is_inside = 1;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    index[axis] -= draft.parameters[axis][0];
    is_inside = is_inside && ge(index[axis], 0) && lt(index[axis], operand.layout.extents[axis]);
  }
  return either(is_inside, source_of(rule, operand, index), padding(rule, *draft.term, index.size()));
}

ElementSource in_concat(const Rule& rule, std::span<const Draft> operands, size_t along,
                        std::vector<Expr> index) {
  ElementSource first = source_of(rule, operands[0], index);
  if (operands.size() == 1) return first;
  index[along] -= operands[0].layout.extents[along];
  return either(lt(index[along], 0), std::move(first), in_concat(rule, operands.subspan(1), along, index));
}

/// By the index map that the op's definition gives the executor.
std::vector<Expr> moved(const Draft& draft, const std::vector<Expr>& index) {
  const Layout& operand = draft.operands[0].layout;
  std::vector<Expr> by_place(index.size());
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const AxisMap& map = draft.movement->axes.value()[draft.layout.place(axis)];
    by_place[static_cast<size_t>(map.axis)] = map.start + index[axis] * map.step;
  }
  std::vector<Expr> result;
  result.reserve(index.size());
  for (size_t axis = 0; axis < index.size(); ++axis) result.push_back(by_place[operand.place(axis)]);
  return result;
}

}  // namespace

ElementSource source_of(const Rule& rule, const Draft& draft, const std::vector<Expr>& index) {
  const RuleTerm& term = *draft.term;
  if (!term.op || term.is(RuleOp::reshape)) return {static_cast<int64_t>(term.core().tensor), index};
  const Draft& operand = draft.operands[0];
  if (draft.movement && !term.is(RuleOp::cast)) return source_of(rule, operand, moved(draft, index));
  if (term.is(RuleOp::pad)) return in_pad(rule, draft, index);
  if (term.is(RuleOp::concat)) return in_concat(rule, draft.operands, draft.along, index);
  std::vector<Expr> read = index;
  if (term.is(RuleOp::gather)) {
    const auto& [first, length, step] = draft.parameters[draft.along];
    const Expr place = first + index[draft.along] * step;
    read[draft.along] = select(lt(place, 0), place + operand.layout.extents[draft.along], place);
  }
  for (size_t axis = 0; term.is(RuleOp::tile) && axis < read.size(); ++axis) {
    const Expr extent = operand.layout.extents[axis];
    read[axis] = select(lt(index[axis], extent), index[axis], floor_mod(index[axis], extent));
  }
  ElementSource source = source_of(rule, operand, read);
  if (term.is(RuleOp::top_k)) source.sorted_along = static_cast<int64_t>(draft.along);
  if (term.is(RuleOp::pointwise))
    source.applied = source.applied * kDigits + kFirstPointwiseDigit + number_of(rule, term.fill);
  if (term.is(RuleOp::cast)) {
    const Expr to = draft.layout.type;
    source.applied = select(eq(to, operand.layout.type), source.applied, source.applied * kDigits + to);
  }
  return source;
}

Expr flat_position(const Layout& layout, const std::vector<Expr>& index) {
  const Shape shape = layout.shape();
  Expr position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis)
    position += index[axis] * product(std::span(shape).subspan(layout.place(axis) + 1));
  return position;
}

}  // namespace shapewright

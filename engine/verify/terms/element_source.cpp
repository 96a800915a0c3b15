#include "engine/verify/terms/element_source.h"

#include <algorithm>

namespace shapewright {
namespace {

/// More than there are element types, and more than a rule has tensors.
constexpr int64_t kMany = 128;

ElementSource either(Expr condition, ElementSource a, const ElementSource& b) {
  a.origin = select(condition, a.origin, b.origin);
  a.casts = select(condition, a.casts, b.casts);
  for (size_t axis = 0; axis < a.index.size(); ++axis)
    a.index[axis] = select(condition, a.index[axis], b.index[axis]);
  return a;
}

const RuleTerm* first_with_fill(const RuleTerm& term, const std::string& fill) {
  if (term.fill == fill) return &term;
  for (const RuleTerm& operand : term.operands) {
    if (const RuleTerm* found = first_with_fill(operand, fill)) return found;
  }
  return nullptr;
}

/// Pads with the same fill share a number. One of any mode equals nothing that a replacement can make.
ElementSource padding(const Rule& rule, const RuleTerm& pad, size_t axes) {
  const RuleTerm& first = pad.fill.empty() ? pad : *first_with_fill(rule.pattern, pad.fill);
  return {-1 - static_cast<int64_t>(first.position), 0, std::vector<Expr>(axes)};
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
  if (!term.op || term.is(RuleOp::reshape)) return {static_cast<int64_t>(term.core().tensor), 0, index};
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
  if (term.is(RuleOp::top_k)) source.origin += kMany * static_cast<int64_t>(draft.along + 1);
  if (term.is(RuleOp::cast)) {
    const Expr to = draft.layout.type;
    source.casts = select(eq(to, operand.layout.type), source.casts, source.casts * kMany + to);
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

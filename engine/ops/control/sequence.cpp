#include "engine/ops/control/sequence.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

Type shared_by_members(const Type& sequence) {
  return sequence.inner.empty() ? Type::tensor(ElementType::unknown) : sequence.inner[0];
}

/// Input 0, with a length and an entry for its members even if nothing is known of it.
Type sequence_input(OpContext& op) {
  Type sequence = op.type(0);
  if (sequence.kind != TypeKind::sequence && sequence.kind != TypeKind::unknown) {
    throw CannotRun{fmt::format("input 0 is {}, but must be a sequence", to_string(sequence))};
  }
  sequence.kind = TypeKind::sequence;
  sequence.inner = {shared_by_members(sequence)};
  if (sequence.members) sequence.length = std::ssize(*sequence.members);
  if (!sequence.length) sequence.length = op.fresh_size(Freshness::unknown);
  return sequence;
}

/// Requires the position in input `index` to be in [-length, last]; it is `last` if left out. The result
/// counts from the front, and is absent unless it is a constant.
std::optional<int64_t> position_in(OpContext& op, size_t index, Expr length, Expr last) {
  const auto position = op.has_input(index) ? scalar_operand(op, index) : last;
  op.require(ge(last, 0), "the sequence is empty");
  if (!position) return std::nullopt;
  op.require(ge(*position, -length) && le(*position, last), [&] {
    return fmt::format("position {} is outside a sequence of {}", to_string(*position), to_string(length));
  });
  return select(lt(*position, 0), *position + length, *position).constant();
}

void construct(OpContext& op) {
  std::vector<Type> members;
  members.reserve(op.input_count());
  for (size_t index = 0; index < op.input_count(); ++index) {
    members.push_back(Type::tensor(op.element(index), op.type(index).shape));
  }
  op.set_type(0, sequence_of(op.element(0), std::move(members)));
}

void insert(OpContext& op) {
  Type sequence = sequence_input(op);
  const Expr length = *sequence.length;
  const ElementType element =
      op.element(1) == ElementType::unknown ? sequence.inner[0].element : op.element(1);
  const Type added = Type::tensor(element, op.type(1).shape);
  const auto position = position_in(op, 2, length, length);
  if (sequence.members && position) {
    sequence.members->insert(sequence.members->begin() + *position, added);
    return op.set_type(0, sequence_of(element, std::move(*sequence.members)));
  }
  op.set_type(0, sequence_like(length == 0 ? added : shared_type(sequence.inner[0], added), length + 1));
}

void erase(OpContext& op) {
  Type sequence = sequence_input(op);
  const Expr length = *sequence.length;
  const auto position = position_in(op, 1, length, length - 1);
  if (!sequence.members || !position) return op.set_type(0, sequence_like(sequence.inner[0], length - 1));
  sequence.members->erase(sequence.members->begin() + *position);
  op.set_type(0, sequence_of(sequence.inner[0].element, std::move(*sequence.members)));
}

void member_at(OpContext& op) {
  const Type sequence = sequence_input(op);
  op.type(1);
  const auto position = position_in(op, 1, *sequence.length, *sequence.length - 1);
  op.set_type(0, sequence.members && position ? (*sequence.members)[static_cast<size_t>(*position)]
                                              : any_member(op, sequence));
}

void length_of(OpContext& op) {
  op.set_tensor(0, ElementType::int64, {});
  op.set_contents(0, {Element::integer(*sequence_input(op).length)});
}

/// The sizes of the pieces of a `SplitToSequence` that lists them.
void split_by_list(OpContext& op, Type piece, size_t axis) {
  Expr& extent = (*piece.shape)[axis];
  const auto sizes = op.integers(1);
  if (!sizes) {
    extent = kVaries;
    const Expr count = op.shape(1)[0];
    return op.set_type(
        0, sequence_like(piece, op.proves(gt(count, 0)) ? count : op.fresh_size(Freshness::data)));
  }
  const Expr whole = extent;
  Expr total = 0;
  std::vector<Type> members;
  for (const Expr size : *sizes) {
    op.require(ge(size, 0), "a piece has a negative size");
    total += extent = size;
    members.push_back(piece);
  }
  op.require_equal(total, whole, "the sum of the pieces and the axis");
  op.set_type(0, sequence_of(piece.element, std::move(members)));
}

/// Pieces of `size`, and a shorter last one if there is a rest.
void split_evenly(OpContext& op, Type piece, size_t axis, Expr size) {
  Shape& shape = *piece.shape;
  const Expr whole = shape[axis];
  op.require(gt(size, 0), "the size of the pieces is not positive");
  const Expr count = op.simplify(ceil_div(whole, size));
  // The spec ignores keepdims if there is a size, and ONNX Runtime does not.
  if (op.int_attribute("keepdims", 1) == 0) {
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    return op.set_type(0, sequence_like(piece, count));
  }
  shape[axis] = size;
  Type sequence = sequence_like(piece, count);
  if (!op.proves(eq(floor_mod(whole, size), 0))) {
    (*sequence.inner[0].shape)[axis] = kVaries;
    if (sequence.members && count != 0) {
      (*sequence.members->back().shape)[axis] = whole - (count - 1) * size;
      sequence = sequence_of(piece.element, std::move(*sequence.members));
    }
  }
  op.set_type(0, std::move(sequence));
}

void split_to_sequence(OpContext& op) {
  Type piece = Type::tensor(op.element(0));
  if (!op.has_shape(0) || (op.has_input(1) && !op.has_shape(1))) {
    return op.set_type(0, sequence_like(piece, op.fresh_size(Freshness::unknown)));
  }
  piece.shape = op.shape(0);
  const size_t axis = OpContext::axis(op.int_attribute("axis", 0), piece.shape->size());
  if (!op.has_input(1)) return split_evenly(op, piece, axis, 1);
  if (op.shape(1, 0, 1).empty()) return split_evenly(op, piece, axis, size_operand(op, 1));
  // ONNX Runtime cuts pieces of 1 for an empty list, and keeps their axis.
  if (op.shape(1)[0] != 0) return split_by_list(op, piece, axis);
  const Expr count = std::exchange((*piece.shape)[axis], 1);
  op.set_type(0, sequence_like(piece, count));
}

/// The shape of the members joined along `axis`. Its other dimensions agree, by the contract's second limit.
Shape join_listed(OpContext& op, const std::vector<Type>& members, std::optional<size_t> axis) {
  Shape shape = *members[0].shape;
  for (const Type& member : std::span(members).subspan(1)) {
    for (size_t index = 0; index < shape.size(); ++index) {
      const Expr size = (*member.shape)[index];
      shape[index] = index == axis ? shape[index] + size
                                   : op.require_equal(shape[index], size, "the members' dimensions");
    }
  }
  return shape;
}

void concatenate(OpContext& op) {
  const Type sequence = sequence_input(op);
  const Type& shared = sequence.inner[0];
  op.set_element(0, shared.element);
  op.require(gt(*sequence.length, 0), "the sequence is empty");
  if (!shared.shape) throw Undetermined{"the rank of its members is not known"};
  const bool stacks = op.int_attribute("new_axis", 0) != 0;
  const size_t axis = OpContext::axis(op.int_attribute("axis"), shared.shape->size() + (stacks ? 1 : 0));
  Shape shape = sequence.members
                    ? join_listed(op, *sequence.members, stacks ? std::nullopt : std::optional(axis))
                    : *any_member(op, sequence).shape;
  if (stacks) {
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), *sequence.length);
  } else if (!sequence.members && (*shared.shape)[axis] != kVaries) {
    shape[axis] *= *sequence.length;
  }
  op.set_shape(0, shape);
}

}  // namespace

Type shared_type(const Type& a, const Type& b) {
  Type shared = Type::tensor(a.element == ElementType::unknown ? b.element : a.element);
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return shared;
  shared.shape = a.shape;
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) (*shared.shape)[axis] = kVaries;
  }
  return shared;
}

Type sequence_of(ElementType element, std::vector<Type> members) {
  Type shared = members.empty() ? Type::tensor(element) : members[0];
  for (const Type& member : members) shared = shared_type(shared, member);
  Type sequence;
  sequence.kind = TypeKind::sequence;
  sequence.inner = {std::move(shared)};
  sequence.length = std::ssize(members);
  if (std::ssize(members) <= kMostListedMembers) sequence.members = std::move(members);
  return sequence;
}

Type sequence_like(Type member, Expr length) {
  Type sequence;
  sequence.kind = TypeKind::sequence;
  sequence.length = length;
  const bool alike = member.shape && std::ranges::count(*member.shape, kVaries) == 0;
  if (alike && length.is_constant() && length.offset() >= 0 && length.offset() <= kMostListedMembers) {
    sequence.members.emplace(static_cast<size_t>(length.offset()), member);
  }
  sequence.inner = {std::move(member)};
  return sequence;
}

Type any_member(OpContext& op, const Type& sequence) {
  Type member = shared_by_members(sequence);
  if (!member.shape) return member;
  for (Expr& size : *member.shape) {
    if (size == kVaries) size = op.fresh_size(Freshness::data);
  }
  return member;
}

void add_sequence_ops(OpRegistry& ops) {
  ops.add("SequenceEmpty", [](OpContext& op) {
    op.set_type(0, sequence_of(element_attribute(op, "dtype", ElementType::float32), {}));
  });
  ops.add("SequenceConstruct", construct);
  ops.add("SequenceInsert", insert);
  ops.add("SequenceErase", erase);
  ops.add("SequenceAt", member_at);
  ops.add("SequenceLength", length_of);
  ops.add("SplitToSequence", split_to_sequence);
  ops.add("ConcatFromSequence", concatenate);
}

}  // namespace shapewright

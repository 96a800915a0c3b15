#include "engine/ops/control/sequence.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/named_datum.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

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

// The kernels share members and do not copy them. The definitions have checked the positions.

void insert_member(Datum& sequence, int64_t position, const Datum& member) {
  if (member.kind != TypeKind::tensor || member.tensor.element != sequence.tensor.element) {
    throw CannotRun{fmt::format("a sequence of {} cannot hold {}", to_string(sequence.tensor.element),
                                to_string(type_of(member)))};
  }
  sequence.inner.insert(sequence.inner.begin() + position, owning(member));
}

/// Input `index` as a position in input 0, counted from the front.
int64_t position_of(ConcreteContext& op, Inputs inputs, size_t index, int64_t fallback) {
  if (!op.has_input(index)) return fallback;
  if (!is_integer(op.element(index))) throw CannotRun{"a position must be an integer"};
  const int64_t position = Operands(op).integer_parameters(index).at(0);
  return position < 0 ? position + std::ssize(inputs[0]->inner) : position;
}

void empty_sequence(OpContext& op) {
  op.set_type(0, sequence_of(element_attribute(op, "dtype", ElementType::float32), {}));
}

void construct(OpContext& op) {
  std::vector<Type> members;
  members.reserve(op.input_count());
  for (size_t index = 0; index < op.input_count(); ++index) {
    members.push_back(Type::tensor(op.element(index), op.type(index).shape));
  }
  op.set_type(0, sequence_of(op.element(0), std::move(members)));
}

Datum construct_kernel(ConcreteContext& op, Inputs inputs) {
  Datum sequence = empty_output(op);
  for (size_t index = 0; index < op.input_count(); ++index)
    insert_member(sequence, std::ssize(sequence.inner), *inputs[index]);
  return sequence;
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

Datum insert_kernel(ConcreteContext& op, Inputs inputs) {
  Datum sequence = *inputs[0];
  if (sequence.tensor.element == ElementType::unknown) sequence.tensor.element = op.element(1);
  insert_member(sequence, position_of(op, inputs, 2, std::ssize(sequence.inner)), *inputs[1]);
  return sequence;
}

void erase(OpContext& op) {
  Type sequence = sequence_input(op);
  const Expr length = *sequence.length;
  const auto position = position_in(op, 1, length, length - 1);
  if (!sequence.members || !position) return op.set_type(0, sequence_like(sequence.inner[0], length - 1));
  sequence.members->erase(sequence.members->begin() + *position);
  op.set_type(0, sequence_of(sequence.inner[0].element, std::move(*sequence.members)));
}

Datum erase_kernel(ConcreteContext& op, Inputs inputs) {
  Datum sequence = *inputs[0];
  sequence.inner.erase(sequence.inner.begin() + position_of(op, inputs, 1, std::ssize(sequence.inner) - 1));
  return sequence;
}

void member_at(OpContext& op) {
  const Type sequence = sequence_input(op);
  op.type(1);
  const auto position = position_in(op, 1, *sequence.length, *sequence.length - 1);
  op.set_type(0, sequence.members && position ? (*sequence.members)[static_cast<size_t>(*position)]
                                              : any_member(op, sequence));
}

Datum member_at_kernel(ConcreteContext& op, Inputs inputs) {
  return inputs[0]->inner.at(position_of(op, inputs, 1, 0));
}

void length_of(OpContext& op) {
  op.set_tensor(0, ElementType::int64, {});
  op.set_contents(0, {Element::integer(*sequence_input(op).length)});
}

Datum length_kernel(ConcreteContext& /*op*/, Inputs inputs) {
  const int64_t length = std::ssize(inputs[0]->inner);
  return Datum::of(make_integer_tensor(ElementType::int64, {}, {&length, 1}));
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
  const size_t axis = split_axis(op);
  if (!op.has_input(1)) return split_evenly(op, piece, axis, 1);
  if (op.shape(1, 0, 1).empty()) return split_evenly(op, piece, axis, size_operand(op, 1));
  // ONNX Runtime cuts pieces of 1 for an empty list, and keeps their axis.
  if (op.shape(1)[0] != 0) return split_by_list(op, piece, axis);
  const Expr count = std::exchange((*piece.shape)[axis], 1);
  op.set_type(0, sequence_like(piece, count));
}

/// The bytes of the axes from `axis` on.
int64_t row_size(const Tensor& tensor, size_t axis) {
  if (bit_width(tensor.element) < 8) throw CannotRun{"the op has no kernel for " + to_string(tensor.element)};
  return volume(tensor.dims, axis) * (bit_width(tensor.element) / 8);
}

Datum split_kernel(ConcreteContext& op, Inputs inputs) {
  const Tensor& whole = inputs[0]->tensor;
  const Operands operands(op);
  const size_t axis = split_axis(op);
  const Dims sizes = op.has_input(1) && operands.count(1) > 0 ? operands.integer_parameters(1) : Dims{1};
  const Type& type = op.results()[0].type;
  const bool drops_axis = type.inner[0].shape.value_or(Shape{}).size() < whole.dims.size();
  const int64_t whole_row = row_size(whole, axis);
  Datum sequence = empty_output(op);
  for (int64_t index = 0, start = 0; index < type.length.value_or(0).offset(); ++index) {
    Tensor piece;
    piece.element = whole.element;
    piece.dims = whole.dims;
    piece.dims[axis] = drops_axis ? 1 : std::min(sizes[index % sizes.size()], whole.dims[axis] - start);
    std::byte* out = allocate_bytes(piece);
    const int64_t size = row_size(piece, axis);
    const std::byte* in = whole.bytes.data() + (piece.bytes.empty() ? 0 : start * row_size(whole, axis + 1));
    for (int64_t row = 0; row * size < std::ssize(piece.bytes); ++row)
      copy_elements(out + row * size, in + row * whole_row, size);
    start += std::min(sizes[index % sizes.size()], whole.dims[axis] - start);
    if (drops_axis) piece.dims.erase(piece.dims.begin() + static_cast<std::ptrdiff_t>(axis));
    sequence.inner.push_back(Datum::of(std::move(piece)));
  }
  return sequence;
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
  const size_t axis = concat_axis(op, shared.shape->size() + (stacks ? 1 : 0));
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

Datum concatenate_kernel(ConcreteContext& op, Inputs inputs) {
  Tensor joined;
  joined.element = inputs[0]->tensor.element;
  joined.dims = op.output_dims(0);
  const size_t axis = concat_axis(op, joined.dims.size());
  std::byte* out = allocate_bytes(joined);
  for (int64_t row = 0; !joined.bytes.empty() && row < volume(joined.dims, 0, axis); ++row) {
    for (const Datum& member : inputs[0]->inner) {
      const int64_t size = row_size(member.tensor, axis);
      copy_elements(out, member.tensor.bytes.data() + row * size, size);
      out += size;
    }
  }
  return Datum::of(std::move(joined));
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

Datum owning(const Datum& datum) {
  if (datum.kind != TypeKind::tensor || datum.tensor.owner) return datum;
  return Datum::of(make_tensor(datum.tensor.element, datum.tensor.dims, datum.tensor.bytes));
}

Datum empty_output(ConcreteContext& op) { return empty_container(op.results()[0].type); }

OpList sequence_ops() {
  static constexpr Op kOps[] = {
      {"SequenceEmpty", empty_sequence, [](ConcreteContext& op, Inputs) { return empty_output(op); }},
      {"SequenceConstruct", construct, construct_kernel},
      {"SequenceInsert", insert, insert_kernel},
      {"SequenceErase", erase, erase_kernel},
      {"SequenceAt", member_at, member_at_kernel},
      {"SequenceLength", length_of, length_kernel},
      {"SplitToSequence", split_to_sequence, split_kernel},
      {"ConcatFromSequence", concatenate, concatenate_kernel},
  };
  return kOps;
}

}  // namespace shapewright

// Sequences and optionals. Members are shared, not copied. The definitions have checked the positions.
#include <fmt/core.h>

#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

using Inputs = std::span<const Datum* const>;

/// The input, with bytes of its own if it only borrowed them.
Datum kept(const Datum& datum) {
  if (datum.kind != TypeKind::tensor || datum.tensor.owner) return datum;
  return Datum::of(make_tensor(datum.tensor.element, datum.tensor.dims, datum.tensor.bytes));
}

/// An empty sequence or optional of the output's type.
Datum empty_output(ConcreteContext& op) {
  const Type& type = op.results()[0].type;
  const Type* held = &type;
  while (!held->inner.empty()) held = &held->inner.front();
  return Datum::holding(type.kind, held->element, {});
}

void insert_member(Datum& sequence, int64_t position, const Datum& member) {
  if (member.kind != TypeKind::tensor || member.tensor.element != sequence.tensor.element) {
    throw CannotRun{fmt::format("a sequence of {} cannot hold {}", to_string(sequence.tensor.element),
                                to_string(type_of(member)))};
  }
  sequence.inner.insert(sequence.inner.begin() + position, kept(member));
}

/// Input `index` as a position in input 0, counted from the front.
int64_t position_of(ConcreteContext& op, Inputs inputs, size_t index, int64_t fallback) {
  if (!op.has_input(index)) return fallback;
  if (!is_integer(op.element(index))) throw CannotRun{"a position must be an integer"};
  const int64_t position = Operands(op).integer_parameters(index).at(0);
  return position < 0 ? position + std::ssize(inputs[0]->inner) : position;
}

Datum construct(ConcreteContext& op, Inputs inputs) {
  Datum sequence = empty_output(op);
  for (size_t index = 0; index < op.input_count(); ++index)
    insert_member(sequence, std::ssize(sequence.inner), *inputs[index]);
  return sequence;
}

Datum insert(ConcreteContext& op, Inputs inputs) {
  Datum sequence = *inputs[0];
  if (sequence.tensor.element == ElementType::unknown) sequence.tensor.element = op.element(1);
  insert_member(sequence, position_of(op, inputs, 2, std::ssize(sequence.inner)), *inputs[1]);
  return sequence;
}

Datum erase(ConcreteContext& op, Inputs inputs) {
  Datum sequence = *inputs[0];
  sequence.inner.erase(sequence.inner.begin() + position_of(op, inputs, 1, std::ssize(sequence.inner) - 1));
  return sequence;
}

Datum member_at(ConcreteContext& op, Inputs inputs) {
  return inputs[0]->inner.at(position_of(op, inputs, 1, 0));
}

/// The length of a sequence, or whether an optional holds a value.
Datum count_members(ConcreteContext& op, Inputs inputs) {
  const bool plain = op.node().is("OptionalHasElement") && inputs[0]->kind != TypeKind::optional;
  const int64_t count = plain ? 1 : std::ssize(inputs[0]->inner);
  return Datum::of(make_integer_tensor(op.results()[0].type.element, {}, {&count, 1}));
}

/// The bytes of the axes from `axis` on.
int64_t row_size(const Tensor& tensor, size_t axis) {
  if (bit_width(tensor.element) < 8) throw CannotRun{"the op has no kernel for " + to_string(tensor.element)};
  return volume(tensor.dims, axis) * (bit_width(tensor.element) / 8);
}

Datum split(ConcreteContext& op, Inputs inputs) {
  const Tensor& whole = inputs[0]->tensor;
  const Operands operands(op);
  const size_t axis = operands.axis(0);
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

Datum concatenate(ConcreteContext& op, Inputs inputs) {
  Tensor joined;
  joined.element = inputs[0]->tensor.element;
  joined.dims = op.output_dims(0);
  const size_t axis = OpContext::axis(op.int_attribute("axis"), joined.dims.size());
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

Datum make_optional(ConcreteContext& op, Inputs inputs) {
  Datum optional = empty_output(op);
  if (op.has_input(0)) optional.inner = {kept(*inputs[0])};
  return optional;
}

Datum held_value(ConcreteContext& /*op*/, Inputs inputs) {
  return inputs[0]->kind == TypeKind::optional ? inputs[0]->inner.at(0) : *inputs[0];
}

}  // namespace

void add_container_kernels(KernelTable& kernels) {
  kernels.add("Identity", [](ConcreteContext&, Inputs inputs) { return *inputs[0]; });
  kernels.add("SequenceEmpty", [](ConcreteContext& op, Inputs) { return empty_output(op); });
  kernels.add("SequenceConstruct", construct);
  kernels.add("SequenceInsert", insert);
  kernels.add("SequenceErase", erase);
  kernels.add("SequenceAt", member_at);
  kernels.add("SequenceLength", count_members);
  kernels.add("SplitToSequence", split);
  kernels.add("ConcatFromSequence", concatenate);
  kernels.add("Optional", make_optional);
  kernels.add("OptionalHasElement", count_members);
  kernels.add("OptionalGetElement", held_value);
}

}  // namespace shapewright::eval

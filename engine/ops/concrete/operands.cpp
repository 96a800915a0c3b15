#include "engine/ops/concrete/operands.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/symbolic/operands.h"

namespace shapewright::eval {
namespace {

/// The unsigned type with the bits of a type that is narrower than a byte.
std::optional<ElementType> packed_bits(ElementType type) {
  if (bit_width(type) >= 8) return std::nullopt;
  // The standard has no op that moves these.
  if (bit_width(type) == 6) throw CannotRun{"the op has no kernel for " + to_string(type)};
  return bit_width(type) == 4 ? ElementType::uint4 : ElementType::uint2;
}

void require_number(ElementType type) {
  if (!is_number(type)) throw CannotRun{fmt::format("it cannot compute with {}", to_string(type))};
}

/// A late output has no memory until its kernel asks for some.
Place output_place(ConcreteContext& op, size_t index) {
  if (op.is_late(index)) throw CannotRun{"the size of its output is too large to compute"};
  return {Place::Kind::output, index};
}

}  // namespace

Body in_turn(std::vector<Body> bodies) {
  return [bodies = std::move(bodies)](const Buffers& buffers) {
    for (const Body& body : bodies) body(buffers);
  };
}

std::byte* Place::in(const Buffers& buffers) const {
  switch (kind) {
    case Kind::input: return const_cast<std::byte*>(buffers.inputs[index]);  // its Slot is of const elements
    case Kind::output: return buffers.outputs[index];
    case Kind::scratch: return buffers.scratch + index;
    default: return nullptr;
  }
}

Dims Operands::dims(size_t input) const {
  Dims found;
  for (const Expr dim : op.shape(input)) found.push_back(dim.offset());
  return found;
}

Rounding Operands::rounding() const {
  return {op.int_attribute("saturate", 1) != 0,
          static_cast<Rounding::Power>(choice_attribute(op, "round_mode", {"up", "down", "nearest"}))};
}

const Tensor& Operands::parameter(size_t input) const {
  if (!is_readable(op.element(input))) {
    throw CannotRun{fmt::format("input {} cannot be of type {}", input, to_string(op.element(input)))};
  }
  const Tensor* data = op.constant(input);
  if (!data) throw Undetermined{fmt::format("it needs the data of input {}", input)};
  return *data;
}

Dims Operands::integer_parameters(size_t input) const {
  const Tensor& data = parameter(input);
  Dims values(static_cast<size_t>(data.size()));
  convert(data.bytes.data(), data.element, reinterpret_cast<std::byte*>(values.data()), ElementType::int64,
          data.size());
  return values;
}

void Operands::require_count(size_t input, int64_t expected) const {
  if (count(input) == expected) return;
  throw CannotRun{fmt::format("input {} has shape {}, but must have {} element{}", input,
                              to_string(op.shape(input)), expected, expected == 1 ? "" : "s")};
}

void Operands::require_moved(ElementType type) {
  if (bit_width(type) == 0)
    throw CannotRun{fmt::format("it cannot move elements of type {}", to_string(type))};
  if (moved_ != ElementType::unknown && moved_ != type) {
    throw CannotRun{fmt::format("its element types differ: {} and {}", to_string(moved_), to_string(type))};
  }
  moved_ = type;
}

Slot<const std::byte> Operands::raw_input(size_t index) {
  require_moved(op.element(index));
  const Place given{Place::Kind::input, index};
  const auto packed = packed_bits(moved_);
  if (!packed) return {given};
  before_.push_back({given, *packed, reserve(count(index), 1), ElementType::uint8, count(index), {}});
  return {before_.back().to};
}

Slot<std::byte> Operands::raw_output(size_t index) {
  if (!op.has_output(index)) return {};
  require_moved(output_element(index));
  const Place given = output_place(op, index);
  const auto packed = packed_bits(moved_);
  if (!packed) return {given};
  const int64_t elements = output_count(index);
  after_.push_back({reserve(elements, 1), ElementType::uint8, given, *packed, elements, {}});
  return {after_.back().from};
}

int64_t Operands::width() const { return std::max(bit_width(moved_) / 8, 1); }

Place Operands::converted_input(size_t index, ElementType type) {
  const Place given{Place::Kind::input, index};
  if (op.element(index) == type) return given;
  require_number(op.element(index));
  before_.push_back(
      {given, op.element(index), reserve(count(index), bit_width(type) / 8), type, count(index), {}});
  return before_.back().to;
}

Place Operands::converted_output(size_t index, ElementType type, Rounding rounding) {
  if (!op.has_output(index)) return {};
  const Place given = output_place(op, index);
  if (output_element(index) == type) return given;
  require_number(output_element(index));
  const int64_t elements = output_count(index);
  after_.push_back(
      {reserve(elements, bit_width(type) / 8), type, given, output_element(index), elements, rounding});
  return after_.back().from;
}

Place Operands::reserve(int64_t count, size_t width) {
  const Place place{Place::Kind::scratch, scratch_bytes_};
  const Expr end = Expr(count) * static_cast<int64_t>(width) + static_cast<int64_t>(scratch_bytes_);
  scratch_bytes_ = static_cast<size_t>((ceil_div(end, 8) * 8).offset());
  return place;
}

Kernel Operands::finish(Body body) {
  if (before_.empty() && after_.empty()) return {scratch_bytes_, std::move(body)};
  return {scratch_bytes_, [before = std::move(before_), body = std::move(body),
                           after = std::move(after_)](const Buffers& buffers) {
            const auto apply = [&](const Conversion& step) {
              convert(step.from.in(buffers), step.from_type, step.to.in(buffers), step.to_type, step.count,
                      step.rounding);
            };
            std::ranges::for_each(before, apply);
            body(buffers);
            std::ranges::for_each(after, apply);
          }};
}

LateSlot::LateSlot(Operands& operands, size_t output) : output_(output) {
  if (!operands.op.has_output(output)) return;
  if (bit_width(operands.output_element(output)) < 8) throw CannotRun{"its elements must be whole bytes"};
  dims_ = operands.output_dims(output);
  final_dims_ = operands.scratch<int64_t>(std::ssize(dims_));
}

std::byte* LateSlot::operator()(const Buffers& buffers, int64_t extent) const {
  std::ranges::replace_copy(dims_, final_dims_(buffers), kVaries.offset(), extent);
  return (*buffers.late_output)(output_, {final_dims_(buffers), dims_.size()});
}

Body stated_contents(Operands& operands) {
  const std::optional<Contents>& contents = operands.op.results()[0].contents;
  if (!contents) throw CannotRun{"its input has too many axes"};
  Dims values;
  for (const Element& element : *contents) values.push_back(element.numerator.offset());
  return [=, output = operands.output<int64_t>()](const Buffers& buffers) {
    std::ranges::copy(values, output(buffers));
  };
}

}  // namespace shapewright::eval

// The ops of a function that move elements, and how a transpose is put off.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/formats/tensorflow/weights.h"
#include "engine/formats/tosa/function.h"
#include "engine/formats/tosa/text.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

template <class Item>
std::vector<Item> permuted(const std::vector<Item>& items, const Integers& order) {
  std::vector<Item> result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(items[axis]);
  return result;
}

Integers inverse(const Integers& order) {
  Integers result(order.size());
  for (size_t axis = 0; axis < order.size(); ++axis) result[order[axis]] = static_cast<int64_t>(axis);
  return result;
}

/// Those of `axes` whose length is not 1.
Integers long_axes(const sw::Shape& shape, Integers axes) {
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

/// Whether a reshape can do for the transpose.
bool keeps_order(Result input, const Integers& order) {
  return std::ranges::is_sorted(order) ||
         (std::ranges::is_sorted(long_axes(input->shape, order)) && dynamic_count(input->shape) <= 1);
}

bool is_stored(Result op) { return op->data && op->refusal.empty() && element_name(op->element); }

/// Whether the transpose would add no op.
bool is_free(Result input, const Integers& order) {
  if (input->is_constant) return true;
  return input->name == "transpose" ? keeps_order(input->operands[0], permuted(input->numbers, order))
                                    : keeps_order(input, order);
}

/// Whether it is a concat, or a slice of one, whose parts can be transposed with no op. A streaming layer so
/// joins its state and one new pixel, which has no transpose to put off.
bool joins_free_parts(Result input, const Integers& order) {
  while (input->name == "slice") input = input->operands[0];
  const auto is_plain = [&](Result part) { return part->name != "transpose" && is_free(part, order); };
  return input->name == "concat" && !input->is_constant && std::ranges::all_of(input->operands, is_plain);
}

std::string axis_attribute(size_t axis) { return fmt::format("axis = {} : i32", axis); }

}  // namespace

std::optional<Integers> TosaFunction::untranspose(Results& operands) {
  const auto first = std::ranges::find_if(
      operands, [](Result operand) { return operand->name == "transpose" && !operand->is_constant; });
  if (first == operands.end()) return std::nullopt;
  Integers order = (*first)->numbers;
  const Integers back = inverse(order);
  if (!std::ranges::all_of(operands, [&](Result operand) { return is_free(operand, back); }))
    return std::nullopt;
  for (Result& operand : operands) operand = transpose(operand, back);
  return order;
}

/// Null unless the reshape only adds and drops axes of length 1.
Result TosaFunction::reshape_before_transpose(Result transposed, const sw::Shape& target) {
  const Result source = transposed->operands[0];
  const Integers from = long_axes(source->shape, transposed->numbers);
  const Integers places = long_axes(target, ascending(0, std::ssize(target)));
  if (permuted(source->shape, from) != permuted(target, places) || dynamic_count(target) > 1) return nullptr;
  Integers order = ascending(0, std::ssize(target));
  for (size_t at = 0; at < places.size(); ++at)
    order[places[at]] = places[std::ranges::count_if(from, [&](int64_t axis) { return axis < from[at]; })];
  return transpose(reshape(source, permuted(target, inverse(order))), order);
}

Result TosaFunction::reshape(Result input, const sw::Shape& shape) {
  const sw::Shape target = settled(shape);
  if (target != input->shape && input->name == "reshape") input = input->operands[0];
  const Integers dims = static_dims(target);
  if (target == input->shape || (dims == static_dims(input->shape) && dynamic_count(target) <= 1))
    return input;
  if (input->name == "const" && dynamic_count(target) == 0) {
    TosaOp same = *input;
    same.shape = target;
    if (same.data) same.data->dims = dims;
    return add(std::move(same));
  }
  if (const Result later = input->name == "transpose" ? reshape_before_transpose(input, target) : nullptr)
    return later;
  return add({"reshape", {input, sizes(dims)}, "", input->element, target});
}

Result TosaFunction::transpose(Result input, const Integers& order) {
  if (input->name == "transpose") return transpose(input->operands[0], permuted(input->numbers, order));
  const sw::Shape shape = permuted(input->shape, order);
  if (keeps_order(input, order)) return reshape(input, shape);
  if (is_stored(input)) {
    Result& stored = transposed_constants_[{input, order}];
    return stored = stored ? stored : constant(transposed(*input->data, order));
  }
  if (joins_free_parts(input, order)) {
    if (input->name == "slice")
      return slice(transpose(input->operands[0], order), permuted(input->operands[1]->numbers, order), shape);
    Results parts = input->operands;
    for (Result& part : parts) part = transpose(part, order);
    return concat(parts, inverse(order)[input->numbers[0]]);
  }
  return add({"transpose",
              {input},
              fmt::format("perms = array<i32: {}>", fmt::join(order, ", ")),
              input->element,
              shape,
              order});
}

Result TosaFunction::move_axis(Result input, size_t from, size_t to) {
  Integers order = ascending(0, std::ssize(input->shape));
  order.erase(order.begin() + static_cast<ptrdiff_t>(from));
  order.insert(order.begin() + static_cast<ptrdiff_t>(to), static_cast<int64_t>(from));
  return transpose(input, order);
}

Result TosaFunction::slice(Result input, const Integers& start, const sw::Shape& shape) {
  const sw::Shape target = settled(shape);
  if (target == input->shape) return input;
  if (input->name == "transpose") {
    const Integers back = inverse(input->numbers);
    return transpose(slice(input->operands[0], permuted(start, back), permuted(target, back)),
                     input->numbers);
  }
  for (const int64_t index : start) {
    if (index > INT32_MAX) throw sw::Error(fmt::format("the index {} is past int32", index));
  }
  const Integers dims = static_dims(target);
  if (is_stored(input) && dims[0] > 0 &&
      std::equal(target.begin() + 1, target.end(), input->shape.begin() + 1)) {
    sw::Tensor rows = *input->data;
    const size_t row = rows.bytes.size() / rows.dims[0];
    rows.bytes = rows.bytes.subspan(start[0] * row, dims[0] * row);
    rows.dims = dims;
    return constant(std::move(rows));
  }
  return add({"slice", {input, sizes(start), sizes(dims)}, "", input->element, target});
}

Result TosaFunction::cut(Result input, size_t axis, int64_t start, const sw::Dim& count) {
  Integers starts(input->rank());
  sw::Shape shape = input->shape;
  starts[axis] = start;
  shape[axis] = count;
  return slice(input, starts, shape);
}

Result TosaFunction::pad(Result input, const Integers& amounts, double filler) {
  if (std::ranges::count(amounts, 0) == std::ssize(amounts)) return input;
  if (input->name == "transpose") {
    Integers moved;
    for (const int64_t axis : inverse(input->numbers))
      moved.insert(moved.end(), {amounts[2 * axis], amounts[2 * axis + 1]});
    return transpose(pad(input->operands[0], moved, filler), input->numbers);
  }
  sw::Shape shape = input->shape;
  for (size_t at = 0; at < amounts.size(); ++at) shape[at / 2] = shape[at / 2] + amounts[at];
  return add({"pad", {input, sizes(amounts), splat(filler, input->element, 1)}, "", input->element, shape});
}

Result TosaFunction::concat(Results parts, size_t axis) {
  constexpr ptrdiff_t kLongestList = 64;  // of TOSA's level 8K
  if (parts.size() == 1) return parts[0];
  if (const auto order = untranspose(parts)) return transpose(concat(parts, (*order)[axis]), *order);
  if (std::ssize(parts) > kLongestList) {
    Results runs;
    for (auto run = parts.begin(); run != parts.end();) {
      const auto end = std::ranges::next(run, kLongestList, parts.end());
      runs.push_back(concat({std::exchange(run, end), end}, axis));
    }
    return concat(runs, axis);
  }
  // The validator of tosa-tools takes a concat of int16 only from TOSA 1.1 on.
  if (const sw::ElementType element = parts[0]->element; is_narrow(element) && !is_byte(element)) {
    for (Result& part : parts) part = cast(part, int32);
    return cast(concat(parts, axis), element);
  }
  sw::Shape shape = parts[0]->shape;
  for (const Result part : std::span(parts).subspan(1)) shape[axis] = shape[axis] + part->shape[axis];
  return add({"concat", parts, axis_attribute(axis), parts[0]->element, shape, {static_cast<int64_t>(axis)}});
}

Result TosaFunction::tile(Result input, const Integers& repeats) {
  if (std::ranges::count(repeats, 1) == std::ssize(repeats)) return input;
  if (input->name == "transpose")
    return transpose(tile(input->operands[0], permuted(repeats, inverse(input->numbers))), input->numbers);
  sw::Shape shape = input->shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] * repeats[axis];
  return add({"tile", {input, sizes(repeats)}, "", input->element, shape});
}

Result TosaFunction::along(const std::string& name, Result input, size_t axis) {
  if (input->shape[axis] == 1) return input;
  if (input->name == "transpose")
    return transpose(along(name, input->operands[0], input->numbers[axis]), input->numbers);
  sw::Shape shape = input->shape;
  if (name != "reverse") shape[axis] = 1;
  return add({name, {input}, axis_attribute(axis), input->element, shape, {static_cast<int64_t>(axis)}});
}

/// No op takes a size that is not constant, but a tensor that has it can lend it. This is a vector of bools
/// of that length, which mean nothing.
Result TosaFunction::witness(const sw::Dim& size) {
  for (const TosaOp& op : ops_) {
    const auto axis = static_cast<size_t>(std::ranges::find(op.shape, size) - op.shape.begin());
    if (axis == op.rank() || !fault_of(*this, op).empty()) continue;
    sw::Shape line(op.rank(), 1);
    line[axis] = size;
    return cast(reshape(slice(&op, Integers(op.rank()), line), {size}), boolean);
  }
  throw sw::Error("no TOSA op makes an axis of " + size.to_string() + shape_advice({size}));
}

Result TosaFunction::broadcast(Result input, const sw::Shape& shape) {
  const sw::Shape target = settled(shape);
  sw::Shape own = input->shape;
  own.insert(own.begin(), target.size() - own.size(), 1);
  Integers repeats(target.size(), 1);
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (own[axis] == 1 && dynamic_count(own) == 0) repeats[axis] = target[axis].constant().value_or(1);
  }
  input = tile(reshape(input, own), repeats);
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (facts_.prove(eq(input->shape[axis], target[axis]))) continue;
    sw::Shape line(target.size(), 1);
    line[axis] = target[axis];
    const Result lender = target[axis].constant() ? broadcast(splat(1, boolean, 0), line)
                                                  : reshape(witness(target[axis]), line);
    // MLIR folds a select by a constant, or of one value twice, and may forget that it broadcasts.
    const Result always = pointwise("logical_or", {lender, like(1, lender)});
    input = pointwise("select", {always, input, like(0, input)});
  }
  return input;
}

}  // namespace shapewright::convert

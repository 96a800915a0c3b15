// The ops of a function, its constants, and the ops on single elements. function_layout.cpp has the rest.
#include "engine/formats/tosa/function.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "engine/ir/error.h"
#include "engine/ir/tensor.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

constexpr size_t kMostComparedBytes = 1024;

std::string key_of(const TosaOp& op) {
  std::string key = fmt::format("{} {} {} {} {} {}", op.name, op.attributes, static_cast<int>(op.element),
                                static_dims(op.shape), op.numbers, op.reals);
  for (const Result operand : op.operands) key += fmt::format(" {}", fmt::ptr(operand));
  if (!op.data) return key;
  const auto bytes = op.data->bytes;
  if (bytes.size() > kMostComparedBytes) return key + fmt::format(" {}", fmt::ptr(bytes.data()));
  return key.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

sw::Tensor tensor_of(sw::ElementType element, const Integers& dims, const Integers& values) {
  const Tensor made = make_integer_tensor(static_cast<ElementType>(element), dims, values);
  return {element, dims, made.bytes, made.owner};
}

/// Integers of 4 bits as int8.
sw::Tensor unpacked(const sw::Tensor& tensor) {
  const auto element = static_cast<ElementType>(tensor.element);
  if (element != ElementType::int4 && element != ElementType::uint4) return tensor;
  Integers values(element_product(sw::Shape(tensor.dims.begin(), tensor.dims.end())).constant().value());
  for (size_t at = 0; at < values.size(); ++at) {
    const int nibble = std::to_integer<int>(tensor.bytes[at / 2] >> (at % 2 * 4)) & 15;
    values[at] = element == ElementType::int4 && nibble > 7 ? nibble - 16 : nibble;
  }
  return tensor_of(int8, tensor.dims, values);
}

bool compares(std::string_view name) { return name == "equal" || name.starts_with("greater"); }

}  // namespace

std::optional<double> TosaOp::number() const {
  if (name != "const" || !refusal.empty() || element_product(shape) != 1 || !element_name(element))
    return std::nullopt;
  return data ? data->reals()[0] : reals.at(0);
}

std::string array_attribute(const std::vector<int64_t>& values) {
  return values.empty() ? "array<i64>" : fmt::format("array<i64: {}>", fmt::join(values, ", "));
}

std::vector<int64_t> static_dims(const sw::Shape& shape) {
  std::vector<int64_t> dims;
  for (const sw::Dim& dim : shape) dims.push_back(dim.constant().value_or(-1));
  return dims;
}

size_t dynamic_count(const sw::Shape& shape) { return std::ranges::count(static_dims(shape), -1); }

sw::Dim element_product(std::span<const sw::Dim> dims) {
  sw::Dim count = 1;
  for (const sw::Dim& dim : dims) count = count * dim;
  return count;
}

sw::Shape TosaFunction::settled(sw::Shape shape) {
  for (sw::Dim& dim : shape) {
    if (dim.constant()) continue;
    auto& alike = settled_[dim.to_string()];  // sizes that differ may read the same
    const auto known = std::ranges::find(alike, dim, &std::pair<sw::Dim, sw::Dim>::first);
    dim = (known == alike.end() ? alike.emplace_back(dim, facts_.settled(dim)) : *known).second;
  }
  return shape;
}

Result TosaFunction::add(TosaOp op) {
  op.shape = settled(std::move(op.shape));
  if (op.element == int64) op.element = int32;
  op.node = node_;
  if (op.name.empty() || !op.refusal.empty()) return &ops_.emplace_back(std::move(op));
  op.is_constant = std::ranges::all_of(op.operands, &TosaOp::is_constant);
  std::string key = key_of(op);
  for (auto [same, end] = known_.equal_range(key); same != end; ++same) {
    if (same->second->shape == op.shape) return same->second;
  }
  return known_.emplace(std::move(key), &ops_.emplace_back(std::move(op)))->second;
}

Result TosaFunction::constant(sw::Tensor tensor) {
  if (tensor.element == int64) return integers(int32, tensor.dims, tensor.integers());
  tensor = unpacked(tensor);
  return add({"const", {}, "", tensor.element, {tensor.dims.begin(), tensor.dims.end()}, {}, {}, tensor});
}

Result TosaFunction::splat(double value, sw::ElementType element, size_t rank) {
  return add({"const", {}, "", element, sw::Shape(rank, 1), {}, {value}});
}

Result TosaFunction::integers(sw::ElementType element, const Integers& dims, const Integers& values) {
  TosaOp op{"const", {}, "", element, {dims.begin(), dims.end()}};
  op.data = tensor_of(element == kInt48 ? int64 : element, dims, values);
  // The refusal counts only if the constant is needed: the end of a slice, for one, is not.
  const auto far = std::ranges::find_if(values, [](int64_t value) { return value != int32_t(value); });
  if (element == int32 && far != values.end()) op.refusal = fmt::format("the number {} is past int32", *far);
  return add(std::move(op));
}

Result TosaFunction::positions(int64_t count, size_t axis, size_t rank) {
  constexpr int64_t kMostPositions = 1 << 24;
  if (count > kMostPositions) throw sw::Error(fmt::format("it needs a table of {} positions", count));
  Integers dims(rank, 1);
  dims[axis] = count;
  return integers(int32, dims, ascending(0, count));
}

Result TosaFunction::sizes(Integers values) {
  return add({"const_shape", {}, "", unknown, {}, std::move(values)});
}

Result TosaFunction::cast(Result input, sw::ElementType element) {
  const sw::ElementType from = input->element;
  if (element == int64) element = int32;
  if (from == element) return input;
  const auto plain = [&](Result x, sw::ElementType type) { return elementwise("cast", {x}, type); };
  const auto offset = [&](sw::ElementType type) {
    return splat(static_cast<double>(offset_of(type)), int32, 0);
  };
  if (offset_of(from) != 0) return cast(pointwise("add", {plain(input, int32), offset(from)}), element);
  if (offset_of(element) != 0) return plain(pointwise("sub", {cast(input, int32), offset(element)}), element);
  if (is_float(from) && element == boolean)
    return pointwise("logical_not", {pointwise("equal", {input, like(0, input)})});
  if (from == boolean && is_float(element)) return plain(plain(input, int8), element);
  const bool are_halves = is_float(from) && is_float(element) && from != float32 && element != float32;
  return plain(are_halves ? plain(input, float32) : input, element);
}

Result TosaFunction::clamp(Result input, double low, double high) {
  const sw::ElementType element = input->element;
  high = std::clamp(high, lowest_of(element), highest_of(element));
  low = std::clamp(low, lowest_of(element), high);
  if (low == lowest_of(element) && high == highest_of(element)) return input;
  if (input->name == "transpose") return transpose(clamp(input->operands[0], low, high), input->numbers);
  if (!is_float(element) && !is_narrow(element)) {
    if (low > lowest_of(element)) input = pointwise("maximum", {input, like(low, input)});
    return high < highest_of(element) ? pointwise("minimum", {input, like(high, input)}) : input;
  }
  const std::string bounds = fmt::format("min_val = {0} : {2}, max_val = {1} : {2}", literal(low, element),
                                         literal(high, element), element_name(element));
  return add({"clamp", {input}, bounds, element, input->shape, {}, {low, high}});
}

Result TosaFunction::pointwise(const std::string& name, Results operands) {
  const sw::ElementType element = operands.back()->element;
  // TOSA computes in no integer type below int32. The cast back wraps as their own arithmetic does.
  const bool widens = name != "select" && (is_narrow(element) || (element == boolean && compares(name)));
  for (Result& operand : operands) operand = widens ? cast(operand, int32) : operand;
  if (compares(name)) return elementwise(name, std::move(operands), boolean);
  return cast(elementwise(name, std::move(operands), widens ? int32 : element), element);
}

Result TosaFunction::shifted_product(Result a, Result b, int shift) {
  return elementwise("mul", {a, b}, int32, shift);
}

Result TosaFunction::elementwise(const std::string& name, Results operands, sw::ElementType element,
                                 int shift) {
  sw::Shape shape(std::ranges::max(operands, {}, &TosaOp::rank)->rank(), 1);
  for (Result& operand : operands) {
    sw::Shape own = operand->shape;
    own.insert(own.begin(), shape.size() - own.size(), 1);
    operand = reshape(operand, own);
  }
  const auto order = untranspose(operands);
  for (const Result operand : operands) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = select(eq(shape[axis], 1), operand->shape[axis], shape[axis]);
  }
  if (name == "mul") operands.push_back(splat(shift, int8, 1));
  if (name == "negate") operands.insert(operands.end(), 2, splat(0, element, 1));
  const char* attributes = name == "arithmetic_right_shift" ? "round = false" : "";
  const Result result = add({name, std::move(operands), attributes, element, shape});
  return order ? transpose(result, *order) : result;
}

std::string TosaFunction::shape_advice(const sw::Shape& shape) const {
  std::set<std::string> symbols;
  for (const sw::Dim& dim : shape) {
    for (const std::string& symbol : dim.symbols()) symbols.insert(symbol);
  }
  std::string flags;
  for (const sw::Value& input : facts_.graph.inputs()) {
    std::vector<std::string> dims;
    bool helps = false;
    for (const sw::Dim& dim : input.has_shape() ? input.shape() : sw::Shape{}) {
      const bool is_cause = symbols.contains(dim.to_string());
      dims.push_back(is_cause ? "<" + dim.to_string() + ">" : dim.to_string());
      helps = helps || is_cause;
    }
    if (helps) flags += fmt::format(" --shape {}={}", printable(input.name()), fmt::join(dims, ","));
  }
  return flags.empty() ? "" : "; give numbers in" + flags;
}

int64_t TosaFunction::fixed(const sw::Dim& size, std::string_view what) const {
  if (const auto number = facts_.settled(size).constant()) return *number;
  throw sw::Error(fmt::format("{} must be fixed, and is {}{}", what, size.to_string(), shape_advice({size})));
}

}  // namespace shapewright::convert

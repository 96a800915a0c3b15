#include "engine/formats/tosa/function.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "engine/ir/error.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

const char* element_name(sw::ElementType element) {
  constexpr std::pair<sw::ElementType, const char*> kNames[] = {
      {float32, "f32"}, {float16, "f16"}, {bfloat16, "bf16"}, {boolean, "i1"},
      {int8, "i8"},     {int16, "i16"},   {int32, "i32"},     {int64, "i64"}};
  const auto* found = std::ranges::find(kNames, element, &std::pair<sw::ElementType, const char*>::first);
  return found == std::end(kNames) ? nullptr : found->second;
}

std::string type_of(Result op) {
  std::string text = "tensor<";
  for (const int64_t dim : static_dims(op->shape)) text += (dim < 0 ? "?" : std::to_string(dim)) + "x";
  return text + element_name(op->element) + ">";
}

/// Floats and long tensors are written as their bytes, which loses nothing.
std::string literal(const sw::Tensor& tensor) {
  constexpr size_t kMostListedBytes = 256;
  const bool is_whole = tensor.element == int32 || tensor.element == int64;
  if (tensor.element != boolean && (!is_whole || tensor.bytes.size() > kMostListedBytes)) {
    return fmt::format("\"0x{:02X}\"", fmt::join(tensor.bytes, ""));
  }
  std::vector<std::string> items;
  for (const int64_t value : tensor.integers())
    items.push_back(is_whole ? std::to_string(value) : value != 0 ? "true" : "false");
  if (items.empty()) return "";
  for (size_t axis = tensor.dims.size(); axis-- > 0;) {
    const int64_t length = tensor.dims[axis];
    std::vector<std::string> rows;
    for (auto row = items.begin(); row != items.end(); row += length)
      rows.push_back(fmt::format("[{}]", fmt::join(row, row + length, ", ")));
    items = std::move(rows);
  }
  return items.front();
}

std::string statement(const TosaOp& op, const std::unordered_map<Result, std::string>& names) {
  if (op.name == "const")
    return fmt::format("\"tosa.const\"() <{{value = dense<{0}> : {1}}}> : () -> {1}", op.attributes,
                       type_of(&op));
  std::vector<std::string> operands;
  std::vector<std::string> types;
  for (const Result operand : op.operands) {
    operands.push_back(names.at(operand));
    types.push_back(type_of(operand));
  }
  return fmt::format("tosa.{} {}{} : ({}) -> {}", op.name, fmt::join(operands, ", "),
                     op.attributes.empty() ? "" : " {" + op.attributes + "}", fmt::join(types, ", "),
                     type_of(&op));
}

}  // namespace

std::string array_attribute(const std::vector<int64_t>& values) {
  return values.empty() ? "array<i64>" : fmt::format("array<i64: {}>", fmt::join(values, ", "));
}

std::vector<int64_t> static_dims(const sw::Shape& shape) {
  std::vector<int64_t> dims;
  for (const sw::Dim& dim : shape) dims.push_back(dim.constant().value_or(-1));
  return dims;
}

bool is_float(sw::ElementType element) {
  return element == float32 || element == float16 || element == bfloat16;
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
  op.node = node_;
  return &ops_.emplace_back(std::move(op));
}

Result TosaFunction::constant(const sw::Tensor& tensor) {
  return add({"const", {}, literal(tensor), tensor.element, {tensor.dims.begin(), tensor.dims.end()}});
}

Result TosaFunction::splat(double value, sw::ElementType element, size_t rank) {
  constexpr double kLargestHalf = 65504;
  if (!is_float(element))
    return add({"const", {}, std::to_string(static_cast<int64_t>(value)), element, sw::Shape(rank, 1)});
  if (std::abs(value) <= kLargestHalf)
    return add({"const", {}, fmt::format("{:.9e}", value), element, sw::Shape(rank, 1)});
  // MLIR has no literal for an infinity or a NaN.
  return cast(constant(sw::Tensor::of_floats(std::vector<int64_t>(rank, 1), {static_cast<float>(value)})),
              element);
}

Result TosaFunction::int32s(const std::vector<int64_t>& dims, const std::vector<int64_t>& values) {
  std::vector<int32_t> narrow;
  for (const int64_t value : values) {
    if (value < INT32_MIN || value > INT32_MAX)
      throw sw::Error(fmt::format("the index {} is past int32", value));
    narrow.push_back(static_cast<int32_t>(value));
  }
  return constant(sw::Tensor::copy(int32, dims, std::as_bytes(std::span(narrow))));
}

Result TosaFunction::reshape(Result input, const sw::Shape& shape) {
  const sw::Shape target = settled(shape);
  if (target != input->shape && input->name == "reshape") input = input->operands[0];
  const std::vector<int64_t> dims = static_dims(target);
  if (target == input->shape || (dims == static_dims(input->shape) && dynamic_count(target) <= 1))
    return input;
  return add({"reshape", {input}, "new_shape = " + array_attribute(dims), input->element, target});
}

Result TosaFunction::transpose(Result input, const std::vector<int64_t>& order) {
  if (std::ranges::is_sorted(order)) return input;
  sw::Shape shape;
  for (const int64_t axis : order) shape.push_back(input->shape[axis]);
  return add({"transpose", {input, int32s({std::ssize(order)}, order)}, "", input->element, shape});
}

Result TosaFunction::slice(Result input, const std::vector<int64_t>& start, const sw::Shape& shape) {
  const sw::Shape target = settled(shape);
  if (target == input->shape) return input;
  for (const int64_t index : start) {
    if (index > INT32_MAX) throw sw::Error(fmt::format("the index {} is past int32", index));
  }
  return add(
      {"slice",
       {input},
       fmt::format("start = {}, size = {}", array_attribute(start), array_attribute(static_dims(target))),
       input->element,
       target});
}

Result TosaFunction::concat(const std::vector<Result>& parts, size_t axis) {
  if (parts.size() == 1) return parts[0];
  sw::Shape shape = parts[0]->shape;
  for (const Result part : std::span(parts).subspan(1)) shape[axis] = shape[axis] + part->shape[axis];
  return add({"concat", parts, fmt::format("axis = {} : i32", axis), parts[0]->element, shape});
}

Result TosaFunction::cast(Result input, sw::ElementType element) {
  if (input->name == "cast" && input->element == int64 && input->operands[0]->element == int32)
    input = input->operands[0];
  return input->element == element ? input : add({"cast", {input}, "", element, input->shape});
}

Result TosaFunction::pointwise(const std::string& name, std::vector<Result> operands,
                               sw::ElementType element) {
  sw::Shape shape(std::ranges::max(operands, {}, &TosaOp::rank)->rank(), 1);
  for (Result& operand : operands) {
    sw::Shape own = operand->shape;
    own.insert(own.begin(), shape.size() - own.size(), 1);
    operand = reshape(operand, own);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[axis] = select(eq(shape[axis], 1), own[axis], shape[axis]);
  }
  if (element == unknown) element = operands.back()->element;
  return add({name, std::move(operands), name == "mul" ? "shift = 0 : i8" : "", element, shape});
}

/// No op takes a size that is not constant, but a tensor that has it can lend it. This is a vector of bools
/// of that length, which mean nothing.
Result TosaFunction::witness(const sw::Dim& size) {
  for (const TosaOp& op : ops_) {
    const auto axis = static_cast<size_t>(std::ranges::find(op.shape, size) - op.shape.begin());
    if (axis == op.rank() || !fault_of(op).empty()) continue;
    sw::Shape line(op.rank(), 1);
    line[axis] = size;
    return cast(reshape(slice(&op, std::vector<int64_t>(op.rank()), line), {size}), boolean);
  }
  throw sw::Error("no TOSA op makes an axis of " + size.to_string() + shape_advice({size}));
}

Result TosaFunction::broadcast(Result input, const sw::Shape& shape) {
  const sw::Shape target = settled(shape);
  sw::Shape own = input->shape;
  own.insert(own.begin(), target.size() - own.size(), 1);
  input = reshape(input, own);
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (facts_.prove(eq(own[axis], target[axis]))) continue;
    sw::Shape line(target.size(), 1);
    line[axis] = target[axis];
    const Result lender = target[axis].constant() ? add({"const", {}, "true", boolean, line})
                                                  : reshape(witness(target[axis]), line);
    // MLIR 19 folds a select by a constant, or of one value twice, and forgets that it broadcasts.
    const Result always = pointwise("logical_or", {lender, splat(1, boolean, line.size())});
    input = pointwise("select", {always, input, splat(0, input->element, line.size())});
  }
  return input;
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

std::string TosaFunction::fault_of(const TosaOp& op) const {
  if (!op.refusal.empty()) return op.refusal;
  const auto shape = [&] { return to_string(op.shape); };
  if (!element_name(op.element)) return "TOSA has no " + to_string(op.element);
  if (op.rank() > kLargestTosaRank) return shape() + " has more than TOSA's 6 axes";
  const std::vector<int64_t> dims = static_dims(op.shape);
  if (std::ranges::count(dims, 0) > 0) return "a tensor of " + shape() + " is empty, and TOSA has none such";
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim > INT32_MAX; }))
    return shape() + " has indices past int32";
  if (op.name == "reshape" && dynamic_count(op.shape) > 1)
    return "it needs a reshape to " + shape() + ", and TOSA's may hold only one '?'" + shape_advice(op.shape);
  return "";
}

std::string TosaFunction::print(const std::vector<Result>& results) const {
  std::unordered_map<Result, std::string> names;  // of the ops that are needed
  for (const Result result : results) names[result];
  std::for_each(ops_.rbegin(), ops_.rend(), [&](const TosaOp& op) {
    if (!op.name.empty() && !names.contains(&op)) return;
    names[&op];
    for (const Result operand : op.operands) names[operand];
  });
  std::string faults;
  std::set<std::string> faulty_nodes;
  std::set<Result> faulty;
  for (const TosaOp& op : ops_) {
    const std::string fault = names.contains(&op) ? fault_of(op) : "";
    if (fault.empty()) continue;
    faulty.insert(&op);
    // A type or a shape that a node only passes on is not its fault.
    const bool is_passed_on =
        op.refusal.empty() && op.name != "reshape" &&
        std::ranges::any_of(op.operands, [&](Result operand) { return faulty.contains(operand); });
    if (!is_passed_on && faulty_nodes.insert(op.node).second) faults += "\n  " + op.node + ": " + fault;
  }
  if (!faults.empty()) throw sw::Error("cannot lower to TOSA:" + faults);

  std::vector<std::string> arguments;
  std::string body;
  for (size_t count = 0; const TosaOp& op : ops_) {
    if (!names.contains(&op)) continue;
    names[&op] = op.name.empty() ? fmt::format("%arg{}", arguments.size()) : fmt::format("%{}", count++);
    if (op.name.empty()) arguments.push_back(names[&op] + ": " + type_of(&op));
    if (!op.name.empty()) body += "  " + names[&op] + " = " + statement(op, names) + "\n";
  }
  std::vector<std::string> values;
  std::vector<std::string> types;
  for (const Result result : results) {
    values.push_back(names[result]);
    types.push_back(type_of(result));
  }
  const std::string listed = fmt::format("{}", fmt::join(types, ", "));
  return fmt::format("func.func @model({}) -> {} {{\n{}  return {} : {}\n}}\n", fmt::join(arguments, ", "),
                     types.size() == 1 ? listed : "(" + listed + ")", body, fmt::join(values, ", "), listed);
}

}  // namespace shapewright::convert

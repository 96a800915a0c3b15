#include "engine/formats/tosa/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <set>
#include <unordered_set>

namespace shapewright::convert {
namespace {

using enum sw::ElementType;
using Names = std::unordered_map<Result, std::string>;

std::string type_of(Result op) {
  if (op->name == "const_shape") return fmt::format("!tosa.shape<{}>", op->numbers.size());
  std::string text = "tensor<";
  for (const int64_t dim : static_dims(op->shape)) text += (dim < 0 ? "?" : std::to_string(dim)) + "x";
  return text + element_name(op->element) + ">";
}

std::string nested_list(const TosaOp& op) {
  std::vector<std::string> items;
  for (const double value : op.data->reals()) items.push_back(literal(value, op.element));
  for (size_t axis = op.rank(); axis-- > 0;) {
    const int64_t length = op.data->dims[axis];
    std::vector<std::string> rows;
    for (auto row = items.begin(); row != items.end(); row += length)
      rows.push_back(fmt::format("[{}]", fmt::join(row, row + length, ", ")));
    items = std::move(rows);
  }
  return items.front();
}

/// Floats and long tensors are written as their bytes, which loses nothing.
void print_values(const TosaOp& op, std::string& text) {
  constexpr size_t kMostListedBytes = 64;
  if (!op.data) {
    text += literal(op.reals.at(0), op.element);
    return;
  }
  std::span bytes(reinterpret_cast<const uint8_t*>(op.data->bytes.data()), op.data->bytes.size());
  if (op.element == boolean || op.element == kInt48 ||
      (!is_float(op.element) && bytes.size() <= kMostListedBytes)) {
    text += nested_list(op);
    return;
  }
  std::vector<uint8_t> held;
  if (offset_of(op.element) != 0) {
    held.assign(bytes.begin(), bytes.end());
    const size_t width = is_byte(op.element) ? 1 : 2;
    for (size_t top = width - 1; top < held.size(); top += width) held[top] ^= 0x80;
    bytes = held;
  }
  text += "\"0x";
  const size_t start = text.size();
  text.resize(start + 2 * bytes.size() + 1, '"');
  boost::algorithm::hex(bytes.data(), bytes.data() + bytes.size(), text.data() + start);
}

void print_op(const TosaOp& op, const Names& names, std::string& text) {
  std::vector<std::string> operands;
  std::vector<std::string> types;
  for (const Result operand : op.operands) {
    operands.push_back(names.at(operand));
    types.push_back(type_of(operand));
  }
  text += fmt::format("  {} = \"tosa.{}\"({})", names.at(&op), op.name, fmt::join(operands, ", "));
  if (op.name == "const") {
    text += " <{values = dense<";
    print_values(op, text);
    text += "> : " + type_of(&op) + "}>";
  } else if (op.name == "const_shape") {
    text += fmt::format(" <{{values = dense<{}> : tensor<{}xindex>}}>",
                        op.numbers.empty() ? "" : fmt::format("{}", op.numbers), op.numbers.size());
  } else if (!op.attributes.empty()) {
    text += " <{" + op.attributes + "}>";
  }
  text += fmt::format(" : ({}) -> {}\n", fmt::join(types, ", "), type_of(&op));
}

bool needs_int16_extension(const TosaOp& op) {
  constexpr std::string_view kOps[] = {"argmax", "avg_pool2d", "max_pool2d", "clamp", "table", "resize"};
  return op.element == kInt48 || (std::ranges::count(kOps, op.name) > 0 &&
                                  is_narrow(op.operands[0]->element) && !is_byte(op.operands[0]->element));
}

}  // namespace

std::string fault_of(const TosaFunction& function, const TosaOp& op) {
  if (!op.refusal.empty() || op.name == "const_shape") return op.refusal;
  const auto shape = [&] { return to_string(op.shape); };
  if (!element_name(op.element)) return "TOSA has no " + to_string(op.element);
  if (op.rank() > kLargestTosaRank) return shape() + " has more than TOSA's 6 axes";
  const Integers dims = static_dims(op.shape);
  if (std::ranges::count(dims, 0) > 0) return "a tensor of " + shape() + " is empty, and TOSA has none such";
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim > INT32_MAX; }))
    return shape() + " has indices past int32";
  if (op.name == "reshape" && dynamic_count(op.shape) > 1)
    return "it needs a reshape to " + shape() + ", and TOSA's may hold only one '?'" +
           function.shape_advice(op.shape);
  return "";
}

Results needed_ops(const TosaFunction& function, const Results& results) {
  std::unordered_set<Result> needed(results.begin(), results.end());
  Results ops;
  std::for_each(function.ops().rbegin(), function.ops().rend(), [&](const TosaOp& op) {
    if (!op.name.empty() && !needed.contains(&op)) return;
    ops.push_back(&op);
    needed.insert(op.operands.begin(), op.operands.end());
  });
  std::ranges::reverse(ops);
  std::string faults;
  std::set<std::string> faulty_nodes;
  std::set<Result> faulty;
  for (const Result op : ops) {
    const std::string fault = fault_of(function, *op);
    if (fault.empty()) continue;
    faulty.insert(op);
    // A type or a shape that a node only passes on is not its fault.
    const bool is_passed_on =
        op->refusal.empty() && op->name != "reshape" &&
        std::ranges::any_of(op->operands, [&](Result operand) { return faulty.contains(operand); });
    if (!is_passed_on && faulty_nodes.insert(op->node).second) faults += "\n  " + op->node + ": " + fault;
  }
  if (!faults.empty()) throw sw::Error("cannot lower to TOSA:" + faults);
  return ops;
}

std::string target_of(const Results& ops) {
  std::set<std::string> profiles;
  std::set<std::string> extensions;
  for (const Result op : ops) {
    // A shift is an int8 in either profile.
    if (op->name != "const_shape" && (op->name != "const" || is_float(op->element)))
      profiles.insert(is_float(op->element) ? "pro_fp" : "pro_int");
    if (op->element == bfloat16) extensions.insert("bf16");
    if (needs_int16_extension(*op)) extensions.insert("int16");
    if (op->attributes.find("DOUBLE_ROUND") != std::string::npos) extensions.insert("doubleround");
  }
  return fmt::format("profiles={}{}{}", fmt::join(profiles, ","),
                     extensions.empty() ? "" : " extensions=", fmt::join(extensions, ","));
}

void print_function(const Results& ops, const Results& results, std::string& text) {
  constexpr size_t kRoomForLine = 512;
  Names names;
  std::vector<std::string> arguments;
  size_t room = text.size();
  for (size_t count = 0; const Result op : ops) {
    names[op] = op->name.empty() ? fmt::format("%arg{}", arguments.size()) : fmt::format("%{}", count++);
    if (op->name.empty()) arguments.push_back(names[op] + ": " + type_of(op));
    room += kRoomForLine + (op->data ? 2 * op->data->bytes.size() : 0);
  }
  text.reserve(room);
  std::vector<std::string> values;
  std::vector<std::string> types;
  for (const Result result : results) {
    values.push_back(names[result]);
    types.push_back(type_of(result));
  }
  const std::string listed = fmt::format("{}", fmt::join(types, ", "));
  text += fmt::format("func.func @model({}) -> {} {{\n", fmt::join(arguments, ", "),
                      types.size() == 1 ? listed : "(" + listed + ")");
  for (const Result op : ops) {
    if (!op->name.empty()) print_op(*op, names, text);
  }
  text += fmt::format("  return {} : {}\n}}\n", fmt::join(values, ", "), listed);
}

}  // namespace shapewright::convert

#include "engine/adapt/resize/size_editor.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

constexpr int64_t kSinceSliceOperands = 10;
constexpr int64_t kSinceRange = 11;
constexpr int64_t kSinceAllowZero = 14;

/// A constant target that gives `shape`, if -1 can stand for all that is not a number in it.
std::optional<Shape> constant_target(Shape shape) {
  const auto is_open = [](Expr size) { return !size.is_constant() || size.offset() < 0; };
  if (std::ranges::count_if(shape, is_open) > 1 || std::ranges::count(shape, Expr(0)) > 0)
    return std::nullopt;
  std::ranges::replace_if(shape, is_open, -1);
  return shape;
}

std::string named(const char* role, const Value& operand) {
  return fmt::format("{} '{}'", role, printable(operand.name));
}

}  // namespace

SizeEditor::SizeEditor(Analysis& analysis, std::vector<SizeChange>& changes, const Assignment& numbers)
    : editor_(analysis, journal_), builder_(editor_), changes_(changes), numbers_(numbers) {
  builder_.enter_region();
}

void SizeEditor::offer(Value& value) {
  builder_.offer_dimensions(value);
  if (value.type.element == ElementType::int64 && !value.constant && list_in(&value) &&
      value.type.shape->size() <= 1)
    builder_.offer_contents(value);
}

Value* SizeEditor::sizes(const Shape& sizes, Node& before) {
  // The builder writes before a node, and an exit is none.
  Node& place = &before == before.region->exit ? *this->before(before).integer(0)->producer : before;
  if (Value* built = builder_.vector(sizes, place)) return built;
  throw CannotResize(before, fmt::format("it needs the sizes {}, which cannot be computed there at opset {}",
                                         shown(sizes), opset()));
}

Value* SizeEditor::scalar(Expr size, Node& before) {
  NodeWriter writer = this->before(before);
  return size.is_constant() ? writer.integer(size.offset()) : writer.add("Squeeze", {sizes({size}, before)});
}

Value* SizeEditor::reshaped(Value* value, const Shape& shape, Node& before) {
  if (value->type.shape == shape) return value;
  Value* result = this->before(before).add("Reshape", {value});
  write_target(*result->producer, shape, before);
  // The sizes were computed after it.
  move_node(*result->producer, *before.region, &before == before.region->exit ? nullptr : &before);
  result->type = Type::tensor(value->type.element, shape);
  return result;
}

Value* SizeEditor::progression(Expr start, Expr count, Expr step, size_t axis, size_t rank, Node& before) {
  if (opset() < kSinceRange)
    throw CannotResize(before,
                       "its index table needs a Range, so first bring the model to opset 11 or later");
  Value* range = this->before(before).add(
      "Range", {scalar(start, before), scalar(start + count * step, before), scalar(step, before)});
  range->type = Type::tensor(ElementType::int64, Shape{count});
  Shape shape(rank, 1);
  shape[axis] = count;
  return reshaped(range, shape, before);
}

void SizeEditor::write_target(Node& reshape, const Shape& shape, Node& before) {
  Shape target = constant_target(shape).value_or(shape);
  reshape.op = "Reshape";
  reshape.attributes.clear();
  // An entry that comes out as 0 would copy an extent, unless the op is told not to, or -1 takes its place.
  Scope& facts = *analysis().scope(*before.region);
  const auto may_be_zero = [&](Expr size) { return !facts.proves(ne(size, 0)); };
  const bool is_open = std::ranges::count(target, Expr(-1)) > 0;
  const auto zeros = is_open ? 0 : std::ranges::count_if(target, may_be_zero);
  if (zeros > 0 && opset() >= kSinceAllowZero) {
    set_attribute(reshape, "allowzero", int64_t{1});
  } else if (zeros == 1) {
    *std::ranges::find_if(target, may_be_zero) = -1;
  }
  set_inputs(reshape, std::array{reshape.inputs[0], sizes(target, before)});
}

void SizeEditor::set_target(Node& node, const Shape& shape) {
  const auto old = node.is("Reshape") ? list_in(node.input(1)) : std::nullopt;
  if (old && old == constant_target(shape).value_or(shape)) return;
  if (!old) {
    note(node, "op", node.op, "Reshape to " + shown(shape));
  } else {
    note(node, named("target", *node.inputs[1]), to_string(*old), shown(shape));
  }
  write_target(node, shape, node);
}

void SizeEditor::set_sizes(Node& node, size_t index, const char* role, const Shape& sizes) {
  const auto old = list_in(node.input(index));
  if (old == sizes) return;
  note(node, node.input(index) ? named(role, *node.inputs[index]) : role, old ? to_string(*old) : "",
       shown(sizes));
  put_input(node, index, this->sizes(sizes, node));
}

void SizeEditor::set_parts(Node& split, const Shape& parts) {
  const bool are_equal = std::ranges::count(parts, parts[0]) == std::ssize(parts);
  if (opset() >= kSinceListOperands) {
    if (are_equal && !split.input(1)) return;
    erase_attribute(split, "num_outputs");
    return set_sizes(split, 1, "parts", parts);
  }
  if (!are_equal)
    throw CannotResize(split, "its parts must be computed, so first bring the model to opset 13 or later");
  if (const auto* old = split.attribute<std::vector<int64_t>>("split"))
    note(split, "parts", to_string(Shape(old->begin(), old->end())), shown(parts));
  erase_attribute(split, "split");
}

void SizeEditor::set_bounds(Node& slice, std::span<const AxisCut<Bounds>> cuts) {
  const auto lists_of = [](std::span<const AxisCut<Bounds>> all) {
    std::array<Shape, 4> lists;
    for (const auto& [axis, bounds] : all) {
      const std::array<Expr, 4> entries{bounds.start, bounds.end, static_cast<int64_t>(axis), bounds.step};
      for (size_t index = 0; index < lists.size(); ++index) lists.at(index).push_back(entries.at(index));
    }
    return lists;
  };
  const auto old = lists_of(slice_bounds(InferenceContext(analysis(), slice)).value());
  const auto lists = lists_of(cuts);
  if (old == lists) return;
  for (size_t index = 0; const char* name : {"starts", "ends"}) {
    if (old.at(index) != lists.at(index)) note(slice, name, to_string(old.at(index)), shown(lists.at(index)));
    const auto numbers = constants_of(lists.at(index++));
    if (opset() >= kSinceSliceOperands) continue;
    if (!numbers)
      throw CannotResize(slice, "its bounds must be computed, so first bring the model to opset 10 or later");
    set_attribute(slice, name, *numbers);
  }
  // All four must be of one type, which may have been int32.
  for (size_t index = 0; opset() >= kSinceSliceOperands && index < lists.size(); ++index)
    put_input(slice, index + 1, sizes(lists.at(index), slice));
}

void SizeEditor::note(const Node& node, std::string what, std::string before, std::string after) {
  const bool is_exit = &node == node.region->exit;
  changes_.push_back(
      {is_exit ? "the outputs" : describe(node), std::move(what), std::move(before), std::move(after)});
}

std::string SizeEditor::shown(const Shape& sizes) const {
  Shape numbered;
  for (const Expr size : sizes) numbered.push_back(with(numbers_, size));
  return to_string(numbered);
}

Expr SizeEditor::with(const Assignment& values, Expr size) {
  return substitute(size, [&](const Atom& atom) -> std::optional<Expr> { return values.get(atom); });
}

std::optional<Expr> whole_quotient(Scope& facts, Expr a, Expr b) {
  if (a == b) return 1;
  if (b == 0) return std::nullopt;
  if (const auto exact = exact_div(a, b)) return exact;
  if (a.is_constant() && b.is_constant()) return std::nullopt;
  if (facts.proves(eq(a, b))) return 1;
  if (b.is_constant() && facts.proves(eq(floor_mod(a, b), 0))) return facts.simplify(floor_div(a, b));
  return std::nullopt;
}

std::optional<Shape> list_in(const Value* operand) {
  return operand && operand->contents ? integers_of(*operand->contents) : std::nullopt;
}

}  // namespace shapewright

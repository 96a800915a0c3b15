#include "engine/formats/tensorflow/checks.h"

#include <algorithm>

#include "engine/formats/tensorflow/call.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

sw::Dim extent_of(const Axis& axis) {
  const sw::Shape shape = axis.tensor.shape();
  return shape[from_front(axis.index, std::ssize(shape))];
}

bool is_position(const sw::Value& value) {
  const sw::Node node = value.producer();
  const std::string op = node ? node.op() : "";
  return op == "ArgMax" || op == "ArgMin" || op == "NonZero" || (op == "TopK" && value == node.outputs()[1]);
}

bool is_plainly_not_negative(Builder& to, const sw::Value& value) {
  constexpr sw::ElementType kUnsigned[] = {boolean, uint8, uint16, uint32, uint64};
  if (std::ranges::count(kUnsigned, value.element()) > 0 || is_position(value)) return true;
  if (const auto data = value.constant())
    return std::ranges::none_of(data->integers(), [](int64_t number) { return number < 0; });
  const auto contents = value.contents();
  return contents &&
         std::ranges::all_of(*contents, [&](const sw::Dim& element) { return to.proves(ge(element, 0)); });
}

/// Operands such that `value` is not negative unless one of them is. None if its op promises nothing.
Values sign_sources(Builder& to, const sw::Value& value) {
  // clang-format off
  constexpr std::string_view kPickFromFirst[] = {
      "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile", "Split", "Slice", "Gather", "GatherND",
      "TopK", "shapewright.StridedSlice", "shapewright.SizedSlice"};
  // clang-format on
  const sw::Node node = value.producer();
  if (!node) return {};
  const std::string op = node.op();
  Values inputs = node.inputs();
  if (std::ranges::count(kPickFromFirst, op) > 0) return {inputs[0]};
  if (op == "Concat" || op == "Min" || op == "Div") return inputs;
  if (op == "Where") return {inputs[1], inputs[2]};
  if (op == "Range") return {inputs[0], inputs[2]};
  if (op == "Mod") return {inputs[1]};
  if (op == "Max") return {is_plainly_not_negative(to, inputs.back()) ? inputs.back() : inputs[0]};
  if (op != "Cast" || (!is_integer(inputs[0].element()) && inputs[0].element() != boolean)) return {};
  const bool fits = element_size(inputs[0].element()) < element_size(value.element()) ||
                    (value.element() == int32 && (is_position(inputs[0]) || to.wide_form(value)));
  return fits ? inputs : Values{};
}

/// The same bools, through an op that inference does not follow. It would learn them from their check, and
/// `optimize` keeps what enforces a fact only if that is about sizes.
sw::Value unfollowed(Builder& to, const sw::Value& condition) {
  return to.op("Greater", {to.op("Tanh", {to.cast(condition, float32)}), to.scalar(0.5, float32)});
}

}  // namespace

sw::Value check(Builder& to, std::string_view what, const sw::Value& condition) {
  const std::string node = to.node();
  std::string name = "/needs_" + std::string(what);
  std::ranges::replace(name, ' ', '_');
  to.begin(node + name);
  sw::Value faults = to.flatten(to.cast(to.op("Not", {condition}), int64));
  if (faults.shape() != sw::Shape{1}) faults = to.op("ReduceSum", {faults});
  sw::Value zero = to.op("GatherND", {to.constant(sw::Tensor::of_integers({1, 1}, {0})), faults});
  to.begin(node);
  return zero;
}

sw::Value of_length(Builder& to, const sw::Value& tensor, int64_t axis, const sw::Value& length) {
  return to.op("Split", {tensor, length}, {{"axis", axis}});
}

bool is_of_data(const sw::Value& value) {
  std::unordered_set<size_t> seen;
  for (Values open{value}; !open.empty();) {
    const sw::Value next = open.back();
    open.pop_back();
    if (!next || !seen.insert(next.id()).second || next.constant()) continue;
    const sw::Node node = next.producer();
    if (!node) return true;
    if (node.op() != "Shape" && node.op() != "Size")
      std::ranges::copy(node.inputs(), std::back_inserter(open));
  }
  return false;
}

bool is_never_negative(Builder& to, const sw::Value& integers) {
  std::unordered_set<size_t> seen;
  for (Values open{integers}; !open.empty();) {
    const sw::Value value = open.back();
    open.pop_back();
    if (!seen.insert(value.id()).second || is_plainly_not_negative(to, value)) continue;
    const Values sources = sign_sources(to, value);
    if (sources.empty()) return false;
    open.insert(open.end(), sources.begin(), sources.end());
  }
  return true;
}

void Checks::demand(std::string_view what, const sw::Value& condition) {
  if (condition.element() != boolean) throw sw::Error("its condition must be a bool");
  if (std::ranges::count(condition.contents().value_or(sw::Shape{}), sw::Dim(0)) > 0)
    throw sw::Error("it fails in every run: it needs " + std::string(what));
  demands_.push_back({to_.node(), std::string(what), condition});
}

bool Checks::proves_each(sw::Dim (*relation)(const sw::Dim&, const sw::Dim&), const sw::Value& a,
                         const sw::Value& b) {
  const auto left = a.contents();
  const auto right = b.contents();
  return left && right && std::ranges::equal(*left, *right, [&](const sw::Dim& x, const sw::Dim& y) {
           return to_.proves(relation(x, y));
         });
}

void Checks::demand_at_most(std::string_view what, const sw::Value& lesser, const sw::Value& greater) {
  if (!proves_each(sw::le, lesser, greater)) demand(what, to_.op("LessOrEqual", {lesser, greater}));
}

void Checks::demand_equal(std::string_view what, const sw::Value& a, const sw::Value& b) {
  if (!proves_each(sw::eq, a, b)) demand(what, to_.op("Equal", {a, b}));
}

void Checks::demand_not_negative(std::string_view what, const sw::Value& integers) {
  if (!is_never_negative(to_, integers))
    demand(what, to_.op("GreaterOrEqual", {integers, to_.scalar(0, integers.element())}));
}

void Checks::demand_at_least(std::string_view what, const Axis& axis, int64_t extent) {
  if (!axis.tensor.has_shape() || !to_.proves(ge(extent_of(axis), extent)))
    demand_at_most(what, to_.list({extent}), to_.extent(axis.tensor, axis.index));
}

void Checks::demand_same_extent(std::string_view what, const Axis& a, const Axis& b) {
  if (!a.tensor.has_shape() || !b.tensor.has_shape() || !to_.proves(eq(extent_of(a), extent_of(b))))
    demand_equal(what, to_.extent(a.tensor, a.index), to_.extent(b.tensor, b.index));
}

void Checks::demand_same_shape(std::string_view what, const sw::Value& a, const sw::Value& b) {
  const auto is_scalar = [](const sw::Value& value) { return value.has_shape() && value.shape().empty(); };
  const auto agree = [&](const sw::Dim& x, const sw::Dim& y) { return to_.proves(eq(x, y)); };
  if (a == b || is_scalar(a) || is_scalar(b)) return;
  if (a.has_shape() && b.has_shape() &&
      (a.shape().size() != b.shape().size() || std::ranges::equal(a.shape(), b.shape(), agree)))
    return;
  demand_equal(what, to_.op("Shape", {a}), to_.op("Shape", {b}));
}

void Checks::conclude() {
  const auto holds = [&](const sw::Dim& element) { return to_.proves(ne(element, 0)); };
  for (const auto& [node, what, condition] : demands_) {
    if (const auto contents = condition.contents(); contents && std::ranges::all_of(*contents, holds))
      continue;
    to_.begin(node);
    const bool would_teach = condition.contents() && is_of_data(condition);
    const sw::Value zero = check(to_, what, would_teach ? unfollowed(to_, condition) : condition);
    passed_ = passed_ ? to_.op("Add", {passed_, zero}) : zero;
  }
}

sw::Value Checks::guarded(const sw::Value& output) {
  return to_.op("GatherND", {to_.op("Unsqueeze", {output, to_.list({0})}), passed_});
}

}  // namespace shapewright::convert

#include "engine/formats/tensorflow/builder.h"

#include <algorithm>
#include <numeric>

#include "engine/formats/tensorflow/call.h"
#include "engine/formats/tensorflow/weights.h"
#include "engine/ir/element_type.h"

namespace shapewright::convert {
namespace {

constexpr int64_t kLeastImageRank = 4;

Integers channels_last_order(int64_t rank) { return inverse_order(channels_first_order(rank)); }

}  // namespace

Builder::Builder(sw::Graph graph, std::unordered_set<std::string> reserved)
    : graph_(std::move(graph)), names_(std::make_shared<Names>(std::move(reserved))) {}

Builder Builder::subgraph() {
  Builder inner(graph_.subgraph(), {});
  inner.names_ = names_;
  inner.node_ = node_;
  return inner;
}

sw::Value Builder::input(std::string_view role, sw::ElementType element,
                         const std::optional<Integers>& dims) {
  return dims ? graph_.input(new_name(role), element, {dims->begin(), dims->end()})
              : graph_.input(new_name(role), element);
}

void Builder::begin(const std::string& node) {
  // TFLite joins the names of all the nodes that it fused.
  node_ = node.substr(0, node.find(';'));
  unclaimed_.clear();
}

void Builder::claim(const sw::Value& value, const std::string& name) {
  if (unclaimed_.erase(value.id()) > 0) value.set_name(name);
}

std::string Builder::new_name(std::string_view op) {
  const std::string stem = node_ + "/" + std::string(op.substr(op.rfind('.') + 1));
  std::string name = stem;
  while (!names_->taken.insert(name).second) name = stem + "_" + std::to_string(++names_->repeats[stem]);
  return name;
}

Values Builder::ops(std::string_view op, const Values& inputs, size_t outputs, const Attributes& attributes) {
  return add({std::string(op), inputs, attributes, std::vector<sw::NodeSpec::Output>(outputs)});
}

Values Builder::add(sw::NodeSpec spec) {
  for (sw::NodeSpec::Output& output : spec.outputs) output.name = new_name(spec.op);
  if (!spec.outputs.empty()) spec.name = spec.outputs.front().name;
  Values results = graph_.add(spec).outputs();
  for (const sw::Value& result : results) unclaimed_.insert(result.id());
  return results;
}

sw::Value Builder::op(std::string_view op, const Values& inputs, const Attributes& attributes) {
  return ops(op, inputs, 1, attributes).front();
}

sw::Value Builder::constant(sw::Tensor tensor) {
  return graph_.constant(std::move(tensor), new_name("const"));
}

sw::Value Builder::list(const Integers& values) {
  sw::Value& value = lists_[values];
  if (!value) value = constant(sw::Tensor::of_integers({std::ssize(values)}, values));
  return value;
}

sw::Value Builder::scalar(double value, sw::ElementType element) {
  if (element == sw::ElementType::float64)
    return constant(sw::Tensor::copy(element, {}, std::as_bytes(std::span(&value, 1))));
  if (!is_integer(element) && element != sw::ElementType::boolean)
    return cast(constant(sw::Tensor::of_floats({}, {static_cast<float>(value)})), element);
  return constant(of_type(element, {}, {static_cast<int64_t>(value)}));
}

sw::Value Builder::cast(const sw::Value& value, sw::ElementType element) {
  if (value.element() == element) return value;
  const sw::Value wide = wide_form(value);
  if (wide) return cast(wide, element);
  return op("Cast", {value}, {{"to", static_cast<int64_t>(element)}});
}

sw::Value Builder::flatten(const sw::Value& value) {
  if (value.has_shape() && value.shape().size() == 1) return value;
  const std::optional<Integers> known = known_integers(value);
  return known && value.element() == sw::ElementType::int64 ? list(*known)
                                                            : op("Reshape", {value, list({-1})});
}

sw::Value Builder::transpose(const sw::Value& value, const Integers& order) {
  const int64_t rank = std::ssize(order);
  if (order == ascending(0, rank)) return value;
  if (const sw::Value image = channels_first_form(value); image && std::ssize(image.shape()) == rank) {
    Integers composed;
    for (const int64_t axis : order) composed.push_back(channels_last_order(rank).at(axis));
    return transpose(image, composed);
  }
  sw::Value& result = transposes_[{value.id(), order}];
  if (!result) result = op("Transpose", {value}, {{"perm", order}});
  if (rank >= kLeastImageRank && order == channels_last_order(rank)) first_forms_[result.id()] = value;
  return result;
}

sw::Value Builder::extent(const sw::Value& tensor, int64_t axis) {
  // `Shape` would clamp an axis that is out of range, and give no size at all.
  if (tensor.has_shape()) from_front(axis, std::ssize(tensor.shape()));
  Attributes range{{"start", axis}};
  if (axis != -1 && axis != INT64_MAX) range.emplace_back("end", axis + 1);
  return op("Shape", {tensor}, range);
}

sw::Value Builder::other_form(const Forms& forms, const sw::Value& value) {
  const auto found = value ? forms.find(value.id()) : forms.end();
  return found == forms.end() ? sw::Value() : found->second;
}

sw::Value Builder::narrowed(const sw::Value& size) {
  sw::Value narrow = cast(size, sw::ElementType::int32);
  wide_forms_[narrow.id()] = size;
  return narrow;
}

sw::Value Builder::channels_last(const sw::Value& image) {
  sw::Value last = transpose(image, channels_last_order(std::ssize(image.shape())));
  if (!channels_first_form(image)) first_forms_[last.id()] = image;
  return last;
}

Integers channels_first_order(int64_t rank) {
  Integers order = ascending(0, rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Integers ascending(int64_t first, int64_t count) {
  Integers values(static_cast<size_t>(count));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Integers inverse_order(const Integers& order) {
  Integers back(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return back;
}

std::optional<Integers> fixed_dims(const sw::Value& value) {
  if (!value.has_shape()) return std::nullopt;
  Integers dims;
  for (const sw::Dim& dim : value.shape()) dims.push_back(dim.constant().value_or(-1));
  return dims;
}

std::optional<Integers> known_integers(const sw::Value& value) {
  const auto contents = value.contents();
  if (!contents) return std::nullopt;
  Integers values;
  for (const sw::Dim& element : *contents) {
    if (!element.constant()) return std::nullopt;
    values.push_back(*element.constant());
  }
  return values;
}

bool is_integer(sw::ElementType element) {
  return shapewright::is_integer(static_cast<ElementType>(element));
}

}  // namespace shapewright::convert

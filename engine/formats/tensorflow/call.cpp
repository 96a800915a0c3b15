#include "engine/formats/tensorflow/call.h"

#include <algorithm>

#include "engine/formats/tensorflow/weights.h"
#include "engine/ir/error.h"

namespace shapewright::convert {
namespace {

template <class Kind>
Kind setting(const SourceNode& node, std::string_view name, std::optional<Kind> fallback) {
  if (fallback && !node.attributes.contains(name)) return *fallback;
  const Kind* value = node.attribute<Kind>(name);
  if (!value) throw sw::Error("attribute " + in_quotes(name) + " is missing, or of the wrong kind");
  return *value;
}

}  // namespace

std::string in_quotes(std::string_view name) { return "'" + printable(name) + "'"; }

int64_t from_front(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    throw sw::Error("axis " + std::to_string(axis) + " is out of range for rank " + std::to_string(rank));
  return axis < 0 ? axis + rank : axis;
}

Operand& Call::operand(size_t index) const {
  if (!has(index)) throw sw::Error("input " + std::to_string(index) + " is missing");
  return *operands[index];
}

sw::Value Call::input(size_t index) const {
  Operand& source = operand(index);
  if (source.value) return source.value;
  source.value = source.name.empty() ? builder.constant(source.data.value())
                                     : builder.graph().constant(source.data.value(), source.name);
  return source.value;
}

Values Call::inputs() const {
  Values values{input(0)};
  for (size_t index = 1; index < operands.size(); ++index) values.push_back(input(index));
  return values;
}

sw::Value Call::indices(size_t index) const {
  if (!is_integer(element(index))) throw sw::Error("input " + std::to_string(index) + " must be integers");
  const auto& data = operand(index).data;
  if (!data) return builder.cast(input(index), sw::ElementType::int64);
  if (data->dims.size() == 1) return builder.list(data->integers());
  return builder.constant(sw::Tensor::of_integers(data->dims, data->integers()));
}

sw::Value Call::transposed_input(size_t index, const Integers& order) const {
  Integers sorted = order;
  std::ranges::sort(sorted);
  if (sorted != ascending(0, std::ssize(order)))
    throw sw::Error("its permutation does not list each axis once");
  const auto& data = operand(index).data;
  if (!data) return builder.transpose(input(index), order);
  if (data->dims.size() != order.size())
    throw sw::Error("input " + std::to_string(index) + " must have " + std::to_string(order.size()) +
                    " axes");
  return builder.constant(transposed(*data, order));
}

sw::ElementType Call::element(size_t index) const {
  return operand(index).data ? operand(index).data->element : input(index).element();
}

sw::Shape Call::shape(size_t index) const {
  if (const auto& data = operand(index).data) return {data->dims.begin(), data->dims.end()};
  const sw::Value value = input(index);
  if (value.has_shape()) return value.shape();
  throw sw::Error("the rank of " + in_quotes(value.name()) +
                  " is not known; give the inputs' shapes with --shape");
}

std::optional<Integers> Call::known(size_t index) const {
  if (!is_integer(element(index))) return std::nullopt;
  return operand(index).data ? operand(index).data->integers() : known_integers(input(index));
}

Integers Call::constants(size_t index, std::string_view what) const {
  if (auto values = known(index)) return std::move(*values);
  throw sw::Error(std::string(what) + " must be constant");
}

int64_t Call::axis(size_t index) const {
  if (has_attribute("axis")) return integer("axis");
  const Integers axes = constants(index, "its axis");
  if (axes.size() != 1) throw sw::Error("its axis must be one number");
  return axes.front();
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return setting(node, name, fallback);
}

float Call::real(std::string_view name, float fallback) const { return setting<float>(node, name, fallback); }

std::string Call::text(std::string_view name, const char* fallback) const {
  return setting(node, name, fallback ? std::optional<std::string>(fallback) : std::nullopt);
}

Integers Call::integers(std::string_view name, std::optional<Integers> fallback) const {
  return setting(node, name, std::move(fallback));
}

sw::ElementType Call::result_type(sw::ElementType fallback) const {
  const auto element = static_cast<sw::ElementType>(integer("result_type", static_cast<int64_t>(fallback)));
  if (element_size(element) == 0) throw sw::Error("the type of its result cannot be converted");
  return element;
}

}  // namespace shapewright::convert

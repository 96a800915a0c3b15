#include "engine/formats/tensorflow/call.h"

#include <algorithm>
#include <utility>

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

sw::Value moved_as(Builder& to, const sw::Value& data, std::initializer_list<sw::ElementType> lacking,
                   sw::ElementType wider, const std::function<sw::Value(const sw::Value&)>& move) {
  if (std::ranges::count(lacking, data.element()) == 0) return move(data);
  return to.cast(move(to.cast(data, wider)), data.element());
}

Operand& Call::operand(size_t index) const {
  if (!has(index)) throw sw::Error("input " + std::to_string(index) + " is missing");
  return *operands[index];
}

Operand& Call::stored(size_t index) const {
  Operand& given = operand(index);
  return given.integers ? *given.integers : given;
}

sw::Value Call::value_of(Operand& given) const {
  if (given.value) return given.value;
  given.value = given.integers       ? dequantize(builder, value_of(*given.integers), given.quantization)
                : given.name.empty() ? builder.constant(given.data.value())
                                     : builder.graph().constant(given.data.value(), given.name);
  return given.value;
}

Operand* Call::in_place_of(size_t index, Operand operand) const {
  Operand* held = hold(std::move(operand));
  const Operand& old = this->operand(index);
  return old.integers ? hold({.integers = held, .quantization = old.quantization}) : held;
}

Operand* Call::as_reals(size_t index) const {
  Operand& given = operand(index);
  const std::optional<Quantization>& scheme = sources[index]->quantization;
  if (!scheme || given.integers || !is_integer(element(index))) return &given;
  return hold({.integers = &given, .quantization = *scheme});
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

Operand* Call::transposed(size_t index, const Integers& order) const {
  Integers sorted = order;
  std::ranges::sort(sorted);
  if (sorted != ascending(0, std::ssize(order)))
    throw sw::Error("its permutation does not list each axis once");
  if (operand(index).quantization.block != 0) return hold({builder.transpose(input(index), order)});
  const Operand& source = stored(index);
  if (source.data && source.data->dims.size() != order.size())
    throw sw::Error("input " + std::to_string(index) + " must have " + std::to_string(order.size()) +
                    " axes");
  Operand* moved = in_place_of(index, source.data ? Operand{{}, convert::transposed(*source.data, order)}
                                                  : Operand{builder.transpose(source.value, order)});
  if (Quantization& scheme = moved->quantization; scheme.scales.size() > 1)
    scheme.axis = std::ranges::find(order, scheme.axis) - order.begin();
  return moved;
}

sw::Value Call::bias(size_t index, size_t data, size_t weights) const {
  if (!operand(data).integers || !operand(weights).integers || !is_integer(element(index)))
    return input(index);
  Quantization product{operand(weights).quantization.scales, {}};
  for (float& scale : product.scales) scale *= operand(data).quantization.scales[0];
  product.zeros.resize(product.scales.size());
  if (element(index) != sw::ElementType::int64) return dequantize(builder, input(index), product);
  // ONNX dequantises no int64.
  const Integers values = constants(index, "a bias of 64 bits");
  const Integers dims{std::ssize(values)};
  if (std::ranges::all_of(values, [](int64_t value) { return std::in_range<int32_t>(value); }))
    return dequantize(builder, builder.constant(of_type(sw::ElementType::int32, dims, values)), product);
  std::vector<float> reals;
  for (const int64_t value : values)
    reals.push_back(static_cast<float>(value) * product.scales[reals.size() % product.scales.size()]);
  return builder.constant(sw::Tensor::of_floats(dims, reals));
}

sw::Value Call::stored_result(const sw::Value& value, size_t index) const {
  const SourceTensor* result = index < results.size() ? results[index] : nullptr;
  if (!result || !result->quantization || value.element() != sw::ElementType::float32) return value;
  return quantize(builder, value, *result->quantization, result->element);
}

sw::ElementType Call::element(size_t index) const {
  if (operand(index).integers) return sw::ElementType::float32;
  return operand(index).data ? operand(index).data->element : input(index).element();
}

sw::Shape Call::shape(size_t index) const {
  if (const auto& data = stored(index).data) return {data->dims.begin(), data->dims.end()};
  const sw::Value value = stored(index).value;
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

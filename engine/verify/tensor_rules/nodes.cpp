#include "engine/verify/tensor_rules/nodes.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/numbers/convert.h"
#include "engine/verify/tensor_rules/indices.h"

namespace shapewright::terms {
namespace {

/// A larger tensor is a weight: it is read once, in its own type.
constexpr int64_t kLargestWide = 4096;
constexpr int64_t kMostElements = int64_t{1} << 31;

/// No term reads this as a value, so a parameter that has it is refused unless it does not matter.
const char* const kUnreadable = "(not a constant)";

Item item_of(const Attribute& attribute) {
  if (const auto* whole = std::get_if<int64_t>(&attribute.data)) return Expr(*whole);
  if (const auto* real = std::get_if<float>(&attribute.data)) return literal(*real);
  if (const auto* list = std::get_if<std::vector<int64_t>>(&attribute.data))
    return Index(list->begin(), list->end());
  const auto* word = std::get_if<std::string>(&attribute.data);
  return !word ? kUnreadable : word->empty() && attribute.name == "auto_pad" ? "NOTSET" : *word;
}

Item item_of(const Value& value, bool is_real) {
  const Tensor* data = value.constant.get();
  if (data && data->size() == 1 && data->element == ElementType::boolean && !is_real)
    return Expr(data->integer(0));
  if (is_real) {
    const bool is_number = data && data->size() == 1 && is_readable(data->element);
    return is_number && can_hold(data->element, data->real(0)) ? Item(literal(data->real(0))) : kUnreadable;
  }
  const bool is_list = value.contents && value.type.shape && value.type.shape->size() == 1;
  const auto list = is_list ? integers_of(*value.contents) : std::nullopt;
  return list ? Item(*list) : kUnreadable;
}

const OpTerm::Place* place_of(const OpTerm& op, std::string_view name, int64_t opset) {
  const auto* found = std::ranges::find(op.places, name, &OpTerm::Place::name);
  return found != op.places.end() && opset >= found->since ? found : nullptr;
}

TensorRef stored(Tensor data) {
  return std::make_shared<TermTensor>(TermTensor{.type = type_number(data.element),
                                                 .shape = {data.dims.begin(), data.dims.end()},
                                                 .data = std::make_shared<const Tensor>(std::move(data))});
}

}  // namespace

Value* first_output(const Node& node) {
  const auto found = std::ranges::find_if(node.outputs, std::identity());
  return found == node.outputs.end() ? nullptr : *found;
}

TensorRef given_tensor(Value& value) {
  const Type& type = value.type;
  if (type.kind != TypeKind::tensor || !type.shape || type.element == ElementType::unknown)
    throw CannotRun{fmt::format("the type or the rank of '{}' is not known", value.name)};
  return std::make_shared<TermTensor>(TermTensor{.name = value.name,
                                                 .type = type_number(type.element),
                                                 .shape = *type.shape,
                                                 .value = &value,
                                                 .data = value.constant});
}

size_t count_operands(const Node& node, const OpTerm& op, int64_t opset) {
  if (op.name == kPointwise) return pointwise_operands(node, opset);
  if (op.form == OpTerm::indexed) return std::max<size_t>(node.inputs.size(), 1) - 1;
  return op.places[0].name.empty() ? node.inputs.size() : std::min(node.inputs.size(), op.places[0].index);
}

Value* operand_of(const Node& node, const OpTerm& op, int64_t opset, size_t index, size_t turn) {
  const size_t count = count_operands(node, op, opset);
  if (index >= count) return nullptr;
  return node.inputs[op.form == OpTerm::indexed && index > 0 ? index + 1 : (index + turn) % count];
}

void read_node(TermTensor& made, int64_t opset, const Proves& proves) {
  const Node& node = *(made.node = made.value->producer);
  made.type = type_number(made.value->type.element);
  if (made.op->form == OpTerm::indexed) return read_indices(made, proves);
  if (made.op->form == OpTerm::reshaping) {
    made.parameters.emplace_back("shape", given_tensor(*made.value)->shape, true);
    return;
  }
  for (const Attribute& attribute : node.attributes)
    made.parameters.emplace_back(attribute.name, item_of(attribute), true);
  if (made.op->name == kPointwise) return;
  for (size_t index = count_operands(node, *made.op, opset); index < node.inputs.size(); ++index) {
    if (!node.inputs[index]) continue;
    const auto* place = std::ranges::find(made.op->places, index, &OpTerm::Place::index);
    if (place == made.op->places.end() || opset < place->since) throw CannotRun{"it has too many operands"};
    const bool is_real = place->name == "value" || place->name == "min" || place->name == "max";
    made.parameters.emplace_back(std::string(place->name), item_of(*node.inputs[index], is_real), true);
  }
}

Tensor converted(const Tensor& tensor, ElementType type) {
  if (tensor.element == type) return tensor;
  Tensor result;
  result.element = type;
  result.dims = tensor.dims;
  result.external = tensor.external;
  eval::convert(tensor.bytes.data(), tensor.element, allocate_bytes(result), type, tensor.size());
  return result;
}

bool are_same_number(double found, double wanted, Expr type, bool is_over_reals) {
  // No float of 16 bits or more rounds a normal number by so much.
  if (std::abs(found - wanted) > std::abs(wanted) / 64) return false;
  const ElementType element = Computer::element(type);
  if (!is_readable(element) || !can_hold(element, wanted)) return false;
  if (found != wanted && is_float(element))
    wanted = converted(make_tensor(ElementType::float64, {}, std::as_bytes(std::span(&wanted, 1))), element)
                 .real(0);
  return found == wanted && (is_over_reals || std::signbit(found) == std::signbit(wanted));
}

ElementType Computer::element(Expr type) {
  return type.is_constant() && type != 0 ? static_cast<ElementType>(type.offset()) : ElementType::float32;
}

int64_t Computer::number(Expr size) const {
  const auto value = evaluate(size, sizes_);
  if (!value) throw CannotRun{"a parameter of it would have to be computed at run time"};
  return *value;
}

std::vector<int64_t> Computer::numbers(const Index& list) const {
  std::vector<int64_t> all;
  for (const Expr entry : list) all.push_back(number(entry));
  return all;
}

void Computer::write_parameter(const Parameter& parameter, const TermTensor& tensor, int64_t opset,
                               WrittenNode& node) {
  const OpTerm::Place* place = place_of(*tensor.op, parameter.name, opset);
  TensorRef operand;
  Attribute attribute{parameter.name, {}};
  if (const auto* whole = std::get_if<Expr>(&parameter.value)) {
    const int64_t value = number(*whole);
    attribute.data = value;
    if (place) operand = stored(make_integer_tensor(ElementType::boolean, {}, {&value, 1}));
  } else if (const auto* list = std::get_if<Index>(&parameter.value)) {
    if (place) operand = stored(make_integer_tensor(ElementType::int64, {std::ssize(*list)}, numbers(*list)));
    attribute.data = numbers(*list);
  } else if (const auto* real = std::get_if<TensorRef>(&parameter.value)) {
    const Tensor value = compute(*real);
    if (place) operand = stored(value);
    if (!place && static_cast<float>(value.real(0)) != value.real(0))
      throw Undetermined{fmt::format("'{}' is a float32, which cannot hold its value", parameter.name)};
    attribute.data = static_cast<float>(value.real(0));
  } else if (const auto* word = std::get_if<std::string>(&parameter.value)) {
    attribute.data = *word;
  } else {
    return;
  }
  if (!place) return node.attributes.push_back(std::move(attribute));
  node.inputs.resize(std::max(node.inputs.size(), place->index + 1));
  node.inputs[place->index] = operand;
}

WrittenNode Computer::write(const TermTensor& tensor, int64_t opset) {
  WrittenNode node{std::string(tensor.op->name), "", {}, tensor.operands};
  if (opset < tensor.op->since) throw CannotRun{fmt::format("the opset is too old for {}", node.op)};
  if (node.op == kPointwise) {
    std::ranges::rotate(node.inputs, node.inputs.end() - tensor.turn);
    node.op = tensor.node ? tensor.node->op
                          : std::array{"Neg", "Sub", "Sum"}[std::min<size_t>(node.inputs.size(), 3) - 1];
    node.domain = tensor.node ? tensor.node->domain : "";
    for (size_t index = node.inputs.size(); tensor.node && index < tensor.node->inputs.size(); ++index) {
      Value* kept = tensor.node->inputs[index];
      node.inputs.push_back(kept ? std::make_shared<TermTensor>(TermTensor{.value = kept}) : nullptr);
    }
  }
  if (tensor.op->form == OpTerm::reshaping) node.attributes.push_back({"allowzero", int64_t{1}});
  const bool is_indexed = tensor.op->form == OpTerm::indexed;
  if (is_indexed) node.inputs.insert(node.inputs.begin() + 1, stored(written_indices(tensor, *this)));
  for (const Parameter& parameter : tensor.parameters) {
    if (is_indexed && parameter.name != "axis") continue;
    if (!parameter.is_read) {
      node.attributes.push_back(*tensor.node->find_attribute(parameter.name));
    } else if (parameter.is_stated || !parameter.is_default) {
      write_parameter(parameter, tensor, opset, node);
    }
  }
  return node;
}

Tensor Computer::run(const TermTensor& tensor) {
  const std::vector<int64_t> dims = numbers(tensor.shape);
  if (number(product(Shape(dims.begin(), dims.end()))) > kMostElements)
    throw CannotRun{"a constant of it is too large"};
  if (tensor.op->form == OpTerm::reshaping) {
    Tensor result = unrounded(tensor.operands[0]);
    const int64_t count = result.size();
    result.dims = numbers(tensor.shape);
    result.unparsed.clear();
    if (result.size() != count) throw CannotRun{"Reshape would change the number of elements"};
    return result;
  }
  WrittenNode written = write(tensor, kTermOpset);
  const bool is_wide = is_wide_ && std::ranges::none_of(written.inputs, [&](const TensorRef& input) {
                         return input && unrounded(input).size() > kLargestWide;
                       });
  Value any;
  Node node;
  node.op = std::move(written.op);
  node.attributes = std::move(written.attributes);
  node.outputs = {&any};
  std::vector<Tensor> data(written.inputs.size());
  std::vector<const Tensor*> inputs;
  for (const TensorRef& input : written.inputs) {
    node.inputs.push_back(input ? &any : nullptr);
    Tensor& own = data[inputs.size()];
    const bool widens = input && is_wide && element(input->type) == ElementType::float32;
    if (input) own = widens ? converted(unrounded(input), ElementType::float64) : compute(input);
    inputs.push_back(input ? &own : nullptr);
  }
  Tensor result = std::move(evaluate_node(node, kTermOpset, inputs)[0]);
  result.external = std::ranges::any_of(data, &Tensor::external);
  return result;
}

const Tensor& Computer::unrounded(const TensorRef& tensor) {
  if (tensor->data) return *tensor->data;
  if (const auto found = done_.find(tensor); found != done_.end()) return found->second;
  if (tensor->op) return done_[tensor] = run(*tensor);
  if (!tensor->number || !is_readable(element(tensor->type)))
    throw CannotRun{"a parameter of it is not a constant"};
  std::vector<int64_t> dims = numbers(tensor->shape);
  const std::vector<double> elements(byte_size(ElementType::uint8, dims), *tensor->number);
  const Tensor wide = make_tensor(ElementType::float64, std::move(dims), std::as_bytes(std::span(elements)));
  return done_[tensor] = is_wide_ ? wide : converted(wide, element(tensor->type));
}

Tensor Computer::compute(const TensorRef& tensor) {
  const Tensor& result = unrounded(tensor);
  return is_wide_ && result.element == ElementType::float64 ? converted(result, element(tensor->type))
                                                            : result;
}

}  // namespace shapewright::terms

#include "engine/ops/concrete/concrete_context.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/exact_size.h"
#include "engine/ops/custom_op.h"

namespace shapewright {

ConcreteContext::ConcreteContext(const Node& node, int64_t opset, const Assignment* sizes)
    : OpContext(node, opset), sizes_(sizes), inputs_(node.inputs.size()) {}

void ConcreteContext::set_input(size_t index, const Tensor& tensor) {
  inputs_.at(index) = {type_of(tensor), &tensor};
}

void ConcreteContext::set_input(size_t index, const Datum& datum) {
  inputs_.at(index) = {type_of(datum), datum.kind == TypeKind::tensor ? &datum.tensor : nullptr};
}

void ConcreteContext::set_input(size_t index, ElementType element, std::span<const int64_t> dims) {
  inputs_.at(index) = {Type::tensor(element, Shape(dims.begin(), dims.end()))};
}

void ConcreteContext::define() {
  const OpDefinition definition = definition_of(node());
  if (!definition) throw CannotRun{"the op is not known"};
  try {
    definition(*this);
  } catch (const ExprOverflow& overflow) {
    throw CannotRun{overflow.what()};
  } catch (const Undetermined& undetermined) {
    if (missed_data_) throw;
    throw CannotRun{undetermined.reason};
  }
  for (size_t index = 0; index < output_count(); ++index) {
    if (has_output(index)) check_output(index);
  }
}

void ConcreteContext::check_output(size_t index) {
  const Type& type = results()[index].type;
  if (type.kind == TypeKind::sequence || type.kind == TypeKind::optional) return;
  if (missed_data_ && !type.shape) throw Undetermined{"its shape depends on data"};
  if (type.kind == TypeKind::unknown) throw CannotRun{fmt::format("the op has no output {}", index)};
  if (type.shape && !is_late(index)) byte_size(type.element, output_dims(index));
}

std::vector<int64_t> ConcreteContext::output_dims(size_t index) {
  const std::optional<Shape>& shape = results().at(index).type.shape;
  if (!shape) throw CannotRun{fmt::format("the shape of output {} is not known", index)};
  std::vector<int64_t> dims;
  for (const Expr dim : *shape) dims.push_back(simplify(dim).offset());
  return dims;
}

bool ConcreteContext::is_late(size_t index) {
  const std::optional<Shape>& shape = results().at(index).type.shape;
  return shape && std::ranges::count(*shape, kVaries) > 0;
}

const Tensor* ConcreteContext::constant(size_t index) const {
  if (!has_input(index)) return nullptr;
  const Input& input = inputs_[index];
  (input.data ? input.used : missed_data_) = true;
  return input.data;
}

Expr ConcreteContext::fresh_size(Freshness /*why*/, Expr /*low*/, std::optional<Expr> /*high*/) {
  // A size that stands in for a parameter would be computed with and checked, as if it were -1.
  if (missed_data_) throw Undetermined{"its shape depends on data"};
  return kVaries;
}

Expr ConcreteContext::simplify(Expr e) {
  if (e.is_constant()) return e;
  const auto value = sizes_ ? exact_size(e, *sizes_) : std::nullopt;
  if (!value) throw CannotRun{fmt::format("the size {} has no value", to_string(e))};
  return *value;
}

}  // namespace shapewright

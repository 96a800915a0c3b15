#include "engine/runtime/inputs.h"

#include <fmt/core.h>

#include "engine/ir/error.h"
#include "engine/ops/concrete/exact_size.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec {
namespace {

/// `batch = 2, seq = 7`, for the symbols of `e` alone.
std::string values_in(Expr e, const Assignment& symbols) {
  Assignment used;
  for (const Atom* symbol : e.symbols()) {
    if (const auto value = symbols.get(*symbol)) used.set(*symbol, *value);
  }
  return to_string(used);
}

[[noreturn]] void reject(const Value& input, const Datum& given, const std::string& detail = "") {
  throw Error(fmt::format("input '{}' must be {}, but is {}{}", printable(input.name), to_string(input.type),
                          to_string(type_of(given)), detail));
}

/// Whether kind, element type and rank are as declared.
bool conforms(const Type& type, const Datum& datum) {
  if (type.kind == TypeKind::unknown) return true;
  if (type.kind != datum.kind) return false;
  if (type.kind != TypeKind::tensor) {
    return type.inner.empty() ||
           std::ranges::all_of(datum.inner, [&](const Datum& held) { return conforms(type.inner[0], held); });
  }
  return (type.element == ElementType::unknown || type.element == datum.tensor.element) &&
         (!type.shape || type.shape->size() == datum.tensor.dims.size());
}

bool is_whole(const Datum& datum) {
  if (datum.kind != TypeKind::tensor) return std::ranges::all_of(datum.inner, is_whole);
  const Tensor& tensor = datum.tensor;
  return std::ranges::all_of(tensor.dims, [](int64_t dim) { return kInputSize.contains(dim); }) &&
         byte_size(tensor.element, tensor.dims) == tensor.bytes.size();
}

void check_device_memory(const Value& input, const Datum& datum, Queue* queue) {
  const auto refuse = [&](const char* why) {
    throw Error(fmt::format("input '{}' is on a device, but {}", printable(input.name), why));
  };
  if (!queue) refuse("the executor runs on the CPU");
  if (datum.kind != TypeKind::tensor || bit_width(datum.tensor.element) == 0)
    refuse("is no tensor of numbers");
  if (datum.tensor.bytes.empty()) return;
  if (!is_aligned(datum.tensor)) refuse("its elements are not aligned");
  if (!queue->device().reaches(datum.tensor.bytes.data())) refuse("not on the one that the executor uses");
}

}  // namespace

InputBinder::InputBinder(Frame& frame) : frame_(frame), model_(frame.plan().model()) {
  for (const Value* input : model_.graph->inputs) places_.emplace(input->name, places_.size());
}

void InputBinder::bind(std::span<const NamedDatum> inputs) {
  match_names(inputs);
  frame_.sizes.clear();
  for (size_t index = 0; const Value* input : model_.graph->inputs) take(*input, given_[index++]);
  for (const Value* input : model_.graph->inputs) check_dims(*input);
  check_requirements();
}

void InputBinder::match_names(std::span<const NamedDatum> inputs) {
  given_.assign(model_.graph->inputs.size(), nullptr);
  for (const auto& [name, datum] : inputs) {
    const auto found = places_.find(name);
    if (found == places_.end()) {
      std::string names;
      for (const Value* input : model_.graph->inputs) {
        if (!input->initializer)
          names += fmt::format("{}'{}'", names.empty() ? "" : ", ", printable(input->name));
      }
      throw Error(fmt::format("the model has no input '{}'; it takes {}", printable(name),
                              names.empty() ? "none" : names));
    }
    if (given_[found->second]) throw Error(fmt::format("input '{}' is given twice", printable(name)));
    given_[found->second] = &datum;
  }
}

void InputBinder::take(const Value& input, const Datum* given) {
  if (frame_.plan().constant(input)) {
    if (given)
      throw Error(
          fmt::format("input '{}' is a constant of the model, and cannot be given", printable(input.name)));
    return;
  }
  if (!given && !input.initializer)
    throw Error(
        fmt::format("input '{}' is missing; it must be {}", printable(input.name), to_string(input.type)));
  const Datum& datum = given ? *given : frame_.plan().aligned_data(input);
  if (!conforms(input.type, datum)) reject(input, datum);
  if (!is_whole(datum))
    throw Error(
        fmt::format("input '{}' has a dimension outside [0, 2^31), or data of another size than its shape",
                    printable(input.name)));
  if (datum.is_on_device) check_device_memory(input, datum, frame_.queue());
  frame_.set(input, datum);
  if (datum.kind != TypeKind::tensor) return;
  if (!datum.is_on_device && !is_aligned(datum.tensor)) frame_.set(input, Datum::of(aligned(datum.tensor)));
  if (!input.type.shape) return;
  for (size_t axis = 0; const Expr dim : *input.type.shape) {
    if (dim.is_symbol() && !frame_.sizes.get(*dim.atom()))
      frame_.sizes.set(*dim.atom(), datum.tensor.dims[axis]);
    ++axis;
  }
}

void InputBinder::check_dims(const Value& input) const {
  if (input.type.kind != TypeKind::tensor || !input.type.shape || frame_.plan().constant(input)) return;
  const Datum& datum = frame_.at(input);
  for (size_t axis = 0; const Expr dim : *input.type.shape) {
    if (exact_size(dim, frame_.sizes) != datum.tensor.dims[axis++])
      reject(input, datum, dim.is_constant() ? "" : ", and the inputs have " + values_in(dim, frame_.sizes));
  }
}

void InputBinder::check_requirements() const {
  for (const auto& [condition, origin] : model_.requirements) {
    if (exact_size(condition, frame_.sizes) != 0) continue;
    throw Error(fmt::format("the model requires {}, from {}, but the inputs have {}", to_string(condition),
                            origin, values_in(condition, frame_.sizes)));
  }
}

}  // namespace shapewright::exec

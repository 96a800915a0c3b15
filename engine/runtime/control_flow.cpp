#include "engine/runtime/control_flow.h"

#include <fmt/core.h>

#include <cstring>

#include "engine/ops/concrete/exact_size.h"

namespace shapewright::exec {
namespace {

const Region& region_of(const Node& node, std::string_view name) {
  const auto* region = node.attribute<Region*>(name);
  if (!region) throw CannotRun{fmt::format("attribute '{}' must be a graph", name)};
  return **region;
}

const Value& required(const Node& node, size_t index) {
  if (!node.input(index)) throw CannotRun{fmt::format("input {} is missing", index)};
  return *node.input(index);
}

void require_fit(bool fits) {
  if (!fits) throw CannotRun{"its graph has the wrong number of inputs or outputs"};
}

int64_t entry(const Node& node, std::string_view name, size_t index) {
  const auto* list = node.attribute<std::vector<int64_t>>(name);
  return list && index < list->size() ? (*list)[index] : 0;
}

const Tensor& addressable(const Datum& datum) {
  if (datum.kind != TypeKind::tensor || bit_width(datum.tensor.element) < 8)
    throw CannotRun{fmt::format("cannot scan over {}", to_string(type_of(datum)))};
  return datum.tensor;
}

}  // namespace

void ControlFlow::Stack::push(const Datum& datum) {
  const Tensor& tensor = addressable(datum);
  if (count++ == 0) {
    element = tensor.element;
    dims = tensor.dims;
  }
  // ONNX Runtime compares only the sizes in bytes, so the first of several empty tensors gives the shape.
  const bool all_empty = bytes.empty() && tensor.bytes.empty();
  if (tensor.element != element || (tensor.dims != dims && !all_empty)) {
    throw CannotRun{fmt::format("a scan output changes from {} to {} in iteration {}",
                                to_string(Type::tensor(element, Shape(dims.begin(), dims.end()))),
                                to_string(type_of(tensor)), count - 1)};
  }
  bytes.insert(bytes.end(), tensor.bytes.begin(), tensor.bytes.end());
}

void ControlFlow::run(const Node& node) {
  if (node.is("If")) return run_if(node);
  if (node.is("Loop")) return run_loop(node);
  if (node.is("Scan")) return run_scan(node);
  run_sequence_map(node);
}

const Datum& ControlFlow::input(const Node& node, size_t index) { return frame_.read(required(node, index)); }

int64_t ControlFlow::scalar(const Value* value, const char* what) {
  if (!value) throw CannotRun{fmt::format("the {} is missing", what)};
  const Datum& datum = frame_.read(*value);
  const ElementType element = datum.tensor.element;
  if (datum.kind != TypeKind::tensor || datum.tensor.size() != 1 || !is_readable(element) ||
      is_float(element))
    throw CannotRun{
        fmt::format("the {} must be one bool or integer, but is {}", what, to_string(type_of(datum)))};
  return datum.tensor.integer(0);
}

template <class T>
void ControlFlow::set_scalar(const Value& input, ElementType element, T value) {
  dims_.assign(input.type.shape ? input.type.shape->size() : 0, 1);
  std::memcpy(frame_.allocate(input, element, dims_), &value, sizeof(T));
}

void ControlFlow::run_if(const Node& node) {
  const Region& branch =
      region_of(node, scalar(node.input(0), "condition") != 0 ? "then_branch" : "else_branch");
  require_fit(branch.inputs.empty() && branch.outputs().size() == node.outputs.size());
  run_region_(branch);
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index]) frame_.set(*node.outputs[index], frame_.locate(*branch.outputs()[index]));
  }
}

ControlFlow::State& ControlFlow::begin(const Node& node, size_t first, size_t carried, size_t stacks) {
  State& state = states_[&node];
  state.carried.resize(carried);
  for (size_t index = 0; index < carried; ++index)
    frame_.pool.assign(state.carried[index], frame_.locate(required(node, first + index)));
  state.stacks.resize(stacks);
  for (Stack& stack : state.stacks) {
    stack.count = 0;
    stack.bytes.clear();
  }
  return state;
}

void ControlFlow::iterate(const Region& body, size_t first, State& state) {
  for (const Datum& carried : state.carried) frame_.set(*body.inputs[first++], carried);
  run_region_(body);
  size_t next = body.outputs().size() - state.carried.size() - state.stacks.size();
  for (Datum& carried : state.carried) frame_.pool.assign(carried, frame_.locate(*body.outputs()[next++]));
  for (Stack& stack : state.stacks) stack.push(frame_.read(*body.outputs()[next++]));
}

void ControlFlow::set_carried_outputs(const Node& node, State& state) {
  for (size_t index = 0; index < state.carried.size(); ++index) {
    if (index < node.outputs.size() && node.outputs[index])
      frame_.set(*node.outputs[index], state.carried[index]);
    frame_.pool.release(state.carried[index]);
  }
}

void ControlFlow::set_stacked_output(const Value& output, const Value& item, Stack& stack, int64_t axis,
                                     bool reversed) {
  if (stack.count == 0) {
    // No iteration has shown the shape, so it is the inferred one, with 0 for what only a run could tell.
    dims_.clear();
    for (const Expr size : item.type.shape.value_or(Shape{})) dims_.push_back(size.constant().value_or(0));
    if (output.type.shape) dims_.resize(output.type.shape->size() - 1);
    const size_t trips = OpContext::axis(axis, dims_.size() + 1);
    dims_.insert(dims_.begin() + trips, 0);
    for (size_t index = 0; output.type.shape && index < dims_.size(); ++index)
      dims_[index] = exact_size((*output.type.shape)[index], frame_.sizes).value_or(dims_[index]);
    dims_[trips] = 0;
    frame_.allocate(output, item.type.element, dims_);
    return;
  }
  const size_t place = OpContext::axis(axis, stack.dims.size() + 1);
  dims_ = stack.dims;
  dims_.insert(dims_.begin() + place, stack.count);
  std::byte* target = frame_.allocate(output, stack.element, dims_);
  if (stack.bytes.empty()) return;
  const int64_t rows = element_count(std::span(dims_).first(place));
  const int64_t bytes = std::ssize(stack.bytes) / stack.count / rows;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t index = 0; index < stack.count; ++index, target += bytes) {
      const int64_t iteration = reversed ? stack.count - 1 - index : index;
      std::memcpy(target, stack.bytes.data() + (iteration * rows + row) * bytes, bytes);
    }
  }
}

void ControlFlow::run_loop(const Node& node) {
  const Region& body = region_of(node, "body");
  const size_t carried = std::max<size_t>(node.inputs.size(), 2) - 2;
  require_fit(body.inputs.size() == carried + 2 &&
              body.outputs().size() > std::max(carried, node.outputs.size()));
  const int64_t trips = node.input(0) ? scalar(node.input(0), "trip count") : kInt64Max;
  // As in ONNX Runtime, the body's condition ends the loop even if the node has none.
  bool goes_on = !node.input(1) || scalar(node.input(1), "condition") != 0;
  State& state = begin(node, 2, carried, body.outputs().size() - carried - 1);
  for (int64_t trip = 0; trip < trips && goes_on; ++trip) {
    set_scalar(*body.inputs[0], ElementType::int64, trip);
    set_scalar(*body.inputs[1], ElementType::boolean, true);
    iterate(body, 2, state);
    goes_on = scalar(body.outputs()[0], "body's condition") != 0;
  }
  set_carried_outputs(node, state);
  for (size_t index = carried; index < node.outputs.size(); ++index) {
    if (const Value* output = node.outputs[index])
      set_stacked_output(*output, *body.outputs()[index + 1], state.stacks[index - carried], 0, false);
  }
}

void ControlFlow::set_slice(const Value& input, const Tensor& whole, size_t axis, int64_t index) {
  dims_ = whole.dims;
  dims_.erase(dims_.begin() + axis);
  std::byte* target = frame_.allocate(input, whole.element, dims_);
  if (whole.bytes.empty()) return;
  const int64_t rows = element_count(std::span(dims_).first(axis));
  const int64_t bytes = std::ssize(whole.bytes) / whole.dims[axis] / rows;
  for (int64_t row = 0; row < rows; ++row)
    std::memcpy(target + row * bytes, whole.bytes.data() + (row * whole.dims[axis] + index) * bytes, bytes);
}

void ControlFlow::run_scan(const Node& node) {
  const Region& body = region_of(node, "body");
  const auto* scanned = node.attribute<int64_t>("num_scan_inputs");
  require_fit(scanned && *scanned > 0 && *scanned <= std::ssize(node.inputs));
  const size_t carried = node.inputs.size() - static_cast<size_t>(*scanned);
  require_fit(body.inputs.size() == node.inputs.size() &&
              body.outputs().size() >= std::max(carried, node.outputs.size()));
  const auto axis_of = [&](size_t index) {
    return OpContext::axis(entry(node, "scan_input_axes", index - carried),
                           addressable(input(node, index)).dims.size());
  };
  const int64_t length = input(node, carried).tensor.dims[axis_of(carried)];
  for (size_t index = carried; index < node.inputs.size(); ++index) {
    const int64_t own = input(node, index).tensor.dims[axis_of(index)];
    if (own != length)
      throw CannotRun{fmt::format("its scan inputs have the lengths {} and {}", length, own)};
  }
  State& state = begin(node, 0, carried, body.outputs().size() - carried);
  for (int64_t trip = 0; trip < length; ++trip) {
    for (size_t index = carried; index < node.inputs.size(); ++index) {
      const bool reversed = entry(node, "scan_input_directions", index - carried) != 0;
      set_slice(*body.inputs[index], input(node, index).tensor, axis_of(index),
                reversed ? length - 1 - trip : trip);
    }
    iterate(body, 0, state);
  }
  set_carried_outputs(node, state);
  for (size_t index = carried; index < node.outputs.size(); ++index) {
    if (!node.outputs[index]) continue;
    set_stacked_output(*node.outputs[index], *body.outputs()[index], state.stacks[index - carried],
                       entry(node, "scan_output_axes", index - carried),
                       entry(node, "scan_output_directions", index - carried) != 0);
  }
}

void ControlFlow::run_sequence_map(const Node& node) {
  const Region& body = region_of(node, "body");
  require_fit(body.inputs.size() == node.inputs.size() && body.outputs().size() == node.outputs.size());
  State& state = states_[&node];
  std::vector<Datum>& results = state.carried;
  results.resize(node.outputs.size());
  for (size_t index = 0; Datum & result : results) {
    frame_.pool.release(result);
    result.kind = TypeKind::sequence;
    result.tensor.element = body.outputs()[index++]->type.element;
  }
  const size_t length = input(node, 0).inner.size();
  for (size_t member = 0; member < length; ++member) {
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const Datum& given = input(node, index);
      const bool is_sequence = given.kind == TypeKind::sequence;
      if (is_sequence && given.inner.size() != length)
        throw CannotRun{fmt::format("its sequences have the lengths {} and {}", length, given.inner.size())};
      frame_.set(*body.inputs[index], is_sequence ? given.inner[member] : given);
    }
    run_region_(body);
    for (size_t index = 0; Datum & result : results) {
      frame_.pool.append(result, frame_.read_owned(*body.outputs()[index++]));
      result.tensor.element = result.inner.back().tensor.element;
    }
  }
  set_carried_outputs(node, state);
}

}  // namespace shapewright::exec

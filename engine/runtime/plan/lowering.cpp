#include "engine/runtime/plan/lowering.h"

#include "engine/ops/concrete/kernel.h"
#include "engine/ops/op.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cuda/placement.h"

namespace shapewright::exec {
namespace {

bool lower_to_tuned_kernel(Lowering& node) {
  const TunedKernel* kernel = find_tuned_kernel(node.op.node());
  ConcreteContext& op = node.op;
  if (!kernel || !op.has_input(0) || !op.has_output(0)) return false;
  if (op_of(op.node())->kernel) {
    // A cache starts empty, and before opset 13 an empty operand of `Resize` is one that is left out.
    const bool takes_empty =
        op.node().is("Attention") || (op.node().is("Resize") && element_count(node.input_dims(0)) > 0);
    return (takes_empty || !has_empty_operand(node)) && element_count(op.output_dims(0)) > 0 &&
           (*kernel)(node);
  }
  // With no plain kernel to fall back on, it takes empty operands too.
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index) && element_count(op.output_dims(index)) > 0) return (*kernel)(node);
  }
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index)) node.output(index);
  }
  return true;
}

void lower_to_plain_kernel(Lowering& node, Frame& frame) {
  ConcreteContext& op = node.op;
  Kernel kernel = prepare_kernel(op);
  // The scratch comes last, and stands in for what is left out or late.
  const View scratch = node.steps.temporary(ElementType::uint8, {static_cast<int64_t>(kernel.scratch_bytes)});
  std::vector<View> views;
  views.reserve(op.input_count());
  for (size_t index = 0; index < op.input_count(); ++index)
    views.push_back(op.has_input(index) ? node.dense_input(index) : scratch);
  std::vector<ElementType> elements;
  for (size_t index = 0; index < op.output_count(); ++index) {
    views.push_back(op.has_output(index) && !op.is_late(index) ? node.output(index) : scratch);
    elements.push_back(op.results()[index].type.element);
  }
  views.push_back(scratch);
  LateOutput late = [&frame, &outputs = op.node().outputs, elements](size_t index,
                                                                     std::span<const int64_t> dims) {
    return frame.allocate(*outputs[index], elements[index], dims);
  };
  node.steps.add(views, [run = std::move(kernel.run), late = std::move(late), inputs = op.input_count(),
                         outputs = op.output_count()](Operands at) {
    run({{at, inputs}, {at + inputs, outputs}, at[inputs + outputs], &late});
  });
}

}  // namespace

Binding& Lowering::required(size_t index) const {
  op.type(index);  // throws for an input that is left out
  return *inputs_[index];
}

View& Lowering::view_of(Binding& binding) {
  const Value& value = *binding.value;
  const Tensor* constant = plan_.constant(value);
  if (steps.works_on_device != (binding.view && steps.is_on_device(*binding.view))) {
    if (binding.twin) return *binding.twin;
    const View own = binding.view ? *binding.view : steps.fixed(*binding.known, !constant);
    return binding.twin.emplace(steps.transferred(own, &value));
  }
  if (binding.view) return *binding.view;
  return binding.view.emplace(constant ? steps.fixed(plan_.aligned_data(value).tensor, false)
                                       : steps.fixed(aligned(*binding.known)));
}

const Tensor& Lowering::weight(const Binding& binding) {
  const auto [place, is_new] = weights_.try_emplace(&binding);
  if (is_new) place->second = aligned(binding.known ? *binding.known : plan_.evaluate_weight(*binding.value));
  return place->second;
}

View Lowering::prepared(std::string key, std::initializer_list<Binding*> operands,
                        const std::function<View(SegmentBuilder&, std::span<const View>)>& make) {
  std::vector<View> views;
  if (!std::ranges::all_of(operands,
                           [&](const Binding* operand) { return !operand || is_weight(*operand); })) {
    for (Binding* operand : operands) views.push_back(operand ? view_of(*operand) : steps.scalar(0));
    return make(steps, views);
  }
  const auto evaluate = [&] {
    SegmentBuilder once(steps.threads(), nullptr);
    once.start(op.node());
    for (const Binding* operand : operands)
      views.push_back(operand ? once.fixed(weight(*operand)) : once.scalar(0));
    const View result = make(once, views);
    return std::move(once).evaluate(result);
  };
  return steps.fixed(plan_.kept<Tensor>(op.node().id, std::move(key), evaluate), false);
}

View Lowering::input(size_t index) { return view_of(required(index)); }

View Lowering::dense_input(size_t index) {
  View& view = view_of(required(index));
  return view = steps.dense(view);  // the next reader needs no copy of its own
}

View Lowering::stored_input(size_t index) {
  const Tensor* constant = plan_.constant(*op.node().inputs[index]);
  return constant ? steps.fixed(*constant, false) : dense_input(index);
}

bool Lowering::is_on_device(size_t index) const {
  if (!op.has_input(index)) return false;
  const std::optional<View>& view = inputs_[index]->view;
  return view && steps.is_on_device(*view);
}

Cells Lowering::cells(size_t index) const {
  if (!op.has_input(index)) return {};
  const Binding& binding = *inputs_[index];
  return binding.cells.empty() ? Cells(binding.dims.size()) : binding.cells;
}

bool Lowering::is_all(ElementType element) const {
  const auto fits = [&](const Binding* input) { return !input || input->element == element; };
  return std::ranges::all_of(inputs_, fits) && op.results()[0].type.element == element;
}

bool Lowering::has_tuned_floats() const {
  const ElementType element = op.element(0);
  return is_float(element) && bit_width(element) >= 16 && is_all(element) &&
         (steps.works_on_device || element != ElementType::float64);
}

View Lowering::output(size_t index) {
  return outputs_[index].emplace(steps.temporary(op.results()[index].type.element, op.output_dims(index)));
}

bool is_regular(ConcreteContext& op) {
  for (size_t index = 0; index < op.input_count(); ++index) {
    if (op.has_input(index) && bit_width(op.element(index)) < 8) return false;
  }
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index) && (op.is_late(index) || bit_width(op.results()[index].type.element) < 8))
      return false;
  }
  return true;
}

bool has_empty_operand(const Lowering& node) {
  for (size_t index = 0; index < node.op.input_count() && !node.op.node().is("Concat"); ++index) {
    if (node.op.has_input(index) && element_count(node.input_dims(index)) == 0) return true;
  }
  return false;
}

bool lower_to_views(Lowering& node) {
  const auto& results = node.op.results();
  for (size_t index = 0; index < results.size(); ++index) {
    if (node.op.has_output(index) && !results[index].movement) return false;
  }
  for (size_t index = 0; index < results.size(); ++index) {
    const std::optional<Movement>& movement = results[index].movement;
    if (!movement) continue;
    node.steps.works_on_device = node.is_on_device(movement->input);
    const View source = node.input(movement->input);
    const Dims dims = node.op.output_dims(index);
    node.set_output(index, movement->axes ? source.with(source.layout.moved(*movement->axes, dims))
                                          : node.steps.reshaped(source, dims));
  }
  return true;
}

void lower(Lowering& node, Frame& frame) {
  if (is_regular(node.op) && (lower_to_views(node) || lower_to_device(node) || lower_to_tuned_kernel(node)))
    return;
  if (!is_regular(node.op) && lower_irregular_to_device(node)) return;
  lower_to_plain_kernel(node, frame);
}

}  // namespace shapewright::exec

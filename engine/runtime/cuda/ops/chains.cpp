// From chains of pointwise functions to launches of Map.
#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/ops/top_k.h"

namespace shapewright::exec::gpu {
namespace {

/// With the axes of the kernel. Only a chain of one link can have more, and its inputs are then copied.
View in_few_axes(SegmentBuilder& steps, const View& view) {
  const View few = view.layout.rank() > Program::kMostAxes ? steps.reshaped(view, {view.size()}) : view;
  Dims dims = few.dims();
  dims.insert(dims.begin(), Program::kMostAxes - dims.size(), 1);
  return few.with(few.layout.broadcast(dims));
}

template <class T>
void add_chain(SegmentBuilder& steps, const Chain& chain, bool may_decline) {
  Map<T> kernel;
  std::vector<View> views;
  for (const View& input : chain.inputs) {
    Program::Input& stated = kernel.inputs.at(views.size());
    stated.type = views.emplace_back(in_few_axes(steps, input)).element;
    std::ranges::copy(views.back().layout.strides, stated.strides.begin());
  }
  const size_t inputs = views.size();
  for (const auto& [function, element, operands] : chain.instructions) {
    Program::Instruction& stated = kernel.instructions.at(kernel.count++);
    stated = {static_cast<Function>(function), element, static_cast<int>(operands.size()), {}};
    for (size_t place = 0; const size_t value : operands)
      stated.arguments.at(place++) =
          static_cast<int>(value < inputs ? value : value - inputs + Program::kMostInputs);
  }
  for (const auto& [value, view] : chain.outputs) {
    kernel.instructions.at(value - inputs).output = static_cast<int>(views.size());
    views.push_back(view);
  }
  std::ranges::copy(views[0].dims(), kernel.dims.begin());
  std::vector<Loop> loops = counting_loops(views[0].dims());
  loops.back() = {(loops.back().count - 1) / Map<T>::kLanes + 1, {0, 0, 0, Map<T>::kLanes}};
  kernel.nest = nest_of<Program::kMostAxes>(loops);
  kernel.items = kernel.nest.iterations();
  add_kernel(steps, views, {kernel}, may_decline);
}

/// Only links that are computed in one type join.
template <class T>
const ChainTarget kTarget{
    [](SegmentBuilder& steps, const Chain& chain) { add_chain<T>(steps, chain, false); },
    Program::kMostInstructions, Program::kMostInputs, Program::kMostAxes};

/// A division of integers may decline, for which it needs a launch of its own node.
View divided(SegmentBuilder& steps, Function function, ElementType element, const Dims& dims,
             const std::vector<View>& operands) {
  View result = steps.temporary(element, dims);
  const Dims shape = dims.empty() ? Dims{1} : dims;
  Chain chain{shape, {}, {{static_cast<int>(function), element, {0, 1}}}, {{2, result}}};
  for (const View& operand : operands) chain.inputs.push_back(operand.with(operand.layout.broadcast(shape)));
  add_chain<int64_t>(steps, chain, true);
  return result;
}

}  // namespace

View mapped(SegmentBuilder& steps, Function function, ElementType element, const Dims& dims,
            std::vector<View> operands) {
  for (const View& operand : operands) {
    if (steps.postponed && steps.postponed->makes(operand)) steps.add_postponed();
  }
  const ElementType computed = operands[function == Function::where ? 1 : 0].element;
  if (!is_float(computed) && function >= Function::divide && function <= Function::remainder)
    return divided(steps, function, element, dims, operands);
  const ChainTarget& target = computed == ElementType::float64 ? kTarget<double>
                              : is_float(computed)             ? kTarget<float>
                                                               : kTarget<int64_t>;
  return steps.add_link(target, static_cast<int>(function), element, dims, std::move(operands));
}

View mapped(SegmentBuilder& steps, Function function, const std::vector<View>& operands) {
  return mapped(steps, function, operands[0].element, operands[0].dims(), operands);
}

}  // namespace shapewright::exec::gpu

#include "engine/runtime/cpu/elementwise.h"

#include <cfloat>

#include "engine/ops/pointwise/activation.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

void add_step(SegmentBuilder& steps, MapKernel kernel, std::span<const View> views, int64_t cost) {
  std::vector<Layout> layouts;
  for (const View& view : views) layouts.push_back(view.layout);
  steps.add(views, [call = MapCall(kernel, std::move(layouts), cost),
                    &threads = steps.threads()](Operands at) { call(at, threads); });
}

bool has_adjacent_columns(const Layout& layout) {
  for (size_t axis = layout.rank(); axis-- > 0;) {
    if (layout.dims[axis] > 1) return layout.strides[axis] == 0 || layout.strides[axis] == 1;
  }
  return true;
}

/// An op that is `map` of its inputs and then of so many attributes.
TunedKernel mapped(Map map, size_t parameters = 0) {
  return [=](Lowering& node) {
    if (!node.is_float32() || node.op.input_count() + parameters != arity(map) || !broadcasts_as_numpy(node))
      return false;
    add_map(node.steps, map, map_operands(node, parameters));
    return true;
  };
}

bool power(Lowering& node) {
  const Tensor* exponent = node.known(1);
  if (node.op.element(0) != ElementType::float32 || !exponent || exponent->size() != 1) return false;
  if (!is_readable(exponent->element) || (exponent->real(0) != 2 && exponent->real(0) != 3)) return false;
  std::vector<View> views{node.output(0), node.input(0)};
  if (exponent->real(0) == 2) views.push_back(views[1]);
  add_map(node.steps, exponent->real(0) == 2 ? Map::multiply : Map::cube, views);
  return true;
}

bool reciprocal(Lowering& node) {
  if (!node.is_float32()) return false;
  add_map(node.steps, Map::divide, {node.output(0), node.steps.scalar(1), node.input(0)});
  return true;
}

bool gelu(Lowering& node) { return mapped(uses_tanh(node.op) ? Map::gelu_by_tanh : Map::gelu)(node); }

bool clip(Lowering& node) {
  if (!node.is_float32()) return false;
  const auto views = clip_operands(node, node.steps.scalar(-FLT_MAX), node.steps.scalar(FLT_MAX));
  if (!views.empty()) add_map(node.steps, Map::clip, views);
  return !views.empty();
}

bool batch_normalization(Lowering& node) {
  OpContext& op = node.op;
  const size_t rank = node.input_dims(0).size();
  if (!node.is_float32() || op.opset() < 9 || op.output_count() != 1 || op.input_count() != 5 || rank < 2 ||
      op.int_attribute("training_mode", 0) != 0) {
    return false;
  }
  SegmentBuilder& steps = node.steps;
  Dims per_channel(rank - 1, 1);
  per_channel[0] = node.input_dims(0)[1];
  const auto statistic = [&](size_t index) { return steps.reshaped(node.input(index), per_channel); };
  const View factor = steps.temporary(ElementType::float32, per_channel);
  const View shift = steps.temporary(ElementType::float32, per_channel);
  add_map(steps, Map::add, {factor, statistic(4), steps.scalar(normalization_epsilon(op))});
  add_map(steps, Map::square_root, {factor, factor});
  add_map(steps, Map::divide, {factor, statistic(1), factor});
  add_map(steps, Map::multiply, {shift, statistic(3), factor});
  add_map(steps, Map::subtract, {shift, statistic(2), shift});
  add_map(steps, Map::multiply_add, {node.output(0), node.input(0), factor, shift});
  return true;
}

template <class T>
void choose(Operands at, const Offsets& offsets, const Panel& panel) {
  const auto [rows, columns] = panel;
  for (int64_t row = 0; row < rows.count; ++row) {
    T* result = reinterpret_cast<T*>(at[0]) + offsets[0] + row * rows.strides[0];
    const std::byte* condition = at[1] + offsets[1] + row * rows.strides[1];
    const T* if_true = reinterpret_cast<T*>(at[2]) + offsets[2] + row * rows.strides[2];
    const T* if_false = reinterpret_cast<T*>(at[3]) + offsets[3] + row * rows.strides[3];
    for (int64_t column = 0; column < columns.count; ++column) {
      const std::array<T, 2> both{if_false[column * columns.strides[3]],
                                  if_true[column * columns.strides[2]]};
      result[column] = both[condition[column * columns.strides[1]] != std::byte{0} ? 1 : 0];
    }
  }
}

bool where(Lowering& node) {
  const ElementType element = node.op.element(1);
  if (node.op.element(0) != ElementType::boolean || node.op.element(2) != element) return false;
  if (element != ElementType::float32 && element != ElementType::int64) return false;
  const std::array views{node.output(0), node.input(0), node.input(1), node.input(2)};
  add_step(node.steps, element == ElementType::float32 ? choose<float> : choose<int64_t>, views, 16);
  return true;
}

}  // namespace

MapCall::MapCall(MapKernel kernel, std::vector<Layout> layouts, int64_t cost) : kernel_(kernel) {
  for (Layout& layout : std::span(layouts).subspan(1)) layout = layout.broadcast(layouts[0].dims);
  panels_ = Panels(merge_loops(layouts), cost);
}

void add_map(SegmentBuilder& steps, Map map, std::vector<View> views) {
  for (View& view : std::span(views).subspan(1)) {
    if (!has_adjacent_columns(view.layout)) view = steps.dense(view);
  }
  const bool is_slow = (map >= Map::exponential && map <= Map::gelu_by_tanh) || map == Map::elu;
  add_step(steps, map_kernel(map), views, is_slow ? 24 : 6);
}

std::vector<View> map_operands(Lowering& node, size_t parameters) {
  std::vector<View> views{node.output(0)};
  for (size_t index = 0; index < node.op.input_count(); ++index) views.push_back(node.input(index));
  if (parameters > 0) views.push_back(node.steps.scalar(eval::activation_of(node.op).alpha));
  if (parameters > 1) views.push_back(node.steps.scalar(eval::activation_of(node.op).beta));
  return views;
}

std::vector<View> clip_operands(Lowering& node, View low, View high) {
  if (node.op.opset() < 11) return {};
  for (const auto& [index, bound] : {std::pair(1, &low), std::pair(2, &high)}) {
    if (!node.op.has_input(index)) continue;
    *bound = node.input(index);
    if (bound->size() != 1 || bound->element != node.op.element(0)) return {};
    bound->layout = bound->layout.axes(0, 0);
  }
  return {node.output(0), node.input(0), std::move(low), std::move(high)};
}

void add_elementwise_kernels(TunedKernels& kernels) {
  kernels.insert({
      {"Abs", mapped(Map::absolute)},
      {"Add", mapped(Map::add)},
      {"BatchNormalization", batch_normalization},
      {"Clip", clip},
      {"Div", mapped(Map::divide)},
      {"Elu", mapped(Map::elu, 1)},
      {"Erf", mapped(Map::erf)},
      {"Exp", mapped(Map::exponential)},
      {"Gelu", gelu},
      {"HardSigmoid", mapped(Map::hard_sigmoid, 2)},
      {"HardSwish", mapped(Map::hard_swish)},
      {"LeakyRelu", mapped(Map::leaky_relu, 1)},
      {"Max", mapped(Map::maximum)},
      {"Min", mapped(Map::minimum)},
      {"Mul", mapped(Map::multiply)},
      {"Neg", mapped(Map::negate)},
      {"Pow", power},
      {"Reciprocal", reciprocal},
      {"Relu", mapped(Map::relu)},
      {"Sigmoid", mapped(Map::sigmoid)},
      {"Sqrt", mapped(Map::square_root)},
      {"Sub", mapped(Map::subtract)},
      {"Sum", mapped(Map::add)},
      {"Tanh", mapped(Map::tanh)},
      {"Where", where},
  });
}

}  // namespace shapewright::exec

// Ops that read or write at indices given as data. A gather is a strided copy whose source moves by the
// indices too.
#include "engine/ops/movement/rearrangement.h"
#include "engine/runtime/cuda/ops/ops.h"

namespace shapewright::exec::gpu {
namespace {

bool takes_indices(const Lowering& node, size_t input) {
  return node.op.has_input(input) && is_integer(node.op.element(input)) && is_number(node.op.element(input));
}

/// `source` and `places` say where each element of the output reads the data and the indices, which address
/// the data's axes in [first, last).
void add_gather(Lowering& node, const View& data, const Dims& source, const View& indices, const Dims& places,
                size_t first, size_t last) {
  const View result = node.output(0);
  const std::array layouts{result.layout, Layout{result.dims(), source}, Layout{result.dims(), places}};
  const CopyPlan plan = plan_copy(layouts, data.width());
  Gather kernel;
  kernel.index_type = indices.element;
  int64_t steps = steps_of(plan);
  for (size_t axis = first; axis < last; ++axis) {
    kernel.extents.at(kernel.depth) = data.dims()[axis];
    steps |= kernel.strides.at(kernel.depth++) = data.layout.strides[axis] * data.width();
  }
  const auto launch = [=](Device& device, const Memory& memory) {
    Gather sized = kernel;
    sized.unit = widest_unit(steps, memory);
    sized.nest = nest_of<3>(plan.loops, {plan.block / sized.unit, {sized.unit, sized.unit}});
    sized.items = sized.nest.iterations();
    device.launch({sized}, memory);
  };
  node.steps.add_launch({result, data, indices}, launch, true);
}

/// `strides` with those in [first, last) replaced by `count` zeros.
Dims spliced(Dims strides, size_t first, size_t last, size_t count) {
  strides.erase(strides.begin() + first, strides.begin() + last);
  strides.insert(strides.begin() + first, count, 0);
  return strides;
}

bool gather(Lowering& node) {
  const size_t rank = node.input_dims(0).size();
  const size_t axis = gather_axis(node.op);
  if (gather_as_view(node, axis)) return true;
  if (!takes_indices(node, 1)) return false;
  const View data = node.input(0);
  const View indices = node.input(1);
  Dims places = spliced(indices.layout.strides, 0, 0, axis);
  places.resize(places.size() + rank - axis - 1);
  add_gather(node, data, spliced(data.layout.strides, axis, axis + 1, indices.layout.rank()), indices, places,
             axis, axis + 1);
  return true;
}

bool gather_nd(Lowering& node) {
  const size_t batch = gather_batch_axes(node.op);
  const Dims& tuples = node.input_dims(1);
  if (!takes_indices(node, 1) || tuples.back() > Gather::kMostDepth ||
      !std::equal(tuples.begin(), tuples.begin() + batch, node.input_dims(0).begin()))
    return false;
  const size_t last = batch + static_cast<size_t>(tuples.back());
  const View data = node.input(0);
  const View indices = node.dense_input(1);
  const size_t leading = tuples.size() - 1;
  add_gather(node, data, spliced(data.layout.strides, batch, last, leading - batch), indices,
             spliced(indices.layout.strides, leading, leading + 1, data.layout.rank() - last), batch, last);
  return true;
}

/// `tuples` gives each tuple of indices its first run, and those address the data's axes in [first, last).
/// A run has the axes from `inner` on.
bool add_scatter(Lowering& node, const Layout& tuples, size_t first, size_t last, size_t inner) {
  const Dims& dims = node.input_dims(0);
  const int64_t run_length = element_count(std::span(dims).subspan(inner));
  if (node.op.string_attribute("reduction", "none") != "none" || !takes_indices(node, 1) ||
      node.op.element(2) != node.op.element(0) || tuples.size() > UINT32_MAX ||
      element_count(node.input_dims(2)) != tuples.size() * run_length)
    return false;
  const View result = node.output(0);
  node.steps.copy(result, node.input(0));
  Scatter kernel;
  kernel.run_bytes = run_length * result.width();
  kernel.index_type = node.op.element(1);
  for (size_t axis = first; axis < last; ++axis) {
    kernel.extents.at(kernel.depth) = dims[axis];
    kernel.strides.at(kernel.depth++) = result.layout.strides[axis] / run_length;
  }
  const std::vector views{result, node.dense_input(2), node.dense_input(1),
                          node.steps.temporary(ElementType::uint32, {result.size() / run_length})};
  const auto loops = merge_loops(std::array{Layout::dense(tuples.dims), tuples});
  for (const auto phase : {Scatter::Phase::clear, Scatter::Phase::claim, Scatter::Phase::fill}) {
    const auto launch = [=](Device& device, const Memory& memory) {
      Scatter sized = kernel;
      sized.phase = phase;
      sized.unit = widest_unit(kernel.run_bytes, memory);
      const int64_t units = phase == Scatter::Phase::fill ? kernel.run_bytes / sized.unit : 1;
      sized.nest = nest_of<3>(loops, {units, {0, 0, sized.unit}});
      sized.items = sized.nest.iterations();
      device.launch({sized}, memory);
    };
    node.steps.add_launch(views, launch, true);
  }
  return true;
}

bool scatter_nd(Lowering& node) {
  const Dims& tuples = node.input_dims(1);
  if (tuples.empty() || tuples.back() > std::min<int64_t>(Gather::kMostDepth, std::ssize(node.input_dims(0))))
    return false;
  const auto depth = static_cast<size_t>(tuples.back());
  return add_scatter(node, {{element_count(tuples) / tuples.back()}, {0}}, 0, depth, depth);
}

/// Whether the indices are no longer than the data, off the axis that they address.
bool lies_within(const Lowering& node, size_t axis) {
  Dims limits = node.input_dims(0);
  limits[axis] = kInt64Max;
  return std::ranges::equal(node.input_dims(1), limits, std::less_equal{});
}

bool gather_elements(Lowering& node) {
  const size_t axis = gather_axis(node.op);
  if (!takes_indices(node, 1) || !lies_within(node, axis)) return false;
  const View data = node.input(0);
  const View indices = node.input(1);
  add_gather(node, data, spliced(data.layout.strides, axis, axis + 1, 1), indices, indices.layout.strides,
             axis, axis + 1);
  return true;
}

bool scatter_elements(Lowering& node) {
  const size_t axis = gather_axis(node.op);
  const Dims strides = Layout::dense(node.input_dims(0)).strides;
  return lies_within(node, axis) &&
         add_scatter(node, {node.input_dims(1), spliced(strides, axis, axis + 1, 1)}, axis, axis + 1,
                     strides.size());
}

bool triangle(Lowering& node) {
  const bool has_diagonal = node.op.has_input(1);
  if (bit_width(node.op.element(0)) > 64 ||
      (has_diagonal && (node.op.element(1) != ElementType::int64 || element_count(node.input_dims(1)) != 1)))
    return false;
  std::vector views{node.output(0), node.input(0)};
  if (has_diagonal) views.push_back(node.input(1));
  Layout height{views[0].dims(), Dims(views[0].layout.rank())};
  height.strides.end()[-2] = -1;
  height.strides.back() = 1;
  const auto nest = nest_of<3>(merge_loops(std::array{views[0].layout, views[1].layout, height}));
  add_kernel(node.steps, views,
             {Triangle{nest, nest.iterations(), static_cast<int>(views[0].width()), keeps_upper(node.op)}});
  return true;
}

bool unravel_index(Lowering& node) {
  if (!takes_indices(node, 0) || !takes_indices(node, 1)) return false;
  const View indices = node.dense_input(0);
  const View dims = node.dense_input(1);
  add_kernel(node.steps, {node.output(0), indices, dims},
             {Unravel{indices.size(), dims.size(), indices.element, dims.element}}, true);
  return true;
}

}  // namespace

void add_gather_ops(TunedKernels& ops) {
  ops.insert({{"Gather", gather},
              {"GatherElements", gather_elements},
              {"GatherND", gather_nd},
              {"ScatterElements", scatter_elements},
              {"ScatterND", scatter_nd},
              {"Trilu", triangle},
              {"shapewright.StridedSlice", strided_slice_as_view},
              {"shapewright.UnravelIndex", unravel_index}});
}

}  // namespace shapewright::exec::gpu

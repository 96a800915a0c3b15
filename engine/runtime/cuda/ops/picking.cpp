// `NonZero` and `NonMaxSuppression`, whose results are padded up to the room that the queue grants.
#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/ops/top_k.h"

namespace shapewright::exec::gpu {
namespace {

constexpr int64_t kFirstRoom = 4096;

/// Sets output 0, whose axis `axis` has at most `bound` entries. Its cell is 0 if there is none left.
Extent pad_output(Lowering& node, Dims dims, size_t axis, int64_t bound) {
  const Extent extent{node.steps.queue()->room(node.op.node(), kFirstRoom, bound), node.steps.new_cell()};
  if (extent.cell == 0) return extent;
  dims[axis] = extent.bound;
  node.output_cells.assign(dims.size(), 0);
  node.output_cells[axis] = extent.cell;
  node.set_output(0, node.steps.temporary(ElementType::int64, dims));
  return extent;
}

bool is_scalar_or_absent(const Lowering& node, size_t input, ElementType element) {
  return !node.op.has_input(input) ||
         (node.op.element(input) == element && element_count(node.input_dims(input)) == 1);
}

}  // namespace

bool non_zero(Lowering& node) {
  const Dims dims = node.input_dims(0).empty() ? Dims{1} : node.input_dims(0);
  if (!node.is_on_device(0) || !is_number(node.op.element(0)) || dims.size() > ListNonZero::kMostRank)
    return false;
  const Extent count = pad_output(node, {std::ssize(dims), 0}, 1, element_count(dims));
  if (count.cell == 0) return false;
  const View source = node.dense_input(0);
  ListNonZero kernel{parts_of(source, source.size()), count, static_cast<int>(dims.size())};
  std::ranges::copy(dims, kernel.dims.begin());
  const std::vector views{*node.outputs()[0], source,
                          node.steps.temporary(ElementType::int64, {kernel.parts})};
  for (const bool only_counts : {true, false}) {
    kernel.only_counts = only_counts;
    if (!only_counts || kernel.parts > 1) add_kernel(node.steps, views, {kernel}, !only_counts);
  }
  return true;
}

bool suppress(Lowering& node) {
  constexpr ElementType kFloat = ElementType::float32;
  SegmentBuilder& steps = node.steps;
  const Dims& dims = node.input_dims(1);
  if (!has_input_on_device(node, 0) || node.op.element(0) != kFloat || node.op.element(1) != kFloat ||
      dims[2] > INT32_MAX || !node.op.has_input(2) || !is_scalar_or_absent(node, 2, ElementType::int64) ||
      !is_scalar_or_absent(node, 3, kFloat) || !is_scalar_or_absent(node, 4, kFloat))
    return false;
  const int64_t rows = dims[0] * dims[1];
  const int64_t room = node.known(2) ? std::clamp<int64_t>(node.known(2)->integer(0), 1, dims[2]) : dims[2];
  const Extent count = pad_output(node, {0, 3}, 0, rows * room);
  if (count.cell == 0) return false;
  const View scores = node.dense_input(1);
  const TopK sorted(steps, node.op.node(), scores, 2, true, {dims[2]}, scores, dims[2]);
  sorted.add_steps(steps);
  const View picks = steps.temporary(ElementType::int64, {rows, room});
  const View counts = steps.temporary(ElementType::int64, {rows});
  std::vector views{picks,
                    counts,
                    node.dense_input(0),
                    sorted.result(false),
                    sorted.result(true),
                    node.input(2),
                    node.op.has_input(3) ? node.input(3) : steps.scalar(0)};
  if (node.op.has_input(4)) views.push_back(node.input(4));
  add_kernel(steps, views, {Suppress{rows, dims[1], dims[2], room, has_centered_boxes(node.op)}}, true);
  add_kernel(steps, {*node.outputs()[0], picks, counts},
             {ListPicks{{rows, room, ElementType::int64}, dims[1], count}}, true);
  return true;
}

}  // namespace shapewright::exec::gpu

#include "engine/runtime/cuda/bounded.h"

#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/placement.h"
#include "engine/ops/reduce/reduce.h"
#include "engine/ops/movement/slice_dialects.h"

namespace shapewright::exec {
namespace gpu {
namespace {

using MaybeCells = std::optional<Cells>;

Interval range_at(Expr e, const Assignment& sizes) {
  Interval total = Interval::point(e.offset());
  for (const auto& [coefficient, atom] : e.terms()) {
    Interval own = atom->range;
    if (atom->kind != AtomKind::symbol) {
      std::vector<Interval> operands;
      operands.reserve(atom->operands.size());
      for (const Expr operand : atom->operands) operands.push_back(range_at(operand, sizes));
      own = meet(own, range_of(atom->kind, operands));
    } else if (const auto value = sizes.get(*atom)) {
      own = Interval::point(*value);
    }
    total = total + Interval::point(coefficient) * own;
  }
  return total;
}

bool has_cell(std::span<const int> cells) {
  return std::ranges::any_of(cells, [](int cell) { return cell != 0; });
}

bool is_padded(const Lowering& node, size_t first) {
  for (size_t index = first; index < node.op.input_count(); ++index) {
    if (has_cell(node.cells(index))) return true;
  }
  return false;
}

/// Padding holds garbage, and nothing reads it for its value. So an op that garbage would upset overwrites
/// it.
void fill_padding(Lowering& node, size_t input, float value) {
  const Cells cells = node.cells(input);
  for (size_t axis = 0; axis < cells.size(); ++axis) {
    if (cells[axis] == 0) continue;
    const View view = node.input(input);
    if (!is_number(view.element)) throw CannotRun{"its padding cannot be filled"};
    Layout position{view.dims(), Dims(cells.size())};
    position.strides[axis] = 1;
    const auto nest = nest_of<2>(merge_loops(std::array{view.layout, position}));
    add_kernel(node.steps, {view},
               {FillPadding{nest, nest.iterations(), {view.dims()[axis], cells[axis]}, view.element, value}});
  }
}

bool top_k_at_bound(Lowering& node, const Assignment& sizes) {
  ConcreteContext& op = node.op;
  const size_t axis = OpContext::axis(op.int_attribute("axis", -1), op.shape(0).size());
  node.output_cells = node.cells(0);
  if (node.output_cells[axis] != 0 || is_padded(node, 1) || element_count(node.input_dims(0)) == 0)
    return false;
  if (!op.has_input(1) || node.known(1)) {
    op.define();
    return lower_to_device(node);
  }
  const Extent k{std::min(node.input_dims(0)[axis], proved_length(node, axis, sizes).high),
                 node.steps.new_cell()};
  if (k.cell == 0 || k.bound < 1 || op.element(1) != ElementType::int64 || !is_number(op.element(0)))
    return false;
  const Tensor bound = make_integer_tensor(ElementType::int64, node.input_dims(1), std::array{k.bound});
  if (bound.size() != 1) return false;
  op.set_input(1, bound);
  op.define();
  add_kernel(node.steps, {node.input(1)}, {SetLength{k, ElementType::int64}}, true);
  node.output_cells[axis] = k.cell;
  return top_k(node);
}

bool shape_on_device(Lowering& node) {
  const Cells cells = node.cells(0);
  const int64_t rank = std::ssize(cells);
  const int64_t stated = node.op.int_attribute("start", 0);
  const int64_t start = std::clamp<int64_t>(stated < 0 ? stated + rank : stated, 0, rank);
  const View result = node.output(0);
  const View bounds = node.steps.fixed(make_integer_tensor(ElementType::int64, {rank}, node.input_dims(0)));
  node.steps.copy(result, bounds.with(bounds.layout.sliced(0, start, result.size())));
  for (int64_t index = 0; index < result.size(); ++index) {
    if (const int cell = cells[start + index]; cell != 0)
      node.steps.copy(result.with(result.layout.sliced(0, index, 1)), node.steps.cell(cell));
  }
  return true;
}

// The rules below give the cells of the output, or nothing if its true shape does not follow from them.

/// On each axis, the operands share one cell, or have none and repeat. `joined` is the axis of a `Concat`.
MaybeCells through_broadcast(Lowering& node, std::optional<size_t> joined = std::nullopt) {
  Cells result(node.op.output_dims(0).size());
  std::vector<bool> is_fixed(result.size());
  const size_t operands = node.op.node().is("CastLike") ? 1 : node.op.input_count();
  for (size_t index = 0; index < operands; ++index) {
    const Cells cells = node.cells(index);
    if (cells.size() > result.size()) return std::nullopt;
    for (size_t own = 0, axis = result.size() - cells.size(); own < cells.size(); ++own, ++axis) {
      if (cells[own] == 0) is_fixed[axis] = is_fixed[axis] || joined || node.input_dims(index)[own] != 1;
      if (cells[own] != 0 && (axis == joined || (result[axis] != 0 && result[axis] != cells[own])))
        return std::nullopt;
      result[axis] = std::max(result[axis], cells[own]);
      if (result[axis] != 0 && is_fixed[axis]) return std::nullopt;
    }
  }
  return result;
}

/// For an op that adds or drops axes of length 1.
MaybeCells through_unit_axes(Lowering& node) {
  const Dims dims = node.op.output_dims(0);
  Cells result(dims.size());
  size_t next = 0;
  for (size_t axis = 0; const int cell : node.cells(0)) {
    if (node.input_dims(0)[axis++] == 1) {
      if (cell != 0) return std::nullopt;
      continue;
    }
    while (dims.at(next) == 1) ++next;
    result[next++] = cell;
  }
  return result;
}

MaybeCells through_transpose(Lowering& node) {
  const std::optional<Movement>& movement = node.op.results()[0].movement;
  if (!movement || !movement->axes) return std::nullopt;
  Cells result;
  for (const AxisMap& map : *movement->axes) result.push_back(node.cells(0).at(map.axis));
  return result;
}

/// The data's axes in [first, last) give way to those of `picks`.
MaybeCells through_indices(Lowering& node, size_t first, size_t last, std::span<const int> picks) {
  Cells result = node.cells(0);
  if (has_cell(std::span(result).subspan(first, last - first))) return std::nullopt;
  result.erase(result.begin() + first, result.begin() + last);
  result.insert(result.begin() + first, picks.begin(), picks.end());
  fill_padding(node, 1, 0);
  return result;
}

MaybeCells through_gather(Lowering& node) {
  const Node& source = node.op.node();
  const Cells indices = node.cells(1);
  if (source.is("GatherElements")) return through_indices(node, 0, node.cells(0).size(), indices);
  if (source.is("Gather")) {
    const size_t axis = OpContext::axis(node.op.int_attribute("axis", 0), node.cells(0).size());
    return through_indices(node, axis, axis + 1, indices);
  }
  const auto batch = static_cast<size_t>(node.op.int_attribute("batch_dims", 0));
  if (indices.back() != 0 || has_cell(std::span(indices).first(batch))) return std::nullopt;
  return through_indices(node, 0, batch + static_cast<size_t>(node.input_dims(1).back()),
                         std::span(indices).first(indices.size() - 1));
}

MaybeCells through_reduction(Lowering& node) {
  const bool keeps_axes = node.op.int_attribute("keepdims", 1) != 0;
  const Cells cells = node.cells(0);
  Cells result;
  for (size_t axis = 0; const bool is_reduced : reduced_axes(node.op)) {
    const int cell = cells[axis++];
    if (is_reduced && cell != 0) return std::nullopt;
    if (!is_reduced || keeps_axes) result.push_back(cell);
  }
  return result;
}

MaybeCells cells_of_output(Lowering& node) {
  const Node& source = node.op.node();
  if (source.is("Div") || source.is("Mod")) {
    if (!is_float(node.op.element(1))) fill_padding(node, 1, 1);
  }
  if (is_elementwise(source))
    return source.is("Clip") && is_padded(node, 1) ? std::nullopt : through_broadcast(node);
  if (source.is("Concat"))
    return through_broadcast(node, OpContext::axis(node.op.int_attribute("axis"), node.cells(0).size()));
  if (source.is("Gather") || source.is("GatherElements") || source.is("GatherND"))
    return through_gather(node);
  if (is_padded(node, 1)) return std::nullopt;
  const bool names_axes =
      node.op.has_attribute("axes") || (node.op.has_input(1) && element_count(node.input_dims(1)) > 0);
  if (source.is("Identity") || source.is("Unsqueeze") || (source.is("Squeeze") && names_axes))
    return through_unit_axes(node);
  if (source.is("Transpose")) return through_transpose(node);
  if (source.domain.empty() && (source.op.starts_with("Reduce") || source.op.starts_with("ArgM")))
    return through_reduction(node);
  Cells cells = node.cells(0);
  if (source.is("Softmax") || source.is("LogSoftmax")) {
    fill_padding(node, 0, -INFINITY);
    return cells;
  }
  if (source.domain != kOwnDomain || source.op != "UnravelIndex") return std::nullopt;
  fill_padding(node, 0, 0);
  cells.insert(cells.begin(), 0);
  return cells;
}

bool carry_padding(Lowering& node) {
  node.op.define();
  if (!node.op.has_output(0) || !is_regular(node.op) || element_count(node.op.output_dims(0)) == 0)
    return false;
  if (node.op.node().is("Shape")) return shape_on_device(node);
  const MaybeCells cells = cells_of_output(node);
  if (!cells) return false;
  node.output_cells = *cells;
  return lower_to_views(node) || lower_to_device(node);
}

}  // namespace

Interval proved_length(const Lowering& node, size_t axis, const Assignment& sizes) {
  for (const Value* output : node.op.node().outputs) {
    if (output && output->type.shape && axis < output->type.shape->size())
      return meet(kAnySize, range_at((*output->type.shape)[axis], sizes));
  }
  return kAnySize;
}

}  // namespace gpu

bool lower_at_bounds(Lowering& node, const Assignment& sizes) try {
  const Node& source = node.op.node();
  const bool is_padded = gpu::is_padded(node, 0);
  if (!gpu::may_use_device(node) || (!is_padded && !gpu::has_input_on_device(node, 1))) return false;
  node.steps.works_on_device = true;
  const bool is_own_slice =
      source.domain == kOwnDomain && (source.op == kSizedSlice || source.op == kStridedSlice);
  if (source.is("Slice") || is_own_slice)
    return !gpu::is_padded(node, 1) && gpu::slice_at_bounds(node, sizes);
  if (source.is("TopK")) return gpu::top_k_at_bound(node, sizes);
  return is_padded && gpu::carry_padding(node);
} catch (const Undetermined&) {
  return false;
} catch (const CannotRun&) {
  return false;  // at the bounds, which says nothing of the true sizes
}

}  // namespace shapewright::exec

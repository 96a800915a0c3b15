#include "engine/runtime/cuda/bounded.h"

#include "engine/ops/movement/slice.h"
#include "engine/ops/op.h"
#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/placement.h"
#include "solver/expr/pool.h"

namespace shapewright::exec {
namespace gpu {
namespace {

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
  const size_t axis = TopKAttributes(op).axis;
  node.output_cells = node.cells(0);
  if (node.output_cells[axis] != 0 || is_padded(node, 1) || element_count(node.input_dims(0)) == 0)
    return false;
  if (!op.has_input(1) || node.known(1)) {
    op.define();
    return lower_to_device(node);
  }
  // Laid out for a `k` of which nothing is proved, the results would be as large as the rows.
  constexpr int64_t kFirstRoom = 1024;
  const Interval proved = proved_length(node, axis, sizes);
  const int64_t limit = std::min(node.input_dims(0)[axis], proved.high);
  const Extent k{node.steps.queue()->room(op.node(), std::max(kFirstRoom, proved.low), limit),
                 node.steps.new_cell()};
  if (k.cell == 0 || k.bound < 1 || op.element(1) != ElementType::int64 || !is_number(op.element(0)))
    return false;
  const Tensor bound = make_integer_tensor(ElementType::int64, node.input_dims(1), std::array{k.bound});
  if (bound.size() != 1) return false;
  op.set_input(1, bound);
  op.define();
  node.output_cells[axis] = k.cell;
  return top_k(node, k, limit);
}

/// Runs an op's definition with a symbol for each length that only the device knows. It throws CannotRun or
/// Undetermined unless the op is valid whatever those are.
struct TrueSizes {
  /// Each padded axis gets its own symbol, but with `aligns_inputs`, those of one cell that meet share one.
  TrueSizes(Lowering& node, bool aligns_inputs) : op(node.op.node(), node.op.opset()) {
    for (size_t index = 0; index < op.input_count(); ++index) {
      if (!op.has_input(index)) continue;
      Type type = node.op.type(index);
      const Cells cells = index == 1 && op.node().is("CastLike") ? Cells{} : node.cells(index);
      for (size_t axis = 0; axis < cells.size(); ++axis) {
        if (cells[axis] == 0) continue;
        Expr& length = lengths[{cells[axis], cells.size() - axis, aligns_inputs ? 0 : index}];
        if (length.is_constant()) length = pool.new_symbol("length", {0, node.input_dims(index)[axis]});
        (*type.shape)[axis] = length;
      }
      node.known(index) ? op.set_input(index, *node.known(index)) : op.set_input(index, std::move(type));
    }
    op_of(op.node())->define(op);
  }

  /// Nothing unless each size is a constant or one of the lengths.
  std::optional<Cells> cells_of(std::span<const Expr> sizes) const {
    Cells cells;
    for (const Expr size : sizes) {
      const auto found = std::ranges::find(lengths, size, [](const auto& entry) { return entry.second; });
      if (found == lengths.end() && !size.is_constant()) return std::nullopt;
      cells.push_back(size.is_constant() ? 0 : std::get<0>(found->first));
    }
    return cells;
  }

  /// Nothing unless every padded axis reaches the output whole: not folded, indexed, reversed or merged.
  std::optional<Cells> output_cells() {
    const std::optional<Movement>& movement = op.results()[0].movement;
    Shape to = op.results()[0].type.shape.value_or(Shape{});
    for (const auto& [key, length] : lengths) {
      const auto axis = static_cast<size_t>(std::ranges::find(to, length) - to.begin());
      if (axis == to.size() || (movement && movement->axes && (*movement->axes)[axis].step != 1))
        return std::nullopt;
    }
    auto cells = cells_of(to);
    if (!movement || movement->axes) return cells;
    // A reshape leaves the padding in place only if it just adds or drops axes of length 1.
    Shape from = op.shape(movement->input);
    std::erase(from, Expr(1));
    std::erase(to, Expr(1));
    return from == to ? cells : std::nullopt;
  }

  ExprPool pool;
  std::map<std::tuple<int, size_t, size_t>, Expr> lengths;  // by cell, axis from the back, and input
  ConcreteContext op;
};

/// `Shape` or `Size`, if each element is a constant or a length that the device holds.
bool state_sizes(Lowering& node) {
  TrueSizes truth(node, false);
  const std::optional<Contents>& contents = truth.op.results()[0].contents;
  const auto sizes = contents ? integers_of(*contents) : std::nullopt;
  const auto cells = sizes ? truth.cells_of(*sizes) : std::nullopt;
  if (!cells) return false;
  Dims constants;
  for (const Expr size : *sizes) constants.push_back(size.offset());
  const View result = node.output(0).with(Layout::dense({std::ssize(constants)}));
  node.steps.copy(result,
                  node.steps.fixed(make_integer_tensor(ElementType::int64, result.dims(), constants)));
  for (int64_t index = 0; index < result.size(); ++index) {
    if (const int cell = (*cells)[index]; cell != 0)
      node.steps.copy(result.with(result.layout.sliced(0, index, 1)), node.steps.cell(cell));
  }
  return true;
}

/// An op whose kernel reads the padding of an input, and a value there that does it no harm.
struct Filler {
  std::string_view op;
  size_t input;
  float value;
};

constexpr auto kFillers = std::to_array<Filler>({{"Div", 1, 1},
                                                 {"Mod", 1, 1},
                                                 {"Gather", 1, 0},
                                                 {"GatherElements", 1, 0},
                                                 {"GatherND", 1, 0},
                                                 {"Softmax", 0, -INFINITY},
                                                 {"LogSoftmax", 0, -INFINITY},
                                                 {"UnravelIndex", 0, 0}});

bool carry_padding(Lowering& node) {
  const Node& source = node.op.node();
  if (!op_of(source) || node.op.output_count() != 1 || !node.op.has_output(0)) return false;
  node.op.define();
  if (!is_regular(node.op) || element_count(node.op.output_dims(0)) == 0) return false;
  if (has_trait(source, Trait::reads_only_shape)) return state_sizes(node);
  // A shape cannot show that no padding reaches the true elements, so only these ops are trusted with it.
  const auto* filler = std::ranges::find(kFillers, source.op, &Filler::op);
  const bool is_pointwise = has_trait(source, Trait::pointwise) || source.is("CastLike");
  const bool aligns_inputs = is_pointwise || source.is("Concat");
  if (!aligns_inputs && !has_trait(source, Trait::reduction) && !node.op.results()[0].movement &&
      filler == kFillers.end())
    return false;
  if (source.is("GatherND") &&
      has_cell(std::span<const int>(node.cells(1)).first(gather_batch_axes(node.op))))
    return false;
  if (is_pointwise && source.domain.empty() && node.op.opset() < 7) return false;  // broadcasts unchecked
  const auto cells = TrueSizes(node, aligns_inputs).output_cells();
  if (!cells) return false;
  node.output_cells = *cells;
  if (filler != kFillers.end() && !(is_pointwise && is_float(node.op.element(0))))
    fill_padding(node, filler->input, filler->value);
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
  if (has_trait(source, Trait::slice) && !is_static_slice(source))
    return !gpu::is_padded(node, 1) && gpu::slice_at_bounds(node, sizes);
  if (source.is("TopK")) return gpu::top_k_at_bound(node, sizes);
  return is_padded && gpu::carry_padding(node);
} catch (const Undetermined&) {
  return false;
} catch (const ExprOverflow&) {
  return false;
} catch (const CannotRun&) {
  return false;  // at the bounds, which says nothing of the true sizes
}

}  // namespace shapewright::exec

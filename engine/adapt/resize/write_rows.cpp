// Carries a plan out. What the graph computes from shapes keeps its old value, so that only tensors with rows
// grow.
#include <fmt/core.h>

#include <algorithm>

#include "engine/adapt/resize/rows.h"
#include "engine/adapt/resize/ways.h"
#include "engine/ops/attributes.h"
#include "engine/ops/op.h"
#include "engine/ops/spatial/resize.h"

namespace shapewright {
namespace {

/// An extent as its three digits: before the row, the row, and after it.
using Digits = std::array<Expr, 3>;

Shape with_axis(Shape shape, size_t axis, std::span<const Expr> sizes) {
  const auto place = shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  shape.insert(place, sizes.begin(), sizes.end());
  return shape;
}

Shape with_extent(const Shape& shape, size_t axis, Expr extent) {
  return with_axis(shape, axis, {&extent, 1});
}

class RowWriter {
 public:
  RowWriter(SizeEditor& editor, const RowPlan& plan, Expr batch)
      : editor_(editor), plan_(plan), batch_(batch) {}

  void run() {
    refuse_batch_as_number();
    write(*editor_.model().graph);
    remove_unused(editor_.model());
    for (const Node* node : unfrozen_) {
      if (node->region)
        throw CannotResize(*node, "the sizes that it reads cannot be computed without the batch");
    }
  }

 private:
  void grow(Value* value) const {
    const Rows* rows = plan_.rows_of(value);
    if (!rows) return;
    (*value->type.shape)[rows->axis] = rows->extent(batch_);
    value->contents.reset();
  }

  /// Lets the new batch flow through the shape arithmetic for a moment, to see where it ends up.
  void refuse_batch_as_number() const {
    Analysis& analysis = editor_.analysis();
    const auto restore = analysis.checkpoint();
    // Without a bound, a size is lost on its way through a float.
    constexpr int64_t kExactInProducts = 4096;
    Scope& facts = *analysis.scope(*analysis.model().graph);
    const Scope unbounded = facts;
    facts.assume(le(batch_, kExactInProducts));
    const auto has_batch = [&](const Value* value) {
      return value && value->contents && std::ranges::any_of(*value->contents, [&](const Element& element) {
               return std::ranges::count(element.numerator.symbols(), batch_.atom()) > 0;
             });
    };
    const auto refuse = [](const Node& node) {
      throw CannotResize(
          node, "it computes with the size of the batch, so a row's result depends on how many there are");
    };
    for (const auto& [value, rows] : plan_.rows) grow(const_cast<Value*>(value));  // NOLINT(*-const-cast)
    for_each_node(*editor_.model().graph, [&](Node& node) {
      const Value* result = node.outputs.empty() ? nullptr : node.outputs[0];
      if (node.is("Loop") && has_batch(node.input(0))) refuse(node);
      if (!result || !node.regions().empty()) return;
      for (size_t index = 0; plan_.rows_of(result) && index < node.inputs.size(); ++index) {
        if (has_batch(node.inputs[index]) && !is_parameter(node, index)) refuse(node);
      }
      if (!result->contents || result->constant) return;
      if (has_trait(node, Trait::reads_only_shape) || std::ranges::any_of(node.inputs, has_batch))
        analysis.update(node);
      if (has_batch(result) &&
          (is_output(*result) || (is_float(result->type.element) && result->contents->size() == 1)))
        refuse(node);
    });
    facts = unbounded;
    restore();
  }

  void write(Region& region) {
    editor_.builder().enter_region();
    const auto settle = [&](Value* value) {
      if (!value) return;
      grow(value);
      if (plan_.rows_of(value) && (value->producer || region.parent)) forget_sizes(*value);
      editor_.offer(*value);
    };
    std::ranges::for_each(region.inputs, settle);
    for (Node* node : std::vector(region.nodes.begin(), region.nodes.end())) {
      if (node->outputs.empty()) continue;
      if (has_trait(*node, Trait::reads_only_shape) && plan_.rows_of(node->inputs[0])) {
        freeze(*node);
        continue;
      }
      meet_needs(*node);
      for (Region* inner : node->regions()) write(*inner);
      if (const Rows* rows = plan_.rows_of(node->outputs[0])) change_sizes(*node, *rows);
      std::ranges::for_each(node->outputs, settle);
    }
    meet_needs(*region.exit);
    editor_.builder().leave_region();
  }

  void freeze(Node& reader) {
    const auto sizes = list_in(reader.outputs[0]);
    Value* old = sizes ? editor_.builder().vector(*sizes, reader) : nullptr;
    if (!old) return unfrozen_.push_back(&reader);
    become(reader, reader.is("Size") ? "Squeeze" : "Identity", *old);
  }

  /// Whether a target has a -1 or a 0 in just the place of the batch.
  bool takes_any_batch(const Node& reshape, const Rows& rows) const {
    const auto target = reshape.is("Reshape") ? list_in(reshape.input(1)) : std::nullopt;
    if (!target) return false;
    const Rows& from = plan_.rows.at(reshape.inputs[0]);
    const auto* allows_zero = reshape.attribute<int64_t>("allowzero");
    const bool copies =
        (!allows_zero || *allows_zero == 0) && from.axis < target->size() && (*target)[from.axis] == 0;
    return copies ? from.axis == rows.axis : (*target)[rows.axis] == -1;
  }

  void change_bounds(Node& slice, const Rows& rows) {
    // An operand that was laid out anew is not in the plan, and is taken whole.
    const Rows* from = plan_.rows_of(slice.inputs[0]);
    const bool is_whole = !from || from->outer == rows.outer;
    auto cuts = slice_bounds(InferenceContext(editor_.analysis(), slice)).value();
    for (auto& [axis, bounds] : cuts) {
      if (axis != rows.axis) continue;
      const Expr start =
          is_whole ? 0
                   : floor_div(clamp_bounds(from->extent(plan_.batch), bounds).start, plan_.batch) * batch_;
      bounds = {start, is_whole ? kInt64Max : start + rows.extent(batch_), 1};
    }
    editor_.set_bounds(slice, cuts);
  }

  void change_parts(Node& split, const Rows& rows) {
    if (split_axis(InferenceContext(editor_.analysis(), split)) != rows.axis) return;
    Shape parts;
    for (const Value* part : split.outputs) parts.push_back(plan_.rows.at(part).extent(batch_));
    editor_.set_parts(split, parts);
  }

  void change_sizes(Node& node, const Rows& rows) {
    const Shape shape = with_extent(*node.outputs[0]->type.shape, rows.axis, rows.extent(batch_));
    if (has_trait(node, Trait::reshape)) {
      if (!plan_.settled.contains(&node) && !takes_any_batch(node, rows)) editor_.set_target(node, shape);
    } else if (node.is("Expand")) {
      Shape target = list_in(node.inputs[1]).value();
      if (rows.axis + target.size() >= shape.size()) target[rows.axis + target.size() - shape.size()] = 1;
      editor_.set_sizes(node, 1, "target", target);
    } else if (const auto image = node.is("AffineGrid") ? list_in(node.inputs[1]) : std::nullopt) {
      editor_.set_sizes(node, 1, "sizes", with_extent(*image, 0, shape[0]));
    } else if (node.is("Slice")) {
      change_bounds(node, rows);
    } else if (node.is("Split")) {
      change_parts(node, rows);
    } else if (const Value* sizes = node.is("Resize") ? node.input(3) : nullptr;
               sizes && sizes->type.shape != Shape{0}) {
      erase_attribute(node, "axes");
      editor_.set_sizes(node, 3, "sizes", shape);
    }
  }

  void meet_needs(Node& node) {
    if (!plan_.needs.contains(&node)) return;
    for (const RowNeed& need : plan_.needs.at(&node)) {
      Value& operand = *node.inputs[need.input];
      const Rows* rows = plan_.rows_of(&operand);
      Value* fitted = rows ? moved(operand, *rows, need.rows, node) : repeated_for_rows(operand, need, node);
      if (need.offset) fitted = with_offsets(fitted, need, node);
      if (fitted == &operand) continue;
      editor_.note(node,
                   fmt::format("{} '{}'",
                               need.offset ? "index table"
                               : rows      ? "layout of"
                                           : "tensor",
                               printable(operand.name)),
                   editor_.shown(*operand.type.shape), editor_.shown(*fitted->type.shape));
      set_input(node, need.input, fitted);
      if (&node != node.region->exit) continue;
      fitted->annotation = operand.annotation;
      forget_sizes(*fitted);
      if (!node.region->parent) std::swap(fitted->name, operand.name);
    }
  }

  static Value* typed(Value* value, const Value& like, Shape shape) {
    value->type = Type::tensor(like.type.element, std::move(shape));
    return value;
  }

  /// Broadcasts the digits of an axis that are 1 in `from`.
  Value* repeated(Value* value, size_t axis, const Digits& from, const Digits& to, Node& before) {
    if (from == to) return value;
    const Shape shape = *value->type.shape;
    const Shape result = with_extent(shape, axis, product(to));
    const Shape ones(shape.size(), 1);
    NodeWriter writer = editor_.before(before);
    if (editor_.opset() < 8)
      throw CannotResize(before, "it needs an Expand, so first bring the model to a later opset");
    if (product(from) == 1)
      return typed(writer.add("Expand", {value, editor_.sizes(with_extent(ones, axis, product(to)), before)}),
                   *value, result);
    Value* apart = editor_.reshaped(value, with_axis(shape, axis, from), before);
    Value* wide = writer.add("Expand", {apart, editor_.sizes(with_axis(ones, axis, to), before)});
    return editor_.reshaped(typed(wide, *value, with_axis(shape, axis, to)), result, before);
  }

  Value* first_row(Value& value, const Rows& rows, Node& before) {
    NodeWriter writer = editor_.before(before);
    if (value.constant) {
      std::vector<int64_t> kept;
      for (int64_t index = 0; index < value.constant->dims[rows.axis]; ++index) {
        if (index / rows.inner.offset() % plan_.batch == 0) kept.push_back(index);
      }
      return writer.constant(picked(*value.constant, rows.axis, kept));
    }
    if (editor_.opset() < 10)
      throw CannotResize(before, "it needs a computed Slice, so first bring the model to opset 10 or later");
    const bool leads = rows.outer == 1;
    Value* row = writer.add(
        "Slice",
        {&value, writer.integers({0}), editor_.sizes({leads ? rows.inner : kInt64Max}, before),
         writer.integers({static_cast<int64_t>(rows.axis)}), writer.integers({leads ? 1 : plan_.batch})});
    return typed(row, value, with_extent(*value.type.shape, rows.axis, rows.extent(1)));
  }

  Value* repeated_for_rows(Value& value, const RowNeed& need, Node& before) {
    const Rows& rows = need.rows;
    const Digits all{rows.outer, batch_, rows.inner};
    const Expr extent = (*value.type.shape)[rows.axis];
    if (extent == 1) return repeated(&value, rows.axis, {1, 1, 1}, all, before);
    Value* row = &value;
    if (!editor_.analysis().scope(*before.region)->proves(eq(extent, rows.extent(plan_.batch))))
      row = repeated(row, rows.axis, {1, 1, 1}, {1, 1, rows.extent(plan_.batch)}, before);
    if (plan_.batch > 1) row = first_row(*row, rows, before);
    if (need.broadcasts && rows.has_own_axis()) return row;
    return repeated(row, rows.axis, {rows.outer, 1, rows.inner}, all, before);
  }

  /// Swaps the first two of three axes.
  Value* swapped(Value* value, const Digits& shape, Node& before) {
    if (shape[0] == 1 || shape[1] == 1) return value;
    Value* cube = editor_.reshaped(value, {shape.begin(), shape.end()}, before);
    return typed(editor_.before(before).add("Transpose", {cube}, {{"perm", std::vector<int64_t>{1, 0, 2}}}),
                 *value, {shape[1], shape[0], shape[2]});
  }

  /// With an old batch of 1, the shape of a row is the old shape, wherever the rows lie.
  Value* moved(Value& value, const Rows& from, const Rows& to, Node& before) {
    if (plan_.batch > 1 || (from.axis == to.axis && from.outer == to.outer && from.inner == to.inner))
      return &value;
    const Shape row = with_extent(*value.type.shape, from.axis, from.extent(1));
    const Rows first = row[to.axis] == 1 ? Rows{to.axis} : to;
    const auto around = [&](const Rows& rows) {
      return std::pair(product(std::span(row).first(rows.axis)) * rows.outer,
                       rows.inner * product(std::span(row).subspan(rows.axis + 1)));
    };
    Value* result = &value;
    if (around(from).first != around(first).first) {
      result = swapped(result, {around(from).first, batch_, around(from).second}, before);
      result = swapped(result, {batch_, around(first).first, around(first).second}, before);
    }
    result = editor_.reshaped(result, with_extent(row, to.axis, first.extent(batch_)), before);
    return repeated(result, to.axis, {first.outer, batch_, first.inner}, {to.outer, batch_, to.inner},
                    before);
  }

  Value* with_offsets(Value* indices, const RowNeed& need, Node& before) {
    NodeWriter writer = editor_.before(before);
    const Shape shape = *indices->type.shape;
    const auto& [column, stride, extents, may_be_negative] = *need.offset;
    const auto as_index = [&](Value* sizes) {
      return indices->type.element == ElementType::int64 ? sizes : writer.cast(sizes, indices->type.element);
    };
    Value* rows = editor_.progression(0, batch_, 1, need.rows.axis, shape.size(), before);
    rows = repeated(rows, need.rows.axis, {1, batch_, 1}, {need.rows.outer, batch_, need.rows.inner}, before);
    Shape strides(extents.size(), 0);
    strides[column] = stride;
    Value* offsets = as_index(writer.add("Mul", {rows, editor_.sizes(strides, before)}));
    Value* from_start =
        !may_be_negative ? indices : writer.add("Mod", {indices, as_index(editor_.sizes(extents, before))});
    return typed(writer.add("Add", {from_start, offsets}), *indices, shape);
  }

  SizeEditor& editor_;
  const RowPlan& plan_;
  Expr batch_;
  std::vector<const Node*> unfrozen_;
};

}  // namespace

void write_rows(SizeEditor& editor, const RowPlan& plan, Expr batch) { RowWriter(editor, plan, batch).run(); }

}  // namespace shapewright

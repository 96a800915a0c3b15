#include "engine/adapt/resize/batch.h"

#include <algorithm>

#include "engine/adapt/resize/rows.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

/// The symbol belongs to an input that the graph does not list.
Expr new_symbol(Analysis& analysis, const std::string& name) {
  Model& model = analysis.model();
  Value& holder = model.new_value(*model.graph, model.unique_name(name));
  holder.annotation = {TypeKind::tensor, ElementType::float32, {{{std::nullopt, name, {}}}}, {}, {}};
  analysis.declare_input(holder);
  analysis.declare_fact(name + " >= 1", "a new size");
  return holder.type.shape->at(0);
}

/// A batch of 1 that was squeezed away leaves a vector, which a product gives no room for more rows.
void make_vectors_rows(Analysis& analysis) {
  Region& graph = *analysis.model().graph;
  const auto has_rank = [](const Value* value, size_t rank) {
    return value->type.shape && value->type.shape->size() == rank;
  };
  for (Node* node : std::vector(graph.nodes.begin(), graph.nodes.end())) {
    if (!node->is("MatMul") || node->inputs[0]->constant || !has_rank(node->inputs[0], 1) ||
        !has_rank(node->inputs[1], 2))
      continue;
    NodeWriter writer(analysis.model(), *node);
    Value* row = writer.add("Reshape", {node->inputs[0], writer.integers({1, -1})});
    Value* result = writer.add("MatMul", {row, node->inputs[1]});
    become(*node, "Reshape", *result);
    add_input(*node, writer.integers({-1}));
    analysis.update(*row->producer);
    analysis.update(*result->producer);
  }
}

/// The first axis to which the user gives another size than it has.
std::optional<size_t> told_axis(const Value& output, std::span<const std::string> words,
                                const NewSize& batch) {
  const Shape& shape = output.type.shape.value_or(Shape{});
  for (size_t axis = 0; axis < std::min(words.size(), shape.size()); ++axis) {
    const auto number = as_number(words[axis]);
    if (number ? batch.number && shape[axis] * *batch.number == Expr(*number) * batch.old
               : words[axis].find(batch.name) != std::string::npos)
      return axis;
  }
  return std::nullopt;
}

}  // namespace

void change_batch(Analysis& analysis, std::span<const NewSize> axes, const ResizeRequest& request,
                  std::vector<SizeChange>& changes) {
  const Model& model = analysis.model();
  if (axes[0].old == 1) make_vectors_rows(analysis);
  RowPlan plan{axes[0].old};
  for (const NewSize& axis : axes) plan.rows[&input_named(model, axis.input)] = {axis.axis};
  std::unordered_map<const Value*, size_t> told;
  for (const Value* output : model.graph->outputs()) {
    if (!request.told.contains(output->name)) continue;
    if (const auto axis = told_axis(*output, request.told.at(output->name), axes[0])) told[output] = *axis;
  }
  plan_rows(analysis, plan, told);

  const Expr batch = new_symbol(analysis, axes[0].name);
  Assignment numbers;
  if (axes[0].number) numbers.set(*batch.atom(), *axes[0].number);
  SizeEditor editor(analysis, changes, numbers);
  write_rows(editor, plan, batch);
}

}  // namespace shapewright

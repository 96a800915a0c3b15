#include "engine/adapt/resize/shared_rows.h"

#include <algorithm>

#include "engine/ops/op.h"

namespace shapewright {
namespace {

constexpr int kDeepest = 256;

std::optional<Expr> only_element(const Value& value) {
  const auto elements = list_in(&value);
  return elements && !elements->empty() &&
                 std::ranges::count(*elements, (*elements)[0]) == std::ssize(*elements)
             ? std::optional((*elements)[0])
             : std::nullopt;
}

bool is_index(const Value& value) {
  return value.type.element == ElementType::int64 || value.type.element == ElementType::int32;
}

/// If a `Concat` on the last axis makes `joined`: its operand that has `column`, and the column in it.
std::optional<std::pair<const Value*, size_t>> part_with(const Value& joined, size_t column) {
  if (!joined.producer->is("Concat") || !joined.type.shape) return std::nullopt;
  for (const Value* part : joined.producer->inputs) {
    const auto width = part->type.shape ? part->type.shape->back().constant() : std::nullopt;
    if (!width || joined.type.shape->back() == *width) break;
    if (std::cmp_less(column, *width)) return std::pair(part, column);
    column -= static_cast<size_t>(*width);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Expr> SharedRows::drift(const Value& value, const Rows& rows, std::optional<size_t> column) {
  if (batch_ == 1) return 0;
  if (!value.type.shape || depth_ > kDeepest) return std::nullopt;
  if (value.type.shape->back() == 1) column.reset();
  for (const Known& known : known_[&value]) {
    if (known.rows.axis == rows.axis && known.rows.outer == rows.outer && known.column == column)
      return known.drift;
  }
  if (const Node* holder = value.region->parent;
      holder && holder->is("Loop") && !value.producer && !value.constant) {
    carried_.try_emplace(&value, rows);
    return 0;
  }
  ++depth_;
  auto found = of_elements(value, rows, column);
  if (!found && !value.constant && value.producer) found = of_result(value, rows, column);
  --depth_;
  known_[&value].push_back({rows, column, found});
  return found;
}

bool SharedRows::name_own_rows(const Node& node, const Way& way, const Rows& rows, Expr stride) {
  const Value& indices = *node.inputs[1];
  const bool has_columns = !node.is("Gather");
  for (int64_t index = 0; index < (has_columns ? indices.type.shape->back().offset() : 1); ++index) {
    const auto column = static_cast<size_t>(index);
    const auto found = drift(indices, rows, has_columns ? std::optional(column) : std::nullopt);
    if (!found || !analysis_.scope(*node.region)->proves(eq(*found, column == way.column ? stride : 0)))
      return false;
  }
  return is_nonnegative(analysis_, indices, has_columns ? way.column : std::nullopt);
}

std::optional<Expr> SharedRows::of_elements(const Value& value, const Rows& rows,
                                            std::optional<size_t> column) const {
  const Shape& shape = *value.type.shape;
  const auto run = (rows.inner * product(std::span(shape).subspan(rows.axis + 1))).constant();
  const auto listed = value.constant ? std::nullopt : list_in(&value);
  if (!run || (!value.constant && !listed)) return std::nullopt;
  const int64_t count = product(shape).offset();
  const size_t width = value.constant && count > 0 ? value.constant->bytes.size() / count : 1;
  if (width == 0) return std::nullopt;
  std::optional<Expr> found;
  for (int64_t index = 0; index < count; ++index) {
    if (index / *run % batch_ == 0 || (column && std::cmp_not_equal(index % shape.back().offset(), *column)))
      continue;
    Expr step = 0;
    if (listed) {
      step = (*listed)[index] - (*listed)[index - *run];
    } else if (is_index(value)) {
      step = Expr(value.constant->integer(index)) - value.constant->integer(index - *run);
    } else if (const auto bytes = value.constant->bytes; !std::ranges::equal(
                   bytes.subspan(index * width, width), bytes.subspan((index - *run) * width, width))) {
      return std::nullopt;
    }
    if (found && *found != step) return std::nullopt;
    found = step;
  }
  return found.value_or(0);
}

std::optional<Expr> SharedRows::of_result(const Value& value, const Rows& rows,
                                          std::optional<size_t> column) {
  const Node& node = *value.producer;
  const Shape& shape = *value.type.shape;
  const auto is_typed = [](const Value* input) { return !input || input->type.shape; };
  if (!std::ranges::all_of(node.inputs, is_typed)) return std::nullopt;
  if (node.is("ConstantOfShape")) return 0;
  if (node.is("Range")) {
    const auto step = is_index(value) ? only_element(*node.inputs[2]) : std::nullopt;
    return step ? std::optional(*step * rows.inner) : std::nullopt;
  }
  if (node.is("Tile") && (*node.inputs[0]->type.shape)[rows.axis] == rows.inner) return 0;
  if (has_trait(node, Trait::reshape)) {
    const Shape& from = *node.inputs[0]->type.shape;
    const auto places = rows_after_reshape(*analysis_.scope(*node.region), shape, rows, from, batch_);
    if (places.empty()) return std::nullopt;
    return drift(*node.inputs[0], places[0], from.back() == shape.back() ? column : std::nullopt);
  }
  if (const auto part = column && rows.axis + 1 < shape.size() ? part_with(value, *column) : std::nullopt)
    return drift(*part->first, rows, part->second);
  return along_way(value, rows, column);
}

std::optional<Expr> SharedRows::of_operand(const Value& operand, int axis, Rows rows,
                                           std::optional<size_t> column) {
  if (axis == Way::kWhole || (*operand.type.shape)[axis] == 1) return 0;
  rows.axis = static_cast<size_t>(axis);
  return drift(operand, rows, column);
}

/// Each row reads, or writes alike, its own copy of tiled data.
bool SharedRows::is_tiled_by_indices(const Node& node, const Way& way, const Rows& rows) {
  const auto laid_out = [&](size_t input) -> std::optional<Rows> {
    const auto axis = static_cast<size_t>(way.inputs[input]);
    const auto inner =
        whole_quotient(*analysis_.scope(*node.region), (*node.inputs[input]->type.shape)[axis], batch_);
    return inner ? std::optional(Rows{axis, 1, *inner}) : std::nullopt;
  };
  const auto data = laid_out(0);
  const auto indices = laid_out(1);
  return rows.outer == 1 && data && indices && drift(*node.inputs[0], *data) == Expr(0) &&
         name_own_rows(node, way, *indices, data->inner) &&
         (node.inputs.size() == 2 || of_operand(*node.inputs[2], way.inputs[2], *indices, {}) == Expr(0));
}

std::optional<Expr> SharedRows::along_way(const Value& value, const Rows& rows,
                                          std::optional<size_t> column) {
  const Node& node = *value.producer;
  const size_t result = std::ranges::find(node.outputs, &value) - node.outputs.begin();
  const bool keeps_columns = has_trait(node, Trait::pointwise) || node.is("Expand");
  for (const Way& way : ways_through(analysis_, node)) {
    if (std::cmp_not_equal(way.outputs[result], rows.axis)) continue;
    if (way.column) {
      if (is_tiled_by_indices(node, way, rows)) return 0;
      continue;
    }
    std::vector<Expr> drifts;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      const auto found = !node.inputs[index] ? 0
                                             : of_operand(*node.inputs[index], way.inputs[index], rows,
                                                          keeps_columns ? column : std::nullopt);
      if (found) drifts.push_back(*found);
    }
    if (std::cmp_equal(std::ranges::count(drifts, Expr(0)), node.inputs.size())) return 0;
    if (!is_index(value) || drifts.size() < node.inputs.size()) continue;
    if (node.is("Add")) return drifts[0] + drifts[1];
    if (node.is("Sub")) return drifts[0] - drifts[1];
    for (size_t index = 0; node.is("Mul") && index < 2; ++index) {
      if (const auto factor = only_element(*node.inputs[index])) return *factor * drifts[1 - index];
    }
    if (node.is("Expand") || node.is("Transpose") || node.is("Tile") || node.is("Slice") || node.is("Cast"))
      return drifts[0];
  }
  return std::nullopt;
}

bool is_nonnegative(Analysis& analysis, const Value& indices, std::optional<size_t> column, int depth) {
  if (const Tensor* data = indices.constant.get(); data && is_index(indices)) {
    for (int64_t index = 0; index < data->size(); ++index) {
      if (data->integer(index) < 0 && (!column || std::cmp_equal(index % data->dims.back(), *column)))
        return false;
    }
    return true;
  }
  Scope& facts = *analysis.scope(*indices.region);
  const auto is_proved = [&](Expr element) { return facts.proves(ge(element, 0)); };
  if (const auto elements = list_in(&indices); elements && std::ranges::all_of(*elements, is_proved))
    return true;
  const Node* node = indices.producer;
  if (!node || depth == 0 || !is_index(indices)) return false;
  if (const auto part = column ? part_with(indices, *column) : std::nullopt)
    return is_nonnegative(analysis, *part->first, part->second, depth - 1);
  const auto holds = [&](const Value* operand) { return is_nonnegative(analysis, *operand, {}, depth - 1); };
  if (node->is("ArgMax") || node->is("ArgMin")) return true;
  if (node->is("Range")) return holds(node->inputs[0]) && holds(node->inputs[2]);
  if (node->is("Add") || node->is("Mul") || node->is("Concat"))
    return std::ranges::all_of(node->inputs, holds);
  return (has_trait(*node, Trait::reshape | Trait::slice) || node->is("Expand") || node->is("Transpose") ||
          node->is("Cast") || node->is("Tile")) &&
         holds(node->inputs[0]);
}

}  // namespace shapewright

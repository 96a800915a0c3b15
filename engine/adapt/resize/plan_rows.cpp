// Follows the rows of a batch from the inputs to the outputs, and changes nothing.
#include <fmt/core.h>

#include <algorithm>

#include "engine/adapt/resize/shared_rows.h"
#include "engine/adapt/resize/ways.h"
#include "engine/ops/attributes.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

constexpr const char* kIfMeant =
    "\n  if that axis is no batch, say which is with --batch-axis N, or give --batch-axis none";

const Shape& shape_of(const Value& value, const Node& user) {
  if (value.type.kind != TypeKind::tensor || !value.type.shape)
    throw CannotResize(user, fmt::format("the batch cannot be followed, as '{}' is no tensor of known rank",
                                         printable(value.name)));
  return *value.type.shape;
}

/// Where a `Squeeze`, `Unsqueeze`, `Flatten` or `Identity` puts an axis at any size, if it keeps it.
std::optional<size_t> axis_after(OpContext& op, size_t axis, size_t rank) {
  const Node& node = op.node();
  const size_t old_rank = op.shape(0).size();
  if (node.is("Identity")) return axis;
  if (node.is("Flatten")) {
    const int64_t cut = op.int_attribute("axis", 1);
    return std::cmp_less(axis, cut < 0 ? cut + static_cast<int64_t>(old_rank) : cut) ? 0 : 1;
  }
  const auto axes =
      node.is("Reshape") ? std::nullopt : constants_of(list_operand(op, 1, "axes", 13).value_or(Shape{}));
  if (!axes || axes->empty()) return std::nullopt;
  const std::vector<bool> listed = listed_axes(*axes, std::max(rank, old_rank));
  if (node.is("Squeeze")) {
    const size_t kept = std::count(listed.begin(), listed.begin() + static_cast<ptrdiff_t>(axis), false);
    return listed[axis] ? std::nullopt : std::optional(kept);
  }
  size_t place = 0;
  for (size_t skipped = 0; listed[place] || skipped++ < axis;) ++place;
  return place;
}

class RowPlanner {
 public:
  RowPlanner(Analysis& analysis, RowPlan& plan)
      : analysis_(analysis), plan_(plan), shared_(analysis, plan.batch) {}

  void follow(const Region& region) {
    if (!analysis_.scope(region))
      throw CannotResize(*region.parent, "the batch cannot be followed into its subgraph");
    for (const Node* node : region.nodes) {
      plan_.needs.erase(node);
      plan_.settled.erase(node);
      follow(*node);
    }
  }

  /// An output that a reshape has left open gets the axis that the user names, or else its first of size 1.
  void settle_output(const Node& exit, size_t index, std::optional<size_t> told) {
    const Value& output = *exit.inputs[index];
    const Rows* rows = plan_.rows_of(&output);
    if (!rows) return;
    const Shape& shape = *output.type.shape;
    const std::string name = printable(output.name);
    if (rows->drift != 0)
      throw CannotResize(*output.producer, fmt::format("output '{}' counts the rows{}", name, kIfMeant));
    if (rows->is_sure) return;
    const size_t axis = told.value_or(std::ranges::find(shape, Expr(1)) - shape.begin());
    if (!told && !rows->has_own_axis() && output.producer->is("Squeeze")) {
      throw CannotResize(
          *output.producer,
          fmt::format("it drops the batch's axis, so output '{0}' has no place for it\n"
                      "  to join the rows along an axis, give the output's new shape: --shape '{0}=...'",
                      name));
    }
    const bool is_settled = !told && axis > 0 && (rows->has_own_axis() || rows->axis == 0);
    if (axis < shape.size() && axis != rows->axis && !is_settled)
      plan_.needs[&exit].push_back({index, {axis, 1, shape[axis]}});
  }

 private:
  Scope& facts(const Node& node) const { return *analysis_.scope(*node.region); }
  bool has_rows(const Node& node, size_t index) const {
    return plan_.rows_of(node.inputs[index]) && (index == 0 || !node.is("CastLike"));
  }

  void follow(const Node& node) {
    const bool drops_nothing = node.is("Dropout") && (!node.input(2) || list_in(node.inputs[2]) == Shape{0});
    if (is_random(node) && !drops_nothing)
      throw CannotResize(node, "it draws random numbers, so no row is computed from that row alone");
    if (node.is("If")) return follow_if(node);
    if (node.is("Loop")) return follow_loop(node);
    bool is_reached = false;
    for (size_t index = 0; index < node.inputs.size(); ++index)
      is_reached = is_reached || has_rows(node, index);
    for (const Region* inner : node.regions()) {
      for_each_node(*inner, [&](const Node& held) {
        for (const Value* input : held.inputs) is_reached = is_reached || plan_.rows_of(input);
      });
    }
    if (!is_reached || has_trait(node, Trait::reads_only_shape)) return;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (has_rows(node, index) && is_parameter(node, index))
        throw CannotResize(node, "its sizes depend on the data of a row");
    }
    if (has_trait(node, Trait::reshape)) return follow_reshape(node);
    if (!follow_blocks(node)) follow_ways(node);
  }

  /// Whole batches may be stacked along their own axis and taken apart again, as for the two images of a
  /// pair.
  bool follow_blocks(const Node& node) {
    const Rows* first = node.inputs.empty() ? nullptr : plan_.rows_of(node.inputs[0]);
    if (!first || first->drift != 0 || (first->outer == 1 && (node.is("Split") || node.is("Slice"))))
      return false;
    InferenceContext op(analysis_, node);
    const auto blocks = [&](Expr extent) {
      return whole_quotient(facts(node), extent, first->inner * plan_.batch);
    };
    const auto is_alike = [&](const Value* part) {
      const Rows* rows = plan_.rows_of(part);
      return rows && rows->axis == first->axis && rows->inner == first->inner && rows->drift == 0;
    };
    bool moves_blocks = node.is("Tile") || (node.is("Split") && split_axis(op) == first->axis) ||
                        (node.is("Concat") && concat_axis(op, op.shape(0).size()) == first->axis &&
                         std::ranges::all_of(node.inputs, is_alike));
    if (const auto cuts = node.is("Slice") ? slice_bounds(op) : std::nullopt) {
      const auto cut = std::ranges::find(*cuts, first->axis, &AxisCut<Bounds>::axis);
      moves_blocks = cut != cuts->end() && cut->cut.step == 1 &&
                     blocks(clamp_bounds(op.shape(0)[first->axis], cut->cut).start);
    }
    const auto is_whole = [&](const Value* part) {
      return part && part->type.shape && blocks((*part->type.shape)[first->axis]);
    };
    if (!moves_blocks || !std::ranges::all_of(node.outputs, is_whole)) return false;
    for (const Value* part : node.outputs)
      plan_.rows[part] = {first->axis, *blocks((*part->type.shape)[first->axis]), first->inner,
                          first->is_sure};
    return true;
  }

  void follow_reshape(const Node& node) {
    const Rows rows = plan_.rows.at(node.inputs[0]);
    const Shape& from = *node.inputs[0]->type.shape;
    const Shape& to = shape_of(*node.outputs[0], node);
    std::vector<Rows> places = rows_after_reshape(facts(node), from, rows, to, plan_.batch);
    if (places.empty() || rows.drifting_column) {
      throw CannotResize(
          node, fmt::format("it mixes the rows: the batch is on axis {} of {}, and on no one axis of {}{}",
                            rows.axis, to_string(from), to_string(to), kIfMeant));
    }
    InferenceContext op(analysis_, node);
    const auto kept = axis_after(op, rows.axis, to.size());
    const auto target = list_in(node.input(1));
    const auto merit = [&](const Rows& place) {
      const bool is_open = target && node.is("Reshape") && (*target)[place.axis] == -1;
      const auto axis = static_cast<int>(place.axis);
      // Products and normalisations work along the last axis, and attention joins the batch to the heads
      // after it.
      return std::tuple(place.axis == kept, place.has_own_axis(), place.axis + 1 < to.size(), is_open,
                        place.has_own_axis() ? -std::abs(axis - static_cast<int>(rows.axis)) : axis);
    };
    Rows best = std::ranges::max(places, {}, merit);
    if (best.axis == kept) plan_.settled.insert(&node);
    const bool is_only_axis = best.has_own_axis() && std::ranges::count_if(places, &Rows::has_own_axis) == 1;
    best.is_sure = plan_.batch > 1 || (rows.is_sure && (best.axis == kept || is_only_axis));
    plan_.rows[node.outputs[0]] = best;
  }

  /// How far the operands are from lying along `way`: 0 if they do, and nothing if they cannot be moved
  /// there.
  std::optional<int> distance(const Node& node, const Way& way) const {
    int moves = 0;
    int operands = 0;
    bool merges = false;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (!has_rows(node, index)) continue;
      const Rows& rows = plan_.rows.at(node.inputs[index]);
      ++operands;
      if (std::cmp_equal(way.inputs[index], rows.axis)) continue;
      if (rows.is_sure || way.inputs[index] == Way::kWhole) return std::nullopt;
      ++moves;
      merges = merges || (*node.inputs[index]->type.shape)[way.inputs[index]] != 1;
    }
    // A sum over an axis that has the batch in it may well be meant to span the rows.
    const Value* weights = node.input(1);
    const bool may_merge = operands > 1 || has_trait(node, Trait::moves_elements) ||
                           (weights && weights->type.shape && weights->type.shape->size() > 1);
    return merges && !may_merge ? std::nullopt : std::optional(moves + (merges ? operands : 0));
  }

  void follow_ways(const Node& node) {
    const std::vector<Way> ways = ways_through(analysis_, node);
    std::multimap<std::pair<int, bool>, const Way*> nearest;
    for (const Way& way : ways) {
      const auto far = distance(node, way);
      const bool widens = way.column && (*node.inputs[1]->type.shape)[way.inputs[1]] != plan_.batch;
      if (far) nearest.emplace(std::pair(*far, widens), &way);
    }
    std::string objection;
    for (const auto& [far, way] : nearest) {
      const std::string found = take(node, *way);
      if (found.empty()) return;
      if (objection.empty()) objection = found;
    }
    if (!objection.empty()) throw CannotResize(node, objection);
    if (!op_of(node) || !node.regions().empty())
      throw CannotResize(node, "what this op does with the rows of a batch is not known");
    std::string places;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (!has_rows(node, index)) continue;
      const Value& input = *node.inputs[index];
      places += fmt::format("{}axis {} of '{}'", places.empty() ? "" : " and ", plan_.rows.at(&input).axis,
                            printable(input.name));
    }
    throw CannotResize(node, fmt::format("it {} the rows of the batch, which lie along {}{}",
                                         ways.empty() ? "may mix" : "mixes", places, kIfMeant));
  }

  /// How the rows lie along `way`, whose extent is `extent`.
  std::optional<Rows> rows_along(const Node& node, const Way& way, Expr extent) const {
    std::optional<Rows> found;
    bool is_sure = false;
    for (size_t index = way.column ? 1 : 0; index < node.inputs.size(); ++index) {
      if (!has_rows(node, index)) continue;
      const Rows& rows = plan_.rows.at(node.inputs[index]);
      is_sure = is_sure || rows.is_sure;
      if (!found && std::cmp_equal(way.inputs[index], rows.axis) &&
          facts(node).proves(eq(rows.extent(plan_.batch), extent)))
        found = rows;
    }
    // One row that is broadcast over many is what a batch of any other size could not be.
    if (!found && is_sure && !node.is("Expand")) return std::nullopt;
    const auto inner = found ? found->inner : whole_quotient(facts(node), extent, plan_.batch);
    if (!inner) return std::nullopt;
    return Rows{0, found ? found->outer : 1, *inner, plan_.batch > 1 || (is_sure && found)};
  }

  /// Plans the node along `way`, or else says why not.
  std::string take(const Node& node, const Way& way) {
    const size_t result =
        std::ranges::find_if(node.outputs, [](const Value* output) { return output; }) - node.outputs.begin();
    const Expr extent = way.column ? shape_of(*node.inputs[1], node)[way.inputs[1]]
                                   : shape_of(*node.outputs.at(result), node)[way.outputs[result]];
    auto along = rows_along(node, way, extent);
    if (!along)
      return fmt::format("it spreads the batch of {} over {} rows{}", plan_.batch, to_string(extent),
                         kIfMeant);
    std::vector<RowNeed> needs;
    std::optional<Rows> data;
    if (way.column) {
      const std::string objection = take_indices(node, way, *along, needs);
      if (!objection.empty()) return objection;
      data = needs[0].rows;
    }
    for (size_t index = way.column ? 2 : 0; index < node.inputs.size(); ++index) {
      if (way.inputs[index] == Way::kWhole) continue;
      Rows rows = *along;
      rows.axis = static_cast<size_t>(way.inputs[index]);
      const auto drift = add_need(node, {index, rows, way.broadcasts}, needs);
      if (!drift || (*drift != 0 && !pass_drift(node, index, *drift, *along)))
        return differs(*node.inputs[index], rows);
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (!node.outputs[index]) continue;
      shape_of(*node.outputs[index], node);
      Rows& rows = plan_.rows[node.outputs[index]] = data && node.inputs.size() > 2 ? *data : *along;
      rows.axis = static_cast<size_t>(way.outputs[index]);
    }
    plan_.needs[&node] = std::move(needs);
    return "";
  }

  /// Indices that count the rows may be added to others, or become one column of tuples.
  bool pass_drift(const Node& node, size_t index, Expr drift, Rows& result) const {
    const Rows* own = plan_.rows_of(node.inputs[index]);
    const auto is_column = [&](const Value* part) { return part->type.shape->back() == 1; };
    if (own && own->drifting_column) return false;
    if (node.is("Concat")) {
      if (result.drift != 0 || !std::ranges::all_of(node.inputs, is_column) || is_column(node.outputs[0]))
        return false;
      result.drifting_column = index;
    }
    result.drift += drift;
    return node.is("Concat") || node.is("Add");
  }

  /// Each row's indices must name that row's data, and the same places in it as those of any other row.
  std::string take_indices(const Node& node, const Way& way, Rows& along, std::vector<RowNeed>& needs) {
    const Value& data = *node.inputs[0];
    const Value& indices = *node.inputs[1];
    const auto axis = static_cast<size_t>(way.inputs[0]);
    std::string mixes =
        fmt::format("it picks among the rows of the batch in '{}'{}", printable(data.name), kIfMeant);
    const auto stride = whole_quotient(facts(node), shape_of(data, node)[axis], plan_.batch);
    const bool picks_rows = node.is("Gather") && stride == Expr(1) && indices.type.shape->size() == 1;
    if (!stride || (picks_rows && plan_.batch == 1)) return mixes;
    const Rows of_data{axis, 1, *stride, plan_.batch > 1};
    if (add_need(node, {0, of_data}, needs) != Expr(0)) return differs(data, of_data);
    if (needs.empty()) needs.push_back({0, of_data});

    const size_t columns = node.is("Gather") ? 1 : static_cast<size_t>(indices.type.shape->back().offset());
    const auto addressed = std::span(*data.type.shape).subspan(axis - *way.column, columns);
    RowNeed need{1, along, false,
                 RowNeed::Offset{*way.column, *stride, {addressed.begin(), addressed.end()}}};
    need.rows.axis = static_cast<size_t>(way.inputs[1]);
    need.offset->extents[*way.column] = *stride;
    need.offset->may_be_negative =
        !is_nonnegative(analysis_, indices, columns > 1 ? way.column : std::nullopt);
    const Rows* own = plan_.rows_of(&indices);
    const auto stay_in_row = [&] {
      if (!own) return shared_.name_own_rows(node, way, need.rows, *stride);
      return (columns == 1 ? !own->drifting_column : own->drifting_column == way.column) &&
             own->drift == *stride && !need.offset->may_be_negative;
    };
    if (plan_.batch > 1 && !stay_in_row()) return mixes;
    along.drift = 0;
    needs.push_back(std::move(need));
    return "";
  }

  /// Notes what the operand lacks, and gives its drift. Nothing if it cannot be made to fit.
  std::optional<Expr> add_need(const Node& node, RowNeed need, std::vector<RowNeed>& needs) {
    const Value& operand = *node.inputs[need.input];
    const Expr extent = shape_of(operand, node)[need.rows.axis];
    const Rows* rows = plan_.rows_of(&operand);
    if (!rows && extent == 1 && need.broadcasts) return 0;
    need.rows.drift = 0;
    if (rows && rows->axis == need.rows.axis &&
        facts(node).proves(eq(rows->outer, need.rows.outer) && eq(rows->inner, need.rows.inner)))
      return rows->drift;
    if (rows && plan_.batch > 1) return std::nullopt;
    needs.push_back(need);
    if (rows || extent == 1) return 0;
    const bool has_first_row = need.rows.outer == 1 || need.rows.inner == 1 || operand.constant;
    return has_first_row || plan_.batch == 1 ? shared_.drift(operand, need.rows) : std::nullopt;
  }

  std::string differs(const Value& operand, const Rows& rows) const {
    const std::string name = printable(operand.name);
    if (plan_.rows_of(&operand))
      return fmt::format("it mixes the rows: '{}' has them in another order{}", name, kIfMeant);
    if (!operand.producer && !operand.constant)
      return fmt::format(
          "input '{0}' has the batch on axis {1} too\n  give its shape as well: --shape '{0}=...'", name,
          rows.axis);
    return fmt::format(
        "the batch of {} is built into '{}', {}, whose rows along axis {} are not proved to be alike",
        plan_.batch, name, to_string(operand.type), rows.axis);
  }

  /// For the operand of a node with regions, or of an exit.
  void require(const Node& node, size_t index, const Rows& rows, const Node& holder) {
    if (shape_of(*node.inputs[index], holder).size() <= rows.axis ||
        !facts(node).proves(eq((*node.inputs[index]->type.shape)[rows.axis], rows.extent(plan_.batch))) ||
        add_need(node, {index, rows}, plan_.needs[&node]) != Expr(0))
      throw CannotResize(holder, differs(*node.inputs[index], rows));
  }

  void refuse_rows_in(const Value* decision, const Node& node) const {
    if (plan_.rows_of(decision))
      throw CannotResize(node, fmt::format("'{}' decides for the whole batch, from the data of a row",
                                           printable(decision->name)));
  }

  void follow_if(const Node& node) {
    refuse_rows_in(node.inputs[0], node);
    for (const Region* branch : node.regions()) {
      follow(*branch);
      plan_.needs.erase(branch->exit);
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const Rows* found = nullptr;
      for (const Region* branch : node.regions())
        found = found ? found : plan_.rows_of(branch->outputs()[index]);
      if (!found || !node.outputs[index]) continue;
      const Rows rows = plan_.rows[node.outputs[index]] = *found;
      shape_of(*node.outputs[index], node);
      for (const Region* branch : node.regions()) require(*branch->exit, index, rows, node);
    }
  }

  /// A carried value has rows if it starts with them, if a trip gives it some, or if a trip needs it to.
  void follow_loop(const Node& node) {
    const Region& body = *node.regions().at(0);
    const auto learn = [&](size_t index, const Value* source) {
      const Rows* rows = plan_.rows_of(source) ? plan_.rows_of(source) : shared_.supposed(body.inputs[index]);
      return rows && shape_of(*body.inputs[index], node).size() > rows->axis &&
             plan_.rows.try_emplace(body.inputs[index], *rows).second;
    };
    for (size_t index = 2; index < node.inputs.size(); ++index) learn(index, node.inputs[index]);
    for (bool has_learned = true; std::exchange(has_learned, false);) {
      follow(body);
      for (size_t index = 2; index < node.inputs.size(); ++index)
        has_learned = learn(index, body.outputs()[index - 1]) || has_learned;
    }
    for (const Value* decision : {node.input(0), node.input(1), body.outputs()[0]})
      refuse_rows_in(decision, node);
    plan_.needs.erase(body.exit);
    for (size_t index = 0; index + 1 < body.outputs().size(); ++index) {
      const bool is_carried = index + 2 < node.inputs.size();
      const Rows* found = plan_.rows_of(is_carried ? body.inputs[index + 2] : body.outputs()[index + 1]);
      if (!found) continue;
      Rows rows = *found;
      if (is_carried) require(node, index + 2, rows, node);
      require(*body.exit, index + 1, rows, node);
      if (index >= node.outputs.size() || !node.outputs[index]) continue;
      shape_of(*node.outputs[index], node);
      rows.axis += is_carried ? 0 : 1;
      plan_.rows[node.outputs[index]] = rows;
    }
  }

  Analysis& analysis_;
  RowPlan& plan_;
  SharedRows shared_;
};

}  // namespace

std::vector<Rows> rows_after_reshape(Scope& facts, const Shape& from, const Rows& rows, const Shape& to,
                                     int64_t batch) {
  const Expr blocks = product(std::span(from).first(rows.axis)) * rows.outer;
  std::vector<Rows> places;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const auto outer = whole_quotient(facts, blocks, product(std::span(to).first(axis)));
    const auto inner = outer ? whole_quotient(facts, to[axis], *outer * batch) : std::nullopt;
    if (inner) places.push_back({axis, *outer, *inner, rows.is_sure, rows.drift});
  }
  return places;
}

void plan_rows(Analysis& analysis, RowPlan& plan, const std::unordered_map<const Value*, size_t>& told) {
  RowPlanner planner(analysis, plan);
  const Region& graph = *analysis.model().graph;
  planner.follow(graph);
  for (size_t index = 0; const Value* output : graph.outputs())
    planner.settle_output(*graph.exit, index++,
                          told.contains(output) ? std::optional(told.at(output)) : std::nullopt);
}

}  // namespace shapewright

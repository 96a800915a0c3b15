#include "engine/verify/terms/rule_ops.h"

#include <algorithm>
#include <bit>

#include "engine/analysis/scalar.h"
#include "engine/ops/attributes.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

using Read = std::optional<Arguments>;
using Written = std::optional<Recipe>;

Parameters open_bounds(Expr /*extent*/) { return {0, kInt64Max, 1}; }
Parameters full_window(Expr extent) { return {0, extent, 1}; }
Parameters full_extent(Expr extent) { return {extent}; }
Parameters zeros(Expr /*extent*/) { return {}; }
Parameters once(Expr /*extent*/) { return {1}; }

Arguments unchanged(const Shape& shape, Parameters (*whole)(Expr)) {
  Arguments arguments;
  arguments.axes.reserve(shape.size());
  for (const Expr extent : shape) arguments.axes.push_back(whole(extent));
  return arguments;
}

Arguments along_axis(const OpContext& op, size_t axis, Parameters (*whole)(Expr)) {
  Arguments arguments = unchanged(op.shape(0), whole);
  arguments.along = axis;
  return arguments;
}

Attribute axis_of(const Arguments& arguments) { return {"axis", static_cast<int64_t>(arguments.along)}; }

std::vector<Expr> column(const Arguments& arguments, size_t parameter) {
  std::vector<Expr> entries;
  entries.reserve(arguments.axes.size());
  for (const Parameters& axis : arguments.axes) entries.push_back(axis[parameter]);
  return entries;
}

template <class Cut>
Arguments with_cuts(Arguments arguments, const std::vector<AxisCut<Cut>>& cuts) {
  for (const auto& [axis, cut] : cuts) {
    const auto& [first, second, third] = cut;
    arguments.axes[axis] = {first, second, third};
  }
  return arguments;
}

Read read_slice(const OpContext& op, const Value& /*result*/) {
  const auto bounds = slice_bounds(op);
  return bounds ? Read(with_cuts(unchanged(op.shape(0), open_bounds), *bounds)) : std::nullopt;
}

Written write_slice(const Shape& operand, const Arguments& arguments, int64_t /*opset*/) {
  std::vector<Expr> axes(operand.size());
  for (int64_t axis = 0; Expr & entry : axes) entry = axis++;
  return Recipe{"Slice",
                {list_of(column(arguments, 0)), list_of(column(arguments, 1)), list_of(axes),
                 list_of(column(arguments, 2))}};
}

Read read_static_slice(const OpContext& op, const Value& /*result*/) {
  return with_cuts(unchanged(op.shape(0), full_window), static_slice_windows(op.node(), op.shape(0).size()));
}

Written write_static_slice(const Shape& operand, const Arguments& arguments, int64_t opset) {
  std::vector<int64_t> axes;
  Arguments listed;
  for (size_t axis = 0; axis < operand.size(); ++axis) {
    if (arguments.axes[axis] == full_window(operand[axis])) continue;
    if (opset < 10 && arguments.axes[axis][2] != 1) return std::nullopt;  // a Slice has no steps there
    axes.push_back(static_cast<int64_t>(axis));
    listed.axes.push_back(arguments.axes[axis]);
  }
  return Recipe{std::string(kStaticSlice),
                {},
                {{"axes", axes},
                 {"starts", column(listed, 0)},
                 {"counts", column(listed, 1)},
                 {"steps", column(listed, 2)}},
                std::string(kOwnDomain)};
}

Read read_pad(const OpContext& op, const Value& /*result*/) {
  Arguments arguments;
  for (const auto& [before, after] : pad_amounts(op)) arguments.axes.push_back({before, after});
  return arguments;
}

Written write_pad(const Shape& /*operand*/, const Arguments& arguments, int64_t opset) {
  std::vector<Expr> amounts = column(arguments, 0);
  std::ranges::copy(column(arguments, 1), std::back_inserter(amounts));
  return opset < 11 ? std::nullopt : Written({"Pad", {list_of(std::move(amounts))}});
}

Read read_sizes(const OpContext& /*op*/, const Value& result) {
  return unchanged(*result.type.shape, full_extent);
}

Written write_expand(const Shape& /*operand*/, const Arguments& arguments, int64_t opset) {
  return opset < 8 ? std::nullopt : Written({"Expand", {list_of(column(arguments, 0))}});
}

Read read_tile(const OpContext& op, const Value& /*result*/) {
  const auto repeats = op.integers(1);
  return repeats ? Read(unchanged(*repeats, full_extent)) : std::nullopt;
}

Written write_tile(const Shape& /*operand*/, const Arguments& arguments, int64_t opset) {
  return opset < 6 ? std::nullopt : Written({"Tile", {list_of(column(arguments, 0))}});
}

Read read_transpose(const OpContext& op, const Value& /*result*/) {
  const int64_t rank = std::ssize(op.shape(0));
  const auto order = op.ints_attribute("perm");
  Arguments arguments;
  for (int64_t to = 0; to < rank; ++to)
    arguments.axes.push_back({order ? order->at(static_cast<size_t>(to)) : rank - 1 - to, to});
  return arguments;
}

Written write_transpose(const Shape& /*operand*/, const Arguments& arguments, int64_t /*opset*/) {
  return Recipe{"Transpose", {}, {{"perm", constants_of(column(arguments, 0)).value()}}};
}

/// A cast to a narrow float has attributes that matter even where the type stays.
Read read_cast(const OpContext& op, const Value& result) {
  const ElementType to = result.type.element;
  if (!is_readable(to) || op.element(0) == ElementType::unknown) return std::nullopt;
  return Arguments{unchanged(op.shape(0), zeros).axes, 0, static_cast<int64_t>(to)};
}

Written write_cast(const Shape& /*operand*/, const Arguments& arguments, int64_t opset) {
  // The type is no part of the shape, so in a proof any will do.
  return opset < 6 ? std::nullopt : Written({"Cast", {}, {{"to", arguments.type.constant().value_or(1)}}});
}

Written write_reshape(const Shape& /*operand*/, const Arguments& arguments, int64_t /*opset*/) {
  return Recipe{"Reshape", {list_of(column(arguments, 0))}, {{"allowzero", int64_t{1}}}};
}

Read read_pointwise(const OpContext& op, const Value& result) {
  const bool keeps_type = op.element(0) != ElementType::unknown && op.element(0) == result.type.element;
  return keeps_type ? Read(unchanged(op.shape(0), zeros)) : std::nullopt;
}

/// A stand-in for proofs and replays. Where a rule fires, the op that it matched takes its place.
Written write_pointwise(const Shape& /*operand*/, const Arguments& /*arguments*/, int64_t /*opset*/) {
  return Recipe{"Neg"};
}

/// Pointwise ops have no other kinds of attribute.
bool is_same_scalar(const Attribute::Data& a, const Attribute::Data& b) {
  if (a.index() != b.index()) return false;
  if (const auto* real = std::get_if<float>(&a))
    return std::bit_cast<uint32_t>(*real) == std::bit_cast<uint32_t>(std::get<float>(b));
  if (const auto* integer = std::get_if<int64_t>(&a)) return *integer == std::get<int64_t>(b);
  const auto* word = std::get_if<std::string>(&a);
  return word && *word == std::get<std::string>(b);
}

Read read_concat(const OpContext& op, const Value& /*result*/) {
  return along_axis(op, concat_axis(op, op.shape(0).size()), zeros);
}

Written write_concat(const Shape& /*operand*/, const Arguments& arguments, int64_t /*opset*/) {
  return Recipe{"Concat", {}, {axis_of(arguments)}};
}

Read read_split(const OpContext& op, const Value& result) {
  Arguments arguments = along_axis(op, split_axis(op), full_window);
  Expr start = 0;
  for (const Value* part : op.node().outputs) {
    if (!part || !part->type.shape) return std::nullopt;
    const Expr length = (*part->type.shape)[arguments.along];
    arguments.axes[arguments.along] = {start, length, 1};
    if (part == &result) break;
    start += length;
  }
  return arguments;
}

/// The part, between all that comes before it and all that comes after.
Written write_split(const Shape& operand, const Arguments& arguments, int64_t /*opset*/) {
  const auto& [start, length, unused] = arguments.axes[arguments.along];
  const Recipe::List parts = list_of({start, length, operand[arguments.along] - start - length});
  return Recipe{"Split", {parts}, {axis_of(arguments)}, "", 3, 1};
}

/// The first entry, the length and the step of a vector whose entries are evenly spaced.
std::optional<Parameters> progression(const Value& indices) {
  if (!indices.type.shape || indices.type.shape->size() != 1) return std::nullopt;
  const Expr length = indices.type.shape->front();
  if (indices.producer && indices.producer->is("Range")) {
    const auto first = scalar_of(indices.producer->input(0));
    const auto step = scalar_of(indices.producer->input(2));
    if (first && step) return Parameters{*first, length, *step};
  }
  const auto followed = indices.contents ? integers_of(*indices.contents) : std::nullopt;
  if (length == 0 || !(followed || (indices.constant && is_readable(indices.type.element))))
    return std::nullopt;
  const auto entry = [&](int64_t index) {
    return followed ? (*followed)[static_cast<size_t>(index)] : Expr(indices.constant->integer(index));
  };
  const Expr step = length == 1 ? 1 : entry(1) - entry(0);
  for (int64_t index = 2; index < length.offset(); ++index) {
    if (entry(index) - entry(index - 1) != step) return std::nullopt;
  }
  return Parameters{entry(0), length, step};
}

Read read_gather(const OpContext& op, const Value& /*result*/) {
  const Value* indices = op.node().input(1);
  const auto picked =
      indices && !is_list_of_sizes(*op.node().inputs[0]) ? progression(*indices) : std::nullopt;
  if (!picked) return std::nullopt;
  Arguments arguments = along_axis(op, gather_axis(op), full_window);
  arguments.axes[arguments.along] = *picked;
  return arguments;
}

Written write_gather(const Shape& /*operand*/, const Arguments& arguments, int64_t /*opset*/) {
  const auto& [first, length, step] = arguments.axes[arguments.along];
  Recipe::List indices{length, std::nullopt};
  if (length.is_constant()) indices.entries.emplace();
  for (int64_t index = 0; indices.entries && index < length.offset(); ++index)
    indices.entries->push_back(first + index * step);
  return Recipe{"Gather", {indices}, {axis_of(arguments)}};
}

Read read_top_k(const OpContext& op, const Value& result) {
  const TopKAttributes stated(op);
  if (!stated.sorted) return std::nullopt;
  Arguments arguments = along_axis(op, stated.axis, full_extent);
  arguments.axes[arguments.along] = {(*result.type.shape)[arguments.along]};
  return arguments;
}

Written write_top_k(const Shape& /*operand*/, const Arguments& arguments, int64_t opset) {
  const Expr k = arguments.axes[arguments.along][0];
  if (opset >= 10) return Recipe{"TopK", {list_of({k})}, {axis_of(arguments)}, "", 2};
  if (!k.is_constant() || k == 0) return std::nullopt;
  return Recipe{"TopK", {}, {axis_of(arguments), {"k", k.offset()}}, "", 2};
}

constexpr std::array<RuleOp, 13> kRuleOps{{
    {RuleOp::slice, "Slice", "Slice(tensor, start, end, step)", 3, open_bounds, read_slice, write_slice},
    {RuleOp::static_slice, kStaticSlice, "StaticSlice(tensor, start, length, step)", 3, full_window,
     read_static_slice, write_static_slice},
    {RuleOp::pad, "Pad", "Pad(tensor, before, after) or Pad(tensor, before, after, fill)", 2, zeros, read_pad,
     write_pad},
    {RuleOp::expand, "Expand", "Expand(tensor, size)", 1, full_extent, read_sizes, write_expand},
    {RuleOp::tile, "Tile", "Tile(tensor, repeats)", 1, once, read_tile, write_tile},
    {RuleOp::transpose, "Transpose", "Transpose(tensor, source, place)", 2, zeros, read_transpose,
     write_transpose},
    {RuleOp::cast, "Cast", "Cast(tensor, to)", 1, zeros, read_cast, write_cast},
    {RuleOp::reshape, "Reshape", "Reshape(tensor) or Reshape(tensor, size)", 1, full_extent, read_sizes,
     write_reshape},
    {RuleOp::pointwise, "Pointwise", "Pointwise(tensor, function)", 0, zeros, read_pointwise,
     write_pointwise},
    {RuleOp::concat, "Concat", "Concat(tensor, ..., along)", 0, zeros, read_concat, write_concat},
    {RuleOp::split, "Split", "Split(tensor, start, length, along)", 2, full_window, read_split, write_split},
    {RuleOp::gather, "Gather", "Gather(tensor, first, length, step, along)", 3, full_window, read_gather,
     write_gather},
    {RuleOp::top_k, "TopK", "TopK(tensor, k, along)", 1, full_extent, read_top_k, write_top_k},
}};

}  // namespace

Recipe::List list_of(std::vector<Expr> entries) {
  const Expr length = std::ssize(entries);
  return {length, std::move(entries)};
}

bool is_list_of_sizes(const Value& value) {
  return value.type.element == ElementType::int64 && value.contents && value.type.shape &&
         value.type.shape->size() <= 1 && std::ranges::all_of(*value.contents, &Element::is_integer);
}

const RuleOp* find_rule_op(std::string_view name) {
  // Every node is asked about, and most are told apart by their first letter.
  const auto* found = std::ranges::find_if(
      kRuleOps, [&](const RuleOp& op) { return name.starts_with(op.name[0]) && name == op.name; });
  return found == kRuleOps.end() ? nullptr : found;
}

const RuleOp* find_rule_op(const Node& node) {
  const Op* op = op_of(node);
  if (!op) return nullptr;
  // An Identity is dropped, and not matched.
  if (op->has(Trait::reshape)) return node.is("Identity") ? nullptr : &kRuleOps[RuleOp::reshape];
  if (op->has(Trait::pointwise) && !node.is("Cast"))
    return node.inputs.size() == 1 ? &kRuleOps[RuleOp::pointwise] : nullptr;
  return op->domain.empty() || op->domain == kOwnDomain ? find_rule_op(op->name) : nullptr;
}

bool is_same_function(const Node& a, const Node& b) {
  const auto is_shared = [&](const Attribute& attribute) {
    const Attribute* other = b.find_attribute(attribute.name);
    return other && is_same_scalar(attribute.data, other->data);
  };
  return op_of(a) == op_of(b) && a.inputs[0]->type.element == b.inputs[0]->type.element &&
         a.attributes.size() == b.attributes.size() && std::ranges::all_of(a.attributes, is_shared);
}

std::string rule_op_names() {
  std::string names;
  for (const RuleOp& op : kRuleOps) names.append(names.empty() ? "" : ", ").append(op.name);
  return names;
}

}  // namespace shapewright

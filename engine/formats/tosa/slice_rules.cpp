#include "engine/formats/tosa/slice_rules.h"

#include <algorithm>

#include "shapewright/graph.h"

namespace shapewright::convert {
namespace {

using sw::Dim;

Dim last(const Picking& picking) { return picking.start + (picking.count - 1) * picking.step; }
Dim lowest(const Picking& picking) { return select(gt(picking.step, 0), picking.start, last(picking)); }
Dim highest(const Picking& picking) { return select(gt(picking.step, 0), last(picking), picking.start); }
/// A whole stride for each element. The known lowering takes `extent // stride` strides, and so loses one.
Dim whole_strides(const Picking& picking) {
  return select(gt(picking.step, 0), picking.count * picking.step, 0 - picking.count * picking.step);
}
/// Where the whole strides begin: before the lowest index, if they would run past the end from there.
Dim widened_front(const Picking& picking) {
  return max(min(lowest(picking), picking.extent - whole_strides(picking)), 0);
}

SliceStep cut(const Picking& picking, const Dim& offset, const Dim& size) {
  return {1, {Move::slice, offset, size}, {size, picking.start - offset, picking.count, picking.step}};
}

Dim is_valid(const Picking& picking) {
  const auto inside = [&](const Dim& index) { return ge(index, 0) && lt(index, picking.extent); };
  return ge(picking.count, 1) && ne(picking.step, 0) && inside(picking.start) && inside(last(picking));
}

/// What TOSA's ops mean, on an axis of `extent`, for element `index` of their result.
struct Meaning {
  Dim is_defined;
  Dim has_extent;  // the result has `result_extent`
  Dim source;
};

Meaning meaning_of(const Move& move, const Dim& extent, const Dim& result_extent, const Dim& index) {
  switch (move.kind) {
    case Move::none: return {1, eq(result_extent, extent), index};
    case Move::reverse: return {1, eq(result_extent, extent), extent - 1 - index};
    case Move::slice:
      return {ge(move.offset, 0) && ge(move.size, 1) && le(move.offset + move.size, extent),
              eq(result_extent, move.size), index + move.offset};
    case Move::pad:  // an index in the padding is past the extent, and so no element that was wanted
      return {ge(move.size, 0), eq(result_extent, extent + move.size), index};
    case Move::pick:
      return {ge(move.offset, 0) && lt(move.offset, move.size), eq(result_extent * move.size, extent),
              index * move.size + move.offset};
  }
  return {0, 0, 0};
}

constexpr SliceRule kRules[] = {
    {"tosa-single-element", single_element},
    {"tosa-mirror", mirror},
    {"tosa-cut-to-strides", cut_to_whole_strides},
    {"tosa-cut-to-span", cut_to_span},
    {"tosa-cut-front", cut_front},
    {"tosa-pad-to-strides", pad_to_whole_strides},
    {"tosa-pick-column", pick_column},
};

}  // namespace

SliceStep single_element(const Picking& picking) {
  return {eq(picking.count, 1), {}, {picking.extent, picking.start, 1, 1}};
}

SliceStep mirror(const Picking& picking) {
  const auto& [extent, start, count, step] = picking;
  return {1, {Move::reverse}, {extent, extent - 1 - start, count, 0 - step}};
}

SliceStep cut_to_whole_strides(const Picking& picking) {
  return cut(picking, widened_front(picking), min(whole_strides(picking), picking.extent));
}

SliceStep cut_to_span(const Picking& picking) {
  return cut(picking, lowest(picking), highest(picking) - lowest(picking) + 1);
}

SliceStep cut_front(const Picking& picking) {
  return cut(picking, widened_front(picking), picking.extent - widened_front(picking));
}

SliceStep pad_to_whole_strides(const Picking& picking) {
  const Dim wanted = whole_strides(picking);
  return {le(picking.extent, wanted),
          {Move::pad, 0, wanted - picking.extent},
          {wanted, picking.start, picking.count, picking.step}};
}

SliceStep pick_column(const Picking& picking) {
  const auto& [extent, start, count, step] = picking;
  return {gt(step, 0) && eq(extent, count * step), {Move::pick, start, step}, {count, 0, count, 1}};
}

std::span<const SliceRule> slice_rules() { return kRules; }

std::vector<SliceObligation> prove_slice_rule(SliceRuleFunction rule) {
  sw::Graph graph;
  const sw::Shape sizes =
      graph.input("sizes", sw::ElementType::int64, {"extent", "start", "count", "stride", "index"}).shape();
  const Dim& stride = sizes[3];
  const Dim& index = sizes[4];
  graph.assume(ge(stride, 1) && lt(index, sizes[2]));
  std::vector<SliceObligation> obligations{
      {"its condition can hold", {sw::Proof::refuted}},
      {"the move is defined", {sw::Proof::proved}},
      {"the move gives the extent that it states", {sw::Proof::proved}},
      {"as many elements are left to pick, in bounds", {sw::Proof::proved}},
      {"they are the same elements", {sw::Proof::proved}}};
  // The sign of the step decides every case in the rules, which leaves polynomials.
  for (const Dim& signed_stride : {stride, 0 - stride}) {
    const Picking picking{sizes[0], sizes[1], sizes[2], signed_stride};
    const auto [condition, move, rest] = rule(picking);
    const Meaning meaning = meaning_of(move, picking.extent, rest.extent, rest.start + index * rest.step);
    const Dim premise = graph.simplify(is_valid(picking) && condition);
    if (graph.prove(!premise).verdict == sw::Proof::refuted) obligations[0].proof = {sw::Proof::proved};
    const Dim claims[] = {meaning.is_defined, meaning.has_extent,
                          eq(rest.count, picking.count) && is_valid(rest),
                          eq(meaning.source, picking.start + index * picking.step)};
    for (size_t at = 0; at < std::size(claims); ++at) {
      sw::Proof& proof = obligations[at + 1].proof;
      if (proof) proof = graph.prove(!premise || graph.simplify(claims[at]));
    }
  }
  const auto failed =
      std::ranges::find_if(obligations, [](const SliceObligation& one) { return !one.proof; });
  if (failed != obligations.end()) obligations.erase(failed + 1, obligations.end());
  return obligations;
}

}  // namespace shapewright::convert

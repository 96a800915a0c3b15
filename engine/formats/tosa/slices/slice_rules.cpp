#include "engine/formats/tosa/slices/slice_rules.h"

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

}  // namespace shapewright::convert

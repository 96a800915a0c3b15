// The rules that lower one axis of a strided slice to TOSA's moves. Each is one function of sizes: the
// lowering calls it with a model's, and `prove_slice_rule` with symbols.
#pragma once

#include <span>

#include "shapewright/dim.h"

namespace shapewright::convert {

/// What is still to be picked: the indices `start + i * step` for `i` below `count`, of an axis of `extent`.
/// There is at least one, and all are in bounds.
struct Picking {
  sw::Dim extent;
  sw::Dim start;
  sw::Dim count;
  sw::Dim step;
};

/// What TOSA can do to one axis.
struct Move {
  enum Kind : uint8_t {
    none,
    reverse,
    slice,  // keep `size` elements from `offset` on
    pad,    // append `size` elements
    pick,   // reshape into rows of `size`, slice out column `offset`, and reshape back
  };
  Kind kind = none;
  sw::Dim offset = 0;
  sw::Dim size = 0;
};

/// Where `condition` holds, `move` and then `rest` pick the same elements.
struct SliceStep {
  sw::Dim condition;
  Move move;
  Picking rest;
};

using SliceRuleFunction = SliceStep (*)(const Picking&);
SliceStep single_element(const Picking& picking);
SliceStep mirror(const Picking& picking);
SliceStep cut_to_whole_strides(const Picking& picking);
SliceStep cut_to_span(const Picking& picking);
SliceStep cut_front(const Picking& picking);
SliceStep pad_to_whole_strides(const Picking& picking);
SliceStep pick_column(const Picking& picking);

struct SliceRule {
  std::string_view name;
  SliceRuleFunction apply;
};
std::span<const SliceRule> slice_rules();

}  // namespace shapewright::convert

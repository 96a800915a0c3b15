// The ops that rules can speak of. Each maps every axis on its own, so what is proved of one axis with
// arbitrary parameters is proved at any rank. Their meanings are those of engine/ops.
#pragma once

#include <array>

#include "engine/ops/slice.h"

namespace shapewright {

using AxisParameters = std::array<Expr, 3>;

struct AxisOp {
  std::string_view name;
  std::string_view domain;
  /// The parameters of an axis that a node does not list.
  AxisParameters (*whole)(Expr extent);
  /// The condition under which the op runs.
  Expr (*defined)(Expr extent, const AxisParameters&);
  Window (*window)(Expr extent, const AxisParameters&);
  /// The axes that a node lists. Nothing if they are not known.
  std::optional<std::vector<AxisCut<AxisParameters>>> (*read)(const OpContext&);
};

/// Null if rules cannot speak of it.
const AxisOp* find_axis_op(std::string_view name);

}  // namespace shapewright

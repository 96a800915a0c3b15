// Reading the lists of integers that parameterise an op: target shapes, axes, pads.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// The integers of an input that parameterises the op. Undetermined if not even their number is known.
/// `what` names the input: "its target shape".
std::vector<Expr> integer_operand(const OpContext& op, size_t index, std::string_view what);
/// A list of integers that is the attribute `name` before opset `since` and input `index` from then on.
/// Nothing if it is left out.
std::optional<std::vector<Expr>> list_operand(const OpContext& op, size_t index, std::string_view name,
                                              int64_t since);
/// The condition that a tensor of these dimensions has no elements.
Expr is_empty(std::span<const Expr> dims);
/// Which of `rank` axes the list names, once or more.
std::vector<bool> listed_axes(std::span<const int64_t> axes, size_t rank);
/// Whether a list that need not be constant is proved to name no axis twice.
bool are_distinct_axes(OpContext& op, std::span<const Expr> axes, size_t rank);
/// The condition that such a list names `axis`, from either end.
Expr names_axis(std::span<const Expr> axes, size_t axis, size_t rank);

}  // namespace shapewright

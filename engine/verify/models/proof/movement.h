// The forms of ops that only move elements, at any rank. One that moves nothing is its operand.
#pragma once

#include "engine/ops/movement/pad.h"
#include "engine/verify/models/proof/forms.h"

namespace shapewright::proof {

using ElementAt = std::function<ElementTerm(const Index&)>;

/// The form of that key. If it is new, it has the type of the first operand, and of a lone one the number.
Form& make(Forms& forms, const Key& key, std::span<Form* const> operands, const Shape& shape,
           ElementAt element);
Form& reshaped(Forms& forms, Form& source, const Shape& shape);
Form& viewed(Forms& forms, Form& source, const Shape& shape, const std::vector<AxisMap>& axes);
/// The part of that shape from `starts`, which may leave out the last axes.
Form& window(Forms& forms, Form& source, const Shape& shape, const Index& starts);
Form& permuted(Forms& forms, Form& source, const std::vector<size_t>& order);
/// With the `count` axes from `axis` on moved to the front.
Form& rotated(Forms& forms, Form& source, size_t axis, size_t count);
Form& tiled(Forms& forms, Form& source, const Shape& shape);
Form& joined(Forms& forms, std::vector<Form*> parts, const Shape& shape, size_t axis);
/// The same, with `has_new_axis` each part being one place on `axis`. Null unless all have a fitting rank.
Form* stacked(Forms& forms, std::vector<Form*> parts, const Shape& shape, size_t axis, bool has_new_axis);
/// Only with a constant `fill`, of one element, may an axis be both cropped and padded.
Form& padded(Forms& forms, Form& source, const Shape& shape, const std::vector<PadAmounts>& amounts,
             PadMode mode, Form* fill);
/// On `axis`, by indices of the rank of `steps`: `first` plus the steps, counted from the end if negative.
Form& gathered(Forms& forms, Form& source, const Shape& shape, size_t axis, Expr first, const Index& steps);
/// `target` with `updates` in the window from `starts`, on its first axes.
Form& overwritten(Forms& forms, Form& target, Form& updates, const Index& starts);

}  // namespace shapewright::proof

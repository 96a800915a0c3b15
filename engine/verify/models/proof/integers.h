// Integer elements that follow from sizes and positions alone, as those of a `Range` do.
#pragma once

#include "engine/verify/models/proof/forms.h"

namespace shapewright::proof {

/// The element as an expression, if it is one, and no step on the way is left to wrap around.
std::optional<Expr> integer_of(const ElementTerm& term, const std::function<bool(Expr)>& proves);

}  // namespace shapewright::proof

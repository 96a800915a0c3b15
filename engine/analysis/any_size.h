// Whether two values have one type by the ops that make them, and not merely by a fact that a later node
// taught. Only then can one take the other's place without a new inference: the later node still teaches the
// same.
#pragma once

#include <functional>

#include "engine/ir/model.h"

namespace shapewright {

/// Whether the axis has its constant size whatever later nodes demand.
using IsFixed = std::function<bool(const Value& value, size_t axis)>;

/// Infers the few nodes between the two values and what they share, with a free size for each axis that is
/// not fixed. With `readers`, which now read `value`, it is their outputs that must be the same. Gives the
/// nodes on whose demands the answer may rest, or nothing if the two are not proved alike.
std::optional<std::vector<const Node*>> alike_at_any_size(const Model& model, const Value& old,
                                                          const Value& value, std::span<const Use> readers,
                                                          const IsFixed& is_fixed);

class Scope;

/// Whether the two are proved equal.
bool are_alike(Scope& scope, const Type& a, const Type& b);
bool are_alike(Scope& scope, const std::optional<Contents>& a, const std::optional<Contents>& b);

}  // namespace shapewright

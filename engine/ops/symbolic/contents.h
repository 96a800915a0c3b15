// The contents of small tensors: reading them from data, and moving them by an index map.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// The float as an exact fraction. Not known if it is not finite, or too large or too fine for int64.
Element element_of(double value);
/// The value of an element that is an exact constant.
std::optional<double> real_of(const Element& element);

/// Nothing for a type without numeric contents. Does not look at the tensor's size.
std::optional<Contents> contents_of(const Tensor& tensor);

/// Whether the dimensions are constants with at most kLargestContents elements in all.
bool is_small(const Shape& shape);
/// The dimensions, if they are.
std::optional<std::vector<int64_t>> small_dims(const Shape& shape);

/// The contents that `movement` makes of `source`, if its maps are constant and the result is small.
std::optional<Contents> move_contents(const Contents& source, const Shape& from, const Movement& movement,
                                      const Shape& to);

}  // namespace shapewright

// Where a number decides a size, an index, a comparison or a rounding, the least change in it shows in full.
#pragma once

#include "engine/ir/model.h"

namespace shapewright::proof {

/// By value id: the floats that go into such a decision, and all that they are computed from. What comes of a
/// product with weights is not among them, since its last bits differ from runtime to runtime anyway.
std::vector<bool> decisive_values(const Model& model);

}  // namespace shapewright::proof

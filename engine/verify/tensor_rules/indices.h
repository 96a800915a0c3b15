// Between the indices of a gather or a scatter and the parameters that stand for them in its term. Both
// throw CannotRun.
#pragma once

#include "engine/analysis/facts/progressions.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::terms {

/// Fills in the parameters of `made`, which has its op and its node.
void read_indices(TermTensor& made, const Proves& proves);
/// The indices that the parameters of `tensor` stand for.
Tensor written_indices(const TermTensor& tensor, const Computer& computer);

}  // namespace shapewright::terms

// A recurrent layer of a fixed length over the reals, step by step.
#pragma once

#include "engine/verify/models/proof/node_terms.h"

namespace shapewright::proof {

/// Its results. Empty if it has an option that is not written out, such as peepholes.
std::vector<Form*> unrolled_forms(const Node& node, Side& side, std::vector<Form*> operands, Forms& forms,
                                  const OpaquePart& opaque_part);

}  // namespace shapewright::proof

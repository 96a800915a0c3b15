// An `LSTM` of a fixed length over the reals, step by step as its definition has it.
#pragma once

#include "engine/verify/models/proof/node_terms.h"

namespace shapewright::proof {

/// Its three results. Empty if it has an option that is not written out, such as peepholes.
std::vector<Form*> lstm_forms(const Node& node, Side& side, Forms& forms, const OpaquePart& opaque_part);

}  // namespace shapewright::proof

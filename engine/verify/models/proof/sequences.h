// The forms of sequences whose members are known one by one, and of what is taken from them.
#pragma once

#include "engine/verify/models/proof/side.h"

namespace shapewright::proof {

/// Null unless the node makes or reads such a sequence.
Form* form_by_members(const Node& node, Side& side, Forms& forms);

}  // namespace shapewright::proof

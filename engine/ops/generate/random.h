// Which ops draw random numbers.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// Whether two runs on the same inputs may differ. It goes by the name, so it errs toward yes.
inline bool is_random(const Node& node) {
  return node.op.starts_with("Random") || node.op.ends_with("Dropout") || node.is("Bernoulli") ||
         node.is("Multinomial");
}

}  // namespace shapewright

// The answer to "can these conditions all hold?".
#pragma once

#include "solver/expr/evaluate.h"

namespace shapewright {

struct Outcome {
  enum Kind : uint8_t { impossible, possible, unknown };
  Kind kind = unknown;
  Assignment witness = {};  // if possible
};

}  // namespace shapewright

// `lower`: a model as TOSA.
#pragma once

#include "tools/cli/input.h"

namespace shapewright {

struct LowerFlags : GraphFlags {
  std::string target;
  std::string output;
};
void lower_command(const LowerFlags& flags);

}  // namespace shapewright

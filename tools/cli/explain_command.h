// `explain`: where the dimensions of one tensor come from.
#pragma once

#include "tools/cli/input.h"

namespace shapewright {

struct ExplainFlags : GraphFlags {
  std::string tensor;
  bool json = false;
};
void explain_command(const ExplainFlags& flags);

}  // namespace shapewright

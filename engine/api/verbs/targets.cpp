#include "engine/api/verbs/pipeline.h"

namespace sw {

void detail::aim_at_target(ir::OptimizeOptions& /*options*/, const std::string& target) {
  throw ir::Error("there is no target '" + target + "'");
}

}  // namespace sw

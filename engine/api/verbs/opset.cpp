#include "engine/api/verbs/pipeline.h"

namespace sw {

void detail::move_to_opset(State& /*state*/, int64_t opset, const ir::OptimizeOptions& /*options*/) {
  throw ir::Error("cannot write opset " + std::to_string(opset));
}

}  // namespace sw

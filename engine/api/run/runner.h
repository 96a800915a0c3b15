// The engine's executor under the public options.
#pragma once

#include "engine/api/runtime.h"
#include "engine/runtime/executor.h"

namespace sw::detail {

/// `options` must outlive the executor. Throws Error.
ir::exec::ExecutorOptions engine_options(const RunOptions& options);

}  // namespace sw::detail

// How the library reports failure and progress. It never prints and never exits.
#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>

#include "shapewright/export.h"

namespace sw {

/// The input is wrong, or the library is misused. The message says where and what.
struct SW_API Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The options contradict each other, whatever the graph is.
struct SW_API BadOptions : Error {
  using Error::Error;
};

/// A progress function returned false.
struct SW_API Cancelled : Error {
  Cancelled() : Error("cancelled") {}
};

/// Is called often during long work, on the calling thread, and returns whether to go on. `total` is 0 where
/// it is not known. What it throws reaches the caller.
using Progress = std::function<bool(const char* stage, size_t done, size_t total)>;

/// "0.1.0"
SW_API const char* version();

}  // namespace sw

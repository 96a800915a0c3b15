// Counts this thread's calls of `operator new`, which the test program replaces.
#pragma once

#include <cstddef>

namespace shapewright::exec {

size_t allocation_count();

}  // namespace shapewright::exec

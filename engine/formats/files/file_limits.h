// The limits on what a model file may hold. docs/files.md states them.
#pragma once

#include <cstddef>
#include <string>

namespace shapewright {

/// For graphs in graphs, and for types in types. Protobuf's own parsers stop sooner.
inline constexpr int kDeepestNesting = 100;

inline std::string nesting_message() {
  return "graphs or types are nested more than " + std::to_string(kDeepestNesting) + " deep";
}

/// The largest message that protobuf's parsers read.
inline constexpr size_t kLargestMessage = (size_t{1} << 31) - 1;

/// For a tensor that takes more memory than it takes in the file: a sparse one, or one given by a fill value.
inline constexpr size_t kLargestExpansion = size_t{1} << 31;

}  // namespace shapewright

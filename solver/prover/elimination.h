// Fourier-Motzkin elimination over the integers, for systems of a few dozen small inequalities.
#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <span>
#include <vector>

namespace shapewright {

inline constexpr size_t kMostVariables = 64;

/// `constant + sum of coefficient * variable >= 0`
struct Inequality {
  struct Entry {
    uint32_t variable;
    int64_t coefficient;
  };
  boost::container::small_vector<Entry, 4> entries;
  int64_t constant = 0;
};

struct Elimination {
  enum Kind : uint8_t {
    infeasible,  // no integer point meets them all
    point,       // `values` is a candidate, as near to 0 as it can be; it meets all unless a bound overflowed
    gap,         // `variable` was left between `values[variable]` and the next integer: split there
    too_large,
  };
  Kind kind = too_large;
  std::vector<int64_t> values = {};
  uint32_t variable = 0;
};

/// It is `too_large` with more than `kMostVariables`, or once it has made more than `most_rows` rows.
Elimination eliminate(std::span<const Inequality> system, size_t variables, size_t most_rows);

}  // namespace shapewright

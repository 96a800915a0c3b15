// Questions about numbers other than sizes, written in SMT-LIB 2. z3_solver.cpp answers them.
#pragma once

#include <cstdint>
#include <string>

namespace shapewright {

enum class Theory : uint8_t {
  reals,  // polynomials and quotients
  bits,   // IEEE 754 floats and bit vectors
};

/// Whether the script's assertions are shown to contradict each other within `effort` steps. It has no
/// quantifiers, and declares only constants. Lack of memory is std::bad_alloc.
bool is_unsatisfiable(const std::string& script, Theory theory, unsigned effort);

}  // namespace shapewright

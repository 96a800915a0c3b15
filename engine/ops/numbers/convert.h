// Conversion between element types. It is the Cast op, and the way in which rare types reach the few types
// that kernels compute in.
#pragma once

#include <cstddef>

#include "engine/ir/small_float.h"

namespace shapewright::eval {

/// Whether `convert` reads and writes the type: bool, and the integers and floats of any width.
bool is_number(ElementType type);

/// Integers wrap, and a float is truncated to an integer. The memory need not be aligned.
void convert(const std::byte* from, ElementType from_type, std::byte* to, ElementType to_type, int64_t count,
             Rounding rounding = {});

/// Truncates. Out of range C++ defines nothing; this gives the least int64, as x86 does.
int64_t truncate_to_int64(double value);

}  // namespace shapewright::eval

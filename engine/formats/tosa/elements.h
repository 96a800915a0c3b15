// How TOSA holds each element type. It has neither int64 nor unsigned types: an int64 is held as an int32,
// and inside a function an unsigned integer is held as the signed one of its width, less half its range.
#pragma once

#include "shapewright/tensor.h"

namespace shapewright::convert {

/// The sums of int16 products. A constant of this type has int64 data.
inline constexpr auto kInt48 = static_cast<sw::ElementType>(-48);

/// "f32", or null for a type that TOSA cannot hold.
const char* element_name(sw::ElementType element);
/// Of the types that TOSA has.
bool is_float(sw::ElementType element);
/// An integer of 8 or 16 bits.
bool is_narrow(sw::ElementType element);
bool is_byte(sw::ElementType element);
/// What is taken off a value of this type to hold it.
int64_t offset_of(sw::ElementType element);
/// Of a float type, the infinities.
double lowest_of(sw::ElementType element);
double highest_of(sw::ElementType element);

/// A number as MLIR reads it for that type.
std::string literal(double value, sw::ElementType element);

}  // namespace shapewright::convert

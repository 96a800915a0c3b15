// Numbers in the text form. Each is printed so that it reads back to the same bits.
#pragma once

#include <optional>
#include <string>

#include "engine/ir/tensor.h"

namespace shapewright {

/// The type that a number has where nothing says otherwise: bool, int64 or float32.
ElementType implied_type(std::string_view number);

/// The bits of `number` as an element of a type that `is_readable`. Nothing if it has no such value.
std::optional<uint64_t> parse_number(std::string_view number, ElementType element);

std::string print_number(const Tensor& tensor, int64_t index);
std::string print_float(float value);

}  // namespace shapewright

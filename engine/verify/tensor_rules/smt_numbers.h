// Elements as SMT-LIB has them: reals, IEEE 754 floats, or bit vectors, of which a bool is one of one bit.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "engine/ir/element_type.h"

namespace shapewright::terms {

/// In all of these, the type `unknown` stands for the reals.
std::string smt_sort(ElementType type);
std::string smt_number(double number, ElementType type);
/// `function` of operands of type `from`, with a result of type `to`. Nothing if it is not interpreted.
std::optional<std::string> smt_function(const std::string& function, std::span<const std::string> operands,
                                        ElementType from, ElementType to);

}  // namespace shapewright::terms

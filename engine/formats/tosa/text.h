// A TOSA function as MLIR, in the generic form of its ops. Unlike their short forms, that stays the same from
// one release of MLIR to the next.
#pragma once

#include "engine/formats/tosa/function.h"

namespace shapewright::convert {

/// Why TOSA does not have this op, or nothing.
std::string fault_of(const TosaFunction& function, const TosaOp& op);

/// The arguments and the ops that `results` need, in order. Throws sw::Error, which names each node that has
/// an op outside TOSA.
Results needed_ops(const TosaFunction& function, const Results& results);

/// "profiles=pro_int extensions=doubleround": what a back end must have to take `ops`.
std::string target_of(const Results& ops);

/// Appends the function to `text`.
void print_function(const Results& ops, const Results& results, std::string& text);

}  // namespace shapewright::convert

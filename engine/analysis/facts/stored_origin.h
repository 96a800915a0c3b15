// Other tools copy a model's metadata as they rename, fix, cut and join models, so a stored fact may come to
// name another axis. A second key says which graph the facts were written for, and which were the user's
// word.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

/// Its value is the fingerprints of the graph and of the stored facts, and then any assumed facts over names
/// such as `dim("ids:1")`.
inline constexpr std::string_view kOriginKey = "shapewright.written_for";

/// Of the inputs' annotations, the ops and the stored tensors. It is the same in every file format.
std::string fingerprint(const Model& model);

std::string fingerprint(std::string_view facts);

/// `ids:1`
std::string axis_name(const Value& input, size_t axis);

}  // namespace shapewright

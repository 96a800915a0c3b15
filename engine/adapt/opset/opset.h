// Brings a model to another version of ONNX's default domain.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Why each of some nodes cannot be written at an opset.
using Obstacles = std::vector<std::pair<std::string, std::string>>;

/// Throws Error for an opset that is not from 7 to the newest.
void check_opset(int64_t opset);

/// Before inference: inlines the functions whose bodies may have to change, as each call has its own types.
void inline_for_opset(Model& model, int64_t opset);

/// Changes the model of `analysis`, which is then used up. If there are obstacles, so is the model. With
/// `exact`, no op is written in a way that rounds otherwise.
Obstacles convert_opset(Analysis& analysis, int64_t opset, bool exact);

/// Writes each node of the `wanted` ops with other ops of the model's opset, where a way is known. Changes
/// the model of `analysis`, which is then used up.
void decompose(Analysis& analysis, const std::function<bool(std::string_view)>& wanted);
bool can_decompose(std::string_view op);

/// The nodes of a converted model whose types the spec or ONNX Runtime took at the opset `from`, and not now.
/// Those that make a value which `is_new` need both.
Obstacles lost_types(const Analysis& converted, int64_t from,
                     const std::function<bool(const Value&)>& is_new);

/// One message for all.
std::string describe(const Obstacles& obstacles, int64_t opset);

}  // namespace shapewright

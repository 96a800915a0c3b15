// What the user should know about a model.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Replaces the annotations by what was proved. Gives the warnings, among them those of the annotations that
/// were stale: a few of each kind, each a sentence and perhaps an indented second line.
std::vector<std::string> annotate_and_warn(const Analysis& analysis);

}  // namespace shapewright

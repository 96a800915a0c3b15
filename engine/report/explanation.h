// Fills the public Explanation.
#pragma once

#include "engine/analysis/analysis.h"
#include "shapewright/explain.h"

namespace shapewright {

std::vector<sw::Explanation> make_explanations(const Analysis& analysis, const std::string& tensor);

}  // namespace shapewright

// The views as lines of text. A node's line is the one of the text form, with constants in place.
#pragma once

#include "engine/report/steps/why_not.h"

namespace shapewright::dump {

std::string graph_text(const RegionView& graph);
std::string steps_text(std::span<const StepView* const> steps);
std::string why_not_text(std::span<const WhyNot> answers);

}  // namespace shapewright::dump

// The views as JSON, with the keys that docs/dump.md lists.
#pragma once

#include "engine/report/steps/why_not.h"

namespace shapewright::dump {

/// The first region is the main graph, and the rest are functions.
std::string graph_json(std::span<const RegionView> graphs);
std::string steps_json(std::span<const StepView* const> steps);
std::string why_not_json(std::span<const WhyNot> answers);

}  // namespace shapewright::dump

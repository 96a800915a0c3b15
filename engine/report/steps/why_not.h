// Why a node is as it is: the steps that it went through, and the rules that nearly matched it.
#pragma once

#include "engine/report/steps/story.h"

namespace shapewright::dump {

struct WhyNot {
  const NodeView* node = nullptr;  // as in the result, or as in the original if it is gone
  bool is_gone = false;
  const SliceFate* slice = nullptr;
  std::vector<const StepView*> steps;
  std::vector<const NearMiss*> near_misses;
};

/// One for each node that has this name or makes a tensor of this name. Throws Error if there is none.
std::vector<WhyNot> why_not(const Story& story, const std::string& name);

}  // namespace shapewright::dump

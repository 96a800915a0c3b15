// Turns what was proved into what a file says: annotations, and the facts in the metadata.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// An annotation that said something that does not hold in every run.
struct StaleAnnotation {
  std::string value;
  std::string stated;
  std::string proved;
};

/// Replaces the annotation of every value in a region that runs.
std::vector<StaleAnnotation> annotate(const Analysis& analysis);

}  // namespace shapewright

// What keeps a graph from being static.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// A line for each node that reads a size at run time, and for each at which a size starts to depend on data
/// or is lost. Dynamic slices are listed by `explain_dynamic_slices`. A size that an input's type names, and
/// that the ops merely pass on, is not computed.
std::vector<std::string> list_computed_sizes(const Analysis& analysis);

}  // namespace shapewright

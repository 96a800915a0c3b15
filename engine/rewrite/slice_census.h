// How many nodes and dynamic slices a model has, and why a slice is still dynamic.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Nodes other than `Constant`, regions included, a function once for each call.
struct Census {
  size_t nodes = 0;
  size_t slices = 0;
  size_t dynamic_slices = 0;  // with a bound that is not constant
  std::map<std::string, size_t, std::less<>> ops = {};
};
Census take_census(const Model& model);

struct DynamicSlice {
  std::string node;
  std::string notation;  // `x[:, :seq]`; empty if the bounds are not known
  bool run_time;         // it depends on data, and not only on the inputs' sizes
  std::string reason;
  uint32_t id = 0;  // of the node
};
std::vector<DynamicSlice> explain_dynamic_slices(Analysis& analysis);

}  // namespace shapewright

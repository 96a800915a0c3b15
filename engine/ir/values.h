// A walk over the values of a graph.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// Calls `visit` on the values that `region` and all regions in it define. An input that has a default comes
/// twice.
template <class Visit>
void for_each_value(const Region& region, const Visit& visit) {
  for (Value* value : region.inputs) visit(*value);
  for (Value* value : region.initializers) visit(*value);
  for (const Node* node : region.nodes) {
    for (Value* value : node->outputs) {
      if (value) visit(*value);
    }
    for (const Region* inner : node->regions()) for_each_value(*inner, visit);
  }
}

}  // namespace shapewright

// Element-wise steps with broadcasting, which other kernels are made of too.
#pragma once

#include "engine/runtime/cpu/simd/map.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// An element-wise kernel with its loops.
class MapCall {
 public:
  /// The first layout is the result's, and the others broadcast to it. `cost` is that of one element.
  MapCall(MapKernel kernel, std::vector<Layout> layouts, int64_t cost = 0);

  void operator()(Operands at) const {
    panels_.for_each([&](const Offsets& offsets, const Panel& panel) { kernel_(at, offsets, panel); });
  }
  void operator()(Operands at, const Threads& threads) const {
    panels_.for_each(threads,
                     [&](const Offsets& offsets, const Panel& panel) { kernel_(at, offsets, panel); });
  }

 private:
  MapKernel kernel_;
  Panels panels_;
};

/// A step that sets `views[0]` to the function of the other views, one of which may be `views[0]` itself.
void add_map(SegmentBuilder& steps, Map map, std::vector<View> views);

}  // namespace shapewright::exec

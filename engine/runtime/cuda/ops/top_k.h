// The launches of one TopK, which the slices of its results may join.
#pragma once

#include "engine/runtime/cuda/kernels/top_k.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec::gpu {

class TopK {
 public:
  /// `rows` is dense, and the results are as it, but `k.bound` long. With a cell, `count` is the int64 that
  /// holds `k`, and `limit` its greatest valid value. `axis` is the one that was swapped with the last.
  TopK(SegmentBuilder& steps, const Node& node, const View& rows, size_t axis, bool largest, Extent k,
       const View& count, int64_t limit);

  const Node& node() const { return node_; }
  /// The values, or the indices, with their axes as the node has them.
  View result(bool indices) const;
  /// Whether `view` is a part of some result.
  bool makes(const View& view) const;

  /// The slice of `source` by these bounds, of steps of 1, if the launches can make that too.
  std::optional<View> join(SegmentBuilder& steps, const View& source, Bounds bounds, const View& starts,
                           const View& ends);
  void add_steps(SegmentBuilder& steps) const;

 private:
  template <class Key>
  void add_selection(SegmentBuilder& steps) const;

  const Node& node_;
  size_t axis_;
  Ranking ranking_;
  std::vector<View> operands_;  // the rows stand in for any that is not needed
  int slices_ = 0;
};

}  // namespace shapewright::exec::gpu

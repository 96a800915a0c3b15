// Plays the optimizer's steps again on a copy of the graph, to see what lay around each at its time.
#pragma once

#include "engine/report/graph/catalog.h"

namespace shapewright::dump {

enum class Mark : uint8_t {
  context,  // the step leaves it as it is
  removed,
  unused,  // nothing needs it after the step
  added,
  changed,  // it is the same op before and after, with other operands or attributes
};

/// A few nodes. An edge is a tensor that two of them share.
struct Picture {
  std::vector<std::pair<const NodeView*, Mark>> nodes;
  size_t left_out = 0;  // of those that the step concerns
};

struct StepView {
  /// `12`, as `--stop-after` counts. The steps that it does not count follow as `12.1` and so on.
  std::string number;
  const Step* step = nullptr;
  std::vector<const NodeView*> before;
  std::vector<const NodeView*> after;
  std::vector<const NodeView*> kept;  // those of `before` that other nodes still need
  std::vector<const NodeView*> unused;
  std::vector<Claim> claims;  // the step's, condensed
  Picture picture_before;
  Picture picture_after;
};

std::vector<StepView> replay(Catalog& catalog, const RegionView& original, const RegionView& result,
                             std::span<const Step> steps);

}  // namespace shapewright::dump

// `NonMaxSuppression`.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/ordering.h"
#include "engine/ops/spatial/boxes.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

void non_max_suppression(OpContext& op) {
  op.set_element(0, ElementType::int64);
  const Shape scores = shape_of_rank(op, 1, 3);
  require_shape(op, 0, {scores[0], scores[2], 4});
  // The executor may plan before the limit exists, so it is read only from contents.
  const Contents* limit = op.has_input(2) ? op.contents(2) : nullptr;
  Expr per_class = op.has_input(2) ? scores[2] : 0;
  if (limit && limit->size() == 1 && limit->front().is_integer()) {
    per_class = min(per_class, max(limit->front().numerator, 0));
  }
  op.set_shape(0, {op.fresh_size(Freshness::data, 0, scores[0] * scores[1] * per_class), 3});
}

struct Pick {
  int64_t batch;
  int64_t label;
  int64_t box;
};

Body suppress(Operands& operands) {
  const Dims dims = operands.dims(1);
  const int64_t box_count = dims[2];
  const bool centered = has_centered_boxes(operands.op);
  return [=, all_boxes = operands.input<float>(0), scores = operands.input<float>(1),
          keys = SortKeys(operands, 1), limit = operands.optional_input<int64_t>(2, 1),
          overlap = operands.optional_input<float>(3, 1), floor = operands.optional_input<float>(4, 1),
          ranking = operands.scratch<Ranked>(box_count), picking = operands.scratch<Pick>(volume(dims)),
          output = LateSlot(operands, 0)](const Buffers& buffers) {
    const int64_t most = limit && box_count > 0 ? *limit(buffers) : 0;
    const float threshold = overlap ? *overlap(buffers) : 0;
    const bool is_ratio = threshold >= 0 && threshold <= 1;  // false for NaN
    if (most > 0 && !is_ratio)
      throw CannotRun{fmt::format("its IoU threshold {} is outside [0, 1]", threshold)};
    Ranked* ranked = ranking(buffers);
    Pick* const picks = picking(buffers);
    Pick* end = picks;
    for (int64_t row = 0; most > 0 && row < dims[0] * dims[1]; ++row) {
      int64_t candidates = 0;
      for (int64_t box = 0, at = row * box_count; box < box_count; ++box, ++at) {
        if (!floor || scores(buffers)[at] > *floor(buffers))
          ranked[candidates++] = {~keys.at(buffers, at), box};
      }
      sort_first(std::span(ranked, candidates), candidates);
      const float* boxes = all_boxes(buffers) + row / dims[1] * box_count * 4;
      Pick* const first = end;
      for (int64_t place = 0; place < candidates && end - first < most; ++place) {
        const int64_t box = ranked[place].index;
        const auto covers = [&](const Pick& kept) {
          return overlap_exceeds(boxes + box * 4, boxes + kept.box * 4, centered, threshold);
        };
        if (std::none_of(first, end, covers)) *end++ = {row / dims[1], row % dims[1], box};
      }
    }
    copy_elements(output(buffers, end - picks), picking.place.in(buffers), sizeof(Pick), end - picks);
  };
}

}  // namespace

bool has_centered_boxes(const OpContext& op) { return op.int_attribute("center_point_box", 0) != 0; }

OpList suppression_ops() {
  static constexpr Op kOps[] = {
      {"NonMaxSuppression", non_max_suppression, suppress},
  };
  return kOps;
}

}  // namespace shapewright

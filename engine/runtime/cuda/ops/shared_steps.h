// The device's side of the steps that kernels of both sides are made of.
#pragma once

#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec::gpu {

/// `c = alpha * a * b + beta * c` for each matrix of `c`, which is dense. The leading axes of `a` and `b`
/// broadcast.
void add_product(SegmentBuilder& steps, View c, View a, View b, float alpha, float beta);

/// Over dense rows of `length`. `views` are the result and the rows, and for a norm the scale and any bias.
void add_softmax(SegmentBuilder& steps, const std::vector<View>& views, int64_t length, bool takes_logarithm);
void add_normalization(SegmentBuilder& steps, const std::vector<View>& views, int64_t length, float epsilon,
                       bool subtracts_mean);

}  // namespace shapewright::exec::gpu

// Steps along some axes of a tensor. They take any type that maps do, and make float32.
#pragma once

#include "engine/runtime/cpu/simd/rows.h"
#include "engine/runtime/plan/segment_builder.h"

namespace shapewright::exec {

/// The axes that `reduced` marks become 1 long.
View add_fold(SegmentBuilder& steps, const View& source, const std::vector<bool>& reduced, Fold fold);
/// Over the axes from `first` on.
View add_softmax(SegmentBuilder& steps, const View& source, size_t first, bool takes_logarithm = false);
/// Over rows of `length`. `factors` are nothing, a scale, or a scale and a bias, each as long as a row.
View add_normalization(SegmentBuilder& steps, const View& source, int64_t length,
                       std::span<const View> factors, float epsilon, bool subtracts_mean);

/// Marks the axes from `first` on.
std::vector<bool> axes_from(size_t first, size_t rank);

}  // namespace shapewright::exec

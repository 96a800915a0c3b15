// A tensor before a check has its proved shape only in the runs that pass the check. ONNX Runtime folds a
// `Shape` node by the annotation in all runs, and so would hand the check the very sizes that it is there to
// demand. It also removes an `Expand` or a `Reshape` that the annotation shows to do nothing, though that is
// the check.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Blanks the numbers that rest on a later check, in the annotations from which such a node could be folded.
void hide_sizes_before_checks(const Analysis& analysis);

}  // namespace shapewright

// Changes the size of a batch, or frees it.
#pragma once

#include "engine/adapt/resize/request.h"
#include "engine/adapt/resize/size_editor.h"

namespace shapewright {

/// `analysis` is of the model with the old batch, and is used up. `axes` have one name. Throws Error.
void change_batch(Analysis& analysis, std::span<const NewSize> axes, const ResizeRequest& request,
                  std::vector<SizeChange>& changes);

}  // namespace shapewright

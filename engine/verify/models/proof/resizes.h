// Two `Resize` nodes may copy the same elements though their scales differ.
#pragma once

#include "engine/verify/models/proof/forms.h"

namespace shapewright::proof {

/// Whether the node, a `Resize` of `image` by scales alone, copies the same elements with either list of
/// them.
bool copies_alike(const Node& node, int64_t opset, const Form& image, Form& scales, Form& other_scales);

}  // namespace shapewright::proof

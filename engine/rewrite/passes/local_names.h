// Keeps a model in single assignment form across its regions, whatever is then done to it.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

/// Renames each value that a nested region defines under a name which a region around it has too. That is
/// valid while the outer one comes later, but a rewrite may move it up, or let ONNX Runtime sort it first.
/// The names in `keep` stay, and so do those of pinned values and of inputs, which may hide others.
void separate_local_names(Model& model, std::span<const std::string> keep);

}  // namespace shapewright

// An ONNX model and its data file, put on disk so that they stay in step and no other model loses its data.
#pragma once

#include <filesystem>

#include "engine/ir/model.h"

namespace shapewright {

/// Gives the bytes of both files. Throws Error, which names the file. docs/files.md says what the data file
/// is called.
uint64_t save_onnx(const Model& model, const std::filesystem::path& path);

}  // namespace shapewright

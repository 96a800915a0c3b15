// Models in files: ONNX, or the text form. Both functions throw Error, with the file's name in the message.
#pragma once

#include <filesystem>

#include "engine/ir/model.h"

namespace shapewright {

/// Tells the two formats apart by content. The nodes come out sorted, and the weights stay in the file.
std::unique_ptr<Model> load_model(const std::filesystem::path& path);

/// Whether the extension is `.swg`.
bool is_text_path(const std::filesystem::path& path);

/// Writes the text form if `is_text_path`, and otherwise ONNX. `path` may be the model's source.
void save_model(const Model& model, const std::filesystem::path& path);

}  // namespace shapewright

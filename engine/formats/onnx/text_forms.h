// ONNX has three forms of text, which only the `onnx` package reads.
#pragma once

#include <filesystem>
#include <string_view>

namespace shapewright {

/// Throws Error, with the command that converts the file, if it is in one of them.
void refuse_onnx_text(std::string_view bytes, const std::filesystem::path& path);

}  // namespace shapewright

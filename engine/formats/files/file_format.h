// What the extension of a file's name promises about its contents.
#pragma once

#include <cstdint>
#include <filesystem>

namespace shapewright {

enum class FileFormat : uint8_t { onnx, text_form, plain_text, json, dot, svg, html, mlir, npy, npz };

/// Whether the extension, in either case, is one of `format`.
bool names_format(const std::filesystem::path& path, FileFormat format);

/// Throws Error, which names the file, if other programs would take it for another format than `written`.
/// A name without an extension, or with one that we do not know, suits every format.
void check_extension(const std::filesystem::path& path, FileFormat written);

}  // namespace shapewright

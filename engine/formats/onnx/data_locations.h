// Which data files a model on disk needs, found without loading it.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace shapewright {

/// The locations that the tensors of an ONNX file name. Any file may be asked: reading ends where it stops
/// being ONNX. Weights are skipped, and nothing is mapped, since another program may be writing the file.
std::set<std::string> data_locations(const std::filesystem::path& file);

}  // namespace shapewright

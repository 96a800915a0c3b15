// Arrays in files as NumPy saves them: `.npy`, and `.npz` with or without compression. Every failure is an
// Error that names the file. This is a library of its own, because only its users should load libzip.
#pragma once

#include <filesystem>

#include "engine/formats/numpy/numpy_array.h"

namespace shapewright {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// Row-major and little-endian, whatever the file is. An array of a type that NumPy lacks and saves as raw
/// bytes (`bfloat16`, `int4`) has the element type `unknown`: see `with_element`.
Tensor read_npy(const std::filesystem::path& path);
std::vector<NamedTensor> read_npz(const std::filesystem::path& path);

void write_npy(const std::filesystem::path& path, const Tensor& tensor);
void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> arrays);

}  // namespace shapewright

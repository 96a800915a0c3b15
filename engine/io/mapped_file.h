// The bytes of a file, without a copy.
#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace shapewright {

struct MappedFile {
  std::string_view bytes;
  /// Keeps `bytes` alive.
  std::shared_ptr<const void> owner;
};

/// Maps a regular file, or reads a pipe to its end. Throws Error, which gives the cause but not the path.
/// A Git LFS pointer is such an error.
MappedFile map_file(const std::filesystem::path& path);

/// Throws Error if `bytes` are what Git leaves in place of a large file that was not fetched.
void refuse_lfs_pointer(std::string_view bytes);

}  // namespace shapewright

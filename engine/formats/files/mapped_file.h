// The bytes of a file, in memory.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace shapewright {

struct MappedFile {
  std::string_view bytes;
  /// Keeps `bytes` alive.
  std::shared_ptr<const void> owner;
};

enum class Holding : uint8_t {
  /// Costs no memory of its own, but the bytes change with the file, and reading past a new end is a bus
  /// error. It suits a command, which is over before anyone writes there.
  mapped,
  /// For a library, whose host may write to the file while the bytes are in use.
  copied,
};

/// A regular file, or a pipe up to its end. Throws Error, which gives the cause but not the path.
/// A Git LFS pointer is such an error.
MappedFile map_file(const std::filesystem::path& path, Holding holding = Holding::mapped);

/// Throws Error if `bytes` are what Git leaves in place of a large file that was not fetched.
void refuse_lfs_pointer(std::string_view bytes);

}  // namespace shapewright

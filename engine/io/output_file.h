// A file that is written whole or not at all.
#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>
#include <string_view>

namespace shapewright {

/// Writes to a temporary file, which `commit` renames over the destination, so a failure leaves nothing
/// and loses nothing, and the destination may be a file that is still being read. A symbolic link is
/// followed. A device, a pipe or an open descriptor (`/dev/stdout`) is written to directly.
/// Every failure is an Error that names the file.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// Ends the writing, and reports what went wrong in it, without touching the destination.
  void close();
  void commit();
  /// Before `commit`, gives the bytes a second name beside the destination, which is the caller's to remove.
  /// Nothing where the file system has no hard links.
  std::optional<std::filesystem::path> add_link() const;

  /// Whether the bytes go straight to their reader, so that there is no folder to put another file in.
  bool is_stream() const { return target_.empty(); }

 private:
  int open_descriptor();
  int open_temporary();
  [[noreturn]] void fail(int error) const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // `path_` past its links
  std::filesystem::path temporary_;  // while it exists
  std::FILE* stream_ = nullptr;
};

/// Writes and commits an OutputFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace shapewright

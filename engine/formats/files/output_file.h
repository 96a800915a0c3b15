// A file that is written whole or not at all.
#pragma once

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <string_view>

namespace shapewright {

/// Writes to a file without a name, which `commit` puts in the place of the destination. So a failure or a
/// kill leaves nothing and loses nothing, and the destination may be a file that is still being read.
/// Symbolic links are treated as `written_entry` says. A device, a pipe or an open descriptor (`/dev/stdout`)
/// is written to directly. Every failure is an Error that names the file.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// Has the bytes reach the disk before they get their name, and the name before `commit` returns.
  /// A file that replaces another always does so.
  void make_durable() { is_durable_ = true; }
  bool is_durable() const { return is_durable_; }

  void write(std::string_view bytes);
  /// Ends the writing, and reports what went wrong in it, without touching the destination.
  void close();
  void commit();

  /// Whether the bytes go straight to their reader, so that there is no folder to put another file in.
  bool is_stream() const { return target_.empty(); }

 private:
  int open_descriptor();
  int open_temporary();
  void release();
  [[noreturn]] void fail(int error) const;

  std::filesystem::path path_;
  std::filesystem::path target_;     // the entry that is replaced
  std::filesystem::path temporary_;  // while the new file has such a name
  int nameless_ = -1;                // holds the new file while it has none
  std::FILE* stream_ = nullptr;
  bool is_durable_ = false;
};

/// Writes and commits an OutputFile.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Has a file or a folder reach the disk, where its file system and our permissions allow that.
void sync_to_disk(const std::filesystem::path& path);

/// While it lives, Ctrl-C and other requests to end wait, so that a few renames are not parted. It changes
/// only this thread's mask, and no handler.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  sigset_t before_{};
};

}  // namespace shapewright

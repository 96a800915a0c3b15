#include "engine/formats/files/file_identity.h"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>

#include "solver/expr/words.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;
/// An MD5 sum, less the two digits that name its folder.
constexpr int kShortestHash = 30;

bool is_cache_blob(const fs::path& file) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(folder_of(file), ignored);
  const std::string name = file.filename();
  const auto is_hex = [](unsigned char c, bool /*wanted*/) { return std::isxdigit(c) != 0; };
  return folder.filename() == "blobs" || folder.parent_path().filename() == "blobs" ||
         std::search_n(name.begin(), name.end(), kShortestHash, true, is_hex) != name.end();
}

}  // namespace

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

std::optional<int> named_descriptor(const fs::path& path) {
  const auto number = as_number<int>(path.filename().native());
  std::error_code ignored;
  return number && fs::equivalent(path.parent_path(), "/dev/fd", ignored) ? number : std::nullopt;
}

fs::path past_links(fs::path path) {
  for (int links = 0; links < kMostLinks && !named_descriptor(path); ++links) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  if (a.empty() || b.empty()) return false;
  struct stat first {};
  struct stat second {};
  if (::stat(a.c_str(), &first) == 0 && ::stat(b.c_str(), &second) == 0)
    return first.st_dev == second.st_dev && first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
  const auto full_name = [](const fs::path& path) {
    std::error_code unreadable;  // opening the file will say so
    return fs::weakly_canonical(fs::absolute(past_links(path), unreadable), unreadable) / "";
  };
  const fs::path name = full_name(a);
  return !name.empty() && name == full_name(b);
}

fs::path written_entry(const fs::path& path) {
  const fs::path end = past_links(path);
  std::error_code ignored;
  const bool leaves_folder = !fs::equivalent(folder_of(path), folder_of(end), ignored);
  return leaves_folder && fs::is_regular_file(end, ignored) && is_cache_blob(end) ? path : end;
}

}  // namespace shapewright

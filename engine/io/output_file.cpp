#include "engine/io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <utility>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

constexpr int kMostLinks = 40;
/// From this size on, it pays to tell the system what is coming. That is only advice, and may fail.
constexpr size_t kLargeWrite = size_t{256} << 10;

/// Weights lie in a mapped file, and a write that meets their pages one by one takes twice as long.
void map_in(std::string_view bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % static_cast<size_t>(::getpagesize());
  ::madvise(const_cast<char*>(bytes.data() - lead), lead + bytes.size(), MADV_POPULATE_READ);
}

/// The descriptor of this process that `path` names, as `/dev/fd/1` does.
std::optional<int> named_descriptor(const fs::path& path) {
  const std::string name = path.filename();
  int number = 0;
  const auto [end, status] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (status != std::errc{} || end != name.data() + name.size()) return std::nullopt;
  std::error_code ignored;
  return fs::equivalent(path.parent_path(), "/dev/fd", ignored) ? std::optional(number) : std::nullopt;
}

}  // namespace

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  const int descriptor = open_descriptor();
  if (descriptor < 0) fail(errno);
  stream_ = ::fdopen(descriptor, "wb");
  if (stream_) return;
  const int error = errno;
  ::close(descriptor);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  fail(error);
}

OutputFile::~OutputFile() {
  if (stream_) std::fclose(stream_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

int OutputFile::open_descriptor() {
  if (path_.empty()) fail(ENOENT);
  fs::path target = path_;
  for (int links = 0;; ++links) {
    if (const std::optional<int> descriptor = named_descriptor(target)) return ::dup(*descriptor);
    std::error_code no_link;
    const fs::path next = fs::read_symlink(target, no_link);
    if (no_link) break;
    if (links == kMostLinks) fail(ELOOP);
    target = target.parent_path() / next;
  }
  struct stat old {};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
  // A rename asks only for leave to write the folder, and would replace a file that is read-only.
  if (exists && ::access(target.c_str(), W_OK) != 0) return -1;
  target_ = target;
  const int descriptor = open_temporary();
  if (exists && descriptor >= 0) ::fchmod(descriptor, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  return descriptor;
}

// Not mkstemp, whose mode 0600 could be widened only by reading the umask, which is not thread-safe.
int OutputFile::open_temporary() {
  for (int attempt = 0;; ++attempt) {
    const fs::path name = target_.parent_path() / fmt::format(".shapewright-{}-{}", ::getpid(), attempt);
    const int descriptor = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) temporary_ = name;
    if (descriptor >= 0 || errno != EEXIST) return descriptor;
  }
}

void OutputFile::write(std::string_view bytes) {
  if (bytes.size() >= kLargeWrite) {
    map_in(bytes);
    // A file that replaces another gets no blocks ahead: ext4 would then not flush it before the rename.
    if (!is_stream() && ::access(target_.c_str(), F_OK) != 0)
      ::fallocate(::fileno(stream_), FALLOC_FL_KEEP_SIZE, ::ftello(stream_), std::ssize(bytes));
  }
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail(errno);
}

void OutputFile::close() {
  if (stream_ && std::fclose(std::exchange(stream_, nullptr)) != 0) fail(errno);
}

void OutputFile::commit() {
  close();
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

std::optional<fs::path> OutputFile::add_link() const {
  for (int attempt = 0;; ++attempt) {
    fs::path name = fmt::format("{}.new{}", path_.native(), attempt);
    if (::link(temporary_.c_str(), name.c_str()) == 0) return name;
    if (errno != EEXIST) return std::nullopt;
  }
}

void OutputFile::fail(int error) const {
  throw Error(
      fmt::format("{}: cannot write: {}", printable(path_.native()), std::generic_category().message(error)));
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace shapewright

#include "engine/formats/files/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "engine/formats/files/file_identity.h"
#include "engine/ir/error.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

/// From this size on, it pays to tell the system what is coming. That is only advice, and may fail.
constexpr size_t kLargeWrite = size_t{256} << 10;
constexpr const char* kOwnDescriptors = "/proc/self/fd";

/// Weights lie in a mapped file, and a write that meets their pages one by one takes twice as long.
void map_in(std::string_view bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(bytes.data()) % static_cast<size_t>(::getpagesize());
  ::madvise(const_cast<char*>(bytes.data() - lead), lead + bytes.size(), MADV_POPULATE_READ);
}

bool give_name(int descriptor, const fs::path& name) {
  const std::string link = fmt::format("{}/{}", kOwnDescriptors, descriptor);
  return ::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

/// The hidden name beside `target` that `create` could make, or an empty one and `errno`.
template <class Create>
fs::path hidden_name(const fs::path& target, const Create& create) {
  for (int attempt = 0;; ++attempt) {
    fs::path name = folder_of(target) / fmt::format(".shapewright-{}-{}", ::getpid(), attempt);
    if (create(name)) return name;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  const int descriptor = open_descriptor();
  if (descriptor >= 0) stream_ = ::fdopen(descriptor, "wb");
  if (stream_) return;
  const int error = errno;
  if (descriptor >= 0) ::close(descriptor);
  release();
  fail(error);
}

OutputFile::~OutputFile() { release(); }

void OutputFile::release() {
  if (stream_) std::fclose(std::exchange(stream_, nullptr));
  if (nameless_ >= 0) ::close(std::exchange(nameless_, -1));
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  temporary_.clear();
}

int OutputFile::open_descriptor() {
  if (path_.empty()) fail(ENOENT);
  const fs::path target = written_entry(path_);
  if (const std::optional<int> descriptor = named_descriptor(target))
    return ::fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
  struct stat old {};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return -1;
  if (exists && !S_ISREG(old.st_mode)) return ::open(target.c_str(), O_WRONLY | O_CLOEXEC);
  std::error_code ignored;
  const bool replaces_file = exists && !fs::is_symlink(target, ignored);
  // A rename asks only for leave to write the folder, and would replace a file that is read-only.
  if (replaces_file && ::access(target.c_str(), W_OK) != 0) return -1;
  target_ = target;
  is_durable_ = exists;
  const int descriptor = open_temporary();
  if (replaces_file && descriptor >= 0) ::fchmod(descriptor, old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
  return descriptor;
}

int OutputFile::open_temporary() {
  if (::access(kOwnDescriptors, X_OK) == 0)
    nameless_ = ::open(folder_of(target_).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (nameless_ >= 0) return ::fcntl(nameless_, F_DUPFD_CLOEXEC, 0);
  // NFS and FAT have no files without a name. Not mkstemp, whose mode 0600 could be widened only by reading
  // the umask, which is not thread-safe.
  int descriptor = -1;
  temporary_ = hidden_name(target_, [&](const fs::path& name) {
    descriptor = ::open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return descriptor >= 0;
  });
  return descriptor;
}

void OutputFile::write(std::string_view bytes) {
  if (bytes.size() >= kLargeWrite) {
    map_in(bytes);
    if (!is_stream())
      ::fallocate(::fileno(stream_), FALLOC_FL_KEEP_SIZE, ::ftello(stream_), std::ssize(bytes));
  }
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail(errno);
}

void OutputFile::close() {
  if (!stream_) return;
  if (std::fflush(stream_) != 0) fail(errno);
  // EINVAL is a file system that has no such operation.
  if (is_durable_ && ::fsync(::fileno(stream_)) != 0 && errno != EINVAL) fail(errno);
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail(errno);
}

void OutputFile::commit() {
  close();
  if (is_stream()) return;
  const Uninterrupted uninterrupted;
  // A link cannot take the place of a file, so that needs a name to rename.
  if (nameless_ >= 0 && !give_name(nameless_, target_)) {
    temporary_ = hidden_name(target_, [&](const fs::path& name) { return give_name(nameless_, name); });
    if (temporary_.empty()) fail(errno);
  }
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(errno);
  temporary_.clear();
  release();
  if (is_durable_) sync_to_disk(folder_of(target_));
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

void sync_to_disk(const fs::path& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

Uninterrupted::Uninterrupted() {
  sigset_t held;
  sigemptyset(&held);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&held, number);
  ::pthread_sigmask(SIG_BLOCK, &held, &before_);
}

Uninterrupted::~Uninterrupted() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

}  // namespace shapewright

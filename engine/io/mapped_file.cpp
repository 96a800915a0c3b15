#include "engine/io/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

[[noreturn]] void fail_to_read() { throw Error("cannot read: " + std::generic_category().message(errno)); }

MappedFile read_pipe(std::FILE* stream) {
  auto bytes = std::make_shared<std::string>();
  std::array<char, 1 << 16> chunk;
  while (const size_t count = std::fread(chunk.data(), 1, chunk.size(), stream)) {
    bytes->append(chunk.data(), count);
  }
  if (std::ferror(stream) != 0) fail_to_read();
  return {*bytes, bytes};
}

MappedFile map_or_read(const std::filesystem::path& path) {
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(path.c_str(), "rbe"), close);
  struct stat status {};
  if (!stream || ::fstat(::fileno(stream.get()), &status) != 0) fail_to_read();
  if (S_ISDIR(status.st_mode)) throw Error("this is a directory, not a file");
  if (S_ISFIFO(status.st_mode)) return read_pipe(stream.get());
  if (!S_ISREG(status.st_mode)) throw Error("this is a device, not a file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, ::fileno(stream.get()), 0);
  if (start == MAP_FAILED) fail_to_read();  // NOLINT(performance-no-int-to-ptr)
  return {{static_cast<const char*>(start), size},
          std::shared_ptr<void>(start, [size](void* mapping) { ::munmap(mapping, size); })};
}

}  // namespace

MappedFile map_file(const std::filesystem::path& path) {
  MappedFile file = map_or_read(path);
  refuse_lfs_pointer(file.bytes);
  return file;
}

void refuse_lfs_pointer(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) {
    throw Error("this is a Git LFS pointer, not the file it stands for; fetch that with 'git lfs pull'");
  }
}

}  // namespace shapewright

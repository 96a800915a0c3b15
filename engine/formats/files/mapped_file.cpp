#include "engine/formats/files/mapped_file.h"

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

/// Of `descriptor`, or with -1 of fresh pages.
std::shared_ptr<char> map_pages(size_t size, int descriptor) {
  void* start = descriptor < 0
                    ? ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                    : ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    if (errno == ENOMEM) throw std::bad_alloc();
    fail_to_read();
  }
  return {static_cast<char*>(start), [size](char* mapping) { ::munmap(mapping, size); }};
}

/// On pages of its own, so that weights are aligned as they are in the file.
std::shared_ptr<char> copy_pages(size_t size, std::FILE* stream) {
  std::shared_ptr<char> pages = map_pages(size, -1);
  ::madvise(pages.get(), size, MADV_HUGEPAGE);  // only advice, so failing is harmless
  if (std::fread(pages.get(), 1, size, stream) == size) return pages;
  if (std::ferror(stream) != 0) fail_to_read();
  throw Error("the file became shorter while it was read");
}

MappedFile map_or_read(const std::filesystem::path& path, Holding holding) {
  const auto close = [](std::FILE* open) { std::fclose(open); };
  const std::unique_ptr<std::FILE, decltype(close)> stream(std::fopen(path.c_str(), "rbe"), close);
  struct stat status {};
  if (!stream || ::fstat(::fileno(stream.get()), &status) != 0) fail_to_read();
  if (S_ISDIR(status.st_mode)) throw Error("this is a directory, not a file");
  if (S_ISFIFO(status.st_mode)) return read_pipe(stream.get());
  if (!S_ISREG(status.st_mode)) throw Error("this is a device, not a file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  const std::shared_ptr<char> pages =
      holding == Holding::copied ? copy_pages(size, stream.get()) : map_pages(size, ::fileno(stream.get()));
  return {{pages.get(), size}, pages};
}

}  // namespace

MappedFile map_file(const std::filesystem::path& path, Holding holding) {
  MappedFile file = map_or_read(path, holding);
  refuse_lfs_pointer(file.bytes);
  return file;
}

void refuse_lfs_pointer(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) {
    throw Error("this is a Git LFS pointer, not the file it stands for; fetch that with 'git lfs pull'");
  }
}

}  // namespace shapewright

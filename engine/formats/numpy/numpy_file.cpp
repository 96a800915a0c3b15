#include "engine/formats/numpy/numpy_file.h"

#include <fmt/core.h>
#include <zip.h>

#include <array>
#include <deque>

#include "engine/formats/files/output_file.h"
#include "engine/formats/onnx/wire.h"
#include "engine/ir/error.h"

namespace shapewright {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;

constexpr std::string_view kSuffix = ".npy";

/// Calls `work`, and puts `place` before the message of an Error.
template <class Work>
auto within(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", printable(place), error.what()));
  }
}

Source source_over(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  const std::string cause = archive ? "" : zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) throw Error("it is not a whole .npz archive: " + cause);
  zip_source_keep(source.get());  // the archive has taken the one reference
  return archive;
}

MappedFile read_entry(zip_t* archive, const zip_stat_t& entry) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, entry.index, 0),
                                                                zip_fclose);
  if (!file) throw Error(zip_strerror(archive));
  // Asking for a byte more than the entry has takes libzip to its end, where it checks the checksum.
  const std::shared_ptr<char[]> bytes(entry.size < PTRDIFF_MAX ? new (std::nothrow) char[entry.size + 1]
                                                               : nullptr);
  if (!bytes) throw Error(fmt::format("there is no memory for its {} bytes", entry.size));
  size_t size = 0;
  while (const zip_int64_t read = zip_fread(file.get(), bytes.get() + size, entry.size + 1 - size)) {
    if (read < 0) throw Error(zip_file_strerror(file.get()));
    size += static_cast<size_t>(read);
  }
  if (size != entry.size) throw Error("its size is not the one that the archive lists");
  return {{bytes.get(), size}, bytes};
}

/// `array` must live until the archive is closed.
void add_entry(zip_t* archive, const std::string& name, EncodedArray& array) {
  auto* header = reinterpret_cast<zip_uint8_t*>(array.header.data());
  auto* elements = reinterpret_cast<zip_uint8_t*>(const_cast<std::byte*>(array.elements.bytes.data()));
  const std::array<zip_buffer_fragment_t, 2> parts{
      {{header, array.header.size()}, {elements, array.elements.bytes.size()}}};
  zip_source_t* source = zip_source_buffer_fragment(archive, parts.data(), parts[1].length == 0 ? 1 : 2, 0);
  const zip_int64_t index =
      source ? zip_file_add(archive, (name + std::string(kSuffix)).c_str(), source, 0) : -1;
  if (index < 0) zip_source_free(source);
  constexpr zip_uint16_t kFirstDosDate = 33;  // a fixed date, so the same arrays make the same file
  if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) != 0) {
    throw Error(zip_strerror(archive));
  }
}

Source make_archive(std::span<const NamedTensor> arrays) {
  Source source = source_over({});
  Archive archive = open_archive(source, ZIP_TRUNCATE);
  std::deque<EncodedArray> encoded;
  for (const NamedTensor& array : arrays) {
    within("'" + array.name + "'",
           [&] { add_entry(archive.get(), array.name, encoded.emplace_back(encode_npy(array.tensor))); });
  }
  if (zip_close(archive.get()) != 0) throw Error(zip_strerror(archive.get()));
  std::ignore = archive.release();  // closing has freed it
  return source;
}

}  // namespace

Tensor read_npy(const std::filesystem::path& path) {
  return within(path.string(), [&] { return decode_npy(map_file(path)); });
}

std::vector<NamedTensor> read_npz(const std::filesystem::path& path) {
  return within(path.string(), [&] {
    const MappedFile file = map_file(path);
    if (!file.bytes.starts_with("PK")) throw Error("it is not a .npz archive");
    const Source source = source_over(file.bytes);
    const Archive archive = open_archive(source, ZIP_RDONLY);
    std::vector<NamedTensor> arrays;
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
      zip_stat_t entry;
      if (zip_stat_index(archive.get(), index, 0, &entry) != 0) throw Error(zip_strerror(archive.get()));
      std::string name = entry.name;
      Tensor tensor = within(name, [&] { return decode_npy(read_entry(archive.get(), entry)); });
      if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
      arrays.push_back({std::move(name), std::move(tensor)});
    }
    return arrays;
  });
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const EncodedArray array = within(path.string(), [&] { return encode_npy(tensor); });
  OutputFile file(path);
  file.write(array.header);
  file.write(as_chars(array.elements.bytes));
  file.commit();
}

void write_npz(const std::filesystem::path& path, std::span<const NamedTensor> arrays) {
  // libzip removes an archive without entries; NumPy writes the end record alone.
  if (arrays.empty()) return write_file(path, "PK\5\6" + std::string(18, '\0'));
  const Source source = within(path.string(), [&] { return make_archive(arrays); });
  OutputFile file(path);
  std::string chunk(size_t{1} << 20, '\0');
  zip_int64_t read = zip_source_open(source.get());
  while (read >= 0 && (read = zip_source_read(source.get(), chunk.data(), chunk.size())) > 0)
    file.write({chunk.data(), static_cast<size_t>(read)});
  if (read < 0)
    throw Error(
        fmt::format("{}: {}", printable(path.string()), zip_error_strerror(zip_source_error(source.get()))));
  file.commit();
}

}  // namespace shapewright

#include "engine/formats/onnx/external_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

namespace fs = std::filesystem;

/// ONNX Runtime reads operands such as Slice's bounds while it infers shapes, and only from the model itself.
constexpr size_t kSmallestExternal = 1024;
/// A large tensor starts on a page, so that a runtime can map it.
constexpr uint64_t kPage = 4096;
constexpr uint64_t kCacheLine = 64;

struct AbsentFile : Error {
  using Error::Error;
};

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

/// In a download cache, the model and its data are both links to blobs. Those lie in one folder, or in
/// Hugging Face's store for all repositories, `CACHE/blobs/XX/HASH`, which has a marker file.
bool is_in_cache_of(const fs::path& real_model, const fs::path& file) {
  const fs::path store = file.parent_path().parent_path();
  std::error_code ignored;
  return lies_in(file, real_model.parent_path()) ||
         (lies_in(real_model, store.parent_path()) &&
          fs::exists(store / ".huggingface-shared-blobs", ignored));
}

}  // namespace

MappedFile DataReader::open(const std::string& location) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string::npos) throw Error("this is no file name");
  if (relative.is_absolute() || *relative.begin() == "..") throw Error("it lies outside the model's folder");
  if (model_file_.empty())
    throw AbsentFile(
        "a model in memory has no folder for it; load the model by its path, or give data_folder");
  std::error_code error;
  const fs::path folder = fs::absolute(model_file_, error).parent_path();
  const fs::path file = fs::canonical(folder / relative, error);
  if (error) {
    const std::string cause = fmt::format("cannot read: {}; it belongs beside the model", error.message());
    if (error != std::errc::no_such_file_or_directory) throw Error(cause);
    if (std::ranges::count(files_, (folder / relative).native()) == 0) files_.push_back(folder / relative);
    throw AbsentFile(cause);
  }
  const fs::path real_folder = fs::canonical(folder, error);
  const fs::path real_model = fs::canonical(model_file_, error);
  const bool is_allowed = lies_in(file, real_folder) ||
                          (!error && model_file_.has_filename() && is_in_cache_of(real_model, file));
  if (real_folder.empty() || !is_allowed) throw Error("it is a link that leads outside the model's folder");
  if (!fs::is_regular_file(file, error)) throw Error("it is not a regular file");
  MappedFile mapped = map_file(file, holding_);
  files_.push_back(file);
  size_ += mapped.bytes.size();
  return mapped;
}

MappedFile DataReader::read(const DataRange& range, bool may_be_absent) try {
  auto found = mapped_.find(range.location);
  if (found == mapped_.end()) found = mapped_.emplace(range.location, open(range.location)).first;
  const MappedFile& file = found->second;
  const size_t size = file.bytes.size();
  if (range.offset > size || range.length.value_or(0) > size - range.offset) {
    throw Error(fmt::format("it has {} bytes, too few for {} at offset {}; it may be truncated", size,
                            range.length.value_or(0), range.offset));
  }
  return {file.bytes.substr(range.offset, range.length.value_or(size)), file.owner};
} catch (const Error& error) {
  const std::string message = fmt::format("external data '{}': {}", printable(range.location), error.what());
  if (!may_be_absent || !dynamic_cast<const AbsentFile*>(&error)) throw Error(message);
  if (absence_.empty()) absence_ = message;
  return {};
}

std::optional<DataRange> DataWriter::place(std::string_view bytes, bool was_external) {
  if (bytes.size() < kSmallestExternal || !(was_external || takes_all_)) return std::nullopt;
  const uint64_t alignment = bytes.size() >= 16 * kPage ? kPage : kCacheLine;
  const uint64_t offset = (size_ + alignment - 1) / alignment * alignment;
  placed_.emplace_back(offset, bytes);
  size_ = offset + bytes.size();
  return DataRange{location_, offset, bytes.size()};
}

void DataWriter::write(OutputFile& file) const {
  uint64_t written = 0;
  for (const auto& [offset, bytes] : placed_) {
    file.write(std::string(offset - written, '\0'));
    file.write(bytes);
    written = offset + bytes.size();
  }
}

bool DataWriter::is_in(const fs::path& file) const {
  std::error_code ignored;
  if (fs::file_size(file, ignored) != size_) return false;
  std::ifstream stream(file, std::ios::binary);
  std::string chunk(size_t{256} << 10, '\0');
  const auto comes_next = [&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += chunk.size()) {
      const std::string_view part = bytes.substr(at, chunk.size());
      if (!stream.read(chunk.data(), std::ssize(part)) || !chunk.starts_with(part)) return false;
    }
    return true;
  };
  uint64_t compared = 0;
  for (const auto& [offset, bytes] : placed_) {
    if (!comes_next(std::string(offset - compared, '\0')) || !comes_next(bytes)) return false;
    compared = offset + bytes.size();
  }
  return true;
}

}  // namespace shapewright

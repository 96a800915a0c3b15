#include "engine/formats/tflite/flat_table.h"

#include <flatbuffers/table.h>

#include <algorithm>
#include <cstring>

#include "shapewright/error.h"

namespace shapewright::convert {
namespace {

using flatbuffers::uoffset_t;

flatbuffers::voffset_t field(int slot) { return static_cast<flatbuffers::voffset_t>(4 + 2 * slot); }
const flatbuffers::Table& as_table(const uint8_t* data) {
  return *reinterpret_cast<const flatbuffers::Table*>(data);
}

}  // namespace

struct FlatTable::File {
  // The weights of a model over 2 GiB lie after its FlatBuffer.
  explicit File(std::string_view bytes)
      : start(reinterpret_cast<const uint8_t*>(bytes.data())),
        size(bytes.size()),
        verifier(start, std::min<size_t>(size, FLATBUFFERS_MAX_BUFFER_SIZE - 1), 64, UINT32_MAX) {}

  void check(bool holds, const uint8_t* place) const {
    if (holds) return;
    throw sw::Error("the file is truncated or damaged: what starts at byte " + std::to_string(place - start) +
                    " does not fit in its " + std::to_string(size) + " bytes");
  }
  const uint8_t* follow(const uint8_t* place) const {
    const uoffset_t offset = verifier.VerifyOffset(static_cast<size_t>(place - start));
    check(offset != 0, place);
    return place + offset;
  }
  /// Tables may share a vector, so a small file could otherwise ask for any amount of memory.
  void spend(size_t bytes) {
    copied += bytes;
    if (copied > 16 * size) throw sw::Error("the file is damaged: its tables overlap");
  }

  const uint8_t* start;
  size_t size;
  flatbuffers::Verifier verifier;
  size_t copied = 0;
};

FlatTable::FlatTable(std::shared_ptr<File> file, const uint8_t* data) : file_(std::move(file)), data_(data) {
  if (data) file_->check(file_->verifier.VerifyTableStart(data) && file_->verifier.EndTable(), data);
}

FlatTable FlatTable::root(std::string_view bytes) {
  const auto file = std::make_shared<File>(bytes);
  return {file, file->follow(file->start)};
}

template <class Number>
Number FlatTable::number(int slot, Number fallback) const {
  if (!data_) return fallback;
  file_->check(as_table(data_).VerifyField<Number>(file_->verifier, field(slot), sizeof(Number)), data_);
  return as_table(data_).GetField<Number>(field(slot), fallback);
}

int64_t FlatTable::int8(int slot, int8_t fallback) const { return number(slot, fallback); }
int64_t FlatTable::int32(int slot, int32_t fallback) const { return number(slot, fallback); }
int64_t FlatTable::int64(int slot) const { return number<int64_t>(slot, 0); }
float FlatTable::real(int slot) const { return number<float>(slot, 0); }

const uint8_t* FlatTable::target(int slot) const {
  const auto offset = data_ ? as_table(data_).GetOptionalFieldOffset(field(slot)) : 0;
  return offset == 0 ? nullptr : file_->follow(data_ + offset);
}

std::string_view FlatTable::elements(int slot, size_t width) const {
  const uint8_t* vector = target(slot);
  if (!vector) return {};
  file_->check(file_->verifier.VerifyVectorOrString(vector, width), vector);
  return {reinterpret_cast<const char*>(vector + sizeof(uoffset_t)),
          width * flatbuffers::ReadScalar<uoffset_t>(vector)};
}

template <class Number>
std::vector<Number> FlatTable::numbers(int slot) const {
  const std::string_view stored = elements(slot, sizeof(Number));
  if (!stored.empty()) file_->spend(stored.size());
  std::vector<Number> values(stored.size() / sizeof(Number));
  if (!values.empty()) std::memcpy(values.data(), stored.data(), stored.size());
  return values;
}

std::string_view FlatTable::bytes(int slot) const { return elements(slot, 1); }
std::vector<int64_t> FlatTable::int64s(int slot) const { return numbers<int64_t>(slot); }
std::vector<float> FlatTable::reals(int slot) const { return numbers<float>(slot); }

std::string FlatTable::text(int slot) const {
  const std::vector<char> letters = numbers<char>(slot);
  return {letters.begin(), letters.end()};
}

std::optional<std::vector<int64_t>> FlatTable::int32s(int slot) const {
  if (!target(slot)) return std::nullopt;
  const std::vector<int32_t> values = numbers<int32_t>(slot);
  return std::vector<int64_t>(values.begin(), values.end());
}

FlatTable FlatTable::table(int slot) const { return {file_, target(slot)}; }

std::vector<FlatTable> FlatTable::tables(int slot) const {
  const std::string_view offsets = elements(slot, sizeof(uoffset_t));
  std::vector<FlatTable> found;
  for (size_t at = 0; at < offsets.size(); at += sizeof(uoffset_t))
    found.push_back({file_, file_->follow(reinterpret_cast<const uint8_t*>(offsets.data() + at))});
  return found;
}

}  // namespace shapewright::convert

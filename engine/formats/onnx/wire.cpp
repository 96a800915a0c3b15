#include "engine/formats/onnx/wire.h"

#include <array>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace shapewright {
namespace {

using WireType = protozero::pbf_wire_type;

bool is(uint32_t wire_type, WireType expected) { return wire_type == static_cast<uint32_t>(expected); }

/// A tag and a number. pbf_writer would make room in the string anew for each field.
void append_head(std::string& buffer, uint32_t number, WireType type, uint64_t value) {
  protozero::add_varint_to_buffer(&buffer, number << 3 | static_cast<uint32_t>(type));
  protozero::add_varint_to_buffer(&buffer, value);
}

}  // namespace

void FieldReader::read_field() {
  protozero::pbf_reader reader(rest_.data(), rest_.size());
  try {
    reader.next();
    number_ = reader.tag();
    wire_type_ = static_cast<uint32_t>(reader.wire_type());
    if (is(wire_type_, WireType::varint)) {
      integer_ = reader.get_int64();
    } else if (is(wire_type_, WireType::length_delimited)) {
      const protozero::data_view view = reader.get_view();
      payload_ = {view.data(), view.size()};
    } else {
      const char* start = reader.data().data();
      reader.skip();
      payload_ = {start, reader.data().data()};
    }
  } catch (const protozero::end_of_buffer_exception&) {
    throw WireError(rest_.data(), true);
  } catch (const protozero::exception&) {
    throw WireError(rest_.data(), false);
  }
  whole_ = rest_.substr(0, rest_.size() - reader.length());
  rest_.remove_prefix(whole_.size());
}

void FieldReader::expect(bool holds) const {
  if (!holds) throw WireError(whole_.data(), false);
}

int64_t FieldReader::integer() const {
  expect(is(wire_type_, WireType::varint));
  return integer_;
}

float FieldReader::real() const {
  expect(is(wire_type_, WireType::fixed32));
  float value = 0;
  std::memcpy(&value, payload_.data(), sizeof(value));
  return value;
}

std::string_view FieldReader::bytes() const {
  expect(is(wire_type_, WireType::length_delimited));
  return payload_;
}

void FieldReader::append_integers(std::vector<int64_t>& values) const {
  constexpr size_t kUsualRank = 4;
  values.reserve(kUsualRank);
  if (is(wire_type_, WireType::varint)) return values.push_back(integer_);
  const char* cursor = bytes().data();
  const char* end = cursor + payload_.size();
  try {
    while (cursor != end) values.push_back(static_cast<int64_t>(protozero::decode_varint(&cursor, end)));
  } catch (const protozero::exception&) {
    expect(false);
  }
}

std::string_view FieldReader::fixed(size_t width) const {
  if (is(wire_type_, width == sizeof(float) ? WireType::fixed32 : WireType::fixed64)) return payload_;
  expect(bytes().size() % width == 0);
  return payload_;
}

std::vector<std::string_view> fields_of(std::string_view message, uint32_t number) {
  std::vector<std::string_view> found;
  for (FieldReader field(message); field.next();) {
    if (field.number() == number) found.push_back(field.bytes());
  }
  return found;
}

void MessageWriter::integer(uint32_t number, int64_t value) {
  append_head(buffer_, number, WireType::varint, static_cast<uint64_t>(value));
}

void MessageWriter::real(uint32_t number, float value) {
  protozero::pbf_writer(buffer_).add_float(number, value);
}

void MessageWriter::bytes(uint32_t number, std::string_view value) {
  append_head(buffer_, number, WireType::length_delimited, value.size());
  buffer_ += value;
}

void MessageWriter::bytes_unless_empty(uint32_t number, std::string_view value) {
  if (!value.empty()) bytes(number, value);
}

void MessageWriter::borrowed_bytes(uint32_t number, std::string_view value) {
  constexpr size_t kWorthBorrowing = 1024;
  if (value.size() < kWorthBorrowing) return bytes(number, value);
  message(number, [&] {
    borrowed_.push_back({buffer_.size(), value});
    borrowed_size_ += value.size();
  });
}

// Most messages are short, so one byte is set aside for the length, and a longer body is moved up.
MessageWriter::Mark MessageWriter::open(uint32_t number) {
  append_head(buffer_, number, WireType::length_delimited, 0);
  return {buffer_.size(), size(), borrowed_.size()};
}

void MessageWriter::close(Mark mark) {
  std::array<char, protozero::max_varint_length> length;
  const auto width = static_cast<size_t>(protozero::add_varint_to_buffer(length.data(), size() - mark.size));
  buffer_[mark.offset - 1] = length[0];
  if (width == 1) return;
  buffer_.insert(mark.offset, length.data() + 1, width - 1);
  for (Borrowed& entry : std::span(borrowed_).subspan(mark.borrowed)) entry.offset += width - 1;
}

std::vector<std::string_view> MessageWriter::pieces() const {
  const std::string_view own = buffer_;
  std::vector<std::string_view> all;
  size_t done = 0;
  for (const Borrowed& entry : borrowed_) {
    all.push_back(own.substr(done, entry.offset - done));
    all.push_back(entry.bytes);
    done = entry.offset;
  }
  all.push_back(own.substr(done));
  return all;
}

std::string MessageWriter::joined() const {
  std::string all;
  all.reserve(size());
  for (const std::string_view piece : pieces()) all += piece;
  return all;
}

}  // namespace shapewright

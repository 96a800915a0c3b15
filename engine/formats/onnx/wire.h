// Protobuf's wire format, over protozero: a reader that checks wire types and can keep a field as it is,
// and a writer that refers to large payloads instead of copying them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/ir/error.h"

namespace shapewright {

/// The bytes are no protobuf message of the expected kind.
struct WireError : Error {
  WireError(const char* place, bool past_end)
      : Error("the file is damaged"), field(place), runs_past_end(past_end) {}
  const char* field;  // where the bad field starts
  bool runs_past_end;
};

/// Walks the fields of one message. All of it throws WireError.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    read_field();
    return true;
  }
  uint32_t number() const { return number_; }

  int64_t integer() const;
  float real() const;
  /// A string, or a nested message.
  std::string_view bytes() const;
  /// Appends this part of a repeated field of varints, packed or not.
  void append_integers(std::vector<int64_t>& values) const;
  /// The bytes of this part of a repeated field of numbers `width` bytes wide, packed or not.
  std::string_view fixed(size_t width) const;
  /// The field with its tag, for one that passes through.
  std::string_view whole() const { return whole_; }

 private:
  void read_field();
  void expect(bool holds) const;

  std::string_view rest_;
  std::string_view whole_;
  std::string_view payload_;
  int64_t integer_ = 0;
  uint32_t number_ = 0;
  uint32_t wire_type_ = 0;
};

/// The strings or messages in the fields of that number.
std::vector<std::string_view> fields_of(std::string_view message, uint32_t number);

class MessageWriter {
 public:
  void integer(uint32_t number, int64_t value);
  void real(uint32_t number, float value);
  void bytes(uint32_t number, std::string_view value);
  void bytes_unless_empty(uint32_t number, std::string_view value);
  /// As `bytes`, for a value that outlives the writer.
  void borrowed_bytes(uint32_t number, std::string_view value);
  /// Fields that are already encoded.
  void fields(std::string_view encoded) { buffer_ += encoded; }

  /// A nested message, with the fields that `fill` writes.
  template <class Fill>
  void message(uint32_t number, const Fill& fill) {
    const Mark mark = open(number);
    fill();
    close(mark);
  }

  size_t size() const { return buffer_.size() + borrowed_size_; }
  /// The message, in order.
  std::vector<std::string_view> pieces() const;
  std::string joined() const;

 private:
  struct Mark {
    size_t offset;  // of the body in `buffer_`
    size_t size;
    size_t borrowed;
  };
  struct Borrowed {
    size_t offset;  // where in `buffer_` the bytes belong
    std::string_view bytes;
  };
  Mark open(uint32_t number);
  void close(Mark mark);

  std::string buffer_;
  std::vector<Borrowed> borrowed_;
  size_t borrowed_size_ = 0;
};

inline std::string_view as_chars(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace shapewright

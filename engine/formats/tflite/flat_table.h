// Reads the tables of a FlatBuffer by slot. Each access passes FlatBuffers' Verifier first, and throws
// sw::Error if it would leave the file.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace shapewright::convert {

/// A table that is absent has every field at its default.
class FlatTable {
 public:
  FlatTable() = default;
  static FlatTable root(std::string_view bytes);

  explicit operator bool() const { return data_ != nullptr; }

  int64_t int8(int slot, int8_t fallback = 0) const;
  int64_t int32(int slot, int32_t fallback = 0) const;
  int64_t int64(int slot) const;
  float real(int slot) const;

  std::string text(int slot) const;
  /// The elements of a vector of bytes, in place.
  std::string_view bytes(int slot) const;
  std::string_view elements(int slot, size_t width) const;
  std::optional<std::vector<int64_t>> int32s(int slot) const;
  std::vector<int64_t> int64s(int slot) const;
  std::vector<float> reals(int slot) const;

  FlatTable table(int slot) const;
  std::vector<FlatTable> tables(int slot) const;

 private:
  struct File;
  FlatTable(std::shared_ptr<File> file, const uint8_t* data);

  template <class Number>
  Number number(int slot, Number fallback) const;
  template <class Number>
  std::vector<Number> numbers(int slot) const;
  const uint8_t* target(int slot) const;

  std::shared_ptr<File> file_;
  const uint8_t* data_ = nullptr;
};

}  // namespace shapewright::convert

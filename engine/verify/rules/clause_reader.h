// The lines of a rule file or a target profile: a header with the version, and then one clause on each line.
#pragma once

#include <functional>
#include <string>

#include "solver/expr/words.h"

namespace shapewright {

/// Splits off the first word.
std::pair<std::string_view, std::string_view> first_word(std::string_view text);

class ClauseReader {
 protected:
  /// The header is `shapewright KIND VERSION`. `noun` is what an error calls such a file.
  ClauseReader(std::string file, const char* kind, const char* noun, int64_t newest)
      : file_(std::move(file)), kind_(kind), noun_(noun), newest_(newest) {}

  /// Calls `clause` with the keyword and the rest of each line after the header. Throws Error.
  void read(std::string_view text, const std::function<void(std::string_view, std::string_view)>& clause);
  /// Throws Error with the file, the line and the column of `at`, which is a part of the current line.
  [[noreturn]] void fail(std::string_view at, const std::string& message) const;
  /// "rules/slice.rules:5"
  std::string place() const { return file_ + ":" + std::to_string(number_); }
  size_t line_number() const { return number_; }
  int64_t version() const { return version_; }

 private:
  void header(std::string_view keyword, std::string_view rest);
  std::string how_it_starts() const;

  std::string file_;
  const char* kind_;
  const char* noun_;
  int64_t newest_;
  std::string_view line_;
  size_t number_ = 0;
  int64_t version_ = 0;
};

}  // namespace shapewright

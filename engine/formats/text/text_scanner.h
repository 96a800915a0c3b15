// The tokens of the text form: how they are read, and how they are spelled so that they read back.
#pragma once

#include <deque>

#include "engine/formats/binder.h"

namespace shapewright {

/// A cursor in the text. White space, `;` and comments before a token are skipped. Throws PlacedError.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  /// Of the next token.
  size_t offset();
  void rewind(size_t offset) { cursor_ = offset; }
  bool at_end() { return offset() == text_.size(); }
  /// The first character of the next token, or 0 at the end.
  char peek();
  bool accept(char symbol);
  void expect(char symbol);

  /// The next token if it is a word, and otherwise nothing.
  std::string_view peek_word();
  bool accept_word(std::string_view word);
  /// A word that is no keyword, or a string. The view lives as long as the scanner.
  std::string_view name(std::string_view what);
  std::string string();
  /// The bytes of `~"..."`, if that is next.
  std::string unparsed();
  bool at_number();
  /// The text of a number, of `true` or of `false`.
  std::string_view number();
  int64_t integer();
  /// A dimension that is not quoted: all up to the comma or bracket that ends it.
  std::string bare_dim();

  /// Calls `item` for each entry of a list with commas, and takes the `close` that ends it.
  template <class Item>
  void list(char close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!accept(',') && peek() != close) fail_expecting(std::string("',' or '") + close + "'");
    }
  }

  [[noreturn]] void fail(const std::string& message) { throw PlacedError(message, offset()); }
  [[noreturn]] void fail_expecting(std::string_view what);
  /// `line 3, column 14`
  std::string describe(size_t offset) const;

 private:
  char escape();

  std::string_view text_;
  size_t cursor_ = 0;
  std::deque<std::string> quoted_names_;
};

std::string quote(std::string_view text);
/// Bare if `Scanner::name` reads it so, and otherwise quoted.
std::string spell_name(std::string_view name);
/// Bare if `Scanner::bare_dim` reads it so and it is neither a number nor `?`, and otherwise quoted.
std::string spell_dim(std::string_view name);
/// ` ~"..."`, or nothing if there are no bytes.
std::string spell_unparsed(std::string_view bytes);

}  // namespace shapewright

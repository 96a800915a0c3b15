#include "engine/formats/text/text_scanner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "solver/expr/words.h"

namespace shapewright {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::array<std::string_view, 11> kKeywords{"_",     "as",     "false",  "graph", "inf", "nan",
                                                     "opset", "return", "sparse", "true",  "type"};

bool is_keyword(std::string_view word) { return std::ranges::find(kKeywords, word) != kKeywords.end(); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_plain(char c) { return c >= ' ' && c <= '~'; }

/// Words take in what exporters put in names: `/attn/Add_output_0`, `layer.0.weight`, `onnx::Slice_7`.
std::string_view leading_word(std::string_view text) {
  size_t end = 0;
  while (end < text.size()) {
    const char c = text[end];
    if (is_letter(c) || c == '/' || (end > 0 && (is_digit(c) || c == '.'))) {
      ++end;
    } else if (end > 0 && text.substr(end).starts_with("::")) {
      end += 2;
    } else {
      break;
    }
  }
  return text.substr(0, end);
}

/// Empty if the parentheses or quotes do not match. A string in it is the argument of `dim("...")`.
std::string_view leading_dim(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  size_t end = 0;
  for (; end < text.size() && !is_line_end(text[end]); ++end) {
    const char c = text[end];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++end;
      continue;
    }
    if (std::string_view("[]{}#~").find(c) != std::string_view::npos || (c == ',' && depth == 0)) break;
    if (c == '(') ++depth;
    if (c == ')' && --depth < 0) break;
  }
  if (depth != 0 || in_string) return {};
  const std::string_view dim = text.substr(0, end);
  return dim.substr(0, dim.find_last_not_of(" \t") + 1);
}

std::string escaped(std::string_view bytes) {
  std::string literal = "\"";
  for (const char c : bytes) {
    if (c == '"' || c == '\\') {
      literal += {'\\', c};
    } else if (c == '\n') {
      literal += "\\n";
    } else if (is_plain(c)) {
      literal += c;
    } else {
      literal += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return literal + '"';
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(text) {
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
}

size_t Scanner::offset() {
  for (bool in_comment = false; cursor_ < text_.size(); ++cursor_) {
    const char c = text_[cursor_];
    in_comment = (in_comment || c == '#') && !is_line_end(c);
    if (!in_comment && !is_line_end(c) && c != ' ' && c != '\t' && c != ';') break;
  }
  return cursor_;
}

char Scanner::peek() { return at_end() ? '\0' : text_[cursor_]; }

bool Scanner::accept(char symbol) {
  if (peek() != symbol) return false;
  ++cursor_;
  return true;
}

void Scanner::expect(char symbol) {
  if (!accept(symbol)) fail_expecting(fmt::format("'{}'", symbol));
}

std::string_view Scanner::peek_word() { return leading_word(text_.substr(offset())); }

bool Scanner::accept_word(std::string_view word) {
  if (peek_word() != word) return false;
  cursor_ += word.size();
  return true;
}

std::string_view Scanner::name(std::string_view what) {
  if (peek() == '"') return quoted_names_.emplace_back(string());
  const std::string_view word = peek_word();
  if (word.empty()) fail_expecting(what);
  if (is_keyword(word)) fail(fmt::format("expected {}, but found the keyword '{}'", what, word));
  cursor_ += word.size();
  return word;
}

std::string Scanner::string() {
  const size_t start = offset();
  if (!accept('"')) fail_expecting("a string in double quotes");
  std::string value;
  while (cursor_ < text_.size() && !is_line_end(text_[cursor_])) {
    const char c = text_[cursor_++];
    if (c == '"') return value;
    value += c == '\\' ? escape() : c;
  }
  throw PlacedError("this string is not closed on its line", start);
}

char Scanner::escape() {
  const std::string_view rest = text_.substr(cursor_, 3);
  const size_t simple = rest.empty() ? std::string_view::npos : std::string_view("\"\\nrt").find(rest[0]);
  if (simple != std::string_view::npos) {
    ++cursor_;
    return "\"\\\n\r\t"[simple];
  }
  uint8_t byte = 0;
  if (rest.size() < 3 || rest[0] != 'x' ||
      std::from_chars(&rest[1], rest.end(), byte, 16).ptr != rest.end()) {
    throw PlacedError(R"(the escapes in a string are \", \\, \n, \r, \t and \xHH)", cursor_ - 1);
  }
  cursor_ += 3;
  return static_cast<char>(byte);
}

std::string Scanner::unparsed() { return accept('~') ? string() : ""; }

bool Scanner::at_number() {
  const std::string_view word = peek_word();
  const char c = peek();
  return is_digit(c) || c == '-' || c == '.' || word == "inf" || word == "nan" || word == "true" ||
         word == "false";
}

std::string_view Scanner::number() {
  if (!at_number()) fail_expecting("a number");
  const size_t start = cursor_;
  for (++cursor_; cursor_ < text_.size(); ++cursor_) {
    const char c = text_[cursor_];
    const bool in_exponent = (c == '-' || c == '+') && (text_[cursor_ - 1] | ' ') == 'e';
    if (!is_digit(c) && !is_letter(c) && c != '.' && !in_exponent) break;
  }
  return text_.substr(start, cursor_ - start);
}

int64_t Scanner::integer() {
  const size_t start = offset();
  if (const std::optional<int64_t> value = as_number(at_number() ? number() : "")) return *value;
  rewind(start);
  fail_expecting("an integer of 64 bits");
}

std::string Scanner::bare_dim() {
  std::string dim(leading_dim(text_.substr(offset())));
  if (dim.empty()) fail_expecting("a dimension, with its parentheses closed");
  cursor_ += dim.size();
  std::ranges::replace(dim, '\t', ' ');
  return dim;
}

void Scanner::fail_expecting(std::string_view what) {
  if (at_end()) fail(fmt::format("expected {}, but the text ends", what));
  constexpr size_t kMostShown = 24;
  const std::string_view rest = text_.substr(cursor_, kMostShown);
  const std::string_view token = rest.substr(0, rest.find_first_of(" \t\r\n,()[]{}", 1));
  fail(fmt::format("expected {}, but found '{}'", what, printable(token)));
}

std::string Scanner::describe(size_t offset) const {
  size_t line = 1;
  size_t column = 1;
  for (size_t index = 0; index < offset; ++index) {
    if (text_[index] == '\n' || (text_[index] == '\r' && !text_.substr(index).starts_with("\r\n"))) {
      ++line;
      column = 1;
    } else if ((text_[index] & 0xc0) != 0x80) {  // not the tail of a UTF-8 character
      ++column;
    }
  }
  return fmt::format("line {}, column {}", line, column);
}

std::string quote(std::string_view text) {
  const bool is_readable_unicode = !std::ranges::all_of(text, is_plain) && printable(text) == text;
  return is_readable_unicode ? fmt::format("\"{}\"", text) : escaped(text);
}

std::string spell_name(std::string_view name) {
  return !name.empty() && leading_word(name) == name && !is_keyword(name) ? std::string(name) : quote(name);
}

std::string spell_dim(std::string_view name) {
  const bool is_bare = !name.empty() && std::ranges::all_of(name, is_plain) && leading_dim(name) == name &&
                       name.find_first_of(" ;\"") != 0 && name != "?" &&
                       name.find_first_not_of("-0123456789") != std::string_view::npos;
  return is_bare ? std::string(name) : quote(name);
}

std::string spell_unparsed(std::string_view bytes) { return bytes.empty() ? "" : " ~" + escaped(bytes); }

}  // namespace shapewright

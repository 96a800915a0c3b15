// Text for a person in which the sizes are still expressions, so that the HTML report can put numbers in.
#pragma once

#include <string_view>
#include <variant>

#include "engine/ir/type.h"
#include "engine/report/visible.h"

namespace shapewright::dump {

struct Phrase {
  /// No two strings are neighbours, and no expression is a constant.
  std::vector<std::variant<std::string, Expr>> pieces;

  Phrase& operator<<(std::string_view text);
  Phrase& operator<<(Expr size);
  Phrase& operator<<(const Phrase& other);
  bool empty() const { return pieces.empty(); }
};

std::string text_of(const Phrase& phrase);
/// `float32[batch, 4]`
Phrase phrase_of(const Type& type);

/// `items` with commas between them. `add` appends one to `phrase`.
template <class Items, class Add>
void add_each(Phrase& phrase, const Items& items, const Add& add) {
  std::string_view separator;
  for (const auto& item : items) {
    phrase << separator;
    add(item);
    separator = ", ";
  }
}

}  // namespace shapewright::dump

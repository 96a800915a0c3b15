#include "engine/report/steps/phrase.h"

#include "solver/expr/spelled.h"

namespace shapewright::dump {

Phrase& Phrase::operator<<(std::string_view text) {
  if (text.empty()) return *this;
  if (auto* last = pieces.empty() ? nullptr : std::get_if<std::string>(&pieces.back())) {
    last->append(text);
  } else {
    pieces.emplace_back(std::string(text));
  }
  return *this;
}

Phrase& Phrase::operator<<(Expr size) {
  if (size.is_constant()) return *this << std::to_string(size.offset());
  pieces.emplace_back(spelled(size));
  return *this;
}

Phrase& Phrase::operator<<(const Phrase& other) {
  for (const auto& piece : other.pieces) std::visit([&](const auto& part) { *this << part; }, piece);
  return *this;
}

std::string text_of(const Phrase& phrase) {
  std::string text;
  for (const auto& piece : phrase.pieces) {
    const Expr* size = std::get_if<Expr>(&piece);
    text += size ? visible(to_string(*size)) : std::get<std::string>(piece);
  }
  return text;
}

Phrase phrase_of(const Type& type) {
  Phrase phrase;
  if (!type.shape || !type.inner.empty() || type.kind == TypeKind::unknown)
    return phrase << visible(to_string(type));
  phrase << to_string(type.element) << "[";
  add_each(phrase, *type.shape, [&](Expr dim) { phrase << dim; });
  return phrase << "]";
}

}  // namespace shapewright::dump

#include "engine/formats/onnx/text_forms.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/ir/error.h"
#include "solver/expr/words.h"

namespace shapewright {
namespace {

struct TextForm {
  std::string_view opening;
  std::string_view format;  // as `onnx.load` calls it
  std::string_view description;
};

constexpr std::array<TextForm, 3> kForms{{
    {"{", "json", "JSON"},
    {"<", "onnxtxt", "its own text syntax"},
    {"", "textproto", "protobuf's text format"},
}};

/// The fields of a model that a writer may put first.
constexpr std::array<std::string_view, 7> kFirstFields{
    "ir_version", "irVersion", "opset_import", "opsetImport", "producer_name", "producerName", "graph"};

std::string_view past_comments(std::string_view text) {
  while ((text = trimmed(text)).starts_with('#')) text.remove_prefix(std::min(text.find('\n'), text.size()));
  return text;
}

bool is_in(const TextForm& form, std::string_view text) {
  if (!text.starts_with(form.opening)) return false;
  text = past_comments(text.substr(form.opening.size()));
  if (text.starts_with('"')) text.remove_prefix(1);
  return std::ranges::count(kFirstFields, text.substr(0, text.find_first_of("\": {"))) > 0;
}

}  // namespace

void refuse_onnx_text(std::string_view bytes, const std::filesystem::path& path) {
  const auto* form =
      std::ranges::find_if(kForms, [&](const TextForm& one) { return is_in(one, past_comments(bytes)); });
  if (form == kForms.end()) return;
  const bool can_be_quoted = !path.empty() && path.native().find_first_of("'\"\\$`") == std::string::npos;
  throw Error(
      fmt::format("this is ONNX in {}; to write it in binary:\n"
                  "  python -c \"import onnx; onnx.save(onnx.load('{}', format='{}'), 'converted.onnx')\"",
                  form->description, can_be_quoted ? printable(path.native()) : "FILE", form->format));
}

}  // namespace shapewright

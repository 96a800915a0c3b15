// The text form of a model, which docs/files.md describes:
//
//   shapewright graph 1
//   opset 18
//   graph (x: float32[batch, seq]) {
//     y: float32[batch, max(seq - 1, 0)] = Slice(x, [0], [-1], [1])
//     return y
//   }
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

inline constexpr int64_t kTextVersion = 1;

/// With the defaults, nothing is lost.
struct TextOptions {
  /// Leaves out large tensors, and the bytes that the engine does not interpret.
  bool elide_weights = false;
  /// Adds `Value::contents` as comments.
  bool show_contents = false;
  /// Writes every small constant where it is used, without its name.
  bool inline_constants = false;
};

/// Whether `bytes` start as the text form does.
bool is_text_form(std::string_view bytes);

/// Throws Error, with the line and column.
std::unique_ptr<Model> parse_text(std::string_view text);

std::string print_text(const Model& model, TextOptions options = {});

}  // namespace shapewright

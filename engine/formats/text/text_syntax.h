// What the parser and the printer of the text form agree on beyond the tokens.
#pragma once

#include <array>

#include "engine/ir/graph.h"

namespace shapewright {

/// The names in a text graph are declarations, unless its metadata has this entry: it came from an ONNX file.
inline constexpr std::string_view kNamesKey = "shapewright.names";
inline constexpr std::string_view kNamesAreHints = "hints";

/// By ONNX's AttributeType.
inline constexpr std::array<std::string_view, 15> kAttributeKinds{
    "undefined", "float",   "int",    "string",        "tensor",         "graph", "floats", "ints",
    "strings",   "tensors", "graphs", "sparse_tensor", "sparse_tensors", "type",  "types"};

/// For a text that states none.
inline constexpr int64_t kDefaultIrVersion = 10;

/// The name of the initializer that a tensor stands for when it is written as input `index` of `node`.
inline std::string operand_name(const Node& node, size_t index) {
  const Value* first = node.outputs.empty() ? nullptr : node.outputs[0];
  return (first ? first->name : node.op) + ".in" + std::to_string(index);
}

}  // namespace shapewright

// What the parser and the printer of the text form agree on beyond the tokens: types, tensors and names.
#pragma once

#include <array>

#include "engine/formats/text/text_scanner.h"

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

// Types: `float32[batch, ?, seq - 1]`, `sequence<int64[]>`, `map<string, float32>`.
Annotation parse_type(Scanner& in, int depth = 0);

std::string print_type(const Annotation& annotation, bool with_unparsed);

// Tensors: `3`, `[0.5, 2.0]`, `int32[2, 2]{1, 2, 3, 4}`, `float32[512, 8]{0}`.
struct Literal {
  std::shared_ptr<const Tensor> dense;
  std::shared_ptr<const SparseTensor> sparse = {};  // if it is written so
};

/// Whether a tensor starts here, and not a name or a call.
bool at_literal(Scanner& in);

/// `declared` supplies what the literal does not state: the element type, and for `{...}` the dimensions.
Literal parse_literal(Scanner& in, const Annotation& declared = {});

/// `3` or `[1, 2]`, if the tensor is small and that implies its type.
std::optional<std::string> print_short_literal(const Tensor& tensor);

/// Leaves out the type if it is the `declared` one. With `elide`, leaves out large data and unparsed bytes.
std::string print_literal(const Literal& literal, bool elide, const Annotation& declared = {});

}  // namespace shapewright

// TFLite models and frozen TensorFlow GraphDefs as graphs. docs/convert.md lists the ops.
#pragma once

#include "engine/formats/onnx/external_data.h"
#include "shapewright/graph.h"

namespace shapewright::convert {

/// The bytes of a file. The weights stay in them, and `owner` keeps them alive.
struct SourceFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  /// For the weights that lie in other files.
  DataReader& external;
  /// If it has one. It decides only which reader explains a file that is no model at all.
  std::filesystem::path path = {};
};

struct Import {
  sw::Graph graph;
  /// What a TFLite model keeps from one run to the next: the last inputs of `graph`, and their values before
  /// the first run. For each, the graph has a tensor whose name is longer by `kNextState`.
  std::vector<sw::Tensor> states = {};
  bool is_quantised = false;
};
/// The metadata entry of a quantised model. QDQ cannot say that its layers round as LiteRT's do, and TOSA
/// can.
inline constexpr std::string_view kRoundingKey = "shapewright.rounding";
inline constexpr std::string_view kLitertRounding = "litert";
inline constexpr const char* kNextState = "/next";

/// Nothing if the file is in neither format. `shapes` are as for `sw::LoadOptions`: some ops cannot be
/// converted without a rank. `signature` chooses among those of a TFLite model. Throws sw::Error, which does
/// not name the file.
std::optional<Import> import_tensorflow(const SourceFile& file, const std::vector<std::string>& shapes = {},
                                        const std::optional<std::string>& signature = {});

}  // namespace shapewright::convert

// TFLite models and frozen TensorFlow GraphDefs as graphs. docs/convert.md lists the ops.
#pragma once

#include "shapewright/graph.h"

namespace shapewright::convert {

/// The bytes of a file. The weights stay in them, and `owner` keeps them alive.
struct SourceFile {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  /// If it has one. It decides only which reader explains a file that is no model at all.
  std::filesystem::path path = {};
};

/// Nothing if the file is in neither format. `shapes` are as for `sw::LoadOptions`: some ops cannot be
/// converted without a rank. `signature` chooses among those of a TFLite model. Throws sw::Error, which does
/// not name the file.
std::optional<sw::Graph> import_tensorflow(const SourceFile& file,
                                           const std::vector<std::string>& shapes = {},
                                           const std::optional<std::string>& signature = {});

}  // namespace shapewright::convert

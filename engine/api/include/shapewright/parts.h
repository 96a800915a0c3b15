// An ONNX model in parts, so that its weights go in and out without being copied into one string. This is
// for the Python package, and not public.
#pragma once

#include <map>

#include "shapewright/graph.h"

namespace sw::detail {

struct Bytes {
  std::string_view bytes;
  /// Keeps `bytes` alive and unchanged.
  std::shared_ptr<const void> owner;
};

struct ModelParts {
  Bytes model;
  /// The `raw_data` that `model` lacks, by the place among the main graph's initializers.
  std::map<size_t, Bytes> weights = {};
};

/// As `Graph::from_bytes`.
SW_API Graph from_parts(const ModelParts& parts, const LoadOptions& options);
/// As `Graph::to_bytes`.
SW_API ModelParts to_parts(const Graph& graph);

}  // namespace sw::detail

// A graph in the language of another compiler.
#pragma once

#include "shapewright/graph.h"

namespace sw {

struct LowerOptions {
  /// "tosa": a function of MLIR's TOSA dialect.
  std::string to = "tosa";
  /// A file to write the text to as well.
  std::filesystem::path output = {};
};

struct Lowered {
  std::string text;
  /// What the function relies on, but neither shows in its types nor checks, each with its origin.
  std::vector<std::string> requirements;
};

/// Optimizes a copy of `graph`, and lowers that. Throws Error, which names every node that the target cannot
/// express.
SW_API Lowered lower(const Graph& graph, const LowerOptions& options = {});

}  // namespace sw

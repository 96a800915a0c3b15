// Views of a graph with its shapes, and of what `optimize` does to it.
#pragma once

#include "shapewright/optimize.h"

namespace sw {

struct DumpOptions {
  /// "text", "json", "dot", "svg" or "html". By default that of the output's extension, or else text. SVG is
  /// drawn by Graphviz's program `dot`, and HTML is the page of `OptimizeOptions::report`.
  std::string format = {};
  /// Leaves weights out of the text, and writes constants in place.
  bool brief = false;
  /// Only what lies up to `depth` nodes before and after this tensor or node.
  std::optional<std::string> around = {};
  size_t depth = 2;
  /// Each step of the optimizer, with its proof. The next two imply it.
  bool rewrites = false;
  /// Only the steps of these rules or passes.
  std::vector<std::string> rule = {};
  /// Only this step: "12", "12.1".
  std::optional<std::string> step = {};
  /// Why the rules that nearly match this node do not fire.
  std::optional<std::string> why_not = {};
  /// A file to write the view to as well.
  std::filesystem::path output = {};
  /// For the views that run the optimizer: the steps, `why_not` and HTML.
  OptimizeOptions optimize = {};
};

/// Leaves `graph` as it is. Throws BadOptions for options that the chosen view would ignore.
SW_API std::string dump(const Graph& graph, const DumpOptions& options = {});

/// The format in which `dump` answers.
SW_API std::string dump_format(const DumpOptions& options);
/// Whether that view runs the optimizer.
SW_API bool shows_rewrites(const DumpOptions& options);

}  // namespace sw

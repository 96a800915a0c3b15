// The model that a command is given: reading it, and naming it in errors and warnings.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// The flags of every command that reads a graph.
struct GraphFlags {
  std::string input;
  /// Of a TFLite model.
  std::optional<std::string> signature;
  AnalysisOptions analysis;
};

/// ONNX, the text form, TFLite or a frozen GraphDef, told apart by content. An Error names the file.
std::unique_ptr<Model> read_input(const GraphFlags& flags);

/// A model, read and inferred. An error names the file.
struct OpenModel {
  explicit OpenModel(const GraphFlags& flags);

  std::unique_ptr<Model> model;
  std::unique_ptr<Analysis> analysis;
};

/// Replaces the annotations by what was proved, and warns of those that were stale.
void annotate_and_warn(const Analysis& analysis, const std::string& path);

/// Calls `work`, and puts the file's name before the message of an Error from it.
void in_file(const std::string& path, const std::function<void()>& work);

}  // namespace shapewright

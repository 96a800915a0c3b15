// The commands, apart from the parsing of their flags. Each prints to standard output and throws Error.
#pragma once

#include "engine/analysis/analysis.h"
#include "tools/cli/rewrite_flags.h"

namespace shapewright {

/// The flags of every command that reads a graph.
struct GraphFlags {
  std::string input;
  AnalysisOptions analysis;
};

/// A model, read and inferred. An error names the file.
struct OpenModel {
  explicit OpenModel(const GraphFlags& flags);

  std::unique_ptr<Model> model;
  std::unique_ptr<Analysis> analysis;
};

/// Replaces the annotations by what was proved, and warns of those that were stale.
void annotate_and_warn(const Analysis& analysis, const std::string& path);

/// Throws Error if `path` is a file that `model` was read from.
void refuse_to_overwrite(const Model& model, const std::string& path);

/// Ends the program with success. Taking a large graph apart first would take a tenth of the whole time.
[[noreturn]] void exit_without_cleanup();

/// Calls `work`, and puts the file's name before the message of an Error from it.
void in_file(const std::string& path, const std::function<void()>& work);

struct OptimizeFlags : GraphFlags {
  std::string output;
  bool json = false;
  RewriteFlags rewrite;
  bool check = false;
  bool require_static = false;
  std::string proofs;  // a folder
  std::string report;  // an HTML file
};
/// Sees the result before it is written. Gives the inputs on which it was compared, or throws Error.
using ResultCheck = std::function<std::vector<std::string>(const Model&)>;
void optimize_command(const OptimizeFlags& flags, const ResultCheck& check = nullptr);

struct InferFlags : GraphFlags {
  std::string output;
  bool json = false;
};
void infer_command(const InferFlags& flags);

struct ExplainFlags : GraphFlags {
  std::string tensor;
  bool json = false;
};
void explain_command(const ExplainFlags& flags);

struct RulesFlags {
  std::string action;  // list, prove or test
  std::vector<std::string> files;
};
void rules_command(const RulesFlags& flags);

}  // namespace shapewright

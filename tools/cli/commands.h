// Each command loads its model, calls one verb of the library, and prints what that gives.
#pragma once

#include "shapewright/dump.h"
#include "shapewright/lower.h"
#include "shapewright/run.h"
#include "shapewright/verify.h"

namespace sw::cli {

/// The flags of every command that reads a graph.
struct Input {
  std::string path;
  LoadOptions options;
};

void optimize_command(const Input& input, OptimizeOptions options, bool json);
/// The options of `first` are the user's word on the inputs of both. Returns whether they are proved equal.
bool verify_command(const Input& first, const std::string& second, VerifyOptions options, bool json);
void infer_command(const Input& input, const std::string& output, bool json);
void explain_command(const Input& input, const std::string& tensor, bool json);
void dump_command(const Input& input, DumpOptions options);
void lower_command(const Input& input, const LowerOptions& options);
void run_command(const Input& input, RunFilesOptions options);
/// `action` is list, prove or test.
void rules_command(const std::string& action, const std::vector<std::filesystem::path>& files);

}  // namespace sw::cli

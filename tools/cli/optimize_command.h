// `optimize`, and `infer`, which is its first half. Both print a report and end the program, or throw Error.
#pragma once

#include "tools/cli/input.h"
#include "tools/cli/report.h"
#include "tools/cli/rewrite_flags.h"

namespace shapewright {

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
using ResultCheck = std::function<Checked(const Model&)>;
void optimize_command(const OptimizeFlags& flags, const ResultCheck& check = nullptr);

struct InferFlags : GraphFlags {
  std::string output;
  bool json = false;
};
void infer_command(const InferFlags& flags);

}  // namespace shapewright

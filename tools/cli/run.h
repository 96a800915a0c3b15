// The `run` command. Loading BLAS and the executor's other libraries takes longer than all of `optimize`, so
// the same command line is built twice: `shapewright` has run_launcher.cpp, which hands the command over to
// `shapewright-run` beside it, and that has the folder run/.
#pragma once

#include "tools/cli/optimize_command.h"

namespace shapewright {

struct RunFlags : GraphFlags {
  std::vector<std::string> inputs;  // "in.npz" or "name=x.npy"
  std::string outputs;
  std::string device = "cpu";
  int threads = 0;
  bool profile = false;
  /// The whole command line, as `main` got it.
  char** arguments = nullptr;
};

void run_command(const RunFlags& flags);
/// `optimize --check`, which needs the executor too.
void optimize_and_check_command(const OptimizeFlags& flags, char** arguments);

}  // namespace shapewright

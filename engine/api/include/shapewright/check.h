// Running two graphs side by side. This loads the component `run` when it is first used.
#pragma once

#include "shapewright/report.h"

namespace sw {

struct CheckOptions {
  /// One set of inputs of your own, on which the original must run.
  NamedTensors arrays = {};
  /// Another such set, as "FILE.npz" or "NAME=FILE.npy".
  std::vector<std::string> files = {};
  /// A float `y` passes for the original's `x` if `|x - y| <= atol + rtol * |x|`.
  double rtol = 1e-4;
  double atol = 1e-4;
  /// For `sw::check` alone; `optimize` has its own.
  Progress progress = {};
};

/// Tries to prove them equal, which is enough if they cannot be run. Runs both on your inputs, and on random
/// ones at the sizes where a rewrite is likeliest to be wrong. Throws Error, with the inputs' types, where an
/// output differs or only one of the two gives values.
SW_API Report::Checked check(const Graph& original, const Graph& result, const CheckOptions& options = {});

}  // namespace sw

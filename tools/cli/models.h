// What every command does around its verb: load the model under a progress bar, and print the result.
#pragma once

#include <fmt/core.h>

#include <cstdlib>

#include "tools/cli/commands.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/terminal.h"

namespace sw::cli {

/// Calls `work(graph, progress)` under a progress bar, which is gone before anything is printed. The command
/// is over before anyone writes to its input, so that is mapped.
template <class Work>
auto with_model(const Input& input, const Work& work) {
  const ProgressBar bar;
  LoadOptions options = input.options;
  options.lazy = options.map_weights = true;
  options.progress = bar.hook();
  return work(Graph::load(input.path, options), options.progress);
}

inline void warn(const Input& input, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings)
    print_to(stderr, fmt::format("{}: warning: {}\n", input.path, warning));
}

template <class Result>
void print(std::FILE* stream, const Result& result, bool json) {
  print_to(stream, json ? to_json(result) : to_text(result), json ? Highlight::none : Highlight::report);
}

}  // namespace sw::cli

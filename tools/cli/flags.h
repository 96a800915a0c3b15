// The commands that have a file of their own, and the flags that all commands on a graph share.
#pragma once

#include <CLI/CLI.hpp>

#include "tools/cli/commands.h"

namespace sw::cli {

/// A command whose first argument is a model. `input` must outlive the parsing.
CLI::App* add_graph_command(CLI::App& app, const char* name, const char* summary, const char* example,
                            Input& input);

void add_resize_and_extract(CLI::App& app);
/// A command that finds a fault sets `status`.
void add_targets(CLI::App& app, int& status);

}  // namespace sw::cli

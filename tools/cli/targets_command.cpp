#include "tools/cli/flags.h"

namespace sw::cli {

void add_targets(CLI::App& /*app*/, int& /*status*/) {}

}  // namespace sw::cli

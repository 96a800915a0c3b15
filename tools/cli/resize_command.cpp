#include "tools/cli/flags.h"

namespace sw::cli {

void add_resize_and_extract(CLI::App& /*app*/) {}

}  // namespace sw::cli

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "tools/cli/run.h"

namespace shapewright {
namespace {

[[noreturn]] void hand_over(char** arguments) {
  const auto program = std::filesystem::canonical("/proc/self/exe").replace_filename("shapewright-run");
  // OpenBLAS starts its threads as it loads, and the executor uses none of them.
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  execv(program.c_str(), arguments);
  throw Error(fmt::format("cannot start {}, which must lie beside this program: {}",
                          printable(program.string()), std::strerror(errno)));
}

}  // namespace

void run_command(const RunFlags& flags) { hand_over(flags.arguments); }
void optimize_and_check_command(const OptimizeFlags& /*flags*/, char** arguments) { hand_over(arguments); }

}  // namespace shapewright

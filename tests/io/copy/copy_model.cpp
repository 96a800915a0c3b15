// `copy_model IN OUT` loads a model and saves it. The commands all annotate, which would hide a loss.
// With `KILL_AT_RENAME=N` in its environment, it is killed in place of its Nth rename.
#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "engine/io/model_file.h"

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int rename(const char* from, const char* to) noexcept {
  static int count = 0;
  const char* fatal = std::getenv("KILL_AT_RENAME");
  if (fatal && fatal == std::to_string(++count)) std::raise(SIGKILL);
  return ::renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  shapewright::save_model(*shapewright::load_model(arguments[1]), arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

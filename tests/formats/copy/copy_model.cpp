// `copy_model IN OUT` loads a model and saves it. The commands all annotate, which would hide a loss.
// Each sync, link and rename is a step, and the environment can watch or disturb those:
//   TRACE=1             prints each step and its file
//   AT_STEP=N SIGNAL=S  raises the signal before step N
//   NO_PROC=1           hides /proc, without which a file cannot start without a name
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "engine/formats/model_file.h"

namespace {

void step(const char* call, const std::filesystem::path& file) {
  static int count = 0;
  if (std::getenv("TRACE")) std::printf("%s %s\n", call, file.c_str());
  const char* fatal = std::getenv("AT_STEP");
  const char* number = std::getenv("SIGNAL");
  if (fatal && number && fatal == std::to_string(++count)) std::raise(std::stoi(number));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
extern "C" int rename(const char* from, const char* to) noexcept {
  step("rename", to);
  return ::renameat(AT_FDCWD, from, AT_FDCWD, to);
}

extern "C" int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  step("link", to);
  return static_cast<int>(::syscall(SYS_linkat, from_folder, from, to_folder, to, flags));
}

extern "C" int fsync(int descriptor) {
  step("sync", std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor)));
  return static_cast<int>(::syscall(SYS_fsync, descriptor));
}

extern "C" int access(const char* path, int mode) noexcept {
  if (std::getenv("NO_PROC") && std::string_view(path).starts_with("/proc")) return -1;
  return ::faccessat(AT_FDCWD, path, mode, 0);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  const auto loaded = shapewright::open_model(arguments[1], nullptr, shapewright::Holding::mapped);
  if (!loaded.absence.empty()) throw std::runtime_error(arguments[1] + (": " + loaded.absence));
  shapewright::save_model(*loaded.model, arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

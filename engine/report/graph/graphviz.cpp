// `dot` runs as a child: as a library it would slow the start of every command.
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "engine/ir/error.h"
#include "engine/report/views.h"

namespace shapewright::dump {
namespace {

constexpr size_t kMostDrawn = 3000;

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// A file without a name. With pipes, each side could wait for the other.
File scratch_file(std::string_view bytes) {
  File file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0)
    throw Error(fmt::format("cannot write a temporary file for Graphviz: {}", std::strerror(errno)));
  return file;
}

std::string read_back(std::FILE* file) {
  std::fseek(file, 0, SEEK_END);
  std::string bytes(std::ftell(file), '\0');
  std::rewind(file);
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file));
  return bytes;
}

}  // namespace

std::string draw_svg(const Dot& dot) {
  if (dot.nodes > kMostDrawn) {
    throw Error(
        fmt::format("the picture has {} boxes, and Graphviz is given at most {}; draw a part with --around "
                    "TENSOR, or use --format html",
                    dot.nodes, kMostDrawn));
  }
  const File input = scratch_file(dot.text);
  const File output = scratch_file("");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  std::string program = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> arguments{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error(fmt::format(
        "--format svg needs Graphviz's program 'dot', which cannot be started: {}\n  install the package "
        "graphviz, or use --format html or --format dot, which need nothing",
        std::strerror(error)));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0)
    throw Error("Graphviz's 'dot' failed; --format dot writes what it was given");
  return read_back(output.get());
}

}  // namespace shapewright::dump

// `convert-driver optimize|infer IN OUT REPEATS` does the command's work from file to file through the C++
// interface, frees all that it made, and prints the milliseconds of each repeat. So the library is timed as
// its peers are: in a process that has loaded it.
#include <fmt/core.h>

#include <chrono>

#include "shapewright/optimize.h"

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: convert-driver optimize|infer IN OUT REPEATS");
  for (int left = std::stoi(argv[4]); left > 0; --left) {
    std::filesystem::remove(argv[3]);  // replacing a file makes some file systems wait for the disk
    const auto start = std::chrono::steady_clock::now();
    const auto load = [&] { return sw::Graph::load(argv[2], {.lazy = true, .map_weights = true}); };
    if (std::string_view(argv[1]) == "optimize") {
      sw::optimize(load(), {.output = argv[3]});
    } else {
      load().save(argv[3]);
    }
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    fmt::print("{}\n", time.count());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// `convert-driver optimize|infer IN OUT REPEATS` does the command's work from file to file, frees all that it
// made, and prints the milliseconds of each repeat. So the engine is timed as its peers are: in a process
// that has loaded its libraries.
#include <fmt/core.h>

#include <chrono>

#include "engine/analysis/annotate.h"
#include "engine/formats/model_file.h"
#include "engine/rewrite/optimize.h"

namespace shapewright {
namespace {

void convert(bool rewrites, const char* input, const char* output) {
  const std::unique_ptr<Model> model = load_model(input);
  const auto analysis = rewrites ? optimize(*model).analysis : std::make_unique<Analysis>(*model);
  annotate(*analysis);
  save_model(*model, output);
}

}  // namespace
}  // namespace shapewright

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: convert-driver optimize|infer IN OUT REPEATS");
  for (int left = std::stoi(argv[4]); left > 0; --left) {
    std::filesystem::remove(argv[3]);  // replacing a file makes some file systems wait for the disk
    const auto start = std::chrono::steady_clock::now();
    shapewright::convert(std::string_view(argv[1]) == "optimize", argv[2], argv[3]);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    fmt::print("{}\n", time.count());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

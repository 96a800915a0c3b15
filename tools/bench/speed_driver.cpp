// The C++ side of speed.py: a program that has loaded the library, and calls it as any other would. Each line
// of its input is `FEATURE IN OUT ARGUMENT`, with tabs between. It answers with the seconds that the work
// took from file to file, to the end of freeing all that it made: the lesser of the wall's and the
// processor's.
#include <algorithm>
#include <chrono>
#include <ctime>
#include <iostream>
#include <sstream>

#include "shapewright/dump.h"
#include "shapewright/explain.h"
#include "shapewright/extract.h"
#include "shapewright/lower.h"
#include "shapewright/optimize.h"
#include "shapewright/resize.h"
#include "shapewright/run.h"
#include "shapewright/verify.h"

namespace {

sw::Graph load(const std::string& path) { return sw::Graph::load(path, {.lazy = true, .map_weights = true}); }

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

void work(const std::string& feature, const std::string& in, const std::string& out,
          const std::string& argument) {
  if (feature == "optimize") {
    sw::optimize(load(in), {.output = out, .target = argument});
  } else if (feature == "infer") {
    load(in).save(out);
  } else if (feature == "explain") {
    sw::to_text(sw::explain(load(in), argument));
  } else if (feature == "verify") {
    sw::assert_equal(load(in), load(argument));
  } else if (feature == "resize") {
    sw::resize(load(in), {.shapes = split(argument, ' '), .output = out});
  } else if (feature == "extract") {
    sw::extract(load(in), {.outputs = {argument}, .output = out});
  } else if (feature == "dump") {
    sw::dump(load(in), {.brief = true, .output = out});
  } else if (feature == "lower") {
    sw::lower(load(in), {.output = out});
  } else if (feature == "run") {
    sw::run_files(load(in));
  } else {
    throw std::invalid_argument("there is no feature named " + feature);
  }
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) {
    std::vector<std::string> words = split(line, '\t');
    words.resize(4);
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t ticks = std::clock();
    work(words[0], words[1], words[2], words[3]);
    const double processor = static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC;
    const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
    std::cout << std::min(wall.count(), processor) << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

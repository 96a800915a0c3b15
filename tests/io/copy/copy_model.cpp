// `copy_model IN OUT` loads a model and saves it. The commands all annotate, which would hide a loss.
#include <cstdio>

#include "engine/io/model_file.h"

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  shapewright::save_model(*shapewright::load_model(arguments[1]), arguments[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

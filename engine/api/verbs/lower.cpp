#include "shapewright/lower.h"

#include "engine/api/verbs/pipeline.h"
#include "engine/formats/files/output_file.h"
#include "engine/formats/tosa/tosa.h"

namespace sw {

using namespace detail;

Lowered lower(const Graph& graph, const LowerOptions& options) try {
  if (options.to != "tosa")
    throw BadOptions("the one target is 'tosa', not '" + ir::printable(options.to) + "'");
  const Whole state(graph, "lowered");
  ir::FileUses(*state->model).writes(options.output, "--output", ir::FileFormat::mlir);
  const Graph optimized = optimize(graph, {.static_slices = true}).graph;
  Lowered lowered = in_file(*state, [&] {
    try {
      return ir::convert::lower_to_tosa(optimized);
    } catch (const Error& error) {
      throw ir::Error(error.what());
    }
  });
  for (std::string& requirement : lowered.requirements) requirement = ir::visible(requirement);
  if (!options.output.empty()) ir::write_file(options.output, lowered.text);
  return lowered;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

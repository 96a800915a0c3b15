#include "shapewright/extract.h"

#include "engine/adapt/extract.h"
#include "engine/analysis/annotate.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/ir/copy.h"

namespace sw {

using namespace detail;

Graph extract(const Graph& graph, const ExtractOptions& options) try {
  if (options.inputs.empty() && options.outputs.empty())
    throw BadOptions("name the tensors to cut at, with --inputs, --outputs or both");
  const Whole source(graph, "cut");
  ir::FileUses(*source->model).writes_model(options.output);
  const auto state = in_file(*source, [&] {
    const auto whole = source->copy();
    whole->infer(nullptr);
    ir::annotate(*whole->analysis);
    ir::Piece piece = ir::extract_piece(*whole->analysis, options.inputs, options.outputs);
    auto made = State::make(ir::copy_model(*whole->model).model, {piece.facts, {}}, source->extensions);
    made->absence = source->absence;
    made->infer(nullptr);
    // The whole graph's annotations are in the names of its own inputs, which is nothing to warn of.
    made->annotated()->warnings = std::move(piece.warnings);
    return made;
  });
  Graph result = Access::handle(*state, state->model->graph);
  if (!options.output.empty()) save(result, options.output);
  return result;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

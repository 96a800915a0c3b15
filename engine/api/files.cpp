// Graphs from and to files and bytes.
#include "engine/analysis/annotate.h"
#include "engine/api/state.h"
#include "engine/formats/model_file.h"
#include "engine/formats/text/text.h"
#include "engine/rewrite/passes/onnx_forms.h"

namespace sw {

using namespace detail;

namespace {

Graph infer(std::unique_ptr<ir::Model> model, const LoadOptions& options, const std::string& place) try {
  const auto state = State::make(
      std::move(model), {options.assume, options.shapes, options.freeze_initializers, options.trust_names},
      Access::extensions(options.context));
  state->infer(options.progress);
  return Access::handle(*state, state->model->graph);
} catch (...) {
  rethrow_as_public(place);
}

/// With the ops that only this engine knows written as plain ONNX, which must not change the caller's graph.
std::shared_ptr<State> annotated_for_onnx(State& state) {
  if (state.model->opset(ir::kOwnDomain) == 0) return state.annotated();
  auto plain = state.copy();
  plain->infer(nullptr);
  ir::expand_own_ops(*plain->analysis);
  ir::annotate(*plain->analysis);
  return plain;
}

template <class Write>
auto written(const Graph& graph, bool as_text, const Write& write) {
  return with(graph, [&](State& state, const ir::Region& region) {
    if (&region != state.model->graph) throw Error("a subgraph cannot be written on its own");
    return write(*(as_text ? state.annotated() : annotated_for_onnx(state))->model);
  });
}

}  // namespace

Graph Graph::load(const std::filesystem::path& path, const LoadOptions& options) try {
  return infer(ir::load_model(path, nullptr, ir::Holding::copied), options,
               ir::printable(path.native()) + ": ");
} catch (...) {
  rethrow_as_public();
}

Graph Graph::from_bytes(std::string bytes, const LoadOptions& options) try {
  return infer(ir::model_from_bytes(std::move(bytes)), options, "");
} catch (...) {
  rethrow_as_public();
}

void Graph::save(const std::filesystem::path& path) const {
  written(*this, ir::is_text_path(path), [&](const ir::Model& model) { ir::save_model(model, path); });
}

std::string Graph::to_bytes() const { return written(*this, false, ir::model_to_bytes); }

std::string Graph::to_text() const {
  return written(*this, true, [](const ir::Model& model) { return ir::print_text(model); });
}

}  // namespace sw

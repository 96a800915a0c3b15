// Graphs from and to files and bytes.
#include "engine/api/state.h"
#include "engine/io/model_file.h"
#include "engine/io/text.h"

namespace sw {

using namespace detail;

namespace {

Graph infer(std::unique_ptr<ir::Model> model, const LoadOptions& options, const std::string& place) try {
  const auto state =
      State::make(std::move(model), {options.assume, options.shapes, options.freeze_initializers},
                  Access::extensions(options.context));
  state->infer(options.progress);
  return Access::handle(*state, state->model->graph);
} catch (...) {
  rethrow_as_public(place);
}

template <class Write>
auto written(const Graph& graph, const Write& write) {
  return with(graph, [&](State& state, const ir::Region& region) {
    if (&region != state.model->graph) throw Error("a subgraph cannot be written on its own");
    return write(*state.annotated()->model);
  });
}

}  // namespace

Graph Graph::load(const std::filesystem::path& path, const LoadOptions& options) try {
  return infer(ir::load_model(path), options, ir::printable(path.native()) + ": ");
} catch (...) {
  rethrow_as_public();
}

Graph Graph::from_bytes(std::string bytes, const LoadOptions& options) try {
  return infer(ir::model_from_bytes(std::move(bytes)), options, "");
} catch (...) {
  rethrow_as_public();
}

void Graph::save(const std::filesystem::path& path) const {
  written(*this, [&](const ir::Model& model) { ir::save_model(model, path); });
}

std::string Graph::to_bytes() const { return written(*this, ir::model_to_bytes); }

std::string Graph::to_text() const {
  return written(*this, [](const ir::Model& model) { return ir::print_text(model); });
}

}  // namespace sw

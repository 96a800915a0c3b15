// Graphs from and to files and bytes.
#include "engine/analysis/annotate.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/formats/binder.h"
#include "engine/formats/model_file.h"
#include "engine/formats/tensorflow/import.h"
#include "engine/formats/text/text.h"
#include "engine/ir/copy.h"
#include "engine/rewrite/passes/onnx_forms.h"
#include "shapewright/verify.h"

namespace sw {

using namespace detail;

namespace {

/// The converters build a graph. Its copy is then as one read from a file, with any facts in its metadata.
ir::OtherReader tensorflow_reader(const LoadOptions& options, const std::filesystem::path& path) {
  return [&options, path](const ir::MappedFile& file) -> std::unique_ptr<ir::Model> {
    try {
      const auto graph =
          ir::convert::import_tensorflow({file.bytes, file.owner, path}, options.shapes, options.signature);
      if (!graph) return nullptr;
      State& built = Access::state(*graph);
      const bool has_facts = !built.options.assumptions.empty();
      return has_facts ? copy_model(*built.annotated()->model).model : copy_model(*built.model).model;
    } catch (const Error& error) {
      throw ir::Error(error.what());
    }
  };
}

ir::Holding holding_of(const LoadOptions& options) {
  return options.map_weights ? ir::Holding::mapped : ir::Holding::copied;
}

Graph graph_of(ir::LoadedModel loaded, const LoadOptions& options, const std::filesystem::path& path) {
  const auto state =
      State::make(std::move(loaded.model),
                  {options.assume, options.shapes, options.freeze_initializers, options.trust_names},
                  Access::extensions(options.context));
  state->path = path;
  state->bytes = loaded.bytes;
  state->absence = std::move(loaded.absence);
  state->put_off = {options.progress};
  if (!options.lazy) state->infer_if_put_off();
  return Access::handle(*state, state->model->graph);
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
auto written(const Graph& graph, bool as_text, const Write& write) try {
  const Whole state(graph, "written");
  if (as_text) state->require_weights("the text form");  // ONNX can go on naming the absent file
  return write(
      *in_file(*state, [&] { return as_text ? state->annotated() : annotated_for_onnx(*state); })->model);
} catch (...) {
  rethrow_as_public();
}

}  // namespace

Graph Graph::load(const std::filesystem::path& path, const LoadOptions& options) try {
  return graph_of(ir::open_model(path, tensorflow_reader(options, path), holding_of(options)), options, path);
} catch (const ir::PlacedError& error) {
  throw BrokenGraph(error.what(), path);
} catch (...) {
  rethrow_as_public();
}

Graph Graph::from_bytes(std::string bytes, const LoadOptions& options) try {
  return graph_of(ir::open_model_bytes(std::move(bytes), tensorflow_reader(options, {}), options.data_folder,
                                       holding_of(options)),
                  options, {});
} catch (const ir::PlacedError& error) {
  throw BrokenGraph(error.what(), {});
} catch (...) {
  rethrow_as_public();
}

uint64_t detail::save(const Graph& graph, const std::filesystem::path& path) {
  return written(graph, ir::is_text_path(path),
                 [&](const ir::Model& model) { return ir::save_model(model, path); });
}

void Graph::save(const std::filesystem::path& path) const { detail::save(*this, path); }

std::string Graph::to_bytes() const { return written(*this, false, ir::model_to_bytes); }

std::string Graph::to_text() const {
  return written(*this, true, [](const ir::Model& model) { return ir::print_text(model); });
}

}  // namespace sw

// Graphs from and to files and bytes.
#include "engine/analysis/annotate.h"
#include "engine/api/verbs/pipeline.h"
#include "engine/formats/binder.h"
#include "engine/formats/model_file.h"
#include "engine/formats/tensorflow/import.h"
#include "engine/formats/text/text.h"
#include "engine/ir/copy.h"
#include "engine/rewrite/passes/onnx_forms.h"
#include "shapewright/parts.h"
#include "shapewright/verify.h"

namespace sw {

using namespace detail;

namespace {

/// The last inputs become constants, so that the model keeps the file's own inputs. Gives a warning.
std::string reset_state(ir::Model& model, const std::vector<Tensor>& states) {
  constexpr size_t kMostNamed = 8;
  std::vector<ir::Value*>& inputs = model.graph->inputs;
  const size_t first = inputs.size() - states.size();
  std::string names;
  for (size_t index = 0; index < states.size(); ++index) {
    ir::Value& value = *inputs[first + index];
    value.initializer = std::make_shared<const ir::Tensor>(to_stored(states[index]));
    value.annotation = {};
    model.graph->initializers.push_back(&value);
    if (index < kMostNamed) names += (index == 0 ? "'" : ", '") + ir::printable(value.name) + "'";
  }
  if (states.size() > kMostNamed) names += " and " + std::to_string(states.size() - kMostNamed) + " more";
  inputs.resize(first);
  return "LiteRT keeps state from one run to the next, and here each run starts afresh: " + names +
         "\n  to carry it yourself, use 'extract' with each such NAME in --inputs and NAME" +
         ir::convert::kNextState + " in --outputs";
}

/// The converters build a graph. Its copy is then as one read from a file, with any facts in its metadata.
ir::OtherReader tensorflow_reader(const LoadOptions& options, const std::filesystem::path& path,
                                  std::vector<std::string>& warnings) {
  return [&, path](const ir::MappedFile& file, ir::DataReader& external) -> std::unique_ptr<ir::Model> {
    try {
      const auto imported = ir::convert::import_tensorflow({file.bytes, file.owner, external, path},
                                                           options.shapes, options.signature);
      if (!imported) return nullptr;
      State& built = Access::state(imported->graph);
      const bool has_facts = !built.options.assumptions.empty();
      auto model = has_facts ? copy_model(*built.annotated()->model).model : copy_model(*built.model).model;
      if (!imported->states.empty()) warnings.push_back(reset_state(*model, imported->states));
      if (imported->is_quantised)
        model->metadata.emplace_back(ir::convert::kRoundingKey, ir::convert::kLitertRounding);
      return model;
    } catch (const Error& error) {
      throw ir::Error(error.what());
    }
  };
}

Bytes owned(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  return {*owner, owner};
}

ir::Holding holding_of(const LoadOptions& options) {
  return options.map_weights ? ir::Holding::mapped : ir::Holding::copied;
}

Graph graph_of(ir::LoadedModel loaded, const LoadOptions& options, const std::filesystem::path& path,
               const std::vector<std::string>& warnings) {
  const auto state =
      State::make(std::move(loaded.model),
                  {options.assume, options.shapes, options.freeze_initializers, options.trust_names},
                  Access::extensions(options.context));
  state->path = path;
  state->bytes = loaded.bytes;
  state->absence = std::move(loaded.absence);
  state->conversion_warnings = warnings;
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
  std::vector<std::string> warnings;
  return graph_of(ir::open_model(path, tensorflow_reader(options, path, warnings), holding_of(options)),
                  options, path, warnings);
} catch (const ir::PlacedError& error) {
  throw BrokenGraph(error.what(), path);
} catch (...) {
  rethrow_as_public();
}

Graph Graph::from_bytes(std::string bytes, const LoadOptions& options) {
  return from_parts({owned(std::move(bytes))}, options);
}

Graph detail::from_parts(const ModelParts& parts, const LoadOptions& options) try {
  std::vector<std::string> warnings;
  ir::WeightsApart weights;
  for (const auto& [place, data] : parts.weights) weights[place] = {data.bytes, data.owner};
  return graph_of(ir::open_model_bytes({parts.model.bytes, parts.model.owner}, std::move(weights),
                                       tensorflow_reader(options, {}, warnings), options.data_folder,
                                       holding_of(options)),
                  options, {}, warnings);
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

std::string Graph::to_bytes() const {
  return written(*this, false, [](const ir::Model& model) { return ir::model_to_bytes(model); });
}

ModelParts detail::to_parts(const Graph& graph) {
  ir::WeightsApart weights;
  const auto write = [&](const ir::Model& model) { return ir::model_to_bytes(model, &weights); };
  ModelParts parts{owned(written(graph, false, write))};
  for (auto& [place, data] : weights) parts.weights[place] = {data.bytes, std::move(data.owner)};
  return parts;
}

std::string Graph::to_text() const {
  return written(*this, true, [](const ir::Model& model) { return ir::print_text(model); });
}

}  // namespace sw

// One run from and to NumPy's files.
#include <fmt/core.h>

#include "engine/api/runtime.h"
#include "engine/api/state.h"
#include "engine/api/verbs/array_files.h"
#include "engine/formats/file_uses.h"
#include "engine/report/visible.h"
#include "engine/verify/models/random_inputs.h"

namespace sw {

using namespace detail;

namespace {

std::string types(const char* role, std::span<const ir::NamedDatum> values) {
  std::string text;
  for (const auto& [name, datum] : values)
    text += fmt::format("{} {}: {}\n", role, ir::printable(name), to_string(type_of(datum)));
  return text;
}

}  // namespace

std::string run_files(const Graph& graph, const RunFilesOptions& options) try {
  const auto state = copy_to_run(graph);
  in_file(*state, [&] { state->infer(options.run.progress); });
  const ir::Region& main = *state->model->graph;
  ir::FileUses files(*state->model);
  for (const std::string& source : options.inputs) files.reads(file_of(source, main), "--inputs");
  files.writes(options.outputs, "--outputs", ir::array_format(options.outputs));
  std::vector<ir::NamedDatum> inputs = read_inputs(options.inputs, main);

  std::unique_ptr<Runner> runner;
  std::string text;
  const auto outputs = in_file(*state, [&] {
    runner = runtime().compile(*state->model, options.run,
                               options.profile ? Runner::Mode::profiled : Runner::Mode::plain);
    if (options.inputs.empty()) text = types("random input", inputs = random_inputs(*state->analysis));
    try {
      if (options.profile) runner->run(inputs);
      return runner->run(inputs);
    } catch (const ir::Error& error) {
      throw ir::Error(error.what() + (text.empty() ? "" : "\n" + text.substr(0, text.size() - 1)));
    }
  });
  if (!options.outputs.empty()) write_outputs(options.outputs, outputs);
  return ir::visible(text + types("output", outputs) + (options.profile ? runner->profile() : ""));
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

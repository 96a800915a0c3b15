// The commands `resize` and `extract`.
#include "shapewright/extract.h"
#include "shapewright/resize.h"
#include "tools/cli/flags.h"
#include "tools/cli/models.h"

namespace sw::cli {
namespace {

struct Flags {
  Input input;
  std::string output;
  bool json = false;
  std::string batch_axis = "0";
  ExtractOptions cut;
};

void add_output(CLI::App& command, Flags& flags) {
  command
      .add_option("-o,--output,output", flags.output, "The model to write: ONNX, or text if it ends in .swg")
      ->required()
      ->type_name("FILE");
  command.add_flag("--json", flags.json, "Print the report as JSON");
}

/// The shapes and the facts are about the result, so the model is loaded without them.
void resize_command(Flags& flags) {
  ResizeOptions options{std::exchange(flags.input.options.shapes, {}),
                        std::exchange(flags.input.options.assume, {})};
  options.batch_axis =
      flags.batch_axis == "none" ? std::nullopt : std::optional(std::stoul(flags.batch_axis));
  options.output = flags.output;
  const Resized result = with_model(flags.input, [&](const Graph& graph, const Progress& progress) {
    options.progress = progress;
    return resize(graph, options);
  });
  warn(flags.input, result.report.warnings);
  print(report_stream(flags.output), result.report, flags.json);
}

void extract_command(Flags& flags) {
  flags.cut.output = flags.output;
  const Report report = with_model(
      flags.input, [&](const Graph& graph, const Progress&) { return describe(extract(graph, flags.cut)); });
  warn(flags.input, report.warnings);
  print(report_stream(flags.output), report, flags.json);
}

}  // namespace

void add_resize_and_extract(CLI::App& app) {
  constexpr int kLastAxis = 63;
  const auto flags = std::make_shared<Flags>();
  CLI::App* resizing =
      add_graph_command(app, "resize", "Change a size that the model fixes, or free it",
                        "model.onnx --shape x=batch,3,320,320 -o resized.onnx", flags->input);
  add_output(*resizing, *flags);
  resizing
      ->add_option("--batch-axis", flags->batch_axis,
                   "The axis whose rows must stay apart, or none; 0 by default")
      ->check(CLI::Range(0, kLastAxis).description("") | CLI::IsMember({"none"}).description(""))
      ->type_name("N");
  resizing->callback([flags] { resize_command(*flags); });

  CLI::App* cutting =
      add_graph_command(app, "extract", "Cut the model at tensors, or drop outputs",
                        "model.onnx --inputs features --outputs logits -o head.onnx", flags->input);
  add_output(*cutting, *flags);
  cutting->add_option("--inputs", flags->cut.inputs, "The tensors that become inputs")->type_name("TENSOR");
  cutting->add_option("--outputs", flags->cut.outputs, "The tensors that become the outputs")
      ->type_name("TENSOR");
  cutting->callback([flags] { extract_command(*flags); });
}

}  // namespace sw::cli

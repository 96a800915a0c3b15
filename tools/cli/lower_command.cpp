#include "tools/cli/lower_command.h"

#include "engine/api/model_bridge.h"
#include "engine/formats/tosa/tosa.h"
#include "engine/formats/files/output_file.h"
#include "tools/cli/command_files.h"
#include "tools/cli/terminal.h"

namespace shapewright {

void lower_command(const LowerFlags& flags) {
  std::unique_ptr<Model> model = read_input(flags);
  CommandFiles(*model).writes(flags.output, "--output", FileFormat::mlir);
  convert::Tosa tosa;
  try {
    tosa = convert::lower_to_tosa(to_graph(std::move(model), flags.analysis));
  } catch (const sw::Error& error) {
    throw Error(flags.input + ": " + error.what());
  }
  if (flags.output.empty()) return print_to(stdout, tosa.text, Highlight::none);
  write_file(flags.output, tosa.text);
  if (tosa.requirements.empty()) return;
  std::string report = "requires\n";
  for (const std::string& requirement : tosa.requirements) report += "  " + requirement + "\n";
  print_to(report_stream(flags.output),
           report + "  The function's types do not show these facts, and it does not check them.\n");
}

}  // namespace shapewright

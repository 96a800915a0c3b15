#include "tools/cli/flags.h"

namespace sw::cli {

CLI::App* add_graph_command(CLI::App& app, const char* name, const char* summary, const char* example,
                            Input& input) {
  CLI::App* command = app.add_subcommand(name, summary);
  command->footer(std::string("Example:\n  shapewright ") + name + " " + example);
  command->add_option("model", input.path, "ONNX, TFLite, a GraphDef or text")->required()->type_name("FILE");
  command
      ->add_option("--assume", input.options.assume,
                   "A fact about the inputs' sizes, such as 'seq >= 4'; repeatable")
      ->type_name("FACT")
      ->allow_extra_args(false);
  command->add_option("--shape", input.options.shapes, "An input's shape, such as ids=1,seq; repeatable")
      ->type_name("INPUT=DIMS")
      ->allow_extra_args(false);
  command->add_flag("--freeze-initializers", input.options.freeze_initializers,
                    "Make constants of the inputs that have a default");
  command
      ->add_option("--signature", input.options.signature,
                   "Which signature of a TFLite model, if it has several")
      ->type_name("NAME");
  command->add_flag("--trust-names", input.options.trust_names,
                    "Take input axes that an ONNX file names alike for one size");
  return command;
}

}  // namespace sw::cli

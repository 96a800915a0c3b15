// The command line: flags in, exit status out. 0 is done, 1 wrong input or a failed check, 2 a wrong command
// line.
#include <csignal>
#include <cstdio>

#include "tools/cli/flags.h"
#include "tools/cli/terminal.h"

namespace sw::cli {
namespace {

/// Only one command is parsed, so they can share their flags.
struct Flags {
  Input input;
  bool json = false;
  std::string output;
  std::string tensor;
  std::string action;
  std::vector<std::filesystem::path> files;
  std::string device;
  OptimizeOptions optimize;
  DumpOptions dump;
  LowerOptions lower;
  RunFilesOptions run;
  std::string second;
  VerifyOptions verify;
  int status = 0;
};

void add_rewrite_flags(CLI::App& command, OptimizeOptions& flags) {
  const auto add_list = [&](const char* name, auto& values, const char* kind, const char* help) {
    command.add_option(name, values, help)->type_name(kind)->allow_extra_args(false);
  };
  add_list("--rules", flags.rules, "FILE", "More rules, which are proved as they are loaded; repeatable");
  add_list("--disable", flags.disable, "RULE", "A rule or pass that is not to run; repeatable");
  add_list("--keep", flags.keep, "TENSOR", "A tensor that is to stay, with its name; repeatable");
  command.add_option("--stop-after", flags.stop_after, "Take at most this many steps")
      ->type_name("N")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  command
      .add_option("--target", flags.target, "The back end to write for: one of `targets list`, or a profile")
      ->type_name("NAME|FILE");
  command.add_flag("--keep-checks", flags.keep_checks, "Keep every node whose success taught a fact");
  command.add_flag("--exact", flags.exact,
                   "Keep each bit of the results: take no step that rounds in another way");
  command
      .add_option("--max-growth", flags.max_growth,
                  "By how much folding may grow the file, such as 0 or 10MB")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("BYTES");
}

void add_optimize(CLI::App& app, Flags& flags) {
  CLI::App* command =
      add_graph_command(app, "optimize", "Infer shapes, make slices static, and write the result",
                        "model.onnx -o out.onnx --shape ids=1,seq", flags.input);
  command
      ->add_option("-o,--output,output", flags.optimize.output,
                   "Where to write it: ONNX, or the text form if it ends in .swg")
      ->required()
      ->type_name("FILE");
  add_rewrite_flags(*command, flags.optimize);
  command->add_option("--opset", flags.optimize.opset, "Write the result in this version of ONNX's ops")
      ->type_name("N");
  command->add_flag("--require-static", flags.optimize.require_static,
                    "Write nothing, and name what is left, if a size or a slice bound is still computed");
  command
      ->add_option("--emit-proofs", flags.optimize.emit_proofs,
                   "Write what the rewrites rest on as SMT-LIB 2 files")
      ->type_name("DIR");
  command
      ->add_option("--report", flags.optimize.report, "Write an HTML page that shows each step and its proof")
      ->type_name("FILE");
  command->add_flag("--json", flags.json, "Report as JSON");
  command->add_flag(
      "--check", flags.optimize.check,
      "Prove the result equal, run both graphs at sizes on the edges, and write nothing if they differ");
  CheckOptions& check = flags.optimize.check_with;
  command
      ->add_option("--check-inputs", check.files,
                   "Check on these arrays too: a .npz file, or NAME=FILE.npy; repeatable")
      ->type_name("FILE")
      ->allow_extra_args(false);
  const auto* rtol =
      command->add_option("--rtol", check.rtol, "Check with this relative tolerance; 1e-4 by default");
  const auto* atol =
      command->add_option("--atol", check.atol, "Check with this absolute tolerance; 1e-4 by default");
  command->callback([&flags, rtol, atol] {
    flags.optimize.check = flags.optimize.check || !rtol->empty() || !atol->empty();
    optimize_command(flags.input, flags.optimize, flags.json);
  });
}

void add_verify(CLI::App& app, Flags& flags) {
  CLI::App* command = add_graph_command(
      app, "verify", "Prove that a second model gives what the first does, or show where it does not",
      "model.onnx simplified.onnx -o counterexample.npz", flags.input);
  command->add_option("second", flags.second, "The model to hold against it")->required()->type_name("FILE");
  command->add_option("-o,--output", flags.verify.output, "The .npz file for inputs on which they differ")
      ->type_name("FILE");
  command
      ->add_option("--report", flags.verify.report,
                   "Write an HTML page with the two side by side, where they part")
      ->type_name("FILE");
  command
      ->add_option("--emit-proofs", flags.verify.emit_proofs,
                   "Write what the proof rests on as SMT-LIB 2 files")
      ->type_name("DIR");
  command->add_flag("--exact", flags.verify.exact, "Take only a proof that they are equal bit for bit");
  command->add_flag("--by-position", flags.verify.by_position,
                    "Pair inputs and outputs in order, and not by name");
  command->add_option("--rtol", flags.verify.rtol, "The relative tolerance of a run; 1e-4 by default");
  command->add_option("--atol", flags.verify.atol, "The absolute tolerance of a run; 1e-4 by default");
  command->add_flag("--json", flags.json, "Report as JSON");
  command->callback([&flags] {
    flags.status = verify_command(flags.input, flags.second, flags.verify, flags.json) ? 0 : 1;
  });
}

void add_infer(CLI::App& app, Flags& flags) {
  CLI::App* command =
      add_graph_command(app, "infer", "Give every tensor a shape, and change no node",
                        "model.onnx -o annotated.onnx --assume 'height % 32 == 0'", flags.input);
  command->add_option("-o,--output", flags.output, "Where to write the annotated model")->type_name("FILE");
  command->add_flag("--json", flags.json, "Report as JSON");
  command->callback([&flags] { infer_command(flags.input, flags.output, flags.json); });
}

void add_explain(CLI::App& app, Flags& flags) {
  CLI::App* command = add_graph_command(
      app, "explain", "Say where a tensor's dimensions come from, and why they are not static",
      "model.onnx logits", flags.input);
  command->add_option("tensor", flags.tensor, "The tensor's name")->required();
  command->add_flag("--json", flags.json, "Report as JSON");
  command->callback([&flags] { explain_command(flags.input, flags.tensor, flags.json); });
}

void add_rules(CLI::App& app, Flags& flags) {
  CLI::App* command = app.add_subcommand("rules", "List, prove or test rewrite rules");
  command->footer("Example:\n  shapewright rules prove rules/slice.rules");
  command->add_option("action", flags.action, "What to do")
      ->required()
      ->check(CLI::IsMember({"list", "prove", "test"}));
  command->add_option("files", flags.files, "Rule files; without any, the built-in rules")->type_name("FILE");
  command->callback([&flags] { rules_command(flags.action, flags.files); });
}

void add_dump(CLI::App& app, Flags& flags) {
  CLI::App* command =
      add_graph_command(app, "dump", "Show the graph with its shapes, or what optimize does to it",
                        "model.onnx -o report.html\n"
                        "  shapewright dump model.onnx --around logits --depth 3 --format svg\n"
                        "  shapewright dump model.onnx --rewrites --rule fuse-slices\n"
                        "  shapewright dump model.onnx --why-not /attn/Slice_3",
                        flags.input);
  command->add_option("-o,--output", flags.output, "Where to write it, instead of standard output")
      ->type_name("FILE");
  auto* format =
      command->add_option("--format", flags.dump.format, "By default the output's extension, or text")
          ->check(CLI::IsMember({"text", "json", "dot", "svg", "html"}, CLI::ignore_case));
  command->add_flag("--json", flags.json, "The same as --format json")->excludes(format);
  command->add_flag("--brief", flags.dump.brief,
                    "Leave out weights and write constants in place, as on a terminal");
  auto* around = command->add_option("--around", flags.dump.around, "Only what lies near this tensor or node")
                     ->type_name("TENSOR");
  command->add_option("--depth", flags.dump.depth, "How many nodes before and after it; 2 by default")
      ->type_name("N")
      ->check(CLI::Range(1, 1 << 30).description(""))
      ->needs(around);
  auto* rewrites =
      command->add_flag("--rewrites", flags.dump.rewrites, "Each step of the optimizer, with its proof");
  auto* rule =
      command->add_option("--rule", flags.dump.rule, "Only the steps of this rule or pass; repeatable")
          ->type_name("NAME")
          ->allow_extra_args(false);
  auto* step = command->add_option("--step", flags.dump.step, "Only this step")->type_name("N");
  command
      ->add_option("--why-not", flags.dump.why_not, "Why the rules that nearly match this node do not fire")
      ->type_name("NODE")
      ->excludes(rewrites, rule, step, around);
  add_rewrite_flags(*command, flags.dump.optimize);
  command->callback([&flags] {
    flags.dump.output = flags.output;
    if (flags.json) flags.dump.format = "json";
    dump_command(flags.input, flags.dump);
  });
}

void add_lower(CLI::App& app, Flags& flags) {
  CLI::App* command =
      add_graph_command(app, "lower", "Write the model as a function of MLIR's TOSA dialect",
                        "model.tflite --to tosa -o model.mlir --assume 'n % 2 == 0'", flags.input);
  command->add_option("--to", flags.lower.to, "The target")
      ->required()
      ->transform(CLI::IsMember({"tosa"}, CLI::ignore_case));
  command->add_option("-o,--output", flags.output, "Where to write it, instead of standard output")
      ->type_name("FILE");
  command->callback([&flags] {
    flags.lower.output = flags.output;
    lower_command(flags.input, flags.lower);
  });
}

void add_run(CLI::App& app, Flags& flags) {
  CLI::App* command = add_graph_command(app, "run", "Run the model, and print the type of each output",
                                        "model.onnx --inputs in.npz --outputs out.npz", flags.input);
  command
      ->add_option("--inputs", flags.run.inputs,
                   "A .npz file, or NAME=FILE.npy; repeatable. Random if absent")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      ->add_option("-o,--outputs", flags.run.outputs, "The .npz file to write, or .npy for a single output")
      ->type_name("FILE");
  command
      ->add_option("--threads", flags.run.run.threads,
                   "The most threads to use; by default one for each core")
      ->check(CLI::Range(1, 1 << 16));
  command
      ->add_option("--device", flags.device, "Where to run: cpu, cuda, or cuda:N for the GPU of that index")
      ->type_name("DEVICE")
      ->check([](const std::string& device) {
        const bool has_index = device.starts_with("cuda:") && device.size() > 5 && device.size() < 10 &&
                               device.find_first_not_of("0123456789", 5) == std::string::npos;
        return has_index || device == "cpu" || device == "cuda" ? "" : device + " is not cpu, cuda or cuda:N";
      });
  command->add_flag("--profile", flags.run.profile, "Run twice, and show where the second run's time goes");
  command->callback([&flags] {
    if (flags.device.starts_with("cuda")) flags.run.run.device = Device::cuda;
    if (flags.device.starts_with("cuda:")) flags.run.run.device_index = std::stoi(flags.device.substr(5));
    run_command(flags.input, flags.run);
  });
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Proved shapes and static slices for neural network graphs.", "shapewright");
  app.set_version_flag("--version", std::string("shapewright ") + version());
  app.require_subcommand(1);
  Flags flags;
  for (const auto add :
       {add_optimize, add_verify, add_infer, add_explain, add_dump, add_rules, add_run, add_lower})
    add(app, flags);
  add_resize_and_extract(app);
  add_targets(app, flags.status);
  // The library takes an empty path for none, but here it is a variable that the shell did not know.
  const auto is_path = [](const CLI::Option* option) {
    return option->get_type_name() == "FILE" || option->get_type_name() == "DIR";
  };
  for (CLI::App* command : app.get_subcommands(nullptr)) {
    for (CLI::Option* option : command->get_options(is_path))
      option->check([](const std::string& path) { return path.empty() ? "the name is empty" : ""; });
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  print_to(stdout, "");  // flushes
  return flags.status;
}

}  // namespace
}  // namespace sw::cli

int main(int argc, char** argv) {
  sw::cli::outlive_closed_pipes();
  std::signal(SIGXFSZ, SIG_IGN);  // so that `ulimit -f` is an error like a full disk, and not a kill
  try {
    return sw::cli::run_command_line(argc, argv);
  } catch (const sw::BadOptions& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  } catch (const std::bad_alloc&) {
    std::fputs("shapewright: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}

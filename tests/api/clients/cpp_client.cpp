// `cpp-client COMMAND ARGUMENT [NAME=VALUE...]` does through the C++ interface what the command does with the
// flags of those names. parity_test.py compares the two.
#include <iostream>

#include "shapewright/dump.h"
#include "shapewright/explain.h"
#include "shapewright/extract.h"
#include "shapewright/lower.h"
#include "shapewright/resize.h"
#include "shapewright/rules.h"
#include "shapewright/run.h"
#include "shapewright/targets.h"
#include "shapewright/verify.h"

namespace {

class Flags {
 public:
  explicit Flags(std::span<char*> words) {
    for (const std::string word : words)
      values_.emplace(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  }

  template <class T = std::string>
  std::vector<T> all(const std::string& name) const {
    std::vector<T> list;
    for (auto [at, end] = values_.equal_range(name); at != end; ++at) list.emplace_back(at->second);
    return list;
  }
  bool has(const std::string& name) const { return values_.contains(name); }
  std::string text(const std::string& name) const { return has(name) ? all(name)[0] : ""; }
  std::optional<std::string> maybe(const std::string& name) const {
    return has(name) ? std::optional(text(name)) : std::nullopt;
  }

 private:
  std::multimap<std::string, std::string> values_;
};

sw::OptimizeOptions rewriting(const Flags& flags) {
  sw::OptimizeOptions options{.keep_checks = flags.has("keep-checks"),
                              .keep = flags.all("keep"),
                              .disable = flags.all("disable"),
                              .rules = flags.all<std::filesystem::path>("rules"),
                              .exact = flags.has("exact"),
                              .target = flags.text("target")};
  if (flags.has("max-growth")) options.max_growth = std::stoul(flags.text("max-growth"));
  if (flags.has("stop-after")) options.stop_after = std::stoul(flags.text("stop-after"));
  return options;
}

sw::Report optimize(const sw::Graph& graph, const Flags& flags) {
  sw::OptimizeOptions options = rewriting(flags);
  options.require_static = flags.has("require-static");
  options.check = flags.has("check") || flags.has("rtol") || flags.has("atol");
  options.check_with.files = flags.all("check-inputs");
  if (flags.has("rtol")) options.check_with.rtol = std::stod(flags.text("rtol"));
  if (flags.has("atol")) options.check_with.atol = std::stod(flags.text("atol"));
  if (flags.has("opset")) options.opset = std::stol(flags.text("opset"));
  options.output = flags.text("output");
  options.report = flags.text("report");
  options.emit_proofs = flags.text("emit-proofs");
  return sw::optimize(graph, options).report;
}

std::string dump(const sw::Graph& graph, const Flags& flags) {
  return sw::dump(graph, {.format = flags.has("json") ? "json" : flags.text("format"),
                          .brief = flags.has("brief"),
                          .around = flags.maybe("around"),
                          .depth = std::stoul(flags.maybe("depth").value_or("2")),
                          .rewrites = flags.has("rewrites"),
                          .rule = flags.all("rule"),
                          .step = flags.maybe("step"),
                          .why_not = flags.maybe("why-not"),
                          .output = flags.text("output"),
                          .optimize = rewriting(flags)});
}

std::string rules(const std::string& action, const Flags& flags) {
  const auto verb = action == "list" ? sw::list_rules : action == "prove" ? sw::prove_rules : sw::test_rules;
  std::string text;
  for (const sw::RuleResult& result : verb(flags.all<std::filesystem::path>("file"))) text += result.text;
  return text;
}

std::string answer(const std::string& command, const std::string& argument, const Flags& flags) {
  if (command == "rules") return rules(argument, flags);
  const auto shown = [&](const auto& result) {
    return flags.has("json") ? to_json(result) : to_text(result);
  };
  if (command == "targets" && argument == "list") return shown(sw::list_targets());
  const bool is_resize = command == "resize";  // what it is told of sizes is about its result
  const sw::Graph graph = sw::Graph::load(flags.maybe("model").value_or(argument),
                                          {.assume = flags.all(is_resize ? "" : "assume"),
                                           .shapes = flags.all(is_resize ? "" : "shape"),
                                           .freeze_initializers = flags.has("freeze-initializers"),
                                           .trust_names = flags.has("trust-names"),
                                           .signature = flags.maybe("signature")});
  if (command == "optimize") return shown(optimize(graph, flags));
  if (command == "targets") return shown(sw::check_targets(graph, flags.all("target")));
  if (command == "explain") return shown(sw::explain(graph, flags.text("tensor")));
  if (command == "verify") {
    const sw::Graph second = sw::Graph::load(
        flags.text("second"),
        {.freeze_initializers = flags.has("freeze-initializers"), .signature = flags.maybe("signature")});
    return shown(sw::verify(graph, second,
                            {.by_position = flags.has("by-position"),
                             .rtol = std::stod(flags.maybe("rtol").value_or("1e-4")),
                             .atol = std::stod(flags.maybe("atol").value_or("1e-4")),
                             .output = flags.text("output"),
                             .report = flags.text("report"),
                             .emit_proofs = flags.text("emit-proofs"),
                             .exact = flags.has("exact")}));
  }
  if (is_resize) {
    return shown(
        sw::resize(graph, {flags.all("shape"), flags.all("assume"),
                           std::stoul(flags.maybe("batch-axis").value_or("0")), flags.text("output")})
            .report);
  }
  if (command == "extract")
    return shown(
        sw::describe(sw::extract(graph, {flags.all("inputs"), flags.all("outputs"), flags.text("output")})));
  if (command == "dump") return dump(graph, flags);
  if (command == "lower") return sw::lower(graph, {flags.text("to"), flags.text("output")}).text;
  if (command == "run") {
    return sw::run_files(
        graph, {.inputs = flags.all("inputs"),
                .outputs = flags.text("outputs"),
                .profile = flags.has("profile"),
                .run = {.threads = std::stoi(flags.maybe("threads").value_or("0")),
                        .device = flags.text("device") == "cuda" ? sw::Device::cuda : sw::Device::cpu}});
  }
  if (flags.has("output")) graph.save(flags.text("output"));
  return shown(sw::describe(graph));
}

}  // namespace

int main(int argc, char** argv) try {
  std::cout << answer(argv[1], argv[2], Flags({argv + 3, argv + argc}));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}

// The functions of whole graphs. `_models.py` and `_reports.py` give them their public forms.
#include "shapewright/dump.h"
#include "shapewright/explain.h"
#include "shapewright/lower.h"
#include "shapewright/rules.h"
#include "shapewright/run.h"
#include "shapewright/verify.h"
#include "tools/python/binding/keywords.h"
#include "tools/python/binding/protos.h"

namespace sw::python {
namespace {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

Graph load(nb::handle source, const nb::dict& weights, const nb::kwargs& given) {
  Keywords keywords(given);
  LoadOptions options;
  keywords.read("assume", options.assume);
  keywords.read("shapes", options.shapes);
  keywords.read("freeze_initializers", options.freeze_initializers);
  keywords.read("context", options.context);
  options.progress = progress_of(keywords.take("progress"));
  keywords.read("trust_names", options.trust_names);
  keywords.read("signature", options.signature);
  keywords.read("lazy", options.lazy);
  keywords.read("map_weights", options.map_weights);
  keywords.read("data_folder", options.data_folder);
  if (nb::isinstance<nb::bytes>(source)) {
    const detail::ModelParts parts = parts_of(source, weights);
    return call(keywords, [&] { return detail::from_parts(parts, options); });
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path))
    throw nb::type_error("a model is an onnx.ModelProto, an onnx_ir.Model, bytes or a path");
  return call(keywords, [&] { return Graph::load(path, options); });
}

/// Returns whether any was given.
bool read_check(Keywords& keywords, const char* inputs_name, CheckOptions& options) {
  const nb::object inputs = keywords.take(inputs_name);
  if (nb::hasattr(inputs, "items")) {
    for (const nb::handle item : inputs.attr("items")())
      options.arrays.emplace_back(nb::cast<std::string>(item[0]), tensor_of(item[1]));
  } else if (!inputs.is_none()) {
    Keywords::convert(inputs_name, inputs, options.files);
  }
  const bool has_rtol = keywords.read("rtol", options.rtol);
  return keywords.read("atol", options.atol) || has_rtol || !inputs.is_none();
}

OptimizeOptions read_rewriting(Keywords& keywords) {
  OptimizeOptions options;
  keywords.read("keep_checks", options.keep_checks);
  keywords.read("static_slices", options.static_slices);
  keywords.read("keep", options.keep);
  keywords.read("disable", options.disable);
  keywords.read("stop_after", options.stop_after);
  keywords.read("exact", options.exact);
  keywords.read("max_growth", options.max_growth);
  keywords.read("rules", options.rules);
  if (std::filesystem::path target; keywords.read("target", target)) options.target = target;
  options.progress = progress_of(keywords.take("progress"));
  return options;
}

/// With `consume`, Python's handle is left null.
std::pair<Graph, Report> optimize_graph(Graph& graph, bool consume, const nb::kwargs& given) {
  Keywords keywords(given);
  OptimizeOptions options = read_rewriting(keywords);
  keywords.read("opset", options.opset);
  keywords.read("require_static", options.require_static);
  keywords.read("check", options.check);
  if (read_check(keywords, "check_inputs", options.check_with)) options.check = true;
  keywords.read("output", options.output);
  keywords.read("report", options.report);
  keywords.read("emit_proofs", options.emit_proofs);
  Optimized result = call(
      keywords, [&] { return consume ? optimize(std::move(graph), options) : optimize(graph, options); });
  return {std::move(result.graph), std::move(result.report)};
}

std::pair<std::vector<std::string>, std::vector<std::string>> check_graphs(const Graph& original,
                                                                           const Graph& result,
                                                                           const nb::kwargs& given) {
  Keywords keywords(given);
  CheckOptions options;
  read_check(keywords, "inputs", options);
  options.progress = progress_of(keywords.take("progress"));
  Report::Checked checked = call(keywords, [&] { return check(original, result, options); });
  return {std::move(checked.same), std::move(checked.refused)};
}

/// As JSON and as text.
template <class Second>
std::pair<std::string, std::string> verify_graphs(const Graph& first, const Second& second,
                                                  const nb::kwargs& given) {
  Keywords keywords(given);
  VerifyOptions options;
  keywords.read("exact", options.exact);
  keywords.read("by_position", options.by_position);
  keywords.read("rtol", options.rtol);
  keywords.read("atol", options.atol);
  keywords.read("output", options.output);
  keywords.read("report", options.report);
  keywords.read("emit_proofs", options.emit_proofs);
  options.progress = progress_of(keywords.take("progress"));
  const Verification found = call(keywords, [&] { return verify(first, second, options); });
  return {to_json(found), to_text(found)};
}

std::string dump_graph(const Graph& graph, const nb::kwargs& given) {
  Keywords keywords(given);
  DumpOptions options{.optimize = read_rewriting(keywords)};
  keywords.read("format", options.format);
  keywords.read("brief", options.brief);
  keywords.read("around", options.around);
  keywords.read("depth", options.depth);
  keywords.read("rewrites", options.rewrites);
  keywords.read("rule", options.rule);
  if (const nb::object step = keywords.take("step"); !step.is_none()) options.step = nb::str(step).c_str();
  keywords.read("why_not", options.why_not);
  keywords.read("output", options.output);
  return call(keywords, [&] { return dump(graph, options); });
}

std::string lower_graph(const Graph& graph, const nb::kwargs& given) {
  Keywords keywords(given);
  LowerOptions options;
  keywords.read("to", options.to);
  keywords.read("output", options.output);
  return call(keywords, [&] { return lower(graph, options).text; });
}

std::string run_graph(const Graph& graph, int gpu, const nb::kwargs& given) {
  Keywords keywords(given);
  RunFilesOptions options{
      .run = {.device = gpu < 0 ? Device::cpu : Device::cuda, .device_index = std::max(gpu, 0)}};
  keywords.read("inputs", options.inputs);
  keywords.read("outputs", options.outputs);
  keywords.read("profile", options.profile);
  keywords.read("threads", options.run.threads);
  options.run.progress = progress_of(keywords.take("progress"));
  return call(keywords, [&] { return run_files(graph, options); });
}

void bind_rules(nb::module_& module) {
  nb::class_<RuleResult>(module, "RuleResult", "What was found of one rule.")
      .def_ro("name", &RuleResult::name)
      .def_ro("passed", &RuleResult::passed)
      .def_ro("text", &RuleResult::text)
      .def("__repr__",
           [](const RuleResult& result) { return result.text.substr(0, result.text.size() - 1); });
  const auto bind = [&](const char* name, decltype(&list_rules) verb, const char* summary) {
    module.def(
        name,
        [verb](const nb::args& given) {
          std::vector<std::filesystem::path> files;
          Keywords::convert("files", given, files);
          const nb::gil_scoped_release unlock;
          return verb(files);
        },
        summary);
  };
  bind("list_rules", list_rules, "The rules of these files, or the built-in rules and passes.");
  bind("prove_rules", prove_rules, "Proves the rules of these files, or the built-in ones.");
  bind("test_rules", test_rules,
       "Runs the examples and random instances of these files' rules, or of the built-in ones.");
}

}  // namespace

void bind_verbs(nb::module_& module) {
  nb::class_<Report>(module, "_Report")
      .def_ro("warnings", &Report::warnings)
      .def("to_text", [](const Report& report) { return to_text(report); })
      .def(
          "to_json", [](const Report& report) { return to_json(report); }, Unlocked());
  module.def("_load", load, nb::arg().none(), nb::arg(), nb::arg("keywords"))
      .def("_consume", [](Graph& graph) { return proto_of(std::move(graph)); })
      .def("_optimize", optimize_graph)
      .def("_describe", describe, Unlocked())
      .def("_check", check_graphs)
      .def("_verify", verify_graphs<Graph>)
      .def("_verify_broken",
           [](const Graph& first, const std::string& message, const std::string& path,
              const nb::kwargs& given) { return verify_graphs(first, BrokenGraph(message, path), given); })
      .def("_dump", dump_graph)
      .def("_lower", lower_graph)
      .def("_run_files", run_graph)
      .def(
          "_explain",
          [](const Graph& graph, const std::string& tensor) {
            const auto explanations = explain(graph, tensor);
            return std::pair(to_json(explanations), to_text(explanations));
          },
          Unlocked());
  bind_rules(module);
  bind_resize(module);
  bind_targets(module);
}

}  // namespace sw::python

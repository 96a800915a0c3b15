// Target profiles, for `_targets.py`.
#include "shapewright/targets.h"

#include "tools/python/binding/keywords.h"
#include "tools/python/binding/progress.h"

namespace sw::python {
namespace {

/// As JSON and as text.
std::pair<std::string, std::string> check_graph(const Graph& graph, const nb::kwargs& given) {
  Keywords keywords(given);
  std::vector<std::filesystem::path> targets;
  keywords.read("target", targets);
  const Progress progress = progress_of(keywords.take("progress"));
  const auto checks = call(keywords, [&] {
    return check_targets(graph, {targets.begin(), targets.end()}, progress);
  });
  return {to_json(checks), to_text(checks)};
}

}  // namespace

void bind_targets(nb::module_& module) {
  module.def("_check_targets", check_graph);
  module.def("_list_targets", [] {
    const std::vector<Target> targets = list_targets();
    return std::pair(to_json(targets), to_text(targets));
  });
}

}  // namespace sw::python

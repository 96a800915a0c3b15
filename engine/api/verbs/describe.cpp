// What inference found: the report, the warnings and explanations.
#include "engine/api/state.h"
#include "engine/report/summary.h"

namespace sw {

using namespace detail;

std::vector<std::string> Graph::warnings() const {
  const Whole state(*this, "asked for warnings");
  return in_file(*state, [&] { return std::vector(*state->annotated()->warnings); });
}

Report describe(const Graph& graph) {
  const Whole state(graph, "described");
  return in_file(*state, [&] {
    const auto annotated = state->annotated();
    Report report = make_report(*annotated->analysis);
    report.warnings = *annotated->warnings;
    return report;
  });
}

std::vector<Explanation> explain(const Graph& graph, const std::string& tensor) {
  const Whole state(graph, "explained");
  return in_file(*state, [&] { return make_explanations(*state->current()->analysis, tensor); });
}

}  // namespace sw

// The report of `resize`, as text and as JSON.
#include <fmt/core.h>

#include "engine/ir/error.h"
#include "engine/report/json_list.h"
#include "engine/report/visible.h"
#include "shapewright/resize.h"

namespace sw {

std::string to_text(const ResizeReport& report) {
  std::string text;
  for (const auto* ports : {&report.inputs, &report.outputs}) {
    text += ports == &report.inputs ? "inputs\n" : "outputs\n";
    for (const auto& [name, before, after] : *ports)
      text += fmt::format("  {}: {}{}\n", shapewright::printable(name), before,
                          after == before ? "" : " -> " + after);
  }
  if (!report.changes.empty()) text += "changed\n";
  for (const auto& [node, what, before, after] : report.changes)
    text += fmt::format("  {}: {}, {} -> {}\n", node, what, before, after);
  if (report.is_optimized) text += "then optimized, as with --exact\n";
  text += "proved\n  it equals the original at the old sizes\n";
  if (report.samples > 0)
    text += fmt::format("    change by change; verify cannot decide it for the whole, and {} runs agree\n",
                        report.samples);
  text += report.runs_if.empty() ? "  it runs at the new sizes\n" : "  it runs at the new sizes if\n";
  for (const std::string& condition : report.runs_if) text += "    " + condition + "\n";
  if (report.rows_apart) text += "  each row of the batch is computed from that row alone\n";
  return shapewright::visible(text);
}

std::string to_json(const ResizeReport& report) {
  using shapewright::dump::Json;
  using shapewright::dump::list_of;
  const auto port = [](const ResizeReport::Port& one) {
    return Json{{"name", one.name}, {"before", one.before}, {"after", one.after}};
  };
  const auto change = [](const ResizeReport::Change& one) {
    return Json{{"node", one.node}, {"what", one.what}, {"before", one.before}, {"after", one.after}};
  };
  return shapewright::dump::printed(2, {{"inputs", list_of(report.inputs, port)},
                                        {"outputs", list_of(report.outputs, port)},
                                        {"changes", list_of(report.changes, change)},
                                        {"is_optimized", report.is_optimized},
                                        {"samples", report.samples},
                                        {"runs_if", report.runs_if},
                                        {"rows_apart", report.rows_apart},
                                        {"warnings", report.warnings}});
}

}  // namespace sw

// What the user should know about a model.
#include <fmt/core.h>

#include <unordered_set>

#include "engine/analysis/annotate.h"
#include "engine/analysis/disputes/disputed_slices.h"
#include "engine/analysis/disputes/open_stacks.h"
#include "engine/analysis/names/spelling.h"
#include "engine/report/summary.h"
#include "engine/report/visible.h"

namespace shapewright {
namespace {

constexpr size_t kMostOfAKind = 3;

/// One for each cause, in the order of the graph.
std::vector<std::string> opaque_warnings(const Analysis& analysis) {
  std::vector<const Stop*> causes;
  std::unordered_map<std::string_view, std::unordered_set<const Node*>> nodes;  // by reason
  for (const Stop& stop : analysis.stops()) {
    if (!stop.node->is_opaque) continue;
    if (!nodes.contains(stop.reason)) causes.push_back(&stop);
    nodes[stop.reason].insert(stop.node);
  }
  std::vector<std::string> warnings;
  for (const Stop* cause : causes) {
    if (warnings.size() == kMostOfAKind) {
      warnings.emplace_back("more nodes are opaque, for other causes");
      break;
    }
    const size_t others = nodes[cause->reason].size() - 1;
    warnings.push_back(
        fmt::format("{}{} opaque: {}\n  such a node stays as it is, and its annotation is believed",
                    describe(*cause->node), others == 0 ? " is" : fmt::format(" and {} more are", others),
                    cause->reason));
  }
  return warnings;
}

}  // namespace

std::vector<std::string> annotate_and_warn(const Analysis& analysis) {
  std::vector<std::string> warnings = opaque_warnings(analysis);
  warnings.insert(warnings.end(), analysis.warnings().begin(), analysis.warnings().end());
  const auto dropped = analysis.spelling().dropped();
  for (const auto& [axis, name, against] : dropped.first(std::min(dropped.size(), kMostOfAKind))) {
    warnings.push_back(fmt::format(
        "{} cannot be '{}' as the file names it, and is now {}\n  the name does not fit what {} needs",
        describe(analysis.symbols().origin(*axis.atom())),
        printable(name.is_symbol() ? name.atom()->name : to_string(name)), to_string(axis),
        describe(analysis.owner(against))));
  }
  for (const Value* output : find_open_stacks(analysis).outputs) {
    warnings.push_back(
        fmt::format("'{}' and all that it is computed from stay as they are\n"
                    "  if its Loop makes no trip, ONNX Runtime's own inference shapes the result; "
                    "annotate its shape, or assume a trip",
                    printable(output->name)));
  }
  if (const auto slices = find_disputed_slices(analysis.model()); !slices.empty()) {
    warnings.push_back(
        fmt::format("ONNX Runtime may refuse the true shapes around {}\n"
                    "  it steps down to the greatest integer, which that runtime's inference and "
                    "kernel read differently; 'optimize' writes an end that both read alike",
                    describe(*slices[0])));
  }
  const std::vector<StaleAnnotation> stale = annotate(analysis);
  for (const auto& [value, stated, proved] : std::span(stale).first(std::min(stale.size(), kMostOfAKind)))
    warnings.push_back(
        fmt::format("'{}' has the stale annotation {}; it is {}", printable(value), stated, proved));
  if (stale.size() > kMostOfAKind)
    warnings.push_back(fmt::format("{} more annotations are stale", stale.size() - kMostOfAKind));
  const auto outputs = analysis.model().graph->outputs();
  const auto is_untyped = [](const Value* output) {
    return output->producer && output->annotation.kind == TypeKind::unknown;
  };
  if (const auto untyped = std::ranges::find_if(outputs, is_untyped); untyped != outputs.end()) {
    warnings.push_back(
        fmt::format("output '{}' has no known type, without which onnx's checker refuses a model\n"
                    "  state one for it, or give the op that is not known a shape function",
                    printable((*untyped)->name)));
  }
  for (std::string& warning : warnings) warning = visible(warning);
  return warnings;
}

}  // namespace shapewright

// The Report for a person.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <unordered_set>

#include "engine/report/summary.h"
#include "engine/report/visible.h"
#include "shapewright/targets.h"

namespace shapewright {
namespace {

using sw::Report;

/// A heading and a line for each item, or nothing if there are none. Lists stay short; `--json` has them
/// whole.
template <class Items, class Line = std::identity>
std::string section(std::string_view heading, const Items& items, const Line& line = {}, size_t most = 12) {
  if (items.empty()) return "";
  std::string text = fmt::format("{}\n", heading);
  for (const auto& item : items | std::views::take(std::min(items.size(), most)))
    text += "  " + line(item) + "\n";
  if (items.size() > most) text += fmt::format("  and {} more; --json lists them all\n", items.size() - most);
  return text;
}

std::string fact_line(const Report::Fact& entry) { return entry.fact + ", from " + entry.origin; }
std::string size_line(const Report::FreshSize& size) { return size.name + " is " + size.reason; }

std::string interface(const Report& report) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const auto& [name, type, shape, is_input, is_output] : report.tensors) {
    if (is_input) inputs.push_back(printable(name) + ": " + type);
    if (is_output) outputs.push_back(printable(name) + ": " + type);
  }
  return section("inputs", inputs) + section("outputs", outputs);
}

std::string dimensions(const Report::Dimensions& counts) {
  const size_t resolved = counts.constant + counts.symbolic;
  return fmt::format("dimensions      {} of {} resolved ({} constant, {} from the inputs' sizes){}\n",
                     resolved, resolved + counts.fresh, counts.constant, counts.symbolic,
                     counts.unranked_tensors == 0
                         ? ""
                         : fmt::format("; {} {} no known rank", counts.unranked_tensors,
                                       counts.unranked_tensors == 1 ? "tensor has" : "tensors have"));
}

std::string stop_line(const Report::Stop& stop) {
  const auto& [node, reason, unranked] = stop;
  if (unranked.empty()) return node + ": " + reason;
  return fmt::format("{}: {}; so '{}'{} no rank", node, reason, printable(unranked[0]),
                     unranked.size() == 1 ? " has" : fmt::format(" and {} more have", unranked.size() - 1));
}

std::string findings(const Report& report) {
  return section("requires", report.requirements, fact_line, SIZE_MAX) +
         section("also relies on", report.other_facts, fact_line, 6) +
         section("fresh sizes", report.fresh_sizes, size_line) +
         section("stopped at", report.stops, stop_line);
}

std::string file_size(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const auto [unit, scale] = bytes < 999'950       ? std::pair("kB", 1e3)
                             : bytes < 999'950'000 ? std::pair("MB", 1e6)
                                                   : std::pair("GB", 1e9);
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / scale, unit);
}

std::string file_sizes(const Report& result) {
  if (!result.bytes_before || !result.bytes_after) return "";
  return fmt::format("file            {} -> {}\n", file_size(*result.bytes_before),
                     file_size(*result.bytes_after));
}

/// The greatest changes first.
std::string changed_ops(const Report& result) {
  std::multimap<size_t, std::string, std::greater<>> by_change;
  for (const auto& [op, counts] : result.ops) {
    const auto [before, after] = counts;
    if (before != after)
      by_change.emplace(std::max(before, after) - std::min(before, after),
                        fmt::format("{:<13} {} -> {}", printable(op), before, after));
  }
  return section("ops that changed", by_change, [](const auto& entry) { return entry.second; });
}

std::string changes(const Report& result) {
  return fmt::format("nodes           {} -> {}\nslices          {} -> {}\ndynamic slices  {} -> {}\n",
                     result.before.nodes, result.after.nodes, result.before.slices, result.after.slices,
                     result.before.dynamic_slices, result.after.dynamic_slices);
}

std::string slice_line(const Report::StillDynamic& slice) {
  return fmt::format("{}{}{}\n    {}: {}", slice.node, slice.slice.empty() ? "" : ": ", slice.slice,
                     slice.run_time ? "run-time" : "symbolic", slice.reason);
}

std::string gains_of(const Report::Offer& offer) {
  const auto counted = [](size_t count, const char* what) {
    return fmt::format("{} more {}{}", count, what, count == 1 ? "" : "s");
  };
  std::string text;
  if (offer.slices > 0) text = counted(offer.slices, "slice");
  if (offer.reshapes > 0) text += (text.empty() ? "" : " and ") + counted(offer.reshapes, "Reshape target");
  if (!text.empty()) text += offer.slices + offer.reshapes == 1 ? " becomes constant" : " become constant";
  if (offer.checks > 0)
    text += fmt::format("{}{} kept check{} can go", text.empty() ? "" : ", and ", offer.checks,
                        offer.checks == 1 ? "" : "s");
  if (offer.ranks > 0)
    text += fmt::format("{}{} open rank{} decided", text.empty() ? "" : ", and ", offer.ranks,
                        offer.ranks == 1 ? " is" : "s are");
  return text;
}

std::string offers(const Report& result) {
  std::vector<std::string> lines;
  lines.reserve(result.offers.size() + 1);
  for (const Report::Offer& offer : result.offers)
    lines.push_back(fmt::format("with --assume {}, {}", shell_quoted(offer.assumption), gains_of(offer)));
  if (const auto& names = result.trust_names)
    lines.push_back("with --trust-names, if axes of one name are always one size, " + gains_of(*names));
  return section("assumptions that would buy more", lines);
}

std::string kept_checks(const Report& result) {
  std::vector<std::string> lines;
  std::set<std::string_view> listed;
  for (const auto& [node, fact, need] : result.kept_checks) {
    if (listed.insert(node).second) lines.push_back(fmt::format("{} {}", node, need));
  }
  return section("kept, so that the result refuses the same sizes", lines, {}, 6);
}

std::string refusal_line(const Report::Refusal& refusal) {
  std::vector<std::string> cures;
  if (!refusal.assume.empty()) cures.push_back("--assume " + shell_quoted(refusal.assume));
  std::string shapes;
  for (const std::string& input : refusal.fix_inputs)
    shapes += " --shape " + shell_quoted(printable(input) + "=...");
  if (!shapes.empty()) cures.push_back("fixed sizes:" + shapes);
  return fmt::format("{}: {}{}{}", refusal.node, refusal.reason, cures.empty() ? "" : "\n    cured by ",
                     fmt::join(cures, ", or by "));
}

std::string counted_nodes(size_t count) { return fmt::format("{} node{}", count, count == 1 ? "" : "s"); }

std::string target_line(const Report& result) {
  if (result.target.empty()) return "";
  return fmt::format("target          {} {}\n", printable(result.target),
                     result.refusals.empty() ? "takes every node"
                                             : "does not take " + counted_nodes(result.refusals.size()));
}

std::string verdict(const sw::TargetCheck& check, bool is_alone) {
  const std::string name = printable(check.target.name);
  const std::string title =
      check.target.describes.empty() ? name : fmt::format("{} ({})", name, check.target.describes);
  if (check.refusals.empty()) return title + " takes every node\n";
  const size_t most = is_alone ? SIZE_MAX : 3;
  const std::string heading =
      fmt::format("{} {} {}", title, check.target.falls_back ? "leaves to the CPU" : "refuses",
                  counted_nodes(check.refusals.size()));
  const std::string after = fmt::format("after optimize --target, {} ", name);
  return section(heading, check.refusals, refusal_line, most) +
         (check.after_optimize.empty()
              ? after + "takes every node\n"
              : section(after + "does not take " + counted_nodes(check.after_optimize.size()),
                        check.after_optimize, refusal_line, most));
}

std::string checked(const Report::Checked& inputs) {
  std::string proved = inputs.proved.empty() ? ""
                                             : fmt::format("proved          equal at all sizes, {}\n",
                                                           meaning_of_grade(inputs.proved));
  if (inputs.same.empty()) return proved;
  return proved + fmt::format("checked         the outputs are the same at {} set{} of sizes{}\n",
                              inputs.same.size(), inputs.same.size() == 1 ? "" : "s",
                              inputs.refused.empty()
                                  ? ""
                                  : fmt::format(", and neither gives any at {}", inputs.refused.size()));
}

/// A line for each node that reads a size at run time, and for each at which a size starts to depend on data
/// or is lost. Dynamic slices are listed by `explain_dynamic_slices`. A size that an input's type names, and
/// that the ops merely pass on, is not computed.
std::vector<std::string> list_computed_sizes(const Analysis& analysis) {
  std::vector<std::string> lines;
  std::unordered_set<const Atom*> named;
  const auto has_no_rank = [](const Value* value) { return value && lacks_rank(value->type); };
  for_each_node(*analysis.model().graph, [&](const Node& node) {
    if (!analysis.scope(*node.region)) return;
    if (node.is("Shape") || node.is("Size")) {
      const Value& tensor = *node.inputs[0];
      lines.push_back(fmt::format("{} reads the shape of '{}', {}", describe(node), printable(tensor.name),
                                  to_string(tensor.type)));
    }
    for (const Value* output : node.outputs) {
      if (has_no_rank(output) && std::ranges::none_of(node.inputs, has_no_rank))
        lines.push_back(
            fmt::format("{}: the rank of '{}' is not known", describe(node), printable(output->name)));
      if (!output || !output->type.shape) continue;
      for (const Expr dim : *output->type.shape) {
        for (const Atom* symbol : dim.symbols()) {
          const SymbolOrigin& origin = analysis.symbols().origin(*symbol);
          if (origin.kind == SymbolKind::input || !named.insert(symbol).second) continue;
          lines.push_back(fmt::format("'{}' is {}, where {} is {}", printable(output->name),
                                      to_string(output->type), to_string(Expr(*symbol)), describe(origin)));
        }
      }
    }
  });
  return lines;
}

}  // namespace

void require_static(const Report& report, const Analysis& result) {
  const std::string left =
      section("slices with computed bounds", report.still_dynamic, slice_line, SIZE_MAX) +
      section("computed sizes", list_computed_sizes(result), {}, SIZE_MAX);
  if (left.empty()) return;
  const std::string advice = offers(report) + "--shape fixes the sizes of an input. Nothing was written.";
  throw Error("the graph is not static\n" + left + advice);
}

}  // namespace shapewright

std::string sw::to_text(const std::vector<TargetCheck>& checks) {
  std::string text;
  for (const TargetCheck& check : checks)
    text += (text.empty() ? "" : "\n") + shapewright::verdict(check, checks.size() == 1);
  return shapewright::visible(text);
}

std::string sw::to_text(const std::vector<Target>& targets) {
  std::string text;
  for (const Target& target : targets)
    text += fmt::format("{:<12} {:<15} {}\n", target.name, target.is_tested ? "tested" : "from documents",
                        target.describes);
  return text;
}

std::string sw::to_text(const Report& report) {
  using namespace shapewright;
  return visible((report.is_of_optimize ? changes(report) + file_sizes(report) : interface(report)) +
                 dimensions(report.dimensions) + target_line(report) + checked(report.checked) +
                 changed_ops(report) + findings(report) + kept_checks(report) +
                 section("still dynamic", report.still_dynamic, slice_line) +
                 section("not taken by the target", report.refusals, refusal_line) + offers(report));
}

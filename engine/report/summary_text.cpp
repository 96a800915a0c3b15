// The Report for a person.
#include <fmt/core.h>

#include <set>

#include "engine/report/summary.h"
#include "engine/report/visible.h"
#include "engine/rewrite/computed_sizes.h"

namespace shapewright {
namespace {

using sw::Report;

/// A heading and its lines, or nothing if there are none. Lists stay short; `--json` has them whole.
std::string section(std::string_view heading, const std::vector<std::string>& lines, size_t most = 12) {
  if (lines.empty()) return "";
  std::string text = fmt::format("{}\n", heading);
  for (size_t index = 0; index < std::min(lines.size(), most); ++index) text += "  " + lines[index] + "\n";
  if (lines.size() > most) text += fmt::format("  and {} more; --json lists them all\n", lines.size() - most);
  return text;
}

std::vector<std::string> lines_of(const std::vector<Report::Fact>& conditions) {
  std::vector<std::string> lines;
  lines.reserve(conditions.size());
  for (const auto& [fact, origin] : conditions) lines.push_back(fmt::format("{}, from {}", fact, origin));
  return lines;
}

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

std::string findings(const Report& report) {
  std::vector<std::string> symbols;
  symbols.reserve(report.fresh_sizes.size());
  for (const auto& symbol : report.fresh_sizes) symbols.push_back(symbol.name + " is " + symbol.reason);
  std::vector<std::string> gaps;
  for (const auto& [node, reason, unranked] : report.stops) {
    gaps.push_back(fmt::format("{}: {}", node, reason));
    if (unranked.empty()) continue;
    gaps.back() +=
        fmt::format("; so '{}'{} no rank", printable(unranked[0]),
                    unranked.size() == 1 ? " has" : fmt::format(" and {} more have", unranked.size() - 1));
  }
  return section("requires", lines_of(report.requirements), SIZE_MAX) +
         section("also relies on", lines_of(report.other_facts), 6) + section("fresh sizes", symbols) +
         section("stopped at", gaps);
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
  std::vector<std::string> lines;
  lines.reserve(by_change.size());
  for (const auto& [change, line] : by_change) lines.push_back(line);
  return section("ops that changed", lines);
}

std::string changes(const Report& result) {
  return fmt::format("nodes           {} -> {}\nslices          {} -> {}\ndynamic slices  {} -> {}\n",
                     result.before.nodes, result.after.nodes, result.before.slices, result.after.slices,
                     result.before.dynamic_slices, result.after.dynamic_slices);
}

std::vector<std::string> remaining_slices(const Report& result) {
  std::vector<std::string> lines;
  lines.reserve(result.still_dynamic.size());
  for (const Report::StillDynamic& slice : result.still_dynamic) {
    lines.push_back(fmt::format("{}{}{}\n    {}: {}", slice.node, slice.slice.empty() ? "" : ": ",
                                slice.slice, slice.run_time ? "run-time" : "symbolic", slice.reason));
  }
  return lines;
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
    if (listed.insert(node).second) lines.push_back(node + " " + need);
  }
  return section("kept, so that the result refuses the same sizes", lines, 6);
}

std::string checked(const Report::Checked& inputs) {
  if (inputs.same.empty()) return "";
  return fmt::format(
      "checked         the outputs are the same at {} set{} of sizes{}\n", inputs.same.size(),
      inputs.same.size() == 1 ? "" : "s",
      inputs.refused.empty() ? "" : fmt::format(", and neither gives any at {}", inputs.refused.size()));
}

}  // namespace

void require_static(const Report& report, const Analysis& result) {
  const std::string left = section("slices with computed bounds", remaining_slices(report), SIZE_MAX) +
                           section("computed sizes", list_computed_sizes(result), SIZE_MAX);
  if (left.empty()) return;
  const std::string advice = offers(report) + "--shape fixes the sizes of an input. Nothing was written.";
  throw Error("the graph is not static\n" + left + advice);
}

}  // namespace shapewright

std::string sw::to_text(const Report& report) {
  using namespace shapewright;
  return visible((report.is_of_optimize ? changes(report) + file_sizes(report) : interface(report)) +
                 dimensions(report.dimensions) + checked(report.checked) + changed_ops(report) +
                 findings(report) + kept_checks(report) + section("still dynamic", remaining_slices(report)) +
                 offers(report));
}

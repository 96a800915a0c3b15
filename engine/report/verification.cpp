// The verdict of `verify`, as text and as JSON.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/ir/error.h"
#include "engine/report/json_list.h"
#include "engine/report/summary.h"
#include "engine/report/visible.h"
#include "shapewright/verify.h"

namespace sw {
namespace {

using shapewright::printable;
using shapewright::dump::Json;

constexpr std::array kVerdicts{"equal", "different", "unknown"};

}  // namespace

std::string to_text(const Verification& found) {
  std::string text = kVerdicts.at(found.verdict);
  if (found.verdict == Verification::equal) {
    text += fmt::format(" at all sizes, {}\n", shapewright::meaning_of_grade(found.grade));
    for (const std::string& condition : found.only_second_runs)
      text += fmt::format("  only the first model refuses {}\n", condition);
    return shapewright::visible(text);
  }
  if (const auto& difference = found.difference) {
    text += fmt::format(" with {}\n  {}\n", difference->inputs.empty() ? "no inputs" : difference->inputs,
                        difference->what);
    if (!difference->how.empty() &&
        !difference->what.starts_with("output '" + printable(difference->first_tensor) + "':")) {
      text += fmt::format("  they part at '{}' of the first model and '{}' of the second: {}\n",
                          printable(difference->first_tensor), printable(difference->second_tensor),
                          difference->how);
    }
  } else {
    text += "\n";
    if (!found.stopped.empty()) text += fmt::format("  the proof stopped: {}\n", found.stopped);
    text += found.samples > 0
                ? fmt::format("  both gave the same on {} random sets of inputs, which proves nothing\n",
                              found.samples)
                : fmt::format("  they could not be run: {}\n", found.not_sampled);
  }
  if (!found.equal_if.empty()) {
    const bool are_several = found.equal_if.size() > 1;
    text += fmt::format(fmt::runtime(are_several ? "equal if ({}), {}\n" : "equal if {}, {}\n"),
                        fmt::join(found.equal_if, ") and ("), shapewright::meaning_of_grade(found.grade));
  }
  return shapewright::visible(text);
}

std::string to_json(const Verification& found) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json difference;
  if (const auto& seen = found.difference) {
    const Json parting{{"first", seen->first_tensor}, {"second", seen->second_tensor}, {"how", seen->how}};
    difference = {
        {"inputs", seen->inputs}, {"what", seen->what}, {"parting", seen->how.empty() ? Json() : parting}};
  }
  return shapewright::dump::printed(2, {{"verdict", kVerdicts.at(found.verdict)},
                                        {"grade", or_null(found.grade)},
                                        {"equal_if", found.equal_if},
                                        {"only_second_runs", found.only_second_runs},
                                        {"stopped", or_null(found.stopped)},
                                        {"difference", difference},
                                        {"samples", found.samples},
                                        {"not_sampled", or_null(found.not_sampled)}});
}

}  // namespace sw

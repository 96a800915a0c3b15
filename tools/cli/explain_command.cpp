#include "tools/cli/explain_command.h"

#include <fmt/core.h>

#include "solver/expr/spelled.h"
#include "tools/cli/report.h"
#include "tools/cli/terminal.h"

namespace shapewright {
namespace {

std::string dimension_text(size_t axis, const DimensionStory& story) {
  std::string text = fmt::format("  axis {}: {}{}\n", axis, to_string(spelled(story.size)),
                                 story.size.is_constant() ? ", static" : "");
  for (const auto& [size, source] : story.steps) {
    text += fmt::format("    {} {} {}\n", to_string(spelled(size)), size.is_symbol() ? "is" : "comes from",
                        source);
  }
  if (story.size.is_constant()) return text;
  if (story.examples.size() == 2) {
    text += fmt::format("    not static: it is {} at {}, and {} at {}\n", story.examples[0].value,
                        to_string(story.examples[0].sizes), story.examples[1].value,
                        to_string(story.examples[1].sizes));
  }
  if (story.offer) {
    text += fmt::format("    with --assume {} it is {}\n", shell_quoted(to_string(story.offer->condition)),
                        story.offer->value);
  } else {
    text += "    no simple assumption about the inputs' sizes makes it static\n";
  }
  return text;
}

}  // namespace

void explain_command(const ExplainFlags& flags) {
  const OpenModel open(flags);
  std::vector<Explanation> explanations;
  in_file(flags.input, [&] { explanations = explain(*open.analysis, flags.tensor); });
  if (flags.json) return print_to(stdout, to_json(explanations), Highlight::none);
  std::string text;
  for (const auto& [value, dimensions, why_no_rank] : explanations) {
    const Node* parent = value->region->parent;
    text += fmt::format("{}: {}{}\n", printable(value->name), to_string(value->type),
                        parent ? ", inside " + describe(*parent) : "");
    if (!why_no_rank.empty()) text += fmt::format("  its rank is not known: {}\n", why_no_rank);
    for (size_t axis = 0; axis < dimensions.size(); ++axis) text += dimension_text(axis, dimensions[axis]);
  }
  print_to(stdout, text);
}

}  // namespace shapewright

#include <fmt/core.h>

#include "tools/cli/commands.h"
#include "tools/cli/report.h"

namespace shapewright {
namespace {

/// The offer is meant to be pasted into a shell, and holds names from the model.
std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

void print_dimension(size_t axis, const DimensionStory& story) {
  fmt::print("  axis {}: {}{}\n", axis, to_string(story.size), story.size.is_constant() ? ", static" : "");
  for (const auto& [size, source] : story.steps) {
    fmt::print("    {} {} {}\n", to_string(size), size.is_symbol() ? "is" : "comes from", source);
  }
  if (story.size.is_constant()) return;
  if (story.examples.size() == 2) {
    fmt::print("    not static: it is {} at {}, and {} at {}\n", story.examples[0].value,
               to_string(story.examples[0].sizes), story.examples[1].value,
               to_string(story.examples[1].sizes));
  }
  if (story.offer) {
    fmt::print("    with --assume {} it is {}\n", shell_quoted(to_string(story.offer->condition)),
               story.offer->value);
  } else {
    fmt::print("    no simple assumption about the inputs' sizes makes it static\n");
  }
}

}  // namespace

void explain_command(const ExplainFlags& flags) {
  const OpenModel open(flags);
  std::vector<Explanation> explanations;
  in_file(flags.input, [&] { explanations = explain(*open.analysis, flags.tensor); });
  if (flags.json) return fmt::print("{}", to_json(explanations));
  for (const auto& [value, dimensions, why_no_rank] : explanations) {
    const Node* parent = value->region->parent;
    fmt::print("{}: {}{}\n", printable(value->name), to_string(value->type),
               parent ? ", inside " + describe(*parent) : "");
    if (!why_no_rank.empty()) fmt::print("  its rank is not known: {}\n", why_no_rank);
    for (size_t axis = 0; axis < dimensions.size(); ++axis) print_dimension(axis, dimensions[axis]);
  }
}

}  // namespace shapewright

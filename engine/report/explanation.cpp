#include "engine/report/explanation.h"

#include <fmt/core.h>

#include "engine/analysis/facts/explain.h"
#include "engine/report/summary.h"
#include "engine/report/visible.h"

namespace shapewright {
namespace {

using Dimension = sw::Explanation::Dimension;

Dimension dimension_of(const DimensionStory& story) {
  Dimension dimension{shown(story.size), story.size.is_constant()};
  for (const auto& [size, source] : story.steps)
    dimension.sources.push_back({shown(size), source, size.is_symbol()});
  for (const auto& [sizes, value] : story.examples) {
    dimension.examples.push_back({{}, value});
    for (const auto& [symbol, size] : sizes.entries())
      dimension.examples.back().at.emplace_back(symbol->name, size);
  }
  if (story.offer) dimension.static_if = {to_string(story.offer->condition), story.offer->value};
  return dimension;
}

std::string text_of(const sw::ShownSize& size) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, size);
}

std::string text_of(const sw::Explanation::Example& example) {
  std::string at;
  for (const auto& [name, size] : example.at)
    at += fmt::format("{}{} = {}", at.empty() ? "" : ", ", printable(name), size);
  return fmt::format("{} at {}", example.size, at);
}

std::string dimension_text(size_t axis, const Dimension& dimension) {
  std::string text =
      fmt::format("  axis {}: {}{}\n", axis, text_of(dimension.size), dimension.is_static ? ", static" : "");
  for (const auto& [size, origin, is_symbol] : dimension.sources)
    text += fmt::format("    {} {} {}\n", text_of(size), is_symbol ? "is" : "comes from", origin);
  if (dimension.is_static) return text;
  if (const auto& examples = dimension.examples; examples.size() == 2)
    text += fmt::format("    not static: it is {}, and {}\n", text_of(examples[0]), text_of(examples[1]));
  if (const auto& offer = dimension.static_if)
    return text + fmt::format("    with --assume {} it is {}\n", shell_quoted(offer->assume), offer->size);
  return text + "    no simple assumption about the inputs' sizes makes it static\n";
}

}  // namespace

std::vector<sw::Explanation> make_explanations(const Analysis& analysis, const std::string& tensor) {
  std::vector<sw::Explanation> list;
  for (const auto& [value, dimensions, why_no_rank] : explain(analysis, tensor)) {
    const Node* parent = value->region->parent;
    list.push_back({value->name, to_string(value->type), parent ? describe(*parent) : "", why_no_rank});
    std::ranges::transform(dimensions, std::back_inserter(list.back().dimensions), dimension_of);
  }
  return list;
}

}  // namespace shapewright

std::string sw::to_text(const std::vector<Explanation>& explanations) {
  using namespace shapewright;
  std::string text;
  for (const auto& [name, type, inside, why_no_rank, dimensions] : explanations) {
    text += fmt::format("{}: {}{}\n", printable(name), type, inside.empty() ? "" : ", inside " + inside);
    if (!why_no_rank.empty()) text += fmt::format("  its rank is not known: {}\n", why_no_rank);
    for (size_t axis = 0; axis < dimensions.size(); ++axis) text += dimension_text(axis, dimensions[axis]);
  }
  return visible(text);
}

#include "engine/rewrite/computed_sizes.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

namespace shapewright {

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

}  // namespace shapewright

#include "engine/report/opaque_warnings.h"

#include <fmt/core.h>

#include <unordered_set>

namespace shapewright {

std::vector<std::string> opaque_warnings(const Analysis& analysis) {
  constexpr size_t kMostCauses = 3;
  std::vector<const Stop*> causes;
  std::unordered_map<std::string_view, std::unordered_set<const Node*>> nodes;  // by reason
  for (const Stop& stop : analysis.stops()) {
    if (!stop.node->is_opaque) continue;
    if (!nodes.contains(stop.reason)) causes.push_back(&stop);
    nodes[stop.reason].insert(stop.node);
  }
  std::vector<std::string> warnings;
  for (const Stop* cause : causes) {
    if (warnings.size() == kMostCauses) {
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

}  // namespace shapewright

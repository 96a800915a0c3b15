// Where a tensor's dimensions come from, and what would make them static.
#pragma once

#include "shapewright/report.h"

namespace sw {

struct Explanation {
  /// A size, and the place where it first appears.
  struct Source {
    ShownSize size;
    std::string origin;
    /// Whether `origin` says what the size is, and not which node computes it from others.
    bool is_symbol = false;
  };
  struct Example {
    std::vector<std::pair<std::string, int64_t>> at;
    int64_t size = 0;
  };
  struct StaticIf {
    std::string assume;
    int64_t size = 0;
  };
  struct Dimension {
    ShownSize size;
    bool is_static = false;
    /// From the dimension back to the inputs.
    std::vector<Source> sources = {};
    /// Two sets of the inputs' sizes at which it differs, if it is a function of those.
    std::vector<Example> examples = {};
    std::optional<StaticIf> static_if = {};
  };

  std::string name;
  std::string type;
  /// The node whose subgraph has the tensor, if any.
  std::string inside = {};
  /// Empty if the rank is known.
  std::string why_no_rank = {};
  std::vector<Dimension> dimensions = {};
};

/// One for each tensor of that name: subgraphs may repeat one. Throws Error if there is none.
SW_API std::vector<Explanation> explain(const Graph& graph, const std::string& tensor);

SW_API std::string to_text(const std::vector<Explanation>& explanations);
SW_API std::string to_json(const std::vector<Explanation>& explanations);

}  // namespace sw

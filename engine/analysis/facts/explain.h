// Where a dimension comes from, and what it would take to make it static.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

struct DimensionStory {
  /// A size, and the place where it first appears.
  struct Step {
    Expr size;
    std::string source;
  };
  struct Example {
    Assignment sizes;
    int64_t value;
  };
  /// Under `condition`, which `--assume` accepts, the dimension is `value`.
  struct Offer {
    Expr condition;
    int64_t value;
  };

  Expr size;
  std::vector<Step> steps;        // from the dimension back to its sources
  std::vector<Example> examples;  // two at which it differs, if it is a function of the inputs' sizes
  std::optional<Offer> offer;
};

struct Explanation {
  const Value* value;
  std::vector<DimensionStory> dimensions;
  std::string why_no_rank;  // empty if the rank is known, or if the value is no tensor
};

/// One for each value of that name: sibling regions may each have one. Throws Error if there is none.
std::vector<Explanation> explain(const Analysis& analysis, const std::string& name);

}  // namespace shapewright

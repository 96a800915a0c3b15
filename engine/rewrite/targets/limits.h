// Holding a node to the limits of a target.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/rewrite/targets/symbolic_sizes.h"
#include "engine/rewrite/targets/target.h"

namespace shapewright {

/// A limit that a node does not meet.
struct Breach {
  Need need;
  std::string reason;
  /// It would be met if these were constants. Empty if that would not help.
  std::vector<Expr> sizes = {};
  /// The operand that it is about, if it is about one.
  size_t operand = 0;
  /// If there are any, it would also be met if these held.
  std::vector<Expr> facts = {};
};

/// An axis of an operand that is broadcast with a size of an earlier one, which is written otherwise.
struct UnlikeSize {
  size_t first;
  size_t operand;
  size_t axis;
  Expr wanted;
};
std::vector<UnlikeSize> unlike_sizes(const Node& node);

class Limits {
 public:
  Limits(Analysis& analysis, const Target& target) : analysis_(analysis), target_(target) {}

  /// For a node of a region that runs.
  std::vector<Breach> breaches(const Node& node);
  /// Whether the importer knows the sizes of its results, so that others may be computed from them.
  bool sees_sizes_of(const Node& node) const;

 private:
  Analysis& analysis_;
  const Target& target_;
  SymbolicSizes symbolic_;
};

}  // namespace shapewright

// Which constant nodes to fold, judged by the bytes that they leave in the file and free. Nothing is run
// here.
#pragma once

#include <functional>
#include <unordered_map>

#include "engine/ir/graph.h"

namespace shapewright {

/// More than any file holds, and little enough for sums of sizes to stay in int64.
inline constexpr int64_t kMostBytes = int64_t{1} << 42;

/// What folding may add to the whole model, in bytes.
struct GrowthBudget {
  int64_t limit = 0;
  /// A limit that the user gave is spent as far as it goes. The default is spent on all or nothing, or else
  /// each further run would spend it again.
  bool is_given = false;
  int64_t spent = 0;
  /// The bytes of the nodes that have gone, which the default may use as well.
  int64_t saved = 0;
};

struct Bulk {
  int64_t bytes = 0;  // in the file; 0 too if only running its node can tell
  /// Such a tensor is no larger than a node with its names, so storing it does not count as growth.
  bool is_small = false;
};

Bulk bulk_of(ElementType element, std::span<const int64_t> dims);
/// By its type.
Bulk bulk_of(const Value& value);
/// Whether the file has its data, which goes when nothing reads it.
bool is_in_file(const Value& value);

struct FoldPlan {
  /// With the reason. All other nodes fold.
  std::unordered_map<const Node*, std::string> staying;
  int64_t growth = 0;
};

/// `nodes` are in order, and read only constants and each other.
FoldPlan plan_folds(std::span<Node* const> nodes, const std::function<Bulk(const Value&)>& bulk,
                    const GrowthBudget& budget);

}  // namespace shapewright

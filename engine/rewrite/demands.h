// The result must refuse the sizes that the original does. So what the original's nodes demand is listed, the
// result is inferred afresh, and each demand must follow from what its nodes demand. For one that does not,
// the next attempt keeps the node that made it, and then more and more of what that node reads.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// A node that stays as it is, since without it the result would take sizes at which `condition` fails. That
/// is 0 if it is not known.
struct KeptCheck {
  std::string node;
  Expr condition;
};

/// With the nodes around them.
std::vector<Node*> nodes_with_unlearned_demands(const Analysis& analysis);

/// The nodes that nothing uses and that fail whenever they are reached, with those around them. They teach no
/// fact, so they simply stay.
std::vector<Node*> unused_failing_nodes(const Analysis& analysis);

class Demands {
 public:
  /// The facts of `analysis`, which is of the graph as given, that rest on the success of a node.
  explicit Demands(const Analysis& analysis);

  bool empty() const { return demands_.empty(); }
  /// Adds what inference has learned since, when folded constants let it see further.
  void add_later_ones(const Analysis& analysis);
  /// Whether more than the checks themselves is kept, and each demand is proved of the result.
  bool keeps_sources() const;
  /// Whether some demand is not proved of the result, and rests on its node reading what it read before.
  bool keeps_everything() const;
  /// Keeps the node of every demand, needed or not.
  void keep_all();

  // These read the graph as given.
  /// The nodes that the next attempt must leave as they are.
  std::vector<Node*> nodes_to_keep() const;
  /// The outputs of those that are checks, which must stay in use.
  std::vector<Value*> checked_values() const;

  /// `result` is the rewritten graph after `infer_demands`. Returns whether it keeps all demands, and if not,
  /// keeps more for the next attempt.
  bool are_met_by(Analysis& result);
  std::vector<KeptCheck> kept_checks() const;
  /// Names the original's node as the source of each fact that the result demands as well.
  void credit(Analysis& result) const;

 private:
  struct Demand {
    Expr condition;                      // 0 if it is enough that the node stays
    std::vector<const Region*> regions;  // where it holds, and then those around that
    Node* node;
    uint32_t owner;
    std::string origin;
    size_t level = 0;  // how much is kept for it
    bool was_lost = false;
    Expr stated = 0;  // what the node asked for, from which `condition` follows under the earlier demands
    const Value* result = nullptr;  // if that gets an initializer, the node has run on constants and passed
  };

  Node* given_node(const Node* node) const;
  void collect(const Analysis& analysis, const Region& region, std::vector<Demand>& found) const;
  static std::vector<Demand*> unproved_outright(Analysis& result, std::vector<Demand*> open);
  bool keep_more(Demand& demand) const;

  std::vector<Demand> demands_;
  std::vector<Node*> given_;  // the nodes of the graph as given, by id
  size_t attempts_ = 0;
};

}  // namespace shapewright

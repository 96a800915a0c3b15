// Spares the matcher the places that look like one where a rule's conditions have failed. A model repeats its
// layers, and each round sees most nodes as the last one did. Only failures are remembered, so this can cost
// a rewrite if two hashes collide, and can never cause one.
#pragma once

#include <unordered_set>

#include "engine/rewrite/rules/matcher.h"

namespace shapewright {

class FailedMatches {
 public:
  explicit FailedMatches(Analysis& analysis) : analysis_(analysis) {}

  /// Call this before the rules are tried at a node.
  void move_on() { looks_.clear(); }
  /// As `match_rule`. A listener that asks for reasons gets them all.
  bool match(const Rule& rule, Node& node, const MatchListener& listener);

 private:
  struct FactsSeen {
    size_t count = 0;
    size_t hash = 0;
  };

  size_t look_of(const Scope& scope);
  std::optional<size_t> look_of(const Value& result, const RuleOp& op);
  std::optional<size_t> look_of(const Rule& rule, const Node& root);

  Analysis& analysis_;
  std::vector<std::pair<const Value*, std::optional<size_t>>> looks_;
  std::unordered_map<const Scope*, FactsSeen> facts_;
  std::unordered_set<size_t> failed_;
};

}  // namespace shapewright

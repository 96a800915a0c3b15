// Matching one rule at one node.
#pragma once

#include "engine/analysis/analysis.h"
#include "engine/verify/terms/draft.h"

namespace shapewright {

struct Match {
  /// Something that was proved for the match.
  struct Proof {
    Expr condition;
    std::string about;
  };
  std::vector<Node*> nodes;                                // producers first; the last is the one to replace
  std::vector<std::vector<Value*>> tensors;                // by `Rule::tensors`; one each, except for `many`
  std::vector<std::pair<std::string_view, Value*>> fills;  // null is the default, 0
  std::vector<std::pair<std::string_view, const Node*>> functions;  // of the Pointwise terms
  const Value* top_k = nullptr;  // the result of a TopK that the pattern reads
  Draft replacement;
  std::vector<Proof> proofs;
};

/// Why a rule whose ops match does not.
struct Mismatch {
  std::string reason;
  std::optional<Expr> condition = {};
};

struct MatchListener {
  /// True takes the match, and ends the search. A Concat may match in several ways.
  std::function<bool(Match&)> on_match;
  /// If set, `Match::proofs` is filled too.
  std::function<void(Mismatch)> on_mismatch = nullptr;
};

inline bool has_shape(const Value* value) {
  return value && value->type.kind == TypeKind::tensor && value->type.shape;
}

/// A quick test that most places fail. `node` has the outermost op of `term`.
bool ops_line_up(const RuleTerm& term, const Node& node);

/// `node` is in a region that runs, and has the pattern's outermost op. Returns whether a match was taken.
bool match_rule(const Rule& rule, Node& node, Analysis& analysis, const MatchListener& listener);

}  // namespace shapewright

// Applies the rules over tensors until none fires.
#pragma once

#include "engine/ops/op.h"
#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/targets/target.h"
#include "engine/rewrite/tensor_rules/decisive_values.h"
#include "engine/rewrite/tensor_rules/matcher.h"

namespace shapewright::terms {

class Driver {
 public:
  /// With `is_exact`, no rule of the rounding grade fires. None writes an op that `target` lacks. With
  /// `legalises` only the rules that are for targets fire, and without it only the others.
  Driver(Editor& editor, std::span<const Rule> rules, bool is_exact, const Target* target,
         bool legalises = false);

  /// One walk over the graph.
  void run();
  /// Tells the journal where the ops of a rule matched in the last walk, and why it did not fire.
  void note_misses();

 private:
  struct Miss {
    const Rule* rule;
    const Node* node;
    Mismatch why;
  };

  struct Candidate {
    const Rule* rule;
    std::vector<Makers> needed;
  };

  const std::vector<Candidate>& rules_for(const Node& node);
  bool is_decisive(const Value& value);
  bool try_rules(Node& node);
  bool apply(const Rule& rule, const Overlay& overlay);
  std::optional<Mismatch> why_not_here(const TensorRule& rule, const Overlay& overlay);
  std::optional<Mismatch> rewrite(const Rule& rule, const Overlay& overlay);

  Editor& editor_;
  std::span<const Rule> rules_;
  bool is_exact_;
  const Target* target_;
  bool legalises_;
  int64_t opset_;
  std::unordered_map<const Op*, std::vector<Candidate>> by_root_;
  std::optional<DecisiveValues> decisive_;  // found when a rule first asks
  std::vector<Node*> pending_;              // the last is tried first
  std::vector<Miss> misses_;
};

}  // namespace shapewright::terms

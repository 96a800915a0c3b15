// Counts the steps of a rewrite, says which may be taken, and records them if asked to. The Editor writes it.
#pragma once

#include <map>

#include "engine/analysis/analysis.h"
#include "engine/rewrite/editor/history.h"

namespace shapewright {

class Journal {
 public:
  Journal() = default;
  Journal(std::vector<std::string> disabled, std::optional<size_t> stop_after, bool record);

  /// Whether the rule or pass of this name may take a step now.
  bool allows(std::string_view name) const;
  bool is_recording() const { return is_recording_; }
  /// How many steps have been taken.
  size_t size() const { return taken_.size(); }

  /// Forgets all steps but the first `count`, once the caller has undone them.
  void take_back(size_t count);

  /// How often each rule or pass changed something.
  std::map<std::string, size_t, std::less<>> counts() const;
  History& history() { return history_; }

 private:
  friend class Editor;

  /// Starts the record of a step that changes `before`.
  void begin(std::span<Node* const> before);
  /// Adds to what the open step has made, if it is recorded.
  void made(const Node& node);
  void made(NodeSketch node);
  void claim(const Analysis& analysis, const Region& region, Expr condition, std::string about);
  void near_miss(const Analysis& analysis, const Node& node, NearMiss miss);
  /// `name` must outlive the journal.
  void finish(std::string_view name, bool is_proved, bool is_counted);

  /// A copy of a scope's facts, and what has been asked of it.
  struct Mirror {
    Scope scope;
    std::unordered_map<Expr, Claim, ExprHash> claims = {};
    std::unordered_map<Expr, std::string, ExprHash> counterexamples = {};
  };
  Mirror& mirror(const Analysis& analysis, const Region& region);

  std::vector<std::string> disabled_;
  size_t most_steps_ = SIZE_MAX;
  bool is_recording_ = false;
  std::vector<std::string_view> taken_;
  std::optional<Step> open_;
  History history_;
  Prover prover_;  // its own, so that recording changes nothing about the result
  std::map<std::pair<const Scope*, size_t>, Mirror> mirrors_;  // by scope and number of facts
};

}  // namespace shapewright

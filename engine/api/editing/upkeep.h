// Keeps inference in step with a caller's edits. After one that may change a type or take a fact away, the
// whole graph is inferred again, at the next question. The work here is to see that most edits do neither.
#pragma once

#include "engine/api/editing/places.h"
#include "engine/api/state.h"
#include "engine/rewrite/editor/editor.h"

namespace sw::detail {

class Upkeep {
 public:
  Upkeep(State& state, ir::Editor& editor, ir::Places& places)
      : state_(state), analysis_(*state.analysis), editor_(editor), places_(places) {}

  /// Each throws Error if the graph can never run.
  void make_current();
  void check_that_it_runs();
  /// Infers a node that the builder has appended.
  void extend(ir::Node& node);

  /// `uses` read `old` until now.
  void note_rewiring(const ir::Value& old, ir::Value& value, std::span<const ir::Use> uses);
  /// For a change that may give any node another type.
  void note_change() { doubt(Doubt::types); }
  void note_removal(const ir::Node& node);
  void note_begin();
  void note_end(bool is_undone);

 private:
  /// What may be out of date. While only facts are, the types are those of a graph that runs.
  enum class Doubt { none, facts, types };

  void doubt(Doubt what) { doubt_ = std::max(doubt_, what); }
  void infer();
  bool forget_outdated_annotations(bool has_failed);
  void revive(const ir::Value& value);
  bool keeps_its_results(ir::Node& reader);
  bool keeps_later_facts(const ir::Value& old, const ir::Value& value, std::span<const ir::Use> uses,
                         std::span<const ir::Use> readers);
  bool is_fixed(const ir::Value& value, size_t axis) const;
  void find_teachers();

  State& state_;
  ir::Analysis& analysis_;
  ir::Editor& editor_;
  ir::Places& places_;
  Doubt doubt_ = Doubt::none;
  /// Until the first inference of our own, there is no saying which node a fact rests on.
  bool has_inferred_ = false;
  bool is_in_step_ = false;
  bool has_inferred_in_step_ = false;
  bool are_types_of_undone_graph_ = false;

  /// The nodes that taught a fact, as far as the first `owners_read_` owners say.
  std::unordered_set<const ir::Node*> teachers_;
  size_t owners_read_ = 0;
  bool are_calls_teachers_ = false;
  /// Those that nothing used at the last inference, and so taught nothing.
  std::unordered_set<const ir::Node*> dead_;
  size_t inferred_values_ = 0;
  /// For a later value, the one of that inference whose place it took.
  std::unordered_map<const ir::Value*, const ir::Value*> stands_for_;

  /// What the annotations were written for: each value's type, and where rewired, each operand's.
  std::unordered_map<const ir::Value*, ir::Type> earlier_types_;
  std::map<std::pair<const ir::Node*, size_t>, ir::Type> earlier_operands_;
};

}  // namespace sw::detail

// What stands behind `sw::Editor`. It checks each edit before the optimizer's own editor makes it, so that an
// Error leaves the graph as it was.
#pragma once

#include <set>

#include "engine/api/editing/upkeep.h"

namespace sw::detail {

/// One for each graph that has been edited.
class Edits {
 public:
  explicit Edits(State& state)
      : state_(state),
        model_(*state.model),
        editor_(*state.analysis, journal_),
        upkeep_(state, editor_, places_) {}

  void begin(const std::string& name);
  void replace(ir::Value& old, ir::Value& value);
  void set_input(ir::Node& node, size_t index, ir::Value* value);
  void remove(ir::Node& node);
  void set_outputs(ir::Region& region, std::vector<ir::Value*> values);
  void set_name(ir::Value& value, const std::string& name) {
    editor_.rename(value, name);
    has_edited_ = true;
  }
  void commit();
  void cancel();

  bool is_open() const { return is_open_; }
  /// For the builder: infers an appended node, and brings what it reads before the node that holds it.
  void admit(ir::Node& node);
  void note_new(ir::Value& value);
  Upkeep& upkeep() { return upkeep_; }
  const ir::Journal& journal() const { return journal_; }

 private:
  void bring_before(const ir::Value& value, std::vector<ir::Use>& uses, bool spares_new_nodes);
  ir::Value& as_output(ir::Value& value, ir::Region& region, bool may_stay);
  void rename(ir::Value& value, std::string name);
  void erase(ir::Node& node);
  void remove_unused();

  State& state_;
  ir::Model& model_;
  std::set<std::string> names_;  // of the steps, which the journal only points at
  ir::Journal journal_;
  ir::Editor editor_;
  ir::Places places_;
  Upkeep upkeep_;

  // The open step.
  bool is_open_ = false;
  bool has_edited_ = false;
  size_t first_node_ = 0;  // the ids of what it has made
  size_t first_value_ = 0;
  size_t first_region_ = 0;
  size_t imports_ = 0;
  std::vector<ir::Value*> made_;
  std::vector<ir::Value*> loose_;  // may have no use left
};

}  // namespace sw::detail

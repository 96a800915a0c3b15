// `sw::Editor`, and what the rest of the API needs to know of edits.
#include "engine/analysis/facts/stored_origin.h"
#include "engine/api/editing/edits.h"
#include "engine/ir/values.h"
#include "shapewright/edit.h"

namespace sw {

using namespace detail;

namespace {

/// From now on the graph is no longer the one that the file's annotations and facts were written for.
void start_editing(State& state) {
  if (!state.declared_annotations.empty()) {
    for_each_value(*state.model->graph, [&](ir::Value& value) {
      if (value.id < state.declared_annotations.size())
        value.annotation = state.declared_annotations[value.id];
    });
    state.declared_annotations.clear();
  }
  state.has_grown = true;
  state.edits = std::make_shared<Edits>(state);
}

/// The fingerprint of a graph does not see its edges. Without it, only the assumed facts are read back.
void disown_stored_facts(State& state) {
  for (auto& [key, text] : state.declared_metadata) {
    if (key == ir::kOriginKey && !text.empty()) text[0] = '-';
  }
}

template <class Kind>
auto& own(State& state, const Kind& handle, const char* what) {
  if (&Access::state(handle) != &state) throw Error(std::string("the ") + what + " belongs to another graph");
  prepare(state, Access::target(handle), Need::edges);
  return Access::target(handle);
}

template <class Work>
void edit(const Graph& graph, bool is_open, const Work& work) {
  if (!is_open) throw Error("the step has ended; make a new Editor for the next");
  with<Need::name>(graph, [&](State& state, ir::Region& region) {
    if (state.is_changing) throw Error("a shape function cannot change its graph");
    work(*state.edits, state, region);
  });
}

/// The region whose values `region` may use, whether or not a node holds it yet. Null if there is none.
const ir::Region* outer_region(const State& state, const ir::Region& region) {
  if (region.parent) return region.parent->region;
  const auto open = state.open_regions.find(&region);
  return open == state.open_regions.end() ? nullptr : open->second;
}

bool is_present(const State& state, const ir::Region& region) {
  const ir::Region* outer = outer_region(state, region);
  return outer ? is_present(state, *outer) : &region == state.model->graph;
}

}  // namespace

Editor::Editor(const Graph& graph, const std::string& name) : graph_(graph) {
  with<Need::edges>(graph, [&](State& state, const ir::Region& /*region*/) {
    if (state.is_changing) throw Error("a shape function cannot change its graph");
    if (!state.edits) start_editing(state);
    state.edits->begin(name);
  });
}

Editor::~Editor() {
  if (!is_open_) return;
  // It cannot throw, and so waits where another thread has the graph.
  State& state = Access::state(graph_);
  const std::lock_guard held(state.mutex);
  state.edits->cancel();
}

void Editor::replace(const Value& old, const Value& value) {
  edit(graph_, is_open_, [&](Edits& edits, State& state, ir::Region& /*region*/) {
    edits.replace(own(state, old, "value"), own(state, value, "value"));
    disown_stored_facts(state);
  });
}

void Editor::set_input(const Node& node, size_t index, const Value& value) {
  edit(graph_, is_open_, [&](Edits& edits, State& state, ir::Region& /*region*/) {
    edits.set_input(own(state, node, "node"), index, value ? &own(state, value, "value") : nullptr);
    disown_stored_facts(state);
  });
}

void Editor::remove(const Node& node) {
  edit(graph_, is_open_, [&](Edits& edits, State& state, ir::Region& /*region*/) {
    edits.remove(own(state, node, "node"));
    disown_stored_facts(state);
  });
}

void Editor::set_outputs(const std::vector<Value>& values) {
  edit(graph_, is_open_, [&](Edits& edits, State& state, ir::Region& /*region*/) {
    std::vector<ir::Value*> outputs;
    outputs.reserve(values.size());
    for (const Value& value : values) outputs.push_back(&own(state, value, "value"));
    edits.set_outputs(own(state, graph_, "graph"), std::move(outputs));
    disown_stored_facts(state);
  });
}

void Editor::commit() {
  edit(graph_, is_open_, [&](Edits& edits, State& /*state*/, ir::Region& /*region*/) {
    is_open_ = false;
    edits.commit();
  });
}

void Editor::cancel() {
  if (!is_open_) return;
  edit(graph_, is_open_, [&](Edits& edits, State& /*state*/, ir::Region& /*region*/) {
    is_open_ = false;
    edits.cancel();
  });
}

bool Node::is_removed() const {
  return with<Need::name>(*this, [](State& /*state*/, const ir::Node& node) { return !node.region; });
}

void detail::require_visible(const State& state, const ir::Value& value, const ir::Region& region) {
  for (const ir::Region* inner = &region; inner != value.region;) {
    inner = outer_region(state, *inner);
    if (!inner)
      throw Error("'" + ir::printable(value.name) + "' belongs to a subgraph, and cannot be used here");
  }
}

void detail::prepare(State& state, const ir::Value& value, Need need) {
  if (!value.region) throw Error("'" + ir::printable(value.name) + "' was removed by an edit");
  prepare(state, *value.region, need);
}

void detail::prepare(State& state, const ir::Node& node, Need need) {
  if (!node.region) throw Error(describe(node) + " was removed by an edit");
  prepare(state, *node.region, need);
}

void detail::prepare(State& state, const ir::Region& region, Need need) {
  if (!is_present(state, region)) throw Error("the subgraph was removed by an edit");
  if (need == Need::shapes && !state.is_changing) state.edits->upkeep().make_current();
}

bool detail::is_editing(const State& state) { return state.edits && state.edits->is_open(); }

void detail::infer_new_node(State& state, ir::Node& node) {
  state.edits ? state.edits->admit(node) : state.analysis->extend(node);
}

void detail::note_new_value(State& state, ir::Value& value) {
  if (state.edits) state.edits->note_new(value);
}

void detail::set_name(State& state, ir::Value& value, const std::string& name) {
  if (is_editing(state)) return state.edits->set_name(value, name);
  value.name = name;
}

std::map<std::string, size_t, std::less<>> detail::own_steps(const State& state) {
  if (!state.edits) return {};
  return state.edits->journal().counts();
}

}  // namespace sw

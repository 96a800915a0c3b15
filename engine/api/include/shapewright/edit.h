// Passes of one's own: change a graph in named steps, with its shapes and facts kept current.
//
//   sw::Editor editor(graph, "square");
//   editor.replace(power, graph.op("Mul", {x, x}));
//   editor.commit();
//
// New nodes come from the graph's own `op`, `add` and `constant`, and move to where they are needed. The
// editor keeps the graph well formed. Whether it still computes what you want is yours to say.
#pragma once

#include "shapewright/graph.h"

namespace sw {

/// One step, which is taken as a whole or not at all. A graph has one open step at a time.
class SW_API Editor {
 public:
  /// A later `optimize` of the graph counts the step under `name` in `Report::steps`.
  Editor(const Graph& graph, const std::string& name);
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  /// Cancels the step if it is still open.
  ~Editor();

  /// All that read `old` read `value` instead, but for the nodes of this step that compute `value` from it.
  /// An output keeps its name.
  void replace(const Value& old, const Value& value);
  /// A null value leaves the operand out, and the index after the last adds one.
  void set_input(const Node& node, size_t index, const Value& value);
  /// Throws Error if something still reads the node.
  void remove(const Node& node);
  /// The outputs of the editor's graph, each under its own name.
  void set_outputs(const std::vector<Value>& values);

  /// Ends the step, and removes the nodes and constants that it left unused. If the graph could then never
  /// run, it cancels the step and throws Error.
  void commit();
  /// Takes back the edits, and the nodes and constants that were made for them. Does nothing once the step
  /// has ended.
  void cancel();
  bool is_open() const { return is_open_; }

 private:
  Graph graph_;
  bool is_open_ = true;
};

}  // namespace sw

// What stands behind the public handles, and the way between the two.
#pragma once

#include <mutex>

#include "engine/analysis/analysis.h"
#include "engine/api/tensor_bridge.h"
#include "engine/ops/custom_op.h"
#include "shapewright/graph.h"

namespace shapewright {
struct Rule;
}

namespace sw::detail {

using ir::Expr;
class Edits;

/// What a Context holds. It never changes once it is shared.
struct Extensions {
  struct Op {
    ShapeFunction shape;
    KernelFunction kernel;
  };
  std::map<std::string, Op> ops;
  /// The added rules, or null.
  std::shared_ptr<const std::vector<ir::Rule>> rules;
};

struct State : std::enable_shared_from_this<State> {
  /// Not yet inferred.
  static std::shared_ptr<State> make(std::unique_ptr<ir::Model> model, ir::AnalysisOptions options,
                                     std::shared_ptr<const Extensions> extensions);
  /// As the graph was declared, without what inference found or wrote into it. Not yet inferred.
  std::shared_ptr<State> copy();
  /// Takes the model of `later`, a copy of this state or of a copy of it. Neither is inferred, and the
  /// `originals` of `later` are values of this one.
  void take_model(State& later);
  void infer(const Progress& progress);
  /// For a graph from `LoadOptions::lazy`.
  void infer_if_put_off();
  /// This state, or if it has grown an inferred copy.
  std::shared_ptr<State> current();
  /// The same, with all that is proved written into the annotations, and with its `warnings`.
  std::shared_ptr<State> annotated();
  /// Throws Error, which says that `work` needs them, if weights are absent.
  void require_weights(const char* work) const;
  /// From now on the annotations and the metadata, as they stand, are what is declared.
  void keep_as_declared();
  /// Points `node` at the context's op of that name, if there is one. In context.cpp.
  void bind_custom_op(ir::Node& node);
  /// Throws Error if the region never runs.
  ir::Scope& scope(const ir::Region& region) const;

  std::unique_ptr<ir::Model> model;
  std::unique_ptr<ir::Analysis> analysis;
  std::shared_ptr<const Extensions> extensions;
  std::map<std::string, ir::CustomOp> custom_ops;

  /// The file as its user named it, or empty.
  std::filesystem::path path;
  /// Of all the files or bytes that it was read from.
  std::optional<uint64_t> bytes;
  /// Why some weights have no data, if so.
  std::string absence;
  /// Warnings about how the file was converted.
  std::vector<std::string> conversion_warnings;
  /// Set once the model is annotated.
  std::optional<std::vector<std::string>> warnings;

  struct PutOff {
    Progress progress;
    std::exception_ptr failure = {};
  };
  std::optional<PutOff> put_off;

  // What was declared. Inference and annotation overwrite the model's own record of it.
  ir::AnalysisOptions options;
  std::unordered_map<const ir::Value*, ir::Annotation> declared_inputs;
  std::vector<std::pair<std::string, std::string>> declared_metadata;
  /// By value id, once they are overwritten.
  std::vector<ir::Annotation> declared_annotations;

  /// The graph that this one was optimized from, and for each value id here its value there.
  std::shared_ptr<State> source;
  std::vector<ir::Value*> originals;
  /// The steps that editors had taken in it.
  std::map<std::string, size_t, std::less<>> source_steps;

  /// A node that was appended taught its facts at once, and may have turned out dead since.
  bool has_grown = false;
  /// Whether it began empty, and not as a file or a result.
  bool is_built = false;
  /// Subgraphs that no node holds yet, each with the region that made it.
  std::unordered_map<const ir::Region*, ir::Region*> open_regions;
  /// The inputs and outputs of the main graph, filled at the first change.
  std::unordered_map<std::string, ir::Value*> interface;
  /// Filled at the first `find`. An entry may be stale.
  std::unordered_multimap<std::string, ir::Value*> names;

  /// Null until the first `Editor`.
  std::shared_ptr<Edits> edits;

  std::recursive_mutex mutex;
  bool is_changing = false;
};

/// Holds the graph for one call. It does not wait, as the holder may itself be waiting for the caller, in a
/// callback that needs Python's lock.
std::unique_lock<std::recursive_mutex> hold(State& state);

ir::ProgressHook hook_of(const Progress& progress);

struct Access {
  static State& state(const Handle& handle);
  static ir::Value& target(const Value& handle) { return *static_cast<ir::Value*>(handle.target_); }
  static ir::Node& target(const Node& handle) { return *static_cast<ir::Node*>(handle.target_); }
  static ir::Region& target(const Graph& handle) { return *static_cast<ir::Region*>(handle.target_); }

  /// A null target gives a null handle.
  static Value handle(State& state, ir::Value* value) { return point(Value(), state, value); }
  static Node handle(State& state, ir::Node* node) { return point(Node(), state, node); }
  static Graph handle(State& state, ir::Region* region) { return point(Graph(nullptr), state, region); }

  /// Null for a constant.
  static State* state(const Dim& dim) { return dim.state_.get(); }
  /// Throws Error if `dim` is of another graph.
  static Expr expr(const State* state, const Dim& dim);
  static Dim dim(State* state, Expr e);
  static std::vector<Dim> dims(State* state, std::span<const Expr> list);

  template <class ContextType>
  static auto& extensions(ContextType& context) {
    return context.extensions_;
  }

 private:
  template <class Kind>
  static Kind point(Kind handle, State& state, void* target) {
    if (target) handle.state_ = state.shared_from_this();
    handle.target_ = target;
    return handle;
  }
};

/// What a call reads of an edited graph.
enum class Need { name, edges, shapes };

// In editing/editor.cpp.
/// Each throws Error if an edit has removed it, and infers the graph again if the shapes need that.
void prepare(State& state, const ir::Value& value, Need need);
void prepare(State& state, const ir::Node& node, Need need);
void prepare(State& state, const ir::Region& region, Need need);
/// Whether a step is open.
bool is_editing(const State& state);
void infer_new_node(State& state, ir::Node& node);
void note_new_value(State& state, ir::Value& value);
/// Within an open step, as a part of it.
void set_name(State& state, ir::Value& value, const std::string& name);
/// How many of each name were committed.
std::map<std::string, size_t, std::less<>> own_steps(const State& state);
/// Throws Error unless `value` is of `region` or of one around it.
void require_visible(const State& state, const ir::Value& value, const ir::Region& region);

/// Calls `work(state, target)` for a handle, with the graph held and the engine's errors translated.
template <Need kNeed = Need::shapes, class Kind, class Work>
decltype(auto) with(const Kind& handle, const Work& work) try {
  State& state = Access::state(handle);
  const auto held = hold(state);
  state.infer_if_put_off();
  if (kNeed != Need::name && state.edits) prepare(state, Access::target(handle), kNeed);
  return work(state, Access::target(handle));
} catch (...) {
  rethrow_as_public();
}

/// Calls `work`, and puts the name of the graph's file before the message of an engine's error.
template <class Work>
decltype(auto) in_file(const State& state, const Work& work) try {
  return work();
} catch (...) {
  rethrow_as_public(state.path.empty() ? "" : ir::printable(state.path.native()) + ": ");
}

/// The state of a main graph, held while this lives, and perhaps not yet inferred.
class Whole {
 public:
  /// `done` is for the error about a subgraph: "optimized", "written".
  Whole(const Graph& graph, const char* done);
  State& operator*() const { return state_; }
  State* operator->() const { return &state_; }

 private:
  State& state_;
  std::unique_lock<std::recursive_mutex> held_;
};

/// A copy without a builder's leftovers. Not yet inferred.
std::shared_ptr<State> copy_to_run(const Graph& graph);

/// "Slice", "com.microsoft.Gelu"
std::string qualified_op(const ir::Node& node);
/// The domain and the op.
std::pair<std::string_view, std::string_view> split_op(std::string_view qualified);

/// Reads the node and nothing else, so kernels on any thread may call it.
std::vector<Attribute> attributes_of(State& state, const ir::Node& node);

}  // namespace sw::detail

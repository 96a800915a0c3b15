// Inference: gives every value of a model a proved type, follows the contents of small tensors, and
// gathers the facts that hold in each region.
#pragma once

#include <functional>
#include <map>
#include <unordered_set>

#include "engine/analysis/symbols.h"
#include "engine/ir/error.h"
#include "engine/ops/context.h"
#include "solver/prover/scope.h"

namespace shapewright {

/// The metadata key under which a model carries its facts, as one Python condition.
inline constexpr std::string_view kRequiresKey = "shapewright.requires";

/// Is told often how far a stage of long work has come. It cancels the work by throwing.
using ProgressHook = std::function<void(const char* stage, size_t done, size_t total)>;

struct AnalysisOptions {
  std::vector<std::string> assumptions;  // "seq >= 4"
  std::vector<std::string> shapes;       // "ids=1,seq"
  bool freeze_initializers = false;
  /// Input axes of one name are one size, also in a file whose names are hints.
  bool trust_names = false;
  /// A fact with cases or products between several input axes is not learned; see `Analysis::unlearned`.
  bool only_plain_facts = false;
  ProgressHook progress = {};
};

/// Who vouches for a fact.
struct FactOwner {
  enum Kind : uint8_t {
    definition,  // it is part of what a symbol, an input type or a branch means
    declared,    // the user
    stored,      // an earlier run: the model's metadata, or the bounds of a static slice
    success,     // the node would fail otherwise
    limit,       // the contract's limit on sizes that pass through floats, at the node
  };
  Kind kind;
  const Node* node = nullptr;
  std::string text = {};
  Expr stated = 1;           // what it vouched for, before that was simplified into facts
  bool was_assumed = false;  // of a stored fact

  bool is_assumed() const { return kind == declared || was_assumed; }
};
std::string describe(const FactOwner& owner);
/// Whether it only says what the input types do.
inline bool is_in_types(const FactOwner& owner) { return owner.kind == FactOwner::definition && !owner.node; }

/// Whether this is, or may be, a tensor whose rank is not known.
inline bool lacks_rank(const Type& type) { return !type.shape && type.kind <= TypeKind::tensor; }

/// A place where inference could not go on.
struct Stop {
  const Node* node;
  std::string reason;
  bool never_runs = false;  // and nothing uses it
};

/// A demand that was not taken as a fact, in the place where it holds.
struct Unlearned {
  const Node* node;
  Expr condition;
  const Scope* scope;
};

class Spelling;

class Analysis {
 public:
  /// Fills `Value::type`, `contents` and `constant` throughout, and `Model::requirements`. Throws Error for
  /// wrong options and for a graph that can never run.
  explicit Analysis(Model& model, const AnalysisOptions& options = {});

  Model& model() const { return model_; }
  const SymbolTable& symbols() const { return symbols_; }
  Prover& prover() const { return prover_; }
  const FactOwner& owner(const Fact& fact) const { return owners_[fact.owner]; }
  /// Of all facts that were ever assumed, oldest first.
  std::span<const FactOwner> owners() const { return owners_; }
  std::span<const Stop> stops() const { return stops_; }

  /// The names that the file gives to sizes which are their own.
  Spelling& spelling() const { return *spelling_; }
  /// What the user should know about the declarations, such as a stored fact that no longer applies.
  std::span<const std::string> warnings() const { return warnings_; }

  /// The facts that hold whenever `region` runs. Null if it never runs, or belongs to an unknown op.
  Scope* scope(const Region& region) const;
  /// A condition or size written over the names of the inputs' dimensions. Throws Error.
  Expr parse(std::string_view text) const;
  /// Infers a node that was added or changed since. It teaches no facts.
  void update(Node& node);
  /// For a branch that is about to become part of the region around it: its facts now hold there.
  void absorb_facts(const Region& branch);
  /// Restates all types, and the requirements, under the facts as they are now.
  void restate();
  /// Infers the whole graph as it is now. No attribute may hold a size other than of the inputs.
  void infer_again();
  /// The same for a graph that may now compute something else: of all facts, only the user's word stays.
  void infer_edited();
  /// The same from the user's word alone, so that the facts are what the nodes themselves demand. Nodes that
  /// nothing uses count too, since runtimes run them.
  void infer_demands();
  /// After that: whether the axis may have another size in a run that a later node refuses.
  bool varies_before_checks(const Value& value, size_t axis) const {
    return value.id < varying_axes_.size() && (varying_axes_[value.id] >> axis & 1) != 0;
  }
  /// After that: whether some node demands just this of every run, whether or not that was news.
  bool is_demanded(Expr condition) const { return demanded_.contains(condition); }
  /// What nodes demand that is no plain fact. Nothing may remove those nodes.
  std::span<const Unlearned> unlearned() const { return unlearned_; }
  /// Takes the facts of the model's metadata up again after `infer_demands`.
  void recall_stored_facts();
  /// From now on all facts are learned, and so are those that were not.
  void learn_all_facts();
  std::span<const Fact> stored_facts() const { return stored_facts_; }
  /// Gives each fact of the main graph the source that `origin_of` has for it, if any.
  void credit_facts(const std::function<const std::string*(Expr)>& origin_of);
  /// A function that takes the model and this analysis back to what they are now.
  std::function<void()> checkpoint();
  /// Whether `e` has a symbol that a node made, which another inference would make anew.
  bool has_fresh_symbol(Expr e) const { return symbols_.mentions_since(e, after_inputs_); }

  /// For each unwieldy size, the symbol that stands for it.
  const std::unordered_map<Expr, Expr, ExprHash>& abbreviations() const { return abbreviations_; }

  /// Records that `twin`, which a like node computes from the same inputs, takes the place of `value`.
  void note_twin(const Value& value, const Value& twin) { twins_[&value] = &twin; }
  const Value& twin_of(const Value& value) const {
    return twins_.contains(&value) ? twin_of(*twins_.at(&value)) : value;
  }
  /// Gives a new initializer its type and contents.
  static void adopt_constant(Value& value, std::shared_ptr<const Tensor> tensor);

  /// Calls the hook, if there is one.
  void report_progress(const char* stage, size_t done, size_t total) const {
    if (progress_) progress_(stage, done, total);
  }
  void drop_progress_hook() { progress_ = nullptr; }

  // growth.cpp: for a graph that is still being built. Each throws Error, and then has added no fact.
  /// Gives a new input of the main graph the type that its annotation states.
  void declare_input(Value& input);
  void declare_fact(const std::string& text, const std::string& source);
  /// Lets nodes be added to a region that a later node of `outer` will hold.
  void open_region(const Region& region, const Region& outer);
  /// Believes the annotation of an input of such a region, until its node is inferred.
  void declare_region_input(Value& input);
  /// Infers a node that was appended to its region. It is taken to run, so it teaches facts.
  void extend(Node& node);

  /// Where the walk is.
  struct Frame {
    Scope* scope;
    std::span<const Opset> opsets;
    bool teaches;  // false in a dead node, whose success shows nothing about a run that matters
    int depth;
  };

 private:
  friend class InferenceContext;
  friend class InputDeclarations;
  friend class ControlFlow;

  /// A node fails in every run that reaches it. That makes a branch unreachable, and a model wrong.
  struct NeverRuns : Error {
    using Error::Error;
  };

  // analysis.cpp
  void infer_graph();
  bool is_beyond_demands(const Fact& fact);
  void infer_from(const std::function<bool(const Fact&)>& stays);
  void start_over(const std::function<bool(const Fact&)>& stays = nullptr);
  bool would_gain_from_second_pass();
  void mark_dead_nodes(const Region& region);
  void note_gap();
  void settle(Region& region, Scope* outer);
  /// Adds a fact. If it contradicts others, gives those, as lines for an error.
  std::optional<std::string> assume(Scope& scope, Expr condition, FactOwner owner);
  /// A scope for the regions of `holder`, or for any if that is null.
  Scope& nest(const Scope& outer, const Node* holder = nullptr);

  // stored_facts.cpp
  /// `axis_named` gives the name by which the axis goes that the file calls so.
  /// `as_read` is the model's fingerprint from before any option changed it.
  void read_stored_facts(const std::function<std::string(const std::string&)>& axis_named,
                         const std::string& as_read);

  // growth.cpp
  void all_or_nothing(Scope& facts, const std::function<void()>& step);

  // infer.cpp
  void infer_region(Region& region, const Frame& frame);
  void infer_node(Node& node, const Frame& frame);
  void infer_op(Node& node, const Frame& frame, void (*definition)(OpContext&));
  void infer_call(Node& call, const Frame& frame);
  void believe_annotations(Node& node);
  Type believed_type(const Value& value);
  void bind_expressions(Node& node) const;
  void store(Value& value, OpContext::Result result, const Frame& frame);
  void name_elements(Value& value);
  SymbolKind kind_of_unknown_elements(const Node& node) const;
  Expr abbreviation(Expr size, SymbolKind kind, const Value& value);

  Model& model_;
  ProgressHook progress_;
  size_t top_nodes_done_ = 0;
  SymbolTable symbols_;
  size_t after_inputs_ = 0;  // a mark in `symbols_`
  mutable Prover prover_;
  std::deque<Scope> scopes_;
  std::unordered_map<const Region*, Scope*> region_scopes_;
  std::vector<FactOwner> owners_;
  std::map<std::string, Expr> input_names_;
  std::shared_ptr<Spelling> spelling_;
  std::vector<std::string> warnings_;
  std::vector<Fact> stored_facts_;
  bool infers_demands_ = false;
  bool notes_varying_axes_ = false;
  bool learns_only_plain_facts_ = false;
  std::vector<Unlearned> unlearned_;
  std::unordered_map<const Value*, const Value*> twins_;
  std::unordered_set<Expr, ExprHash> demanded_;
  std::vector<uint64_t> varying_axes_;  // by value id, a bit for each axis
  std::unordered_map<std::string, Expr> believed_names_;
  std::unordered_map<Expr, Expr, ExprHash> abbreviations_;
  /// Small values that are computed from sizes alone, but not exactly followed.
  std::unordered_map<const Value*, SymbolKind> lost_;
  std::vector<bool> dead_;  // by node id
  std::vector<Stop> stops_;
  std::vector<Expr> open_conditions_;         // of the `If` nodes that the facts did not decide
  std::optional<size_t> facts_at_first_gap_;  // how much was known when something first stayed unknown
  size_t instantiated_nodes_ = 0;
};

}  // namespace shapewright

// The one way in which a graph changes. It keeps uses, order and types current, and writes the journal.
//
// What a graph computes changes only within a step, which the editor refuses where `--disable`,
// `--stop-after` or `--keep` say so. Only what nothing uses can be added or removed outside one.
//
// A replaced node keeps its output value, and a bypassed one stays behind until `remove_dead_code`. So a
// value that was an operand once can be used again until then.
//
// It writes an op only where the spec and ONNX Runtime have it for that type and opset, and else refuses.
#pragma once

#include <unordered_set>

#include "engine/rewrite/editor/journal.h"
#include "engine/rewrite/rules/matcher.h"
#include "engine/verify/rules/native_passes.h"

namespace shapewright {

/// What a node is, apart from its place and its outputs.
struct Operation {
  std::string op;
  std::vector<Value*> inputs;
  std::vector<Attribute> attributes = {};
  std::string domain = {};
  bool is_copy = false;  // as in a Recipe, and so it can be written
};

/// The rule or pass that takes a step.
struct Author {
  Author(const NativePass& pass);  // NOLINT(google-explicit-constructor)
  Author(const Rule& rule);        // NOLINT(google-explicit-constructor)
  /// A pass of the embedding program. The name must outlive the journal.
  explicit Author(std::string_view own) : name(own) {}

  std::string_view name;
  bool is_proved = false;
  bool is_rounding = false;
  /// False for a change that the written form needs. No option holds that back, and it is not counted.
  bool is_optional = true;
  /// Whether the step only does again what one of an earlier round did, and so stays out of the journal.
  bool is_repeat = false;
  /// Whether it only gives the node equal operands, and so may change one that is kept as a check.
  bool keeps_checks = false;
};

/// The reason that a rule gives when the editor refuses its replacement.
inline constexpr const char* kCannotBeWritten =
    "the spec or ONNX Runtime lacks its replacement for this type and opset";

/// From this opset on, `Squeeze`, `Unsqueeze` and `Split` take their list as an operand.
inline constexpr int64_t kSinceListOperands = 13;

/// Whether anything reads one of its outputs.
bool is_used(const Node& node);

class Editor {
 public:
  /// A node that makes a tensor that is pinned, or named in `keep`, is neither changed nor removed. Throws
  /// Error if there is no such tensor.
  Editor(Analysis& analysis, Journal& journal, std::span<const std::string> keep = {});

  const Journal& journal() const { return journal_; }
  Analysis& analysis() const { return analysis_; }
  Model& model() const { return analysis_.model(); }
  /// The nodes of all regions that run, in order, each before those that it holds.
  std::vector<Node*> nodes() const;
  void infer_again();
  bool is_kept(const Node& node) const { return !kept_.empty() && kept_.contains(&node); }
  bool is_protected(const Value& value) const { return !protected_.empty() && protected_.contains(&value); }
  void keep(std::span<Node* const> nodes);
  /// The same, but a step that `keeps_checks` may still change them, until they are kept for another
  /// reason. One that makes a pinned tensor, or one of the `user_names`, has such a reason.
  void keep_as_checks(std::span<Node* const> nodes, std::span<const std::string> user_names);
  void release(std::span<Node* const> nodes) {
    for (const Node* node : nodes) kept_.erase(node);
  }
  /// Null unless a rewrite of the last of `nodes` would go around a protected tensor.
  const char* why_match_is_protected(std::span<Node* const> nodes) const;

  /// Runs `change` as one step, unless the options hold it back. `nodes` are those that it goes around, and
  /// last the one that it changes. Returns whether anything changed; if not, the step leaves no trace.
  template <class Change>
  bool step(const Author& author, std::span<Node* const> nodes, const Change& change) {
    if (!begin(author, nodes)) return false;
    change();
    return finish();
  }
  template <class Change>
  bool step(const Author& author, Node& node, const Change& change) {
    return step(author, std::array{&node}, change);
  }
  /// The same for a step that changes only the uses of `value`, which a kept node may therefore make.
  template <class Change>
  bool step(const Author& author, Value& value, const Change& change) {
    if (is_protected(value) || !begin(author, {})) return false;
    if (!value.constant) journal_.begin(std::array{value.producer});
    change();
    return finish();
  }
  /// The two halves of `step`, for one that lasts longer than a call.
  bool begin(const Author& author, std::span<Node* const> nodes);
  bool finish();
  /// Records what was proved in `region` for the open step.
  void claim(const Region& region, Expr condition, std::string about);
  /// Records nodes that were made before the open step as part of its result.
  void credit(std::span<Node* const> nodes);
  void note_miss(const Rule& rule, const Node& node, Mismatch why);
  /// Forgets the latest misses that were noted at `node`, or all if that is null.
  void forget_misses(const Node* node = nullptr);
  /// Inlines the calls of the `wanted` functions, each as a step, and returns how many. It comes before
  /// inference, and so before there is an editor.
  static size_t inline_functions(Model& model, Journal& journal,
                                 const std::function<bool(const Function&)>& wanted);

  /// Whether the spec and the runtime have the op, at the model's opset, for data of that type.
  bool can_write(std::string_view op, const Type& data) const;
  /// The same for a whole operation. The op that `replaced` has now, on the same types, can always be
  /// written.
  bool can_write(const Operation& operation, const Node* replaced = nullptr) const;
  /// Whether `fold` and `store` can make a constant of it.
  bool can_store(const Value& value) const;

  /// Makes `node` compute the same tensor in another way. Refused, with no change, unless it can be written
  /// and the op's own shape function is proved to give each static dimension again.
  bool replace(Node& node, Operation operation);
  /// The same without a check, where the caller knows both: the node has had the operation before, say.
  void set_operation(Node& node, Operation operation);
  /// Makes all that use the one output of `node` use the equal `value` instead. Refused if that is an
  /// output of a region, and no `Identity` can be written for it.
  bool bypass(Node& node, Value& value);
  /// Takes away all outputs but the first. Nothing may use them.
  void drop_spare_outputs(Node& node);
  /// Turns the output of a node, whose contents are known to be `tensor`, into a constant. Ask `can_store`.
  void fold(Value& value, Tensor tensor);
  /// The same for any tensor, which keeps its name.
  void store(Value& value, Tensor tensor);
  /// Makes all that use `value`, which is no output of a region, use the equal `other` instead.
  void substitute(Value& value, Value& other);
  /// Makes one node, before `before`, compute `results` in place of the nodes that do now, each of which has
  /// no other output. A null result gets a tensor that nothing uses. Ask `can_write`.
  void merge(Node& before, Operation operation, std::span<Value* const> results);
  /// Makes a new node compute `value`, one of several outputs, in place of its producer. Ask `can_write`.
  void hand_over(Value& value, Operation operation);
  /// Removes an `Identity`, and lets the node before it make its output.
  void rename_as_output(Node& identity);
  /// Replaces an `If` by the branch that always runs. `Analysis::restate` is due afterwards.
  void take_branch(Node& node, Region& branch);
  /// Replaces all of a branch that no run gets through by nodes that fail, unless those cannot be written.
  void make_fail(Node& node, Region& branch);
  /// Replaces a `Loop` that makes just so many trips by as many copies of its body.
  void unroll(Node& loop, int64_t trips);

  // trials.cpp: plain changes, which check and infer nothing. Only these can be undone.
  void set_input(Node& node, size_t index, Value* value);
  void set_inputs(Node& node, std::span<Value* const> values);
  /// Within its region.
  void move(Node& node, Node& before);
  void rename(Value& value, std::string name);
  void set_annotation(Value& value, Annotation annotation);
  /// Each takes out what nothing uses. The values that go have no region afterwards.
  void erase(Node& node);
  void erase_initializer(Value& value);
  /// From now on those changes are remembered.
  void start_trial();
  /// Unless it is accepted, they are undone, and the journal forgets the steps that it counted since.
  void end_trial(bool is_accepted);

  /// A new node before `before`, and its inferred output, which is named `prefix` and the op. Null if it
  /// cannot be written.
  Value* try_insert(Node& before, Operation operation, const std::string& prefix = "shape_");
  /// The same where there is no other way, so that the spec is enough. Throws Error if that lacks the op.
  Value& insert(Node& before, Operation operation, const std::string& prefix = "shape_");
  /// `recipe` has constant lists.
  Operation operation_of(const Recipe& recipe, std::vector<Value*> tensors);
  /// `op` with a list that is the attribute `name` in old opsets, and an operand in new ones.
  Operation with_list(const char* op, Value& data, const char* name, const std::vector<int64_t>& list);
  /// A constant of the main graph. Equal ones are shared.
  Value& constant(Tensor tensor);
  /// One that is not shared, and so is not copied either.
  Value& new_constant(Tensor tensor, const std::string& hint);
  Value& integers(std::span<const int64_t> values, ElementType element = ElementType::int64);

  /// The nodes that nothing needs.
  std::vector<Node*> dead_code() const;
  void remove_dead_code();
  /// For the inner nodes of a match. Small tensors stay, since a slice may go back to one as its operand.
  void erase_if_unused(Node& node);
  /// Takes a node from `insert` out again, if nothing has come to use it.
  void discard(Node& node);
  /// The same for all nodes and constants that this editor has made.
  void discard_all();

 private:
  struct Trial {
    size_t steps;
    std::vector<std::function<void()>> undos = {};
  };

  /// Throws std::logic_error outside a step.
  void note_change();
  void note_change(const Node& node);
  void on_undo(std::function<void()> undo);
  void remember_place(Node& node);
  void orphan(Value* value);
  void forget_order() { listed_at_ = 0; }
  void list_nodes(const Region& region) const;
  void protect(std::span<const std::string> names);
  void protect(const Value& value);
  void detach(Value& value);
  Value& add_node(Node& before, Operation operation, const std::string& prefix);
  void become_constant(Value& value, Tensor tensor);
  void remove_unused_initializers(Region& region);

  Analysis& analysis_;
  Journal& journal_;
  std::optional<Author> author_;  // of the open step
  bool has_changed_ = false;      // in it
  std::optional<Trial> trial_;
  size_t first_node_ = model().node_ids();  // the ids of what this editor makes
  size_t first_value_ = model().value_ids();
  mutable std::vector<Node*> listed_;
  mutable size_t listed_at_ = 0;  // how many nodes the model had made then
  std::unordered_set<const Node*> kept_;
  std::unordered_set<const Node*> only_checks_;  // among those
  std::unordered_set<const Value*> protected_;
  std::unordered_map<std::string, Value*> constants_;  // by type, shape and bytes
};

}  // namespace shapewright

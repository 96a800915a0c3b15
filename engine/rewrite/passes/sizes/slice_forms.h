// How a window is written as ONNX bounds. `end = n - 3` becomes `-3` only where both are proved to pick
// the same elements at every size that the facts allow.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "engine/analysis/analysis.h"
#include "engine/ops/movement/slice.h"

namespace shapewright {

bool is_constant(const Bounds& bounds);
/// Whether constants are proved to pick what `bounds`, whose step is constant, pick.
bool has_constant_form(Scope& scope, Expr extent, const Bounds& bounds);
/// Whether an input after the first is not constant.
bool has_computed_operand(const Node& node);

class SliceForms {
 public:
  /// A dynamic slice's starts, ends, axes and steps, as they stood before any rewrite.
  using Operands = std::vector<Value*>;

  explicit SliceForms(Analysis& analysis) : analysis_(analysis) {}

  /// Notes the bounds and operands of a `Slice`, which are what it falls back to.
  void remember(const Node& slice);
  /// Null unless `node` was a dynamic slice of the tensor that it reads now.
  const Operands* original(const Node& node) const;
  void forget(const Node& node) {
    originals_.erase(&node);
    written_.erase(&node);
  }
  /// Notes that a slice, once static, has been written in ONNX's form.
  void mark_written(const Node& node) { written_.insert(&node); }
  bool was_written(const Node& node) const { return written_.contains(&node); }
  /// For when dead code has been removed.
  void forget_operands() { originals_.clear(); }

  /// The operands of a dynamic slice, by axis. Nothing if they are not known, or for any other node.
  std::optional<std::vector<AxisCut<Bounds>>> given_bounds(const Node& node) const;
  /// The windows of either slice, in the order of their axes. Nothing if they are not known.
  std::optional<std::vector<AxisCut<Window>>> windows(const Node& slice);
  /// Bounds that pick `window`, with as many constants as can be proved.
  Bounds written(Scope& scope, Expr extent, const Window& window);

 private:
  struct Key {
    const Scope* scope;
    Expr extent;
    Window window;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };
  struct Form {
    std::optional<Bounds> given;
    std::optional<Bounds> best;
  };

  Analysis& analysis_;
  std::unordered_map<const Node*, Operands> originals_;
  std::unordered_set<const Node*> written_;
  std::unordered_map<Key, Form, KeyHash> forms_;
};

}  // namespace shapewright

// Changes sizes other than a batch. Inference goes through the graph with a symbol for each, and ahead of it
// the constants that stood for the old sizes are made to follow.
#pragma once

#include "engine/adapt/resize/request.h"
#include "engine/adapt/resize/size_editor.h"

namespace shapewright {

/// The symbols of the sizes that change.
struct ChangedSizes {
  Assignment old;
  /// Of those that are to be fixed again.
  Assignment numbers;

  Expr at_old(Expr size) const { return SizeEditor::with(old, size); }
  /// Whether it is written in the new sizes, and whether it will really be another.
  bool follows(Expr size) const { return at_old(size) != size; }
  bool varies(Expr size) const { return SizeEditor::with(numbers, size) != at_old(size); }
};

/// The target that keeps each factor of a `Reshape`'s operand together, as it was at the old sizes.
class ReshapeTargets {
 public:
  explicit ReshapeTargets(const ChangedSizes& sizes) : sizes_(sizes) {}

  /// `target` has the node's entries, with their 0 and -1. Nothing if it is ambiguous.
  std::optional<Shape> follow(Scope& facts, const Shape& source, Shape target);

 private:
  const ChangedSizes& sizes_;
  /// The axes that were merged into an extent, in their order. Empty if there was more than one order.
  std::unordered_map<Expr, Shape, ExprHash> merged_;
};

/// A tensor like `value` with the extents `wanted`, computed before `user`. Throws CannotResize if the old
/// extents are built into its data.
Value* stretch(SizeEditor& editor, const ChangedSizes& sizes, Value& value, const Shape& wanted, Node& user);

/// `model` is not inferred. `options` declare each of `sizes` as a symbol. Throws Error.
void change_extents(Model& model, const AnalysisOptions& options, std::span<const NewSize> sizes,
                    const ResizeRequest& request, std::vector<SizeChange>& changes);

}  // namespace shapewright

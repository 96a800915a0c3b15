// Gives each input axis of an ONNX file a size of its own. While the inputs are declared, an axis whose name
// is not its alone goes by one such as `mask_dim0`, so that one name is again one size.
#pragma once

#include <set>

#include "engine/analysis/analysis.h"

namespace shapewright {

class HintedNames {
 public:
  /// Whether the user has said what this axis is, so that its name in the file does not matter.
  using IsGiven = std::function<bool(const Value& input, size_t axis)>;

  /// Renames the axes in the annotations of `inputs`.
  HintedNames(std::span<Value* const> inputs, const IsGiven& is_given);

  /// Whether it is a name that an axis has only for now.
  bool is_stand_in(const std::string& name) const { return stand_ins_.contains(name); }
  /// Once each name has a size: puts the file's names back. Returns each such axis with the size it is named.
  std::vector<std::pair<Expr, Expr>> finish(std::map<std::string, Expr>& names, Spelling& spelling);
  /// What the first axis that the file calls `name` is called while the inputs are declared.
  const std::string& first_axis(const std::string& name) const;
  /// One for each name that is given a size on some of its axes only.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  struct Axis {
    AnnotatedDim* dim;
    const Value* input;
    size_t index;
    std::string name;
    std::string stand_in = {};  // empty if it keeps its name
  };

  void list_axes(Annotation& annotation, const Value& input);

  std::vector<Axis> axes_;
  std::set<std::string> stand_ins_;
  std::vector<std::string> warnings_;
};

}  // namespace shapewright

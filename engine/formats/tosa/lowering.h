// What the lowering of one op sees of its node, and the tables of those lowerings. They throw sw::Error for
// what TOSA cannot express.
#pragma once

#include "engine/formats/tosa/function.h"

namespace shapewright::convert {

using Results = std::vector<Result>;

struct Site {
  bool has(size_t index) const { return index < operands.size() && operands[index]; }
  /// The elements of an integer input that is the same in every run.
  std::optional<std::vector<int64_t>> known(size_t index) const;
  /// The same where TOSA needs it; old opsets have the list in the attribute. Empty if it is in neither.
  std::vector<int64_t> constants(size_t index, std::string_view attribute) const;
  template <class Kind>
  Kind attribute(std::string_view name, Kind fallback) const {
    return find_attribute<Kind>(node.attributes(), name).value_or(std::move(fallback));
  }
  /// The attribute `axis`, counted from the front of input 0.
  size_t axis(int64_t fallback) const;
  sw::Shape output_shape(size_t index = 0) const { return node.outputs()[index].shape(); }

  TosaFunction& to;
  sw::Node node;
  Results operands;  // null for one that is left out
  /// From the op's entry in its table.
  std::string target;
};

struct Lowering {
  std::string_view op;
  Results (*lower)(const Site&);
  /// The TOSA op, where one function serves several.
  std::string_view target = {};
};

std::span<const Lowering> movement_lowerings();
std::span<const Lowering> arithmetic_lowerings();

/// Picks of each listed axis what its entry says. The other axes stay whole.
Result lower_slice(TosaFunction& to, Result input, const std::map<size_t, Picking>& pickings);

}  // namespace shapewright::convert

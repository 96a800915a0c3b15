// What the lowering of one op sees of its node, and the tables of those lowerings. They throw sw::Error for
// what TOSA cannot express.
#pragma once

#include "engine/formats/tosa/integers/quantiser.h"

namespace shapewright::convert {

struct Site {
  bool has(size_t index) const { return index < operands.size() && operands[index]; }
  /// The elements of an integer input that is the same in every run.
  std::optional<Integers> known(size_t index) const;
  /// The same where TOSA needs it; old opsets have the list in the attribute. Empty if it is in neither.
  Integers constants(size_t index, std::string_view attribute) const;
  /// The elements of an input that must be stored in the graph.
  std::vector<double> reals(size_t index, std::string_view what) const;
  /// Operand 1. Quantised weights for data that is not quantised are stored as floats, so that their layout
  /// costs no op.
  Result weights() const;
  template <class Kind>
  Kind attribute(std::string_view name, Kind fallback) const {
    return find_attribute<Kind>(node.attributes(), name).value_or(std::move(fallback));
  }
  bool flag(std::string_view name, bool fallback = false) const {
    return attribute<int64_t>(name, fallback ? 1 : 0) != 0;
  }
  std::string word(std::string_view name, const char* fallback) const {
    return attribute<std::string>(name, fallback);
  }
  /// The attribute `axis`, counted from the front of input 0.
  size_t axis(int64_t fallback) const { return axis_at(attribute("axis", fallback)); }
  size_t axis_at(int64_t stated) const;
  sw::Shape output_shape(size_t index = 0) const { return node.outputs()[index].shape(); }
  int64_t opset() const { return to.facts().graph.opset(); }

  TosaFunction& to;
  Quantiser& quantiser;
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

// One for each file in ops/.
std::span<const Lowering> indexing_lowerings();
std::span<const Lowering> movement_lowerings();
std::span<const Lowering> pointwise_lowerings();
std::span<const Lowering> product_lowerings();
std::span<const Lowering> quantisation_lowerings();
std::span<const Lowering> recurrent_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> resize_lowerings();
std::span<const Lowering> window_lowerings();

// What the lowerings of several families share.

/// Picks of each listed axis what its entry says. The other axes stay whole.
Result lower_slice(TosaFunction& to, Result input, const std::map<size_t, Picking>& pickings);
/// As ONNX's `Gather`, with no negative index.
Result gather_along(TosaFunction& to, Result table, size_t axis, Result rows);
/// As `GatherElements`, likewise.
Result gather_elements(TosaFunction& to, Result table, size_t axis, Result indices);
/// A size as an int32 scalar.
Result size_as_data(TosaFunction& to, const sw::Dim& size);
Result times(TosaFunction& to, Result value, double factor);
Result quotient(TosaFunction& to, Result a, Result b);
Result square_root(TosaFunction& to, Result x);
Result is_negative(TosaFunction& to, Result value);
/// As ONNX's `MatMul`, whose result has that shape.
Result matrix_product(TosaFunction& to, Result a, Result b, const sw::Shape& result);
/// Of the site's operands, which are those of a `Conv`.
Result convolve(const Site& site);

}  // namespace shapewright::convert

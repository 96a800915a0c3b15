// A TOSA function as it is built. Only the ops that its results need are checked and printed, so a reshape
// that a later one absorbs may be one that TOSA does not have.
//
// A transpose is put off for as long as the ops after it can work on its operand. The transposes that take
// one convolution back to ONNX's layout and the next one out of it then meet, and cancel.
#pragma once

#include <deque>
#include <unordered_map>

#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tosa/elements.h"
#include "engine/formats/tosa/slices/slice_plan.h"

namespace shapewright::convert {

inline constexpr size_t kLargestTosaRank = 6;

struct TosaOp;
/// The result of an op. Valid while its function lives.
using Result = const TosaOp*;
using Results = std::vector<Result>;

struct TosaOp {
  std::string name;  // without "tosa."; empty for an argument
  Results operands;
  std::string attributes;
  sw::ElementType element;
  sw::Shape shape;
  /// The order of a transpose, the axis of an op that has one, the values of a `const_shape`, or the kernel
  /// of an average pool without padding.
  Integers numbers = {};
  /// The bounds of a clamp, or the one value of a constant without `data`.
  std::vector<double> reals = {};
  std::optional<sw::Tensor> data = {};
  std::string refusal = {};  // why its node could not be lowered
  std::string node = {};     // what it is part of, for a message
  bool is_constant = false;  // whether it depends on no argument

  size_t rank() const { return shape.size(); }
  /// The value of a constant of one element.
  std::optional<double> number() const;
};

class TosaFunction {
 public:
  TosaFunction(const sw::Graph& graph, bool rounds_as_litert)
      : facts_{graph}, rounds_as_litert_(rounds_as_litert) {}

  const Facts& facts() const { return facts_; }
  bool rounds_as_litert() const { return rounds_as_litert_; }
  const std::deque<TosaOp>& ops() const { return ops_; }
  /// The ops that follow are part of this node.
  void begin(std::string node) { node_ = std::move(node); }

  /// Gives the same op if there is one already.
  Result add(TosaOp op);
  Result constant(sw::Tensor tensor);
  /// One number, with `rank` axes of length 1.
  Result splat(double value, sw::ElementType element, size_t rank);
  Result like(double value, Result other) { return splat(value, other->element, other->rank()); }
  Result integers(sw::ElementType element, const Integers& dims, const Integers& values);
  /// The int32 positions along one axis of a tensor of `rank` axes.
  Result positions(int64_t count, size_t axis, size_t rank);
  /// An operand of the type `!tosa.shape`.
  Result sizes(Integers values);

  Result reshape(Result input, const sw::Shape& shape);
  Result transpose(Result input, const Integers& order);
  /// Takes one axis to another place, and keeps the others in their order.
  Result move_axis(Result input, size_t from, size_t to);
  /// A dimension of `shape` that is not constant goes to the end of its axis.
  Result slice(Result input, const Integers& start, const sw::Shape& shape);
  Result cut(Result input, size_t axis, int64_t start, const sw::Dim& count);
  /// `amounts` has the front and the back of each axis in turn.
  Result pad(Result input, const Integers& amounts, double filler);
  Result concat(Results parts, size_t axis);
  Result tile(Result input, const Integers& repeats);
  Result broadcast(Result input, const sw::Shape& shape);
  /// A reverse, or a reduction, which keeps the axis.
  Result along(const std::string& name, Result input, size_t axis);

  /// A float is rounded to the nearest integer.
  Result cast(Result input, sw::ElementType element);
  Result clamp(Result input, double low, double high);
  /// The operands broadcast as in NumPy. The result has the type of the last, or is a comparison's.
  Result pointwise(const std::string& name, Results operands);
  /// Of int32: the product, shifted to the right and rounded.
  Result shifted_product(Result a, Result b, int shift);

  /// "; give numbers in --shape x=10,<n>,3", for the sizes that `shape` depends on.
  std::string shape_advice(const sw::Shape& shape) const;
  /// Throws sw::Error, which says that `what` must be fixed, unless the size is a constant.
  int64_t fixed(const sw::Dim& size, std::string_view what) const;

 private:
  sw::Shape settled(sw::Shape shape);
  Result witness(const sw::Dim& size);
  Result reshape_before_transpose(Result transposed, const sw::Shape& target);
  /// Undoes a transpose of one operand on all of them, if that costs no op, and gives its order.
  std::optional<Integers> untranspose(Results& operands);
  Result elementwise(const std::string& name, Results operands, sw::ElementType element, int shift = 0);

  Facts facts_;
  bool rounds_as_litert_;
  std::map<std::string, std::vector<std::pair<sw::Dim, sw::Dim>>> settled_;
  std::deque<TosaOp> ops_;
  std::unordered_multimap<std::string, Result> known_;
  std::map<std::pair<Result, Integers>, Result> transposed_constants_;
  std::string node_;
};

/// `array<i64: 1, 2>`
std::string array_attribute(const Integers& values);
/// The dimensions, with -1 for those that are not constant.
Integers static_dims(const sw::Shape& shape);
size_t dynamic_count(const sw::Shape& shape);
sw::Dim element_product(std::span<const sw::Dim> dims);

}  // namespace shapewright::convert

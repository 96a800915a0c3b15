// A TOSA function as it is built. Only the ops that its results need are checked and printed, so a reshape
// that a later one absorbs may be one that TOSA does not have.
#pragma once

#include <deque>

#include "engine/formats/tosa/slice_plan.h"

namespace shapewright::convert {

inline constexpr size_t kLargestTosaRank = 6;

struct TosaOp;
/// The result of an op. Valid while its function lives.
using Result = const TosaOp*;

struct TosaOp {
  std::string name;  // without "tosa."; empty for an argument
  std::vector<Result> operands;
  std::string attributes;
  sw::ElementType element;
  sw::Shape shape;
  std::string node = {};     // what it is part of, for a message
  std::string refusal = {};  // why that node could not be lowered

  size_t rank() const { return shape.size(); }
};

class TosaFunction {
 public:
  explicit TosaFunction(const sw::Graph& graph) : facts_{graph} {}

  const Facts& facts() const { return facts_; }
  /// The ops that follow are part of this node.
  void begin(std::string node) { node_ = std::move(node); }

  Result add(TosaOp op);
  Result constant(const sw::Tensor& tensor);
  /// One number, with `rank` axes of length 1.
  Result splat(double value, sw::ElementType element, size_t rank);
  Result int32s(const std::vector<int64_t>& dims, const std::vector<int64_t>& values);

  Result reshape(Result input, const sw::Shape& shape);
  Result transpose(Result input, const std::vector<int64_t>& order);
  /// A dimension of `shape` that is not constant goes to the end of its axis.
  Result slice(Result input, const std::vector<int64_t>& start, const sw::Shape& shape);
  Result concat(const std::vector<Result>& parts, size_t axis);
  Result cast(Result input, sw::ElementType element);
  /// The operands broadcast as in NumPy. The result has the type of the last, unless one is given.
  Result pointwise(const std::string& name, std::vector<Result> operands,
                   sw::ElementType element = sw::ElementType::unknown);
  Result broadcast(Result input, const sw::Shape& shape);

  /// "fix n with --shape x=10,N,3", for the sizes that `shape` depends on.
  std::string shape_advice(const sw::Shape& shape) const;

  /// Throws sw::Error, which names each node that has an op outside TOSA.
  std::string print(const std::vector<Result>& results) const;

 private:
  sw::Shape settled(sw::Shape shape);
  Result witness(const sw::Dim& size);
  std::string fault_of(const TosaOp& op) const;

  Facts facts_;
  std::map<std::string, std::vector<std::pair<sw::Dim, sw::Dim>>> settled_;
  std::deque<TosaOp> ops_;
  std::string node_;
};

/// Of the types that TOSA has.
bool is_float(sw::ElementType element);
/// `array<i64: 1, 2>`
std::string array_attribute(const std::vector<int64_t>& values);
/// The dimensions, with -1 for those that are not constant.
std::vector<int64_t> static_dims(const sw::Shape& shape);
size_t dynamic_count(const sw::Shape& shape);
sw::Dim element_product(std::span<const sw::Dim> dims);

}  // namespace shapewright::convert

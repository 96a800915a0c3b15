// Runs an op's definition on actual sizes. This is where kernels get their shapes and their checks.
#pragma once

#include "engine/ops/concrete/datum.h"
#include "engine/ops/context.h"
#include "solver/expr/evaluate.h"

namespace shapewright {

/// Set each input that the node has, call `define`, then read `results()` or prepare a kernel. The node,
/// `sizes` and the inputs' data must outlive the context.
class ConcreteContext final : public OpContext {
 public:
  /// `sizes` binds the symbols in the node's attributes; only a StaticSlice has any.
  ConcreteContext(const Node& node, int64_t opset, const Assignment* sizes = nullptr);

  /// The bytes need not be aligned.
  void set_input(size_t index, const Tensor& tensor);
  void set_input(size_t index, const Datum& datum);
  /// For planning: a tensor whose data does not exist yet.
  void set_input(size_t index, ElementType element, std::span<const int64_t> dims);
  /// For a size that is a symbol without a value: a definition that needs to know more of it is CannotRun.
  void set_input(size_t index, Type type) { inputs_.at(index) = {std::move(type)}; }

  /// Checks the op's requirements and fills `results()`. Every dimension there is a constant, or kVaries if
  /// only the kernel can tell. Throws CannotRun, or Undetermined if it needs data that was not given.
  void define();

  /// Whether `define` or a kernel's preparation has read this input's data. If so, what they made holds for
  /// that data alone.
  bool used_data(size_t index) const { return index < inputs_.size() && inputs_[index].used; }
  /// Whether data was asked for that was not given. If not, more data cannot cure an Undetermined.
  bool missed_data() const { return missed_data_; }
  /// The dimensions of an output that the node has.
  std::vector<int64_t> output_dims(size_t index);
  /// Whether the output has a dimension of kVaries, so that the kernel will ask for its memory.
  bool is_late(size_t index);

  const Contents* contents(size_t /*index*/) const override { return nullptr; }
  const Tensor* constant(size_t index) const override;
  Expr simplify(Expr e) override;
  Expr fresh_size(Freshness why, Expr low = 0, std::optional<Expr> high = std::nullopt) override;
  Expr abbreviate(Expr size, Expr /*high*/) override { return size; }
  void limit_to_precision(Expr /*size*/, int /*bits*/) override {}

 private:
  struct Input {
    Type type;
    const Tensor* data = nullptr;
    mutable bool used = false;
  };

  const Type& input_type(size_t index) const override { return inputs_[index].type; }
  bool learn(Expr condition) override { return simplify(condition) != 0; }
  bool prove(Expr condition) override { return simplify(condition) != 0; }
  void check_output(size_t index);

  const Assignment* sizes_;
  std::vector<Input> inputs_;
  mutable bool missed_data_ = false;
};

}  // namespace shapewright

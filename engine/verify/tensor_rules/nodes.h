// Between terms and graphs: a node read as an op with parameters, such an op written as a node, and an op of
// known tensors computed by the plain kernels. All throw CannotRun where that cannot be done, and
// Undetermined for a real parameter that an attribute cannot hold.
#pragma once

#include <unordered_map>

#include "engine/analysis/facts/progressions.h"
#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {

/// The opset at which constants are computed, and at which the tests of rules run.
inline constexpr int64_t kTermOpset = 23;

/// A recurrent layer may leave its first out.
Value* first_output(const Node& node);
TensorRef given_tensor(Value& value);
/// How many of the node's operands are tensors to `op`. The others are parameters.
size_t count_operands(const Node& node, const OpTerm& op, int64_t opset);
Value* operand_of(const Node& node, const OpTerm& op, int64_t opset, size_t index, size_t turn);
/// Fills in the node and the parameters of `made`, which has its op and its value.
void read_node(TermTensor& made, int64_t opset, const Proves& proves);

/// Whether a tensor of `type` that holds `found` has the number `wanted`, or the float that is nearest to it.
bool are_same_number(double found, double wanted, Expr type, bool is_over_reals);

struct WrittenNode {
  std::string op;
  std::string domain;
  std::vector<Attribute> attributes;
  std::vector<TensorRef> inputs;
};

/// Gives the tensors of an instance their data, each once.
class Computer {
 public:
  /// With `is_wide`, small float32 tensors are computed in float64 and rounded at the end.
  explicit Computer(bool is_wide, Assignment sizes = {}) : is_wide_(is_wide), sizes_(std::move(sizes)) {}

  Tensor compute(const TensorRef& tensor);
  /// `tensor` is the result of an op. One that stands for any pointwise op, and has no node, becomes some
  /// such.
  WrittenNode write(const TermTensor& tensor, int64_t opset);
  int64_t number(Expr size) const;
  std::vector<int64_t> numbers(const Index& list) const;
  /// A type that is a symbol counts as float32.
  static ElementType element(Expr type);

 private:
  const Tensor& unrounded(const TensorRef& tensor);
  Tensor run(const TermTensor& tensor);
  void write_parameter(const Parameter& parameter, const TermTensor& tensor, int64_t opset,
                       WrittenNode& node);

  bool is_wide_;
  Assignment sizes_;
  std::unordered_map<TensorRef, Tensor> done_;
};

Tensor converted(const Tensor& tensor, ElementType type);

}  // namespace shapewright::terms

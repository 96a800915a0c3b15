// What one element of a tensor is, as a term over the elements of other tensors.
#pragma once

#include <functional>
#include <variant>

#include "engine/ir/graph.h"
#include "solver/expr/evaluate.h"

namespace shapewright::terms {

struct OpTerm;
struct TermTensor;

using Index = std::vector<Expr>;
using TensorRef = std::shared_ptr<TermTensor>;

/// An element type as an expression: ONNX's number, or in a proof a symbol. A bare number has type 0 until an
/// op says what it is.
constexpr Expr type_number(ElementType type) { return static_cast<int64_t>(type); }

struct ElementTerm {
  enum Kind : uint8_t { read, constant, size, apply, select, sum };
  Kind kind = constant;
  Expr type = 0;
  double number = 0;
  /// What is applied. For a sum it is empty, or names some other way to fold the summands in their order.
  std::string function = {};
  TensorRef tensor = {};
  /// The position that is read; the size; the condition; or the extents that are summed over.
  Index index = {};
  std::vector<ElementTerm> operands = {};
  std::function<ElementTerm(const Index&)> summand = {};
};

ElementTerm read(TensorRef tensor, Index index);
ElementTerm constant(double number);
/// A size as a number.
ElementTerm size(Expr count);
/// The result has `type`, or if that is 0 the type of the operands.
ElementTerm apply(std::string function, std::vector<ElementTerm> operands, Expr type = 0);
ElementTerm either(Expr condition, ElementTerm if_true, ElementTerm if_false);
ElementTerm sum(Index extents, std::function<ElementTerm(const Index&)> summand, std::string fold = "");
ElementTerm operator+(ElementTerm a, ElementTerm b);
ElementTerm operator-(ElementTerm a, ElementTerm b);
ElementTerm operator*(ElementTerm a, ElementTerm b);
ElementTerm operator/(ElementTerm a, ElementTerm b);

/// The value of a parameter, or of a formula in a rule. A real number is a tensor of rank 0.
using Item = std::variant<std::monostate, Expr, Index, std::string, TensorRef>;

/// An attribute, or an operand that stands for one from some opset on.
struct Parameter {
  std::string name;
  Item value;
  bool is_stated = false;   // by a node of a graph, so that it is written again even if it is the default
  bool is_default = false;  // this and the next are set when the op's term reads it
  bool is_read = false;
};

/// A tensor that is given, a number, or the result of an op.
struct TermTensor {
  /// A tensor of a rule's pattern is open until an op reads it, and an optional one may turn out absent.
  enum State : uint8_t { known, open, absent };
  State state = known;
  /// Two results of ops that are not interpreted are the same function of their operands if they share it.
  std::string name = {};
  Expr type = 0;
  Shape shape = {};
  std::function<ElementTerm(const Index&)> element = {};  // null for one that is given
  std::optional<double> number = {};                      // that all elements are

  const OpTerm* op = nullptr;
  std::vector<TensorRef> operands = {};  // null for one that is left out
  std::vector<Parameter> parameters = {};
  size_t weight = 1;                  // how many tensors it takes to write it out as a tree
  bool has_other_attributes = false;  // which the term does not read, and a copy keeps

  // Where it stands for something in a graph.
  Value* value = nullptr;
  const Node* node = nullptr;  // whose op and other attributes it has
  size_t turn = 0;             // operand `k` is the node's operand `k + turn`, counted round
  std::shared_ptr<const Tensor> data = {};

  /// One that its op's term has read.
  const Item& parameter(std::string_view wanted) const;
};

/// A number of rank 0 that has no type yet.
TensorRef literal(double number);

/// Whether the type holds this number: exactly, unless it is a float.
bool can_hold(ElementType type, double number);

/// The term's value in double precision, from the `data` of the tensors that are given. Nothing if it applies
/// a function that is not interpreted, or reads outside a tensor.
std::optional<double> value_of(const ElementTerm& term, const Assignment& sizes);

}  // namespace shapewright::terms

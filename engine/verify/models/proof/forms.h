// The tensors of two models in one table. A form says what a tensor is: given, constant, the result of an op
// that is not looked into, or a term over earlier forms. Tensors that are written alike share one.
#pragma once

#include <deque>
#include <unordered_map>

#include "engine/ops/terms/op_term.h"

namespace shapewright::proof {

using terms::ElementTerm;
using terms::Index;

struct Form : terms::TermTensor {
  /// A term reads only forms with lower ids.
  uint32_t id = 0;
  /// The latest form without a term that it depends on. Equal tensors mostly have the same one.
  uint32_t anchor = 0;
  /// False for a sequence, and where the rank is not known.
  bool has_shape = true;
  /// Its elements, if it is small and they are known from sizes.
  std::optional<Index> integers = {};
  /// Of a sequence, if they are known one by one.
  std::optional<std::vector<Form*>> members = {};
  /// The rounding error of a computed constant goes by the terms of a sum, and not by the element, if it is
  /// such a sum, or was made from some by moving and adding.
  bool is_sum = false;
  std::vector<Form*> carries_errors_of = {};
  /// Whether it is a float16 constant that its op had to round. Nothing is computed from such a one.
  bool has_lost_digits = false;
  /// Whether it stands for one of `decisive_values`, and so is compared bit for bit.
  bool is_decisive = false;
  /// Whether the second model has a tensor with this form.
  bool is_reached = false;
  std::optional<double> typical = {};  // once `rounding_scale` has found it
  /// Set for a constant whose `data` has not been asked for yet. It gives null if that cannot be computed.
  std::function<std::shared_ptr<const Tensor>()> compute = {};
  /// What it is a reshape of, and for a pointwise op its operands and the op.
  Form* reshaped = nullptr;
  std::vector<Form*> arguments = {};
  std::string function = {};
  Form* twin = nullptr;     // an earlier form that it is proved to equal
  bool is_in_reach = true;  // false once the region that has it has been compared

  ElementType element_type() const { return static_cast<ElementType>(type.offset()); }
  /// Null unless there is just one.
  Form* argument() const { return arguments.size() == 1 ? arguments[0] : nullptr; }
  bool is_constant() const { return data || compute; }
};

/// The earliest form that is known to equal it.
Form& current(Form& form);
uint32_t anchor_of(std::span<Form* const> operands);
/// The form that a term reads.
Form& form_of(const ElementTerm& read);
/// For terms. The table owns the form.
terms::TensorRef reference_to(Form& form);
ElementTerm read(Form& form, Index index);
/// The element at `index` of a tensor that has these `integers`, of which there is at least one.
ElementTerm listed_element(const Shape& shape, const Index& integers, const Index& index);
/// For a sum among constants, the median size of its elements. 0 for any other form.
double rounding_scale(Form& form);
/// Null unless it is a constant that the plain kernels can compute.
const Tensor* data_of(Form& form);

/// What a form is written as, in bytes.
class Key {
 public:
  explicit Key(std::string_view kind) : bytes_(kind) { bytes_ += '\0'; }
  Key& operator<<(Expr size);
  Key& operator<<(std::span<const Expr> sizes);
  Key& operator<<(Form* form);
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class Forms {
 public:
  /// A form that is like no other so far. Without `operands` it is its own anchor.
  Form& add(ElementType type, std::optional<Shape> shape, std::span<Form* const> operands = {});
  Form& constant(std::shared_ptr<const Tensor> data);
  Form& at(size_t id) { return forms_.at(id - 1); }
  /// Null if no form has the key.
  Form* find(const Key& key);
  void name(const Key& key, Form& form) { named_[key.bytes()] = &form; }
  /// Records that the two are equal.
  void join(Form& a, Form& b);

  /// What is found within a branch or a body rests on its facts, and is forgotten when it is left.
  struct Mark {
    size_t forms;
    size_t joined;
  };
  Mark mark() const { return {forms_.size(), joined_.size()}; }
  void forget_since(Mark mark);

 private:
  std::deque<Form> forms_;
  std::unordered_map<std::string, Form*> named_;
  std::unordered_multimap<size_t, Form*> constants_;
  std::vector<Form*> joined_;
};

bool have_same_bytes(const Tensor& a, const Tensor& b);

}  // namespace shapewright::proof

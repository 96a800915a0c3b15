// A rule's cases made of unknowns, and both sides of one run on the plain kernels.
#pragma once

#include <random>

#include "engine/ir/model.h"
#include "engine/verify/tensor_rules/instance.h"

namespace shapewright::terms {

/// An instance whose sizes and parameters are symbols.
class Case : Unknowns {
 public:
  using Chooser = std::function<size_t(size_t options)>;
  using Symbols = std::function<Expr(const std::string& name, int64_t least)>;

  /// Makes the pattern and works out the conditions. Throws as `Instance` does. Over the reals one type
  /// stands for both, unless `has_all_types`.
  Case(const TensorRule& rule, Chooser chooser, Symbols symbols, bool has_all_types = false);

  Instance instance;
  /// What holds wherever the rule fires.
  std::vector<Expr> premises;
  std::vector<Expr> unknowns;

 private:
  size_t choose(size_t options) override { return chooser_(options); }
  Expr integer(const std::string& name, int64_t least) override;
  Expr type(const std::string& name) override;

  Chooser chooser_;
  Symbols symbols_;
  bool has_all_types_;
};

/// A case at small sizes, with seeded data.
class Trial {
 public:
  /// Nothing if no sizes were found that meet the premises and `also`.
  static std::optional<Trial> draw(const Case& of, Expr also, std::mt19937& random);

  /// Each of these runs the kernels. The first is false if the pattern fails, and comes before the others.
  bool runs();
  /// If the replacement fails or gives another result: the sizes, the data and both results.
  std::optional<std::vector<std::string>> difference() const;
  /// If an op's term does not give what its kernel does: which.
  std::optional<std::string> fault_of_terms() const;
  /// The pattern as a model. Its first tensor is its input, and the others are constants.
  std::unique_ptr<Model> model(std::vector<Tensor>& inputs) const;
  /// "at Transpose(perm=[1, 0]), then Neg()"
  std::string describe() const;
  const Tensor& result() const { return result_; }

 private:
  Trial(const Case& of, Assignment sizes) : case_(&of), sizes_(std::move(sizes)) {}

  const Case* case_;
  Assignment sizes_;
  Tensor result_;
};

Expr has_elements(const TermTensor& tensor);

/// Bit for bit, but for which NaN it is; or with `may_round`, nearly.
bool are_alike(const Tensor& a, const Tensor& b, bool may_round);

}  // namespace shapewright::terms

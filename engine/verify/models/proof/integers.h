// Integers and truth values as expressions: of sizes and positions, as the elements of a `Range` are, and of
// the truth values that are not looked into.
#pragma once

#include "engine/verify/models/proof/forms.h"

namespace shapewright::proof {

class IntegerReader {
 public:
  /// `truth` gives the n-th of some symbols that are 0 or 1, and of which nothing else is known.
  IntegerReader(std::function<bool(Expr)> proves, std::function<Expr(size_t)> truth)
      : proves_(std::move(proves)), truth_(std::move(truth)) {}

  /// Nothing unless the element is such, and no step on the way is left to wrap around. Throws NeedsPlace.
  std::optional<Expr> of(const ElementTerm& term);

 private:
  static constexpr int kMostSteps = 400;

  std::optional<Expr> of_read(Form& form, const Index& index);

  std::function<bool(Expr)> proves_;
  std::function<Expr(size_t)> truth_;
  std::vector<std::pair<const Form*, Index>> truths_;
  int steps_left_ = kMostSteps;
};

}  // namespace shapewright::proof

// Where an element of a draft's result comes from.
#pragma once

#include "engine/verify/terms/draft.h"

namespace shapewright {

struct ElementSource {
  /// A number for each tensor and padding.
  Expr origin;
  std::vector<Expr> index;  // by the rule's axes; zeros for padding
  /// The axis along which a TopK has sorted the tensor, or -1.
  Expr sorted_along = -1;
  /// A number for each series of functions applied: casts that change the type, and pointwise ops.
  Expr applied = 0;
};

/// Equal numbers mean the same thing in all drafts of one rule.
ElementSource source_of(const Rule& rule, const Draft& draft, const std::vector<Expr>& index);

/// The row-major position of `index`.
Expr flat_position(const Layout& layout, const std::vector<Expr>& index);

}  // namespace shapewright

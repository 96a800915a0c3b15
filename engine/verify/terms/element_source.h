// Where an element of a draft's result comes from.
#pragma once

#include "engine/verify/terms/draft.h"

namespace shapewright {

struct ElementSource {
  /// A number for each tensor, sorted tensor and padding.
  Expr origin;
  /// A number for each series of casts that change the type.
  Expr casts;
  std::vector<Expr> index;  // by the rule's axes; zeros for padding
};

/// Equal numbers mean the same thing in all drafts of one rule.
ElementSource source_of(const Rule& rule, const Draft& draft, const std::vector<Expr>& index);

/// The row-major position of `index`.
Expr flat_position(const Layout& layout, const std::vector<Expr>& index);

}  // namespace shapewright

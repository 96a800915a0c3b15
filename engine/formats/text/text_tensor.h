// Tensors in the text form: `3`, `[0.5, 2.0]`, `int32[2, 2]{1, 2, 3, 4}`, `float32[512, 8]{0}`.
#pragma once

#include "engine/formats/text/text_scanner.h"

namespace shapewright {

struct Literal {
  std::shared_ptr<const Tensor> dense;
  std::shared_ptr<const SparseTensor> sparse = {};  // if it is written so
};

/// Whether a tensor starts here, and not a name or a call.
bool at_literal(Scanner& in);

/// `declared` supplies what the literal does not state: the element type, and for `{...}` the dimensions.
Literal parse_literal(Scanner& in, const Annotation& declared = {});

/// `3` or `[1, 2]`, if the tensor is small and that implies its type.
std::optional<std::string> print_short_literal(const Tensor& tensor);

/// Leaves out the type if it is the `declared` one. With `elide`, leaves out large data and unparsed bytes.
std::string print_literal(const Literal& literal, bool elide, const Annotation& declared = {});

}  // namespace shapewright

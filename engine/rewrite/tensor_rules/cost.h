// Whether a match of a rule over tensors is worth applying. Its proof does not rest on this.
#pragma once

#include "engine/rewrite/editor/editor.h"
#include "engine/rewrite/tensor_rules/matcher.h"

namespace shapewright::terms {

/// By so many bytes a rule may grow the constants, which is about what the saved nodes took.
inline constexpr int64_t kSmallGrowth = 256;

/// Whether a tensor of a replacement is computed at once, or is stored already.
bool is_constant(const TermTensor& tensor);

/// Back ends look for the nodes after a `DequantizeLinear` as they are, so rules leave them.
bool is_dequantized(const Value& value);

/// Null if it pays, and otherwise why not.
const char* why_it_does_not_pay(const Editor& editor, const Instance& instance, const Overlay& overlay,
                                const std::function<bool()>& must_not_round);

}  // namespace shapewright::terms

// Attention in one step: a few queries at a time meet the keys, so that the scores never leave the cache.
#pragma once

#include "engine/runtime/plan/lowering.h"

namespace shapewright::exec {

struct Attention {
  /// Each is `[batch, heads, length, width]`. Several heads of the queries may share one of the keys and
  /// values.
  View queries;
  View keys;
  View values;
  float scale;
  /// Added to the scores, to `[batch, heads, queries, keys]` of which it broadcasts.
  std::optional<View> bias = std::nullopt;
  /// If not 0, a score becomes `cap * tanh(score / cap)` ahead of the bias.
  float cap = 0;
  /// Whether a query sees no key after its position, and how many it sees up to there.
  bool is_causal = false;
  int64_t window = INT64_MAX;
  /// The position of the first query.
  int64_t start = 0;
  /// In its place, int64 `[batch, 2]`: that position and the number of keys that count. The bias needs only
  /// those.
  std::optional<View> spans = std::nullopt;
  /// For each head, a score that takes part in the softmax and has no value.
  std::optional<View> sinks = std::nullopt;
  /// Whether a query all of whose scores are -infinity gets zeros, and not NaNs.
  bool zeroes_blind_queries = false;
};

/// `[batch, heads, queries, width]` in float32, with the heads of a query side by side in memory. CannotRun
/// if the shapes do not fit.
View add_attention(SegmentBuilder& steps, Attention attention);

/// `[batch, length, heads * width]` as `[batch, heads, length, width]`. A tensor of rank 4 stays as it is.
View split_heads(SegmentBuilder& steps, const View& view, int64_t heads);
inline View with_heads_last(const View& view) { return view.with(view.layout.swapped(1, 2)); }
/// `fresh` after the past keys or values at that input, if the node has any.
View after_past(Lowering& node, size_t past_input, const View& fresh);
/// The attribute `scale` of a fused op, for which 0 means the usual one.
float stated_scale(const OpContext& op, int64_t width);

/// For a `MatMul` that ends `Softmax(MatMul(q, k) * scale + bias)`, where scale and bias may be left out.
std::optional<View> attend_if_spelled_out(Lowering& node);

}  // namespace shapewright::exec

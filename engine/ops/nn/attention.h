// What the attention ops share: the layouts of heads, and the caches of keys and values.
#pragma once

#include "engine/ops/context.h"

namespace shapewright {

/// Queries, keys or values, whatever their layout.
struct Heads {
  Expr batch;
  Expr count;
  Expr length;
  Expr width;

  Shape apart() const { return {batch, count, length, width}; }
  Shape joined() const { return {batch, length, count * width}; }
};

/// `[batch, count, length, width]`, or `[batch, length, count * width]` with the count in an attribute.
Heads read_heads(OpContext& op, size_t index, const char* count_attribute);
/// The number of positions in a cache of `heads`.
Expr cached_length(OpContext& op, size_t index, const Heads& heads);
/// Outputs: the result, the present keys and values, and the scores.
void set_attention_elements(OpContext& op, size_t values);
void set_caches(OpContext& op, Heads keys, Heads values, Expr length);
void require_one_batch(OpContext& op, Heads& queries, Heads& keys, Heads& values);

/// Of ONNX's `Attention`, whose queries are `width` wide.
struct AttentionAttributes {
  AttentionAttributes(const OpContext& op, int64_t width);
  /// How far a query sees to either side of its position, or -1.
  int64_t left;
  int64_t right;
  float scale;
  float cap;
  ElementType precision;  // of the softmax
};

/// Of `RotaryEmbedding`, whose heads are `width` wide.
struct RotaryAttributes {
  RotaryAttributes(const OpContext& op, int64_t width);
  int64_t pairs;
  bool is_interleaved;
};

}  // namespace shapewright

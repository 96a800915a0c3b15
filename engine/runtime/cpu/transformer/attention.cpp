#include "engine/runtime/cpu/transformer/attention.h"

#include <cmath>

#include "engine/ops/symbolic/operands.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/simd/product.h"
#include "engine/runtime/cpu/simd/rows.h"
#include "engine/runtime/cpu/tiles.h"

namespace shapewright::exec {
namespace {

constexpr float kInfinity = HUGE_VALF;
/// Up to so many queries read the keys as they lie. More share the cost of packing them.
constexpr int64_t kFewQueries = 4;

enum Operand : uint8_t { kResult, kQueries, kKeys, kValues, kBias, kSpans, kSinks };

class AttentionKernel {
 public:
  AttentionKernel(const Attention& form, const View& result)
      : form_(form),
        result_(result.layout),
        heads_(result_.dims[1]),
        queries_(result_.dims[2]),
        keys_(form.keys.dims()[2]),
        width_(form.keys.dims()[3]),
        sharers_(heads_ / form.keys.dims()[1]),
        block_(std::min<int64_t>(queries_, keys_ > 512 ? 24 : 48)),
        score_row_(rounded_up(keys_, products_.panel_width)),
        packs_keys_(queries_ > kFewQueries || form.keys.layout.strides[3] != 1 ||
                    form.queries.layout.strides[3] != 1 || width_ < products_.lanes),
        packs_values_(queries_ > 24 || form.values.layout.strides[3] != 1 ||
                      result_.dims[3] % products_.lanes != 0) {}

  int64_t items() const { return result_.dims[0] * heads_ * divided_up(queries_, block_); }
  int64_t cost() const { return result_.dims[0] * heads_ * (queries_ + 8) * keys_ * (width_ + 24); }
  int64_t scratch_bytes() const {
    return (score_row_ * (block_ + width_) + keys_ * rounded_up(result_.dims[3], products_.panel_width)) *
           int64_t{sizeof(float)};
  }

  void operator()(Operands at, int64_t begin, int64_t end, float* scratch) const {
    const int64_t blocks = divided_up(queries_, block_);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t batch = item / blocks / heads_;
      const int64_t head = item / blocks % heads_;
      const int64_t first = item % blocks * block_;
      const int64_t* span = form_.spans ? reinterpret_cast<const int64_t*>(at[kSpans]) + 2 * batch : nullptr;
      const Block block{batch,
                        head,
                        first,
                        std::min(block_, queries_ - first),
                        first + (span ? span[0] : form_.start),
                        span ? span[1] : keys_,
                        scratch,
                        scratch + score_row_ * block_,
                        scratch + score_row_ * (block_ + width_)};
      if (item == begin || item % (blocks * sharers_) == 0) pack(at, block);
      const int64_t seen = visible(block, block.rows - 1).second;
      score(at, block, seen);
      for (int64_t row = 0; row < block.rows; ++row) weigh(at, block, row, seen);
      blend(at, block, seen);
    }
  }

 private:
  /// Some queries of one head.
  struct Block {
    int64_t batch;
    int64_t head;
    int64_t first;
    int64_t rows;
    int64_t position;
    int64_t keys;
    float* scores;
    float* packed_keys;
    float* packed_values;
  };

  static Matrix rows_of(std::byte* data, const Layout& layout, int64_t batch, int64_t head, int64_t row = 0) {
    const Dims& strides = layout.strides;
    return {floats(data) + batch * strides[0] + head * strides[1] + row * strides[2], strides[2], strides[3]};
  }
  Matrix key_columns(Operands at, const Block& block) const {
    const Matrix rows = rows_of(at[kKeys], form_.keys.layout, block.batch, block.head / sharers_);
    return {rows.data, rows.column, rows.row};
  }
  Matrix value_rows(Operands at, const Block& block) const {
    return rows_of(at[kValues], form_.values.layout, block.batch, block.head / sharers_);
  }

  std::pair<int64_t, int64_t> visible(const Block& block, int64_t row) const {
    if (!form_.is_causal) return {0, block.keys};
    const int64_t end = std::min(block.position + row + 1, block.keys);
    return {std::max<int64_t>(end - form_.window, 0), end};
  }

  void pack(Operands at, const Block& block) const {
    const int64_t panel = products_.panel_width;
    const auto all = [&](float* panels, Matrix from, int64_t depth, int64_t columns) {
      for (int64_t column = 0; column < columns; column += panel, from.data += panel * from.column)
        products_.pack(panels + column * depth, panel, from, depth, std::min(panel, columns - column));
    };
    if (packs_keys_) all(block.packed_keys, key_columns(at, block), width_, block.keys);
    if (packs_values_) all(block.packed_values, value_rows(at, block), block.keys, result_.dims[3]);
  }

  void score(Operands at, const Block& block, int64_t seen) const {
    const Matrix queries = rows_of(at[kQueries], form_.queries.layout, block.batch, block.head, block.first);
    for (int64_t row = 0; !packs_keys_ && row < block.rows; ++row)
      products_.multiply_columns(block.scores + row * score_row_, seen, queries.data + row * queries.row,
                                 key_columns(at, block), width_);
    const int64_t panel = products_.panel_width;
    for (int64_t key = 0; packs_keys_ && key < seen; key += panel)
      products_.multiply({block.scores + key, score_row_, queries, block.packed_keys + key * width_, panel,
                          block.rows, std::min(panel, seen - key), width_});
  }

  void weigh(Operands at, const Block& block, int64_t row, int64_t seen) const {
    float* all = block.scores + row * score_row_;
    const auto [begin, end] = visible(block, row);
    const std::span scores(all + begin, all + end);
    float scale = form_.scale;
    if (form_.cap != 0) {
      for (float& each : scores) each = std::tanh(each * scale / form_.cap);
      scale = form_.cap;
    }
    const float* bias =
        form_.bias
            ? rows_of(at[kBias], form_.bias->layout, block.batch, block.head, block.first + row).data + begin
            : nullptr;
    const float greatest =
        weigh_(scores, scale, bias, form_.sinks ? floats(at[kSinks])[block.head] : -kInfinity);
    if (greatest == -kInfinity && form_.zeroes_blind_queries) std::ranges::fill(scores, 0);
    if (begin > 0) std::fill(all, all + begin, 0);
    if (end < seen) std::fill(all + end, all + seen, 0);
  }

  void blend(Operands at, const Block& block, int64_t seen) const {
    const int64_t panel = products_.panel_width;
    const Matrix values = value_rows(at, block);
    const Dims& strides = result_.strides;
    float* result =
        floats(at[kResult]) + block.batch * strides[0] + block.head * strides[1] + block.first * strides[2];
    for (int64_t column = 0; column < result_.dims[3]; column += panel) {
      products_.multiply({result + column,
                          strides[2],
                          {block.scores, score_row_, 1},
                          packs_values_ ? block.packed_values + column * block.keys : values.data + column,
                          packs_values_ ? panel : values.row,
                          block.rows,
                          std::min(panel, result_.dims[3] - column),
                          seen});
    }
  }

  ProductKernels products_ = product_kernels();
  decltype(RowKernels::weigh) weigh_ = row_kernels().weigh;
  Attention form_;
  Layout result_;
  int64_t heads_;
  int64_t queries_;
  int64_t keys_;
  int64_t width_;
  int64_t sharers_;  // heads of the queries for one of the keys
  int64_t block_;
  int64_t score_row_;
  bool packs_keys_;
  bool packs_values_;
};

void require_fit(const Attention& form) {
  const Dims& queries = form.queries.dims();
  const Dims& keys = form.keys.dims();
  const Dims& values = form.values.dims();
  if (queries.size() != 4 || keys.size() != 4 || values.size() != 4 || queries[0] != keys[0] ||
      queries[3] != keys[3] || !std::equal(keys.begin(), keys.end() - 1, values.begin()) || keys[1] == 0 ||
      queries[1] % keys[1] != 0 || keys[3] == 0)
    throw CannotRun{"the shapes of its queries, keys and values do not fit together"};
}

/// With the numbers for one query adjacent.
View bias_rows(SegmentBuilder& steps, View bias, Dims scores) {
  Dims own = bias.dims();
  if (own.empty()) own.push_back(1);
  own.back() = scores[3];
  bias = converted(steps, bias);
  bias.layout = bias.layout.broadcast(own);
  if (bias.layout.strides.back() != 1) bias = steps.dense(bias);
  return bias.with(bias.layout.broadcast(std::move(scores)));
}

/// The operand of a cast that changes nothing.
Binding* past_casts(Binding* binding) {
  while ((binding->is_made_by("Cast") || binding->is_made_by("Identity")) &&
         binding->sources[0]->element == binding->element)
    binding = binding->sources[0];
  return binding;
}

/// Sets the scale if `scores` is a product of matrices, perhaps times or over a number, and returns that
/// product.
Binding* scaled_product(Binding* scores, float& scale) {
  scores = past_casts(scores);
  if (scores->is_made_by("MatMul")) return scores;
  const bool divides = scores->is_made_by("Div");
  for (size_t side = 0; (divides || scores->is_made_by("Mul")) && side < (divides ? 1 : 2); ++side) {
    const Tensor* number = scores->sources[1 - side]->known;
    Binding* product = past_casts(scores->sources[side]);
    if (!number || number->size() != 1 || !product->is_made_by("MatMul")) continue;
    scale = static_cast<float>(divides ? 1 / number->real(0) : number->real(0));
    return product;
  }
  return nullptr;
}

bool standard_attention(Lowering& node) {
  const OpContext& op = node.op;
  const auto is_other = [&](size_t index) {
    return op.has_input(index) && !is_narrow_float(op.element(index));
  };
  if (is_other(0) || is_other(1) || is_other(2) || (is_other(3) && op.element(3) != ElementType::boolean) ||
      op.has_input(6) || op.has_output(3) || op.has_attribute("softmax_precision") ||
      op.int_attribute("left_window_size", -1) != -1 || op.int_attribute("right_window_size", -1) != -1 ||
      element_count(node.input_dims(0)) == 0 || node.input_dims(1)[0] != node.input_dims(0)[0] ||
      node.input_dims(2)[0] != node.input_dims(0)[0])
    return false;
  SegmentBuilder& steps = node.steps;
  const View queries = split_heads(steps, node.input(0), op.int_attribute("q_num_heads", 1));
  const View fresh = split_heads(steps, node.input(1), op.int_attribute("kv_num_heads", 1));
  const int64_t past = op.has_input(4) ? node.input_dims(4)[2] : 0;
  if ((op.has_input(3) &&
       (node.input_dims(3).empty() || node.input_dims(3).back() != past + fresh.dims()[2])) ||
      element_count(node.op.output_dims(0)) / node.op.output_dims(0).back() !=
          queries.size() / node.input_dims(0).back())
    return false;
  Attention form{queries, after_past(node, 4, fresh),
                 after_past(node, 5, split_heads(steps, node.input(2), fresh.dims()[1])),
                 op.float_attribute("scale", 1 / std::sqrt(static_cast<float>(queries.dims()[3])))};
  if (op.has_input(3))
    form.bias = is_other(3)
                    ? add_map(steps, Map::where, {node.input(3), steps.scalar(0), steps.scalar(-kInfinity)})
                    : node.input(3);
  form.cap = op.float_attribute("softcap", 0);
  form.is_causal = op.int_attribute("is_causal", 0) != 0;
  form.start = past;
  form.zeroes_blind_queries = true;
  const View result = add_attention(steps, form);
  return set_result(node, node.input_dims(0).size() == 4 ? result : with_heads_last(result)) &&
         set_result(node, form.keys, 1) && set_result(node, form.values, 2);
}

}  // namespace

View add_attention(SegmentBuilder& steps, Attention attention) {
  require_fit(attention);
  Dims dims = attention.queries.dims();
  dims[3] = attention.keys.dims()[2];
  if (attention.bias && attention.spans && attention.bias->layout.rank() > 0)
    dims[3] = attention.bias->dims().back();
  if (attention.bias) attention.bias = bias_rows(steps, *attention.bias, dims);
  dims[3] = attention.values.dims()[3];
  const View result = steps.temporary(ElementType::float32, dims, std::array<size_t, 4>{0, 2, 1, 3});
  if (result.size() == 0 || attention.keys.size() == 0) {
    steps.copy(result, steps.scalar(0));
    return result;
  }
  for (View* view : {&attention.queries, &attention.keys, &attention.values}) *view = converted(steps, *view);
  if (attention.sinks)
    attention.sinks = steps.dense(converted(steps, sized(steps, *attention.sinks, {dims[1]})));
  std::vector<View> views{result,
                          attention.queries,
                          attention.keys,
                          attention.values,
                          attention.bias.value_or(result),
                          attention.spans.value_or(result),
                          attention.sinks.value_or(result)};
  const AttentionKernel kernel(attention, result);
  const WorkerScratch scratch(steps, kernel.scratch_bytes(), views);
  steps.add(views, [=, &threads = steps.threads()](Operands at) {
    threads.for_ranges(kernel.items(), kernel.cost(), [&](int64_t begin, int64_t end, int worker) {
      kernel(at, begin, end, floats(scratch(at, worker)));
    });
  });
  return result;
}

View split_heads(SegmentBuilder& steps, const View& view, int64_t heads) {
  const Dims& dims = view.dims();
  if (dims.size() == 4) return view;
  if (dims.size() != 3 || heads < 1) throw CannotRun{"its queries, keys and values must have rank 3 or 4"};
  return with_heads_last(sized(steps, view, {dims[0], dims[1], heads, dims[2] / heads}));
}

View after_past(Lowering& node, size_t past_input, const View& fresh) {
  if (!node.op.has_input(past_input)) return fresh;
  const Dims& dims = fresh.dims();
  const View past =
      sized_input(node, past_input, {dims[0], dims[1], node.op.shape(past_input, 4, 4)[2].offset(), dims[3]});
  return joined(node.steps, std::array{past, converted(node.steps, fresh, past.element)}, 2);
}

float stated_scale(const OpContext& op, int64_t width) {
  const float scale = op.float_attribute("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(width));
}

std::optional<View> attend_if_spelled_out(Lowering& node) {
  const Binding* weights = past_casts(node.operand(0));
  const size_t rank = weights->dims.size();
  if (!weights->is_made_by("Softmax") || weights->value->uses.size() != 1 || rank < 3 || rank > 4)
    return std::nullopt;
  const int64_t* axis = weights->value->producer->attribute<int64_t>("axis");
  if (OpContext::axis(axis ? *axis : node.op.opset() < 13 ? 1 : -1, rank) != rank - 1) return std::nullopt;
  Binding* scores = past_casts(weights->sources[0]);
  Binding* bias = nullptr;
  float scale = 1;
  Binding* product = scaled_product(scores, scale);
  for (size_t side = 0; !product && side < 2 && scores->is_made_by("Add") && node.op.opset() >= 7; ++side) {
    product = scaled_product(scores->sources[side], scale);
    bias = scores->sources[1 - side];
  }
  const auto has_batch = [&](const Binding* operand) {
    return operand->dims.size() == rank &&
           std::equal(operand->dims.begin(), operand->dims.end() - 2, weights->dims.begin());
  };
  if (!product || product->dims != weights->dims || !std::ranges::all_of(product->sources, has_batch) ||
      !has_batch(node.operand(1)) || product->sources[0]->dims.back() == 0)
    return std::nullopt;
  const auto heads_of = [&](Binding* operand) {
    const View view = node.view_of(*operand);
    return rank == 4 ? view : node.steps.reshaped(view, {1, view.dims()[0], view.dims()[1], view.dims()[2]});
  };
  Attention form{heads_of(product->sources[0]), heads_of(product->sources[1]).swapped_with_last(2),
                 heads_of(node.operand(1)), scale};
  if (bias) form.bias = node.view_of(*bias);
  return add_attention(node.steps, std::move(form));
}

void add_attention_kernels(TunedKernels& kernels) { kernels.emplace("Attention", standard_attention); }

}  // namespace shapewright::exec

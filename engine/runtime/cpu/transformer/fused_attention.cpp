// The attention ops that ONNX Runtime's optimizers and model builders write.
#include <fmt/core.h>

#include <numeric>

#include "engine/ops/symbolic/operands.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/product.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/quantized/products.h"
#include "engine/runtime/cpu/transformer/attention.h"
#include "engine/runtime/cpu/transformer/rotary.h"

namespace shapewright::exec {
namespace {

View columns_of(const View& view, int64_t first, int64_t count) {
  const size_t last = view.layout.rank() - 1;
  if (first < 0 || count < 0 || count > view.dims()[last] - first)
    throw CannotRun{"its queries, keys and values do not fit into their tensor"};
  return view.with(view.layout.sliced(last, first, count));
}

/// Which keys count: a mask has a flag for each, or for each batch the end of those that do, and perhaps
/// their start.
View kept_keys(SegmentBuilder& steps, const View& mask, const Attention& form) {
  const int64_t batch = form.queries.dims()[0];
  const int64_t keys = form.keys.dims()[2];
  const size_t rank = mask.layout.rank();
  if (rank != 1)
    return add_map(
        steps, Map::less,
        {steps.scalar(0), sized(steps, mask, {batch, 1, rank == 3 ? form.queries.dims()[2] : 1, keys})});
  std::vector<float> numbers(keys);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const View places =
      steps.fixed(make_tensor(ElementType::float32, {keys}, std::as_bytes(std::span(numbers))));
  const View bounds = sized(steps, mask, {mask.size() == batch ? 1 : 2, batch, 1, 1, 1});
  const auto bound = [&](int64_t which) { return bounds.with(bounds.layout.sliced(0, which, 1).axes(1, 5)); };
  const View early = add_map(steps, Map::less, {places, bound(0)});
  return mask.size() == batch
             ? early
             : add_map(steps, Map::multiply, {early, add_map(steps, Map::less_or_equal, {bound(1), places})});
}

/// Sets output 0. `past` of the keys came before the queries.
void attend_with_mask(Lowering& node, Attention form, int64_t past, size_t mask_input, size_t bias_input) {
  SegmentBuilder& steps = node.steps;
  if (node.op.has_input(bias_input)) form.bias = node.input(bias_input);
  if (node.op.has_input(mask_input)) {
    const View hidden = steps.scalar(node.op.float_attribute("mask_filter_value", -10000));
    const View mask =
        add_map(steps, Map::where, {kept_keys(steps, node.input(mask_input), form), steps.scalar(0), hidden});
    form.bias = form.bias ? add_map(steps, Map::add, {*form.bias, mask}) : mask;
  }
  form.is_causal = node.op.int_attribute("unidirectional", 0) != 0 && form.queries.dims()[2] > 1;
  form.start = past;
  set_result(node, with_heads_last(add_attention(steps, std::move(form))));
}

/// `projected` has the queries, keys and values side by side, without their bias.
bool attend_to_projection(Lowering& node, View projected, size_t mask_input, size_t past_input,
                          size_t bias_input) {
  refuse_attributes(node, {"do_rotary", "past_present_share_buffer"});
  SegmentBuilder& steps = node.steps;
  const int64_t all = projected.dims().back();
  if (const auto bias = optional_input(node, 2, {all}))
    projected = add_map(steps, Map::add, {projected, *bias});
  Dims widths = node.op.ints_attribute("qkv_hidden_sizes").value_or(Dims{});
  if (widths.empty()) widths.assign(3, all / 3);
  std::vector<View> parts;
  for (int64_t first = 0; const int64_t width : widths) {
    parts.push_back(
        split_heads(steps, columns_of(projected, first, width), node.op.int_attribute("num_heads")));
    first += width;
  }
  const int64_t past = node.op.has_input(past_input) ? node.input_dims(past_input)[3] : 0;
  if (node.op.has_input(past_input) || node.op.has_output(1)) {
    const Dims fresh = parts[1].dims();
    const View present =
        steps.temporary(ElementType::float32, {2, fresh[0], fresh[1], past + fresh[2], fresh[3]});
    if (const auto old = optional_input(node, past_input, {2, fresh[0], fresh[1], past, fresh[3]}))
      steps.copy(present.with(present.layout.sliced(3, 0, past)), converted(steps, *old));
    for (const int64_t half : {0, 1}) {
      const Layout own = present.layout.sliced(0, half, 1).axes(1, 5);
      steps.copy(present.with(own.sliced(2, past, fresh[2])), sized(steps, parts[1 + half], fresh));
      parts[1 + half] = present.with(own);
    }
    set_result(node, present, 1);
  }
  attend_with_mask(node, {parts[0], parts[1], parts[2], stated_scale(node.op, parts[0].dims()[3])}, past,
                   mask_input, bias_input);
  return true;
}

bool projecting_attention(Lowering& node) {
  return attend_to_projection(
      node, add_product(node, node.input(0), node.required(1), node.input_dims(1), as_stored), 3, 4, 5);
}

bool quantized_attention(Lowering& node) {
  const View integers = node.input(0);
  const Quantized input{integers, sized_input(node, 3, {}),
                        optional_input(node, 6, {}).value_or(zero_of(node.steps, integers.element))};
  return attend_to_projection(
      node, add_quantized_product(node, input, {&node.required(1), &node.required(4), node.operand(7)}), 5, 8,
      SIZE_MAX);
}

bool multi_head_attention(Lowering& node) {
  refuse_inputs(node, {8, 9});
  if (!node.op.has_input(2) || node.op.has_output(3))
    throw CannotRun{"it has no kernel for stacked operands, or for giving its scores"};
  SegmentBuilder& steps = node.steps;
  std::vector<View> parts;
  for (int64_t first = 0; parts.size() < 3;) {
    View part = node.input(parts.size());
    // Keys and values whose heads are apart have their bias already.
    if (node.op.has_input(3) && part.layout.rank() == 3) {
      part = add_map(steps, Map::add,
                     {part, columns_of(sized_input(node, 3, {element_count(node.input_dims(3))}), first,
                                       part.dims()[2])});
      first += part.dims()[2];
    }
    parts.push_back(split_heads(steps, part, node.op.int_attribute("num_heads")));
  }
  const Attention form{parts[0], after_past(node, 6, parts[1]), after_past(node, 7, parts[2]),
                       stated_scale(node.op, parts[0].dims()[3])};
  attend_with_mask(node, form, form.keys.dims()[2] - parts[1].dims()[2], 4, 5);
  return set_result(node, form.keys, 1) && set_result(node, form.values, 2);
}

/// For each batch, how many keys came before and how many count, from the place of its last key.
View add_spans(Lowering& node, int64_t batch, int64_t length) {
  if (node.op.element(5) != ElementType::int32) throw CannotRun{"its seqlens_k must be int32"};
  const int64_t total = size_operand(node.op, 6).offset();
  const int64_t cached = node.op.has_input(3) ? node.input_dims(3)[2] : 0;
  int64_t room = std::max(total, cached);
  if (node.op.has_input(10)) room = std::min(room, node.op.shape(10, 4, 4)[3].offset());
  const View spans = node.steps.temporary(ElementType::int64, {batch, 2});
  node.steps.add({spans, node.steps.dense(sized_input(node, 5, {batch}))}, [=](Operands at) {
    for (int64_t row = 0; row < batch; ++row) {
      const int64_t count = int64_t{reinterpret_cast<const int32_t*>(at[1])[row]} + 1;
      const int64_t past = length == total ? 0 : count - length;  // a first prompt may end in padding
      if (count < 1 || count > room || past < 0 || past > cached)
        throw CannotRun{
            fmt::format("its seqlens_k is {}, which does not fit {} new keys, a past of {} and a total of {}",
                        count - 1, length, cached, total)};
      reinterpret_cast<int64_t*>(at[0])[2 * row] = past;
      reinterpret_cast<int64_t*>(at[0])[2 * row + 1] = count;
    }
  });
  return spans;
}

/// Each head's part of the past that counts, then the fresh ones, then zeros.
View add_cache(Lowering& node, size_t past_input, const View& given, const View& spans) {
  SegmentBuilder& steps = node.steps;
  const View fresh = steps.dense(converted(steps, given, node.op.element(0)));
  const Dims& dims = fresh.dims();
  const int64_t cached = node.op.has_input(3) ? node.input_dims(3)[2] : 0;
  const View past =
      cached > 0 ? steps.dense(sized_input(node, past_input, {dims[0], dims[1], cached, dims[3]})) : fresh;
  if (past.element != fresh.element) throw CannotRun{"it has no kernel for a quantised cache"};
  const View present = steps.temporary(
      fresh.element, {dims[0], dims[1], std::max(size_operand(node.op, 6).offset(), cached), dims[3]});
  steps.add({present, past, fresh, spans}, [=, room = present.dims()[2], bytes = dims[3] * fresh.width(),
                                            &threads = steps.threads()](Operands at) {
    threads.for_ranges(
        dims[0] * dims[1], dims[0] * dims[1] * room * bytes, [&](int64_t begin, int64_t end, int) {
          for (int64_t head = begin; head < end; ++head) {
            std::byte* to = at[0] + head * room * bytes;
            to = std::copy_n(at[1] + head * cached * bytes,
                             reinterpret_cast<const int64_t*>(at[3])[head / dims[1] * 2] * bytes, to);
            to = std::copy_n(at[2] + head * dims[2] * bytes, dims[2] * bytes, to);
            std::fill(to, at[0] + (head + 1) * room * bytes, std::byte{});
          }
        });
  });
  return present;
}

std::array<View, 3> grouped_heads(Lowering& node) {
  const int64_t heads = node.op.int_attribute("num_heads");
  const int64_t shared = node.op.int_attribute("kv_num_heads");
  const auto split = [&](size_t index, int64_t count) {
    return split_heads(node.steps, node.input(index), count);
  };
  if (node.op.has_input(1)) return {split(0, heads), split(1, shared), split(2, shared)};
  const View all = split(0, heads + 2 * shared);
  return {all.with(all.layout.sliced(1, 0, heads)), all.with(all.layout.sliced(1, heads, shared)),
          all.with(all.layout.sliced(1, heads + shared, shared))};
}

bool group_query_attention(Lowering& node) {
  const OpContext& op = node.op;
  refuse_inputs(node, {12, 13, 14, 15, 16});
  refuse_attributes(node, {"qk_output", "sliding_window_cache"});
  if (op.int_attribute("causal", 1) != 1 || op.has_output(3))
    throw CannotRun{"it has no kernel for seeing later keys, or for giving its scores"};
  SegmentBuilder& steps = node.steps;
  auto [queries, keys, values] = grouped_heads(node);
  const int64_t batch = queries.dims()[0];
  const int64_t length = queries.dims()[2];
  const View spans = add_spans(node, batch, length);
  if (op.int_attribute("do_rotary", 0) != 0) {
    const View positions = op.has_input(9) ? sized_input(node, 9, {batch, length})
                                           : add_positions(steps, spans, 2, batch, length);
    const View cosines = add_table_rows(node, 7, positions);
    const View sines = add_table_rows(node, 8, positions);
    for (View* heads : {&queries, &keys})
      *heads = add_rotation(steps, *heads, cosines, sines, op.int_attribute("rotary_interleaved", 0) != 0);
  }
  Attention form{queries, add_cache(node, 3, keys, spans), add_cache(node, 4, values, spans),
                 stated_scale(op, queries.dims()[3])};
  if (op.has_input(10)) form.bias = node.input(10);
  form.cap = op.float_attribute("softcap", 0);
  form.is_causal = true;
  if (const int64_t window = op.int_attribute("local_window_size", -1); window >= 0) form.window = window;
  form.spans = spans;
  if (op.int_attribute("smooth_softmax", 0) == 1)
    form.sinks = steps.scalar(0).with({{queries.dims()[1]}, {0}});
  if (op.has_input(11)) form.sinks = node.input(11);
  return set_result(node, with_heads_last(add_attention(steps, form))) && set_result(node, form.keys, 1) &&
         set_result(node, form.values, 2);
}

}  // namespace

void add_fused_attention_kernels(TunedKernels& kernels) {
  kernels.insert({{"com.microsoft.Attention", projecting_attention},
                  {"com.microsoft.GroupQueryAttention", group_query_attention},
                  {"com.microsoft.MultiHeadAttention", multi_head_attention},
                  {"com.microsoft.QAttention", quantized_attention}});
}

}  // namespace shapewright::exec

// `Attention` as two products around one kernel, and `RotaryEmbedding`.
#include "engine/ops/nn/attention.h"

#include "engine/runtime/cuda/ops/ops.h"
#include "engine/runtime/cuda/ops/shared_steps.h"

namespace shapewright::exec::gpu {
namespace {

/// `[batch, heads, length, width]`, or nothing if the last axis does not divide among the heads.
std::optional<Dims> head_dims(Lowering& node, size_t input, const char* count_attribute) {
  auto dims = constants_of(read_heads(node.op, input, count_attribute).apart());
  const int64_t size = element_count(node.input_dims(input));
  return dims && size > 0 && element_count(*dims) == size ? dims : std::nullopt;
}

/// `view`, of either layout, with these `head_dims`.
View apart(SegmentBuilder& steps, const View& view, const Dims& dims) {
  if (view.layout.rank() == 4) return view;
  const View split = steps.reshaped(view, {dims[0], dims[2], dims[1], dims[3]});
  return split.with(split.layout.swapped(1, 2));
}

bool have_type(const Lowering& node, std::initializer_list<size_t> inputs, ElementType element) {
  return std::ranges::all_of(
      inputs, [&](size_t input) { return !node.op.has_input(input) || node.op.element(input) == element; });
}

/// The past keys or values and then the new ones. `input` is 1 for the keys and 2 for the values.
View cached(Lowering& node, size_t input, Dims dims) {
  SegmentBuilder& steps = node.steps;
  View all = apart(steps, node.input(input), dims);
  if (const int64_t past = node.op.has_input(input + 3) ? node.input_dims(input + 3)[2] : 0; past > 0) {
    const View fresh = all;
    dims[2] += past;
    all = steps.temporary(fresh.element, dims);
    steps.copy(all.with(all.layout.sliced(2, 0, past)), node.input(input + 3));
    steps.copy(all.with(all.layout.sliced(2, past, dims[2] - past)), fresh);
  }
  all = steps.dense(all);
  if (node.op.has_output(input)) node.set_output(input, all);
  return all;
}

/// Whether the operands after the first three are as the kernel takes them. `rows` is `[batch, heads,
/// queries]`.
bool has_usual_options(Lowering& node, const Dims& rows, const Dims& keys, const Dims& values) {
  const ConcreteContext& op = node.op;
  if (op.has_output(3) || op.has_input(4) != op.has_input(5) || !have_type(node, {1, 2, 4, 5}, op.element(0)))
    return false;
  if (op.has_input(4)) {
    const int64_t past = node.input_dims(4)[2];
    if (op.has_input(6) || node.input_dims(4) != Dims{keys[0], keys[1], past, keys[3]} ||
        node.input_dims(5) != Dims{values[0], values[1], past, values[3]})
      return false;
  }
  if (op.has_input(6) &&
      (op.element(6) != ElementType::int64 || element_count(node.input_dims(6)) != rows[0]))
    return false;
  if (!op.has_input(3)) return true;
  const Dims& mask = node.input_dims(3);
  const auto spreads = [](int64_t own, int64_t wanted) { return own == 1 || own == wanted; };
  return is_number(op.element(3)) && !mask.empty() && mask.size() <= 4 && element_count(mask) > 0 &&
         std::equal(mask.rbegin() + 1, mask.rend(), rows.rbegin(), spreads);
}

void add_weighing(Lowering& node, const View& scores, const Dims& rows, int64_t new_keys,
                  const AttentionAttributes& form) {
  const int64_t length = scores.dims().back();
  const bool has_mask = node.op.has_input(3);
  std::vector views{scores, has_mask ? node.dense_input(3) : scores};
  if (node.op.has_input(6)) views.push_back(node.dense_input(6));
  const Layout& mask = views[1].layout;
  const Layout masks = has_mask ? mask.axes(0, mask.rank() - 1).broadcast(rows) : Layout{rows, {0, 0, 0}};
  const auto nest =
      nest_of<3>(merge_loops(std::array{masks, Layout{rows, {1, 0, 0}}, Layout{rows, {0, 0, 1}}}));
  add_kernel(node.steps, views,
             computing_on_floats(scores.element,
                                 [&]<class T>(T) {
                                   return Weigh<T>{{nest.iterations(), length, scores.element},
                                                   nest,
                                                   node.op.has_input(6) ? rows[2] : new_keys,
                                                   form.left,
                                                   form.right,
                                                   form.cap,
                                                   has_mask ? views[1].element : ElementType::unknown,
                                                   mask.dims.back()};
                                 }),
             node.op.has_input(6));
}

bool attention(Lowering& node) {
  SegmentBuilder& steps = node.steps;
  const ElementType element = node.op.element(0);
  const auto queries = head_dims(node, 0, "q_num_heads");
  const auto keys = head_dims(node, 1, "kv_num_heads");
  const auto values = head_dims(node, 2, "kv_num_heads");
  if (!is_float(element) || !is_number(element) || !queries || !keys || !values) return false;
  const Dims rows(queries->begin(), queries->end() - 1);
  const AttentionAttributes form(node.op, queries->back());
  const bool is_precise =
      form.precision == element || (form.precision == ElementType::float32 && bit_width(element) < 32);
  if (!is_precise || (*keys)[0] != rows[0] || rows[1] % (*keys)[1] != 0 || (*keys)[3] != (*queries)[3] ||
      !std::equal(keys->begin(), keys->end() - 1, values->begin()) ||
      !has_usual_options(node, rows, *keys, *values))
    return false;
  const View all_keys = cached(node, 1, *keys);
  const View all_values = cached(node, 2, *values);
  // The queries of all heads that share their keys are one matrix.
  const auto grouped = [&](int64_t width) {
    return Dims{rows[0], (*keys)[1], rows[1] / (*keys)[1] * rows[2], width};
  };
  const View scores = steps.temporary(element, grouped(all_keys.dims()[2]));
  const View asking = steps.dense(apart(steps, node.input(0), *queries));
  add_product(steps, scores, steps.reshaped(asking, grouped(queries->back())), all_keys.swapped_with_last(2),
              form.scale, 0);
  add_weighing(node, scores, rows, (*keys)[2], form);
  View result = steps.temporary(element, grouped(values->back()));
  add_product(steps, result, scores, all_values, 1, 0);
  result.layout = Layout::dense({rows[0], rows[1], rows[2], values->back()});
  if (node.input_dims(0).size() == 3)
    result = steps.reshaped(result.with(result.layout.swapped(1, 2)), node.op.output_dims(0));
  node.set_output(0, result);
  return true;
}

bool rotary_embedding(Lowering& node) {
  const ElementType element = node.op.element(0);
  const auto dims = head_dims(node, 0, "num_heads");
  if (!is_float(element) || !is_number(element) || !dims || !have_type(node, {1, 2}, element) ||
      !have_type(node, {3}, ElementType::int64))
    return false;
  const RotaryAttributes form(node.op, dims->back());
  const int64_t tokens = (*dims)[0] * (*dims)[2];
  const bool has_positions = node.op.has_input(3);
  const int64_t entries = has_positions ? node.op.shape(1, 2, 3)[0].offset() : tokens;
  const auto has_count = [&](size_t input, int64_t count) {
    return element_count(node.input_dims(input)) == count;
  };
  if (!has_count(1, entries * form.pairs) || !has_count(2, entries * form.pairs) ||
      (has_positions && !has_count(3, tokens)))
    return false;
  std::vector views{node.output(0), node.dense_input(0), node.dense_input(1), node.dense_input(2)};
  if (has_positions) views.push_back(node.dense_input(3));
  if (2 * form.pairs < dims->back()) node.steps.copy(views[0], views[1]);
  const Layout firsts =
      apart(node.steps, views[0], *dims).layout.sliced(3, 0, form.pairs, form.is_interleaved ? 2 : 1);
  const auto nest = nest_of<3>(merge_loops(
      std::array{firsts, Layout{firsts.dims, {(*dims)[2], 0, 1, 0}}, Layout{firsts.dims, {0, 0, 0, 1}}}));
  add_kernel(node.steps, views,
             computing_on_floats(element,
                                 [&]<class T>(T) {
                                   return Rotate<T>{nest,       nest.iterations(),
                                                    element,    entries,
                                                    form.pairs, form.is_interleaved ? 1 : form.pairs};
                                 }),
             has_positions);
  return true;
}

}  // namespace

void add_attention_ops(TunedKernels& ops) {
  ops.insert({{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}});
}

}  // namespace shapewright::exec::gpu

#include "engine/runtime/cpu/quantized/products.h"

#include "engine/runtime/cpu/convolution.h"
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/rows.h"
#include "engine/runtime/cpu/windows.h"

namespace shapewright::exec {
namespace {

/// A sum of so many products of two differences of bytes fits int32, and is exact in float32.
constexpr int64_t kMostIntegerTerms = INT32_MAX / (255 * 255);
constexpr int64_t kMostFloatTerms = (1 << 24) / (255 * 255);

bool is_all(const Binding& binding, double number) {
  for (int64_t index = 0; binding.known && index < binding.known->size(); ++index) {
    if (binding.known->real(index) != number) return false;
  }
  return binding.known != nullptr;
}

void require_bytes(ElementType integers, ElementType zero) {
  if (!is_byte(integers) || zero != integers)
    throw CannotRun{"an operand and its zero point must be bytes of one type"};
}

/// The left operand of a product of integers.
struct Activations {
  View integers;
  /// Absent if it is known to be 0.
  std::optional<View> zero;
};

Activations activations_of(Lowering& node, const View& integers, Binding* zero) {
  require_bytes(integers.element, zero ? zero->element : integers.element);
  if (!zero || is_all(*zero, 0)) return {integers, std::nullopt};
  return {integers, sized(node.steps, node.view_of(*zero), {})};
}

/// The same differences, in uint8.
Activations as_unsigned(SegmentBuilder& steps, const Activations& a) {
  if (a.integers.element == ElementType::uint8) return a;
  const auto raised = [&](const View& view) {
    return add_map(steps, Map::add, {view, steps.scalar(128)}, ElementType::uint8);
  };
  const View zero = a.zero ? raised(*a.zero) : steps.scalar<uint8_t>(ElementType::uint8, 128);
  return {raised(a.integers), zero};
}

View centred(SegmentBuilder& steps, const View& integers, const std::optional<View>& zero) {
  return zero ? add_map(steps, Map::subtract, {integers, *zero}) : converted(steps, integers);
}

/// The sums of a convolution of one group, whose image is `a` and whose filters are `b`, in int32.
View add_integer_sums(Lowering& node, const Activations& a, const QuantizedWeights& b, Convolution form) {
  const auto [image, zero] = as_unsigned(node.steps, a);
  form.image = zero ? pad_for(node.steps, image, form.axes, *zero) : image;
  form.image = node.steps.dense(form.image, channels_last(image.layout.rank()));
  const Dims filters{form.filter_count};
  const float middle = b.integers->element == ElementType::uint8 ? 128 : 0;
  if (b.zero ? !is_all(*b.zero, middle) : middle != 0) {
    // Each filter's zero point meets the sum of the window, which is one more convolution.
    Convolution ones{
        form.image, form.axes, 1, 1, form.filters, [&](SegmentBuilder& steps, const View& stored) {
          Dims dims = form.arrange(steps, stored).dims();
          dims[0] = 1;
          const View one = steps.scalar<int8_t>(ElementType::int8, 1);
          return one.with(one.layout.broadcast(dims));
        }};
    ones.name = "ones";
    form.terms.row_sums = add_tiled_convolution(node, std::move(ones));
    form.terms.column_zeros =
        node.prepared("zeros", {b.zero}, [&](SegmentBuilder& steps, std::span<const View> given) {
          const View zeros = along_axis(steps, given[0], filters, 0);
          return add_map(steps, Map::subtract,
                         {zeros.with(zeros.layout.broadcast(filters)), steps.scalar(middle)},
                         ElementType::int32);
        });
  }
  if ((form.terms.zero = zero)) {
    form.terms.column_sums =
        node.prepared("sums", {b.integers, b.zero}, [&](SegmentBuilder& steps, std::span<const View> given) {
          const View all = form.arrange(steps, given[0]);
          const View differences = centred(steps, all, along_axis(steps, given[1], all.dims(), 0));
          const View sums = add_fold(steps, differences, axes_from(1, all.layout.rank()), Fold::sum);
          return steps.dense(converted(steps, steps.reshaped(sums, filters), ElementType::int32));
        });
  }
  if (form.bias) form.bias = node.steps.dense(*form.bias);
  return add_tiled_convolution(node, std::move(form));
}

void require_weights(const QuantizedWeights& b) {
  require_bytes(b.integers->element, (b.zero ? b.zero : b.integers)->element);
}

/// One number, one for each column, or one for each column of each matrix.
View per_column(Lowering& node, Binding& numbers, int64_t columns) {
  const View view = node.view_of(numbers);
  return view.layout.rank() > 1 && view.dims().end()[-2] == 1 ? view
                                                              : along_axis(node.steps, view, {columns}, 0);
}

bool is_one_matrix(const Binding& b) { return b.dims.size() == 2; }

/// In int32 for one matrix of weights, and otherwise in float32.
View add_sums(Lowering& node, Activations a, const QuantizedWeights& b, bool transposes_b) {
  require_weights(b);
  SegmentBuilder& steps = node.steps;
  Dims dims = a.integers.dims();
  const int64_t depth = dims.back();
  if (!is_one_matrix(*b.integers) || depth > kMostIntegerTerms || a.integers.size() == 0) {
    View right = node.view_of(*b.integers);
    right = right.layout.rank() == 1 ? steps.reshaped(right, {depth, 1})
            : transposes_b           ? right.swapped_with_last(0)
                                     : right;
    if (b.zero) right = centred(steps, right, per_column(node, *b.zero, right.dims().back()));
    const View left = dims.size() == 1 ? steps.reshaped(a.integers, {1, depth}) : a.integers;
    return add_product(steps, centred(steps, left, a.zero), right);
  }
  const int64_t rows = a.integers.size() / depth;
  dims.back() = b.integers->dims[transposes_b ? 0 : 1];
  a.integers = with_channels_first(steps.reshaped(a.integers, {1, rows, depth}));
  const auto arrange = [&](SegmentBuilder& builder, const View& stored) {
    return builder.reshaped(transposes_b ? stored : stored.swapped_with_last(0), {dims.back(), depth, 1});
  };
  const View sums = add_integer_sums(
      node, a, b, {a.integers, {{rows, 1, 1, 1, 0, 0, rows}}, 1, dims.back(), b.integers, arrange});
  return steps.reshaped(with_channels_last(sums), dims);
}

View add_scaled_product(Lowering& node, const Activations& a, const View& scale, const QuantizedWeights& b,
                        bool transposes_b) {
  const Dims& dims = b.integers->dims;
  const int64_t columns = dims.size() == 1 ? 1 : transposes_b ? dims[0] : dims.back();
  // Ahead of the product, so that its tiles can be scaled at once.
  const View factor = add_map(node.steps, Map::multiply, {scale, per_column(node, *b.scale, columns)});
  return add_map(node.steps, Map::multiply, {add_sums(node, a, b, transposes_b), factor});
}

int64_t term_count(const Binding& filters) { return element_count(std::span(filters.dims).subspan(1)); }

bool sums_in_integers(const Lowering& node, const Binding& filters) {
  return convolution_groups(node.op) == 1 && term_count(filters) <= kMostIntegerTerms;
}

/// In int32 if `sums_in_integers`, and otherwise in float32.
View add_window_sums(Lowering& node, const Activations& a, const QuantizedWeights& b, const WindowAxes& axes,
                     const std::optional<View>& bias) {
  require_weights(b);
  if (bias && bias->element != ElementType::int32) throw CannotRun{"its bias must be int32"};
  Convolution form{a.integers, axes, convolution_groups(node.op), b.integers->dims[0], b.integers,
                   as_stored,  bias};
  if (sums_in_integers(node, *b.integers)) return add_integer_sums(node, a, b, std::move(form));
  form.zeros = b.zero;
  form.image = centred(node.steps, a.integers, a.zero);
  return add_convolution(node, std::move(form));
}

/// What the sums of a convolution count in.
View unit_of_sums(Lowering& node, const View& scale, const QuantizedWeights& b) {
  const Dims& dims = b.integers->dims;
  return add_map(node.steps, Map::multiply,
                 {scale, along_axis(node.steps, node.view_of(*b.scale), {dims.begin(), dims.end() - 1}, 0)});
}

/// The operands of the `DequantizeLinear` that made the input, if it has one scale, or one for each index of
/// `axis`.
std::optional<QuantizedWeights> dequantized_input(Lowering& node, size_t index, std::optional<size_t> axis) {
  const Binding& made = node.required(index);
  if (!made.is_made_by("DequantizeLinear") || !is_byte(made.sources[0]->element) ||
      !is_narrow_float(made.sources[1]->element))
    return std::nullopt;
  const QuantizedWeights parts{made.sources[0], made.sources[1], made.source(2)};
  if (parts.zero && parts.zero->element != parts.integers->element) return std::nullopt;
  if (element_count(parts.scale->dims) == 1) return parts;
  const Node& producer = *made.value->producer;
  const int64_t* stated = producer.attribute<int64_t>("axis");
  const int64_t* block = producer.attribute<int64_t>("block_size");
  const bool fits =
      (!block || *block == 0) && OpContext::axis(stated ? *stated : 1, made.dims.size()) == axis;
  return fits ? std::optional(parts) : std::nullopt;
}

Activations activations_at(Lowering& node, size_t data, size_t zero) {
  return activations_of(node, node.input(data), node.operand(zero));
}

QuantizedWeights weights_at(Lowering& node, size_t data, size_t scale, size_t zero) {
  return {&node.required(data), &node.required(scale), node.operand(zero)};
}

bool set_biased_result(Lowering& node, const View& product, size_t bias_input) {
  const auto bias = optional_input(node, bias_input, {product.dims().back()});
  return set_result(node, bias ? add_map(node.steps, Map::add, {product, *bias}) : product);
}

bool has_one_number(const Lowering& node, size_t index) {
  return !node.op.has_input(index) || element_count(node.input_dims(index)) == 1;
}

bool matmul_integer(Lowering& node) {
  const int64_t most = is_one_matrix(node.required(1)) ? kMostIntegerTerms : kMostFloatTerms;
  if (node.input_dims(0).back() > most || !has_one_number(node, 2)) return false;
  return set_result(
      node, add_sums(node, activations_at(node, 0, 2), {node.operand(1), nullptr, node.operand(3)}, false));
}

bool matmul_integer_to_float(Lowering& node) {
  return set_biased_result(node,
                           add_scaled_product(node, activations_at(node, 0, 4), sized_input(node, 2, {}),
                                              weights_at(node, 1, 3, 5), false),
                           6);
}

bool dynamic_quantize_matmul(Lowering& node) {
  return set_biased_result(node,
                           add_quantized_product(node, add_dynamic_quantization(node.steps, node.input(0)),
                                                 weights_at(node, 1, 2, 3)),
                           4);
}

bool qlinear_matmul(Lowering& node) {
  return set_quantized_result(node,
                              add_scaled_product(node, activations_at(node, 0, 2), sized_input(node, 1, {}),
                                                 weights_at(node, 3, 4, 5), false),
                              6);
}

bool quantized_gemm(Lowering& node) {
  if (node.input_dims(0).size() != 2) return false;
  SegmentBuilder& steps = node.steps;
  const GemmAttributes form(node.op);
  Activations a = activations_at(node, 0, 2);
  if (form.left_transposed) a.integers = a.integers.swapped_with_last(0);
  const QuantizedWeights b = weights_at(node, 3, 4, 5);
  const View scale = add_map(steps, Map::multiply, {sized_input(node, 1, {}), steps.scalar(form.alpha)});
  const View unit =
      add_map(steps, Map::multiply, {scale, per_column(node, *b.scale, node.op.output_dims(0)[1])});
  View sums = add_sums(node, a, b, form.right_transposed);
  if (node.op.has_input(6)) sums = add_map(steps, Map::add, {sums, node.input(6)});
  const View result = add_map(steps, Map::multiply, {sums, unit});
  return node.op.has_input(7) ? set_quantized_result(node, result, 7) : set_result(node, result);
}

bool convolution_integer(Lowering& node) {
  const WindowAxes axes = convolution_axes(node.op, node.op.shape(0), node.op.shape(1));
  const Binding& filters = node.required(1);
  if (!can_convolve(axes) || (!sums_in_integers(node, filters) && term_count(filters) > kMostFloatTerms))
    return false;
  return set_result(node, add_window_sums(node, activations_at(node, 0, 2),
                                          {node.operand(1), nullptr, node.operand(3)}, axes, std::nullopt));
}

bool qlinear_convolution(Lowering& node) {
  const bool is_last = node.op.int_attribute("channels_last", 0) != 0;
  const WindowAxes axes =
      convolution_axes(node.op, to_channels_first(node.op.shape(0), is_last), node.op.shape(3));
  if (!can_convolve(axes) || has_empty_operand(node)) return false;
  Activations a = activations_at(node, 0, 2);
  if (is_last) a.integers = with_channels_first(a.integers);
  const QuantizedWeights b = weights_at(node, 3, 4, 5);
  const View unit = unit_of_sums(node, sized_input(node, 1, {}), b);
  const View result =
      add_map(node.steps, Map::multiply,
              {add_window_sums(node, a, b, axes, optional_input(node, 8, {b.integers->dims[0]})), unit});
  return set_quantized_result(node, is_last ? with_channels_last(result) : result, 6);
}

}  // namespace

View add_quantized_product(Lowering& node, const Quantized& a, const QuantizedWeights& b) {
  require_bytes(a.integers.element, a.zero.element);
  return add_scaled_product(node, {a.integers, a.zero}, a.scale, b, false);
}

std::optional<View> multiply_dequantized(Lowering& node, bool transposes_a, bool transposes_b) {
  const auto a = dequantized_input(node, 0, std::nullopt);
  const auto b = dequantized_input(node, 1, transposes_b ? 0 : 1);
  if (!a || !b || !is_one_matrix(*b->integers) || !node.is_weight(*b->integers) ||
      a->integers->dims.size() < 2)
    return std::nullopt;
  View integers = node.view_of(*a->integers);
  if (transposes_a) integers = integers.swapped_with_last(integers.layout.rank() - 2);
  return add_scaled_product(node, activations_of(node, integers, a->zero),
                            sized(node.steps, node.view_of(*a->scale), {}), *b, transposes_b);
}

std::optional<View> convolve_dequantized(Lowering& node, const WindowAxes& axes) {
  const auto a = dequantized_input(node, 0, std::nullopt);
  const auto b = dequantized_input(node, 1, 0);
  if (!a || !b || !sums_in_integers(node, *b->integers)) return std::nullopt;
  SegmentBuilder& steps = node.steps;
  const View unit = unit_of_sums(node, sized(steps, node.view_of(*a->scale), {}), *b);
  const View sums = add_window_sums(node, activations_of(node, node.view_of(*a->integers), a->zero), *b, axes,
                                    std::nullopt);
  const View bias = node.op.has_input(2) ? along_axis(steps, node.input(2), sums.dims(), 1) : steps.scalar(0);
  return add_map(steps, Map::multiply_add, {sums, unit, bias});
}

void add_integer_product_kernels(TunedKernels& kernels) {
  kernels.insert({
      {"ConvInteger", convolution_integer},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_convolution},
      {"QLinearMatMul", qlinear_matmul},
      {"com.microsoft.DynamicQuantizeMatMul", dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", matmul_integer_to_float},
      {"com.microsoft.QGemm", quantized_gemm},
      {"com.microsoft.QLinearConv", qlinear_convolution},
  });
}

}  // namespace shapewright::exec

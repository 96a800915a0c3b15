#include "engine/adapt/resize/ways.h"

#include <algorithm>

#include "engine/ops/attributes.h"
#include "engine/ops/linear/einsum.h"
#include "engine/ops/movement/pad.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/op.h"
#include "engine/ops/reduce/reduce.h"
#include "engine/ops/spatial/resize.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {
namespace {

constexpr int kWhole = Way::kWhole;

class Ways {
 public:
  explicit Ways(OpContext& context) : op(context) {}

  int rank(size_t input) const { return op.has_input(input) ? static_cast<int>(op.shape(input).size()) : 0; }
  /// The axis of `input` that broadcasting lines up with `axis` of `whole` axes.
  int aligned(size_t input, int axis, int whole) const {
    return std::max(axis - whole + rank(input), kWhole);
  }

  /// Inputs that are not listed are read whole, and outputs that are not have the last one's axis.
  Way& add(std::vector<int> inputs, std::vector<int> outputs, bool broadcasts = false) {
    inputs.resize(op.input_count(), kWhole);
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!op.has_input(index)) inputs[index] = kWhole;
    }
    outputs.resize(op.output_count(), int{outputs.back()});
    return found.emplace_back(Way{std::move(inputs), std::move(outputs), broadcasts});
  }

  /// Each axis of input 0 that `passes`, in the first `count` inputs and all outputs.
  template <class Test>
  void add_each(size_t count, const Test& passes) {
    for (int axis = 0; axis < rank(0); ++axis) {
      if (passes(static_cast<size_t>(axis))) add(std::vector(count, axis), {axis});
    }
  }
  void add_all_but(size_t skipped, size_t count = 1) {
    add_each(count, [&](size_t axis) { return axis != skipped; });
  }

  OpContext& op;
  std::vector<Way> found;
};

void broadcasting(Ways& ways, size_t count, int most = INT32_MAX) {
  int whole = 0;
  for (size_t index = 0; index < count; ++index) whole = std::max(whole, ways.rank(index));
  for (int axis = 0; axis < std::min(whole, most); ++axis) {
    std::vector<int> inputs(count);
    for (size_t index = 0; index < count; ++index) inputs[index] = ways.aligned(index, axis, whole);
    ways.add(inputs, {axis}, true);
  }
}

void reduction(Ways& ways) {
  const std::vector<bool> reduced = reduced_axes(ways.op);
  for (int axis = 0, result = 0; axis < ways.rank(0); ++axis) {
    if (!reduced[axis]) ways.add({axis}, {result});
    result += !reduced[axis] || keeps_axes(ways.op);
  }
}

/// Of inputs 0 and `right`. Scales and zero points that are not single numbers go by the rows or columns.
void matrix_product(Ways& ways, size_t right) {
  const int a = ways.rank(0);
  const int b = ways.rank(right);
  const int stacked = std::max({a, b, 2}) - 2;
  const auto add = [&](int left_axis, int right_axis, int result) {
    std::vector<int> inputs(right + 1, kWhole);
    inputs.front() = left_axis;
    inputs.back() = right_axis;
    ways.add(inputs, {result}, true);
  };
  for (size_t index = 1; index < ways.op.input_count(); ++index) {
    const bool is_of_left = right == 1 ? index == 2 : index < right;
    if (index != right && ways.op.has_input(index) && ways.rank(index) > (is_of_left ? 0 : 1) &&
        product(ways.op.shape(index)) != 1)
      return;
  }
  for (int axis = 0; axis < stacked; ++axis)
    add(ways.aligned(0, axis, stacked + 2), ways.aligned(right, axis, stacked + 2), axis);
  if (a > 1) add(a - 2, kWhole, stacked);
  if (b > 1 && ways.op.input_count() == 2) add(kWhole, b - 1, stacked + (a > 1));
}

void gemm(Ways& ways) {
  const GemmAttributes attributes(ways.op);
  ways.add({attributes.left_transposed ? 1 : 0, kWhole, ways.aligned(2, 0, 2)}, {0}, true);
  ways.add({kWhole, attributes.right_transposed ? 0 : 1, ways.aligned(2, 1, 2)}, {1}, true);
}

void einsum(Ways& ways) {
  const EinsumEquation equation = einsum_equation(ways.op);
  for (int result = 0; const size_t label : equation.output) {
    std::vector<int> inputs;
    for (const std::vector<size_t>& labels : equation.inputs) {
      const auto place = std::ranges::find(labels, label);
      if (std::ranges::count(labels, label) < 2)
        inputs.push_back(place == labels.end() ? kWhole : static_cast<int>(place - labels.begin()));
    }
    if (inputs.size() == equation.inputs.size()) ways.add(inputs, {result}, true);
    ++result;
  }
}

void recurrent(Ways& ways) {
  const bool is_first = RecurrentAttributes(ways.op).batch_first;
  const int axis = is_first ? 0 : 1;
  ways.add({axis, kWhole, kWhole, kWhole, 0, axis, axis}, {is_first ? 0 : 2, axis});
}

void gather(Ways& ways) {
  const auto place = static_cast<int>(gather_axis(ways.op));
  for (int axis = 0; axis < ways.rank(0); ++axis) {
    if (axis != place) ways.add({axis}, {axis < place ? axis : axis + ways.rank(1) - 1});
  }
  for (int axis = 0; axis < ways.rank(1); ++axis) {
    ways.add({kWhole, axis}, {place + axis});
    ways.add({place, axis}, {place + axis}).column = 0;
  }
}

/// `GatherND`, and `ScatterND`, whose updates have the axes of what the former gives.
void by_tuples(Ways& ways, bool scatters) {
  const auto depth = ways.op.shape(1).back().constant();
  if (!depth) return;
  const int shared = scatters ? 0 : static_cast<int>(gather_batch_axes(ways.op));
  const int rest = shared + static_cast<int>(*depth);
  const int tuples = ways.rank(1) - 1;
  for (int axis = 0; axis < shared; ++axis) ways.add({axis, axis}, {axis});
  for (int axis = rest; axis < ways.rank(0); ++axis) {
    const int gathered = tuples + axis - rest;
    ways.add({axis, kWhole, gathered}, {scatters ? axis : gathered});
  }
  for (int axis = shared; axis < tuples; ++axis) {
    if (!scatters) ways.add({kWhole, axis}, {axis});
    for (int place = shared; place < rest; ++place)
      ways.add({place, axis, axis}, {scatters ? place : axis}).column = place - shared;
  }
}

void by_elements(Ways& ways) {
  ways.add_each(ways.op.input_count(), [&](size_t axis) {
    return axis != gather_axis(ways.op) && ways.op.proves(eq(ways.op.shape(0)[axis], ways.op.shape(1)[axis]));
  });
}

void transpose(Ways& ways) {
  const auto order = ways.op.ints_attribute("perm");
  for (int axis = 0; axis < ways.rank(0); ++axis)
    ways.add({order ? static_cast<int>((*order)[axis]) : ways.rank(0) - 1 - axis}, {axis});
}

void slice(Ways& ways) {
  const auto cuts = slice_bounds(ways.op);
  if (!cuts) return;
  ways.add_each(1, [&](size_t axis) {
    const Expr extent = ways.op.shape(0)[axis];
    const auto cut = std::ranges::find(*cuts, axis, &AxisCut<Bounds>::axis);
    return cut == cuts->end() ||
           (cut->cut.step == 1 && ways.op.proves(eq(clamp_bounds(extent, cut->cut).count, extent)));
  });
}

void expand(Ways& ways) {
  const int whole =
      std::max(ways.rank(0), static_cast<int>(integer_operand(ways.op, 1, "its target").size()));
  for (int axis = 0; axis < whole; ++axis) ways.add({ways.aligned(0, axis, whole)}, {axis}, true);
}

void tile(Ways& ways) {
  const Shape repeats = integer_operand(ways.op, 1, "its repeats");
  ways.add_each(1, [&](size_t axis) { return repeats.at(axis) == 1; });
}

void pad(Ways& ways) {
  const std::vector<PadAmounts> amounts = pad_amounts(ways.op);
  ways.add_each(1, [&](size_t axis) { return amounts[axis].before == 0 && amounts[axis].after == 0; });
}

void resize(Ways& ways) {
  const ResizeGeometry geometry = resize_geometry(ways.op);
  if (ways.op.string_attribute("coordinate_transformation_mode", "").starts_with("tf_crop") ||
      ways.op.string_attribute("keep_aspect_ratio_policy", "stretch") != "stretch")
    return;
  // Runtimes interpolate the last axes, even by a factor of 1.
  ways.add_each(1, [&](size_t axis) { return axis < 2 && geometry.output[axis] == ways.op.shape(0)[axis]; });
}

void softmax(Ways& ways) {
  const AxisRange range = softmax_axes(ways.op);
  ways.add_each(1, [&](size_t axis) { return axis < range.begin || axis >= range.end; });
}

void layer_normalization(Ways& ways) {
  broadcasting(ways, ways.op.input_count(), static_cast<int>(normalized_axes(ways.op).begin));
}

void accumulating(Ways& ways) {
  if (const auto along = accumulation(ways.op)) ways.add_all_but(along->axis);
}

void quantization(Ways& ways) {
  if (ways.op.int_attribute("block_size", 0) != 0) return;
  const bool has_one_scale = product(ways.op.shape(1)) == 1;
  ways.add_all_but(has_one_scale ? SIZE_MAX : axis_attribute(ways.op, 1, ways.op.shape(0).size()));
}

void quantized_arithmetic(Ways& ways) {
  const int whole = std::max(ways.rank(0), ways.rank(3));
  for (int axis = 0; axis < whole; ++axis)
    ways.add({ways.aligned(0, axis, whole), kWhole, kWhole, ways.aligned(3, axis, whole)}, {axis}, true);
}

/// A matrix has a sample in each row, and a vector is one sample.
void samples(Ways& ways) {
  if (ways.rank(0) == 2) ways.add({0}, {0});
}

void one_hot(Ways& ways) {
  const auto added = static_cast<int>(axis_attribute(ways.op, -1, ways.op.shape(0).size() + 1));
  for (int axis = 0; axis < ways.rank(0); ++axis) ways.add({axis}, {axis + (axis >= added)});
}

void attention(Ways& ways) {
  const bool mask_has_rows = ways.rank(3) == 4;
  ways.add({0, 0, 0, mask_has_rows ? 0 : kWhole, 0, 0, 0}, {0});
}

/// ONNX Runtime's own two. A mask of one axis may hold several lists, and a past its own counts.
void fused_attention(Ways& ways, std::vector<int> inputs, size_t mask, int past_axis) {
  if ((ways.op.has_input(mask) && ways.rank(mask) < 2) || ways.op.input_count() > inputs.size()) return;
  ways.add(std::move(inputs), {0, past_axis});
}

void skip_normalization(Ways& ways) {
  if (ways.op.shape(0) != ways.op.shape(1)) return;
  ways.add_each(2, [&](size_t axis) { return axis + 1 < ways.op.shape(0).size(); });
}

void rotary_embedding(Ways& ways) {
  ways.add(ways.op.has_input(3) ? std::vector{0, kWhole, kWhole, 0} : std::vector{0, 0, 0}, {0});
}

/// Further outputs are statistics of the whole batch, or places in it.
template <int... kInputs>
void leading(Ways& ways) {
  for (size_t index = 1; index < ways.op.output_count(); ++index) {
    if (ways.op.has_output(index)) return;
  }
  if (ways.op.int_attribute("training_mode", 0) == 0) ways.add({kInputs...}, {0});
}

struct Rule {
  std::string_view ops;  // each between spaces
  void (*find)(Ways&);
};

constexpr Rule kRules[] = {
    {" MatMul MatMulInteger ", [](Ways& ways) { matrix_product(ways, 1); }},
    {" QLinearMatMul ", [](Ways& ways) { matrix_product(ways, 3); }},
    {" Gemm com.microsoft.FusedGemm ", gemm},
    {" Einsum ", einsum},
    {" RNN GRU LSTM ", recurrent},
    {" Gather ", gather},
    {" GatherND ", [](Ways& ways) { by_tuples(ways, false); }},
    {" ScatterND ", [](Ways& ways) { by_tuples(ways, true); }},
    {" GatherElements ScatterElements Scatter ", by_elements},
    {" Transpose ", transpose},
    {" Slice ", slice},
    {" Expand ", expand},
    {" Tile ", tile},
    {" Pad ", pad},
    {" Resize Upsample ", resize},
    {" Concat ",
     [](Ways& ways) {
       ways.add_all_but(concat_axis(ways.op, ways.op.shape(0).size()), ways.op.input_count());
     }},
    {" Split ", [](Ways& ways) { ways.add_all_but(split_axis(ways.op)); }},
    {" TopK ", [](Ways& ways) { ways.add_all_but(TopKAttributes(ways.op).axis); }},
    {" LpNormalization ",
     [](Ways& ways) { ways.add_all_but(axis_attribute(ways.op, -1, ways.op.shape(0).size())); }},
    {" Softmax LogSoftmax Hardmax ", softmax},
    {" LayerNormalization RMSNormalization SimplifiedLayerNormalization ", layer_normalization},
    {" CumSum CumProd ", accumulating},
    {" QuantizeLinear DequantizeLinear com.microsoft.QuantizeLinear com.microsoft.DequantizeLinear ",
     quantization},
    {" com.microsoft.QLinearAdd com.microsoft.QLinearMul ", quantized_arithmetic},
    {" ai.onnx.ml.Binarizer ai.onnx.ml.Imputer ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor "
     "ai.onnx.ml.Normalizer "
     "ai.onnx.ml.SVMClassifier ai.onnx.ml.SVMRegressor ai.onnx.ml.Scaler ai.onnx.ml.TreeEnsemble "
     "ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor ",
     samples},
    {" OneHot ", one_hot},
    {" Attention ", attention},
    {" com.microsoft.Attention ",
     [](Ways& ways) {
       fused_attention(ways, {0, kWhole, kWhole, 0, 1, 0}, 3, 1);
     }},
    {" com.microsoft.MultiHeadAttention ",
     [](Ways& ways) {
       fused_attention(ways, {0, 0, 0, kWhole, 0, 0, 0, 0}, 4, 0);
     }},
    {" com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization ",
     skip_normalization},
    {" RotaryEmbedding ", rotary_embedding},
    {" CastLike Dropout ", [](Ways& ways) { broadcasting(ways, 1); }},
    {" Trilu ", [](Ways& ways) { broadcasting(ways, 1, ways.rank(0) - 2); }},
    {" com.microsoft.BiasGelu com.microsoft.FastGelu com.microsoft.MatMulNBits ",
     [](Ways& ways) { broadcasting(ways, 1, ways.rank(0) - 1); }},
    {" Conv ConvTranspose ConvInteger QLinearConv AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool "
     "GlobalMaxPool BatchNormalization InstanceNormalization GroupNormalization LRN DepthToSpace "
     "SpaceToDepth "
     "Col2Im STFT AffineGrid "
     "com.microsoft.QLinearAveragePool com.microsoft.QLinearGlobalAveragePool "
     "com.microsoft.QLinearLeakyRelu com.microsoft.QLinearSigmoid ",
     leading<0>},
    {" GridSample ", leading<0, 0>},
    {" DeformConv ", leading<0, kWhole, 0, kWhole, 0>},
    {" com.microsoft.FusedConv ", leading<0, kWhole, kWhole, 0>},
};

}  // namespace

std::vector<Way> ways_through(Analysis& analysis, const Node& node) try {
  if (!op_of(node)) return {};
  InferenceContext op(analysis, node);
  Ways ways(op);
  const std::string word = " " + (node.domain.empty() ? "" : node.domain + ".") + node.op + " ";
  const Rule* rule = std::ranges::find_if(
      kRules, [&](const Rule& candidate) { return candidate.ops.find(word) != std::string_view::npos; });
  if (rule != std::end(kRules)) {
    rule->find(ways);
  } else if (has_trait(node, Trait::reduction)) {
    reduction(ways);
  } else if (has_trait(node, Trait::pointwise) && !node.find_attribute("broadcast")) {
    broadcasting(ways, op.input_count());
  }
  return std::move(ways.found);
} catch (const Undetermined&) {
  return {};
} catch (const CannotRun&) {
  return {};
}

bool is_parameter(const Node& node, size_t index) {
  return index > 0 &&
         (has_trait(node, Trait::reshape | Trait::slice) || node.is("Expand") || node.is("Resize") ||
          node.is("Tile") || node.is("Split") || node.is("AffineGrid") || node.is("CastLike"));
}

}  // namespace shapewright

#include "engine/rewrite/passes/disputes/disputed_values.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/ir/word_list.h"
#include "engine/ops/concrete/concrete_context.h"
#include "engine/ops/concrete/walk.h"
#include "engine/ops/numbers/convert.h"
#include "engine/ops/spatial/resize.h"
#include "engine/ops/spatial/sliding_window.h"

namespace shapewright {
namespace {

/// Lists of ops, with a space on either side of each name. These copy a NaN or an infinity, or IEEE 754 says
/// what they make of it.
constexpr std::string_view kAgreeOnNaN =
    " Abs Add BitCast Cast CastLike Ceil Compress Concat ConstantOfShape DepthToSpace Div Equal Exp Expand"
    " EyeLike Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity IsInf IsNaN Less"
    " LessOrEqual Log Mul Neg NonZero Pad Reciprocal Reshape Round Shape Size Slice SpaceToDepth Split Sqrt"
    " Squeeze Sub Tile Transpose Trilu Unsqueeze Where ";
constexpr std::string_view kAgreeOnInfinity = " Max Min ReduceMax ReduceMin Relu Sign ";
/// Runtimes read these in different ways at many edges, and they are hardly ever constant.
constexpr std::string_view kNeverFolded = " Attention DFT GRU GridSample LSTM MaxUnpool RNN RoiAlign STFT ";

constexpr double kExactInDouble = 0x1p53;

std::vector<double> reals(const Tensor& tensor) {
  std::vector<double> elements(eval::is_number(tensor.element) ? tensor.size() : 0);
  eval::convert(tensor.bytes.data(), tensor.element, reinterpret_cast<std::byte*>(elements.data()),
                ElementType::float64, std::ssize(elements));
  return elements;
}

template <class Test>
bool any_element(const Tensor& tensor, const Test& test) {
  std::array<double, 512> part;  // a weight is too large to be copied whole
  const int64_t count = eval::is_number(tensor.element) ? tensor.size() : 0;
  for (int64_t first = 0; first < count; first += std::ssize(part)) {
    const int64_t length = std::min(std::ssize(part), count - first);
    eval::convert(tensor.bytes.data() + first / 8 * bit_width(tensor.element), tensor.element,
                  reinterpret_cast<std::byte*>(part.data()), ElementType::float64, length);
    if (std::any_of(part.begin(), part.begin() + length, test)) return true;
  }
  return false;
}

double greatest_magnitude(const Tensor& tensor) {
  double greatest = 0;
  for (const double x : reals(tensor)) greatest = std::max(greatest, std::abs(x));
  return greatest;
}

/// The least magnitude that an integer type cannot hold as a positive number.
double end_of(ElementType type) {
  return std::ldexp(1.0, bit_width(type) - (is_signed_integer(type) ? 1 : 0));
}

bool has_special_floats(const Node& node, const Tensor& tensor) {
  const bool takes_nan = lists(kAgreeOnNaN, node.op);
  const bool takes_infinity = takes_nan || lists(kAgreeOnInfinity, node.op);
  const bool loses_signs =
      !takes_nan || node.is("Where");  // which of 0 and -0 comes out depends on the kernel
  return is_float(tensor.element) && loses_signs && any_element(tensor, [&](double x) {
           return (std::isnan(x) && !takes_nan) || (std::isinf(x) && !takes_infinity) ||
                  (loses_signs && x == 0 && std::signbit(x));
         });
}

bool is_disputed_cast(const Tensor& input, const Tensor& output) {
  const ElementType to = output.element;
  if (input.element == to || to == ElementType::boolean) return false;
  if (is_integer(to)) {
    // Runtimes round, or else truncate, on the way to an integer narrower than a byte.
    return is_float(input.element) && any_element(input, [&](double x) {
             const double whole = std::trunc(x);
             const bool fits = whole < end_of(to) && whole >= (is_signed_integer(to) ? -end_of(to) : 0);
             return !fits || (bit_width(to) < 8 && whole != x);
           });
  }
  if (bit_width(to) < 16) return reals(input) != reals(output);
  // A 16-bit float is reached by way of float32, which rounds twice.
  return bit_width(to) == 16 && input.element != ElementType::float32 && any_element(input, [](double x) {
           return std::isfinite(x) && (std::abs(x) >= kExactInDouble || static_cast<float>(x) != x);
         });
}

/// The least integer divided by -1 overflows, and traps on some machines.
bool may_overflow_quotient(const Tensor& dividend, const Tensor& divisor) {
  return is_signed_integer(dividend.element) && any_element(divisor, [](double x) { return x == -1; }) &&
         any_element(dividend, [&](double x) { return x == -end_of(dividend.element); });
}

/// ONNX Runtime computes these in float64, and then saturates or wraps.
bool outgrows_double(const OpContext& op) {
  const Tensor& input = *op.constant(0);
  double bound = op.node().is("ReduceSum") ? 0 : 1;
  if (op.node().is("Pow")) {
    const Tensor& exponent = *op.constant(1);
    if (any_element(exponent, [](double x) { return x < 0 || x != std::trunc(x); })) return true;
    bound = std::pow(greatest_magnitude(input), greatest_magnitude(exponent));
  } else {
    for (const double x : reals(input))
      bound = op.node().is("ReduceSum") ? bound + std::abs(x) : bound * std::max(std::abs(x), 1.0);
  }
  return bound >= std::min(end_of(input.element), kExactInDouble);
}

/// Whether two updates go to one element, so that the order decides which stays.
bool scatters_twice(const OpContext& op) {
  if (op.string_attribute("reduction", "none") != "none") return false;
  const std::vector<int64_t>& dims = op.constant(0)->dims;
  const Tensor& indices = *op.constant(1);
  const auto from_front = [&](int64_t at, size_t axis) {
    return indices.integer(at) + (indices.integer(at) < 0 ? dims[axis] : 0);
  };
  const bool by_rows = op.node().is("ScatterND");
  const int64_t depth = by_rows ? indices.dims.back() : 1;
  if (depth == 0) return true;
  std::vector<int64_t> written;
  std::vector<int64_t> place(by_rows ? depth : std::ssize(dims));
  const eval::Dims strides = eval::strides_of(dims);
  for (int64_t at = 0; at < indices.size(); at += depth) {
    if (by_rows) {
      for (int64_t axis = 0; axis < depth; ++axis) place[axis] = from_front(at + axis, axis);
    } else {
      for (int64_t axis = std::ssize(dims), rest = at; axis-- > 0; rest /= indices.dims[axis])
        place[axis] = rest % indices.dims[axis];
      const size_t axis = OpContext::axis(op.int_attribute("axis", 0), dims.size());
      place[axis] = from_front(at, axis);
    }
    written.push_back(std::inner_product(place.begin(), place.end(), strides.begin(), int64_t{0}));
  }
  std::ranges::sort(written);
  return std::ranges::adjacent_find(written) != written.end();
}

/// Where a scale is not the very ratio of the sizes, the two place the samples differently.
bool is_disputed_resize(OpContext& op) {
  if (op.opset() < 11 || op.int_attribute("antialias", 0) != 0 ||
      op.string_attribute("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return true;
  const bool blends_to_sizes = op.has_input(3) && op.constant(3)->size() > 0 &&
                               op.string_attribute("mode", "nearest") != "nearest" &&
                               op.string_attribute("keep_aspect_ratio_policy", "stretch") == "stretch";
  const ResizeGeometry geometry = resize_geometry(op);
  return std::ranges::any_of(geometry.axes, [&](size_t axis) {
    const auto from = static_cast<double>(op.shape(0)[axis].offset());
    const auto to = static_cast<double>(geometry.output[axis].offset());
    return (to == 1 && from != 1) || (!blends_to_sizes && geometry.scales[axis] * from != to);
  });
}

/// Windows that start inside the input under `SAME_*`, or that pass the padding at the end.
bool has_disputed_windows(OpContext& op) {
  const bool is_same = op.string_attribute("auto_pad", "").starts_with("SAME");
  if (op.node().is("ConvTranspose")) return is_same || op.has_attribute("output_shape");
  const WindowAxes axes = op.node().op.starts_with("Conv") ? convolution_axes(op, op.shape(0), op.shape(1))
                                                           : pooling_axes(op, op.shape(0));
  return std::ranges::any_of(axes, [&](const WindowAxis& axis) {
    const Expr end = (axis.output - 1) * axis.stride + axis.reach() - axis.pad_begin;
    const Expr is_odd = lt(axis.pad_begin, 0) || lt(axis.pad_end, 0) || gt(end, axis.input + axis.pad_end);
    // A dilated window may also hold nothing but padding.
    return is_odd == 1 || (axis.dilation > 1 && (is_same || axis.pad_begin != 0 || axis.pad_end != 0));
  });
}

/// ONNX Runtime adds the step to the element before, and the spec multiplies it.
bool drifts(const OpContext& op, const Tensor& range) {
  const double start = reals(*op.constant(0)).at(0);
  const double step = reals(*op.constant(2)).at(0);
  for (double count = 0; const double x : reals(range)) {
    if (x != start + count++ * step) return true;
  }
  return false;
}

bool is_disputed_case(OpContext& op, const Tensor& output) {
  const Node& node = op.node();
  const Tensor& input = *op.constant(0);
  if (lists(" Cast CastLike ", node.op)) return is_disputed_cast(input, output);
  if (lists(" Div Mod ", node.op)) return may_overflow_quotient(input, *op.constant(1));
  if (lists(" Pow ReduceProd ReduceSum ", node.op)) return is_integer(input.element) && outgrows_double(op);
  if (lists(" Scatter ScatterElements ScatterND ", node.op)) return scatters_twice(op);
  if (lists(" Resize Upsample ", node.op)) return is_disputed_resize(op);
  if (lists(" AveragePool Conv ConvTranspose LpPool MaxPool ", node.op)) return has_disputed_windows(op);
  if (node.is("BitShift")) {
    return any_element(*op.constant(1), [&](double x) { return x < 0 || x >= bit_width(input.element); });
  }
  if (node.is("Range")) return is_float(output.element) && drifts(op, output);
  if (node.is("ReduceMean")) return input.size() == 0 && output.size() > 0;
  if (node.is("TopK")) return op.int_attribute("sorted", 1) == 0;
  return false;
}

}  // namespace

bool has_disputed_values(const Node& node, int64_t opset, std::span<const Estimate* const> inputs,
                         std::span<const Estimate> outputs) {
  if (lists(kNeverFolded, node.op)) return true;
  ConcreteContext op(node, opset);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index]) continue;
    if (has_special_floats(node, inputs[index]->value)) return true;
    op.set_input(index, inputs[index]->value);
  }
  const auto is_special = [&](const Estimate& output) { return has_special_floats(node, output.value); };
  return std::ranges::any_of(outputs, is_special) ||
         (op.has_input(0) && !outputs.empty() && is_disputed_case(op, outputs[0].value));
}

}  // namespace shapewright

#include "engine/ops/spatial/resize.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/ir/error.h"
#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

constexpr size_t kSizesInput = 3;

size_t scales_input(const OpContext& op) { return op.node().is("Resize") && op.opset() >= 11 ? 2 : 1; }

/// Whether an input is left out. Before opset 13, an empty one stood for that.
bool is_absent(const OpContext& op, size_t index) {
  return !op.has_input(index) || (op.has_shape(index) && product(op.shape(index)) == 0);
}

Shape input_shape(OpContext& op) {
  if (op.has_shape(0) || op.has_attribute("axes")) return op.shape(0);
  for (const size_t index : {kSizesInput, scales_input(op)}) {
    const auto list = op.has_input(index) ? op.elements(index) : std::nullopt;
    if (list && !list->empty()) return op.fresh_shape(list->size(), Freshness::unknown);
  }
  return op.shape(0);
}

std::vector<size_t> resized_axes(const OpContext& op, size_t rank) {
  std::vector<size_t> axes;
  for (const int64_t stated : op.ints_attribute("axes").value_or(std::vector<int64_t>{})) {
    axes.push_back(OpContext::axis(stated, rank));
    if (std::ranges::count(axes, axes.back()) > 1)
      throw CannotRun{fmt::format("axis {} is listed twice", stated)};
  }
  if (!axes.empty()) return axes;
  axes.resize(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Contents scales_of(const OpContext& op, size_t count) {
  if (const auto* stated = op.node().attribute<std::vector<float>>("scales")) {
    Contents scales;
    for (const float scale : *stated) scales.push_back(element_of(scale));
    return scales;
  }
  const size_t index = scales_input(op);
  if (const Tensor* data = op.constant(index); data && is_readable(data->element)) {
    for (int64_t position = 0; position < data->size(); ++position) {
      if (!element_of(data->real(position)).known()) throw CannotRun{"a scale is out of range"};
    }
  }
  return op.elements(index).value_or(Contents(count));
}

/// `extent * scale` in float32, rounded down.
Expr scaled_extent(OpContext& op, Expr extent, const Element& scale) {
  if (!scale.known()) return op.fresh_size(Freshness::data);
  op.require(gt(scale.numerator, 0), "a scale is not positive");
  const ElementArithmetic in_float(op, ElementType::float32);
  const Element size = in_float.multiply(in_float.cast(Element::integer(extent), ElementType::int64), scale);
  if (size.known()) return floor_of(size).numerator;
  if (extent.is_constant() && real_of(scale)) throw CannotRun{"a scale is out of range"};
  // The arithmetic does not know that `extent` is a size, to which the limit is granted even if data made it.
  if (scale.rounded || !scale.numerator.is_constant() || (scale.denominator != 1 && scale.numerator != 1)) {
    return op.fresh_size(Freshness::rounding);
  }
  const Expr whole = extent * scale.numerator;
  return if_exact_in_float(op, whole, floor_div(whole, scale.denominator));
}

void resize_by_scales(OpContext& op, ResizeGeometry& geometry) {
  const Contents scales = scales_of(op, geometry.axes.size());
  if (scales.size() != geometry.axes.size()) {
    throw CannotRun{fmt::format("it has {} scales for {} axes", scales.size(), geometry.axes.size())};
  }
  for (size_t index = 0; index < scales.size(); ++index) {
    const size_t axis = geometry.axes[index];
    geometry.output[axis] = scaled_extent(op, op.simplify(geometry.output[axis]), scales[index]);
    geometry.scales[axis] = static_cast<float>(real_of(scales[index]).value_or(0));
  }
}

/// An axis is empty before exactly if it is empty after. That teaches something of use only where one of
/// the two is known not to be.
void require_stays_filled(OpContext& op, Expr before, Expr after) {
  const auto complaint = [&] {
    return fmt::format("cannot resize an axis of {} to {}", to_string(before), to_string(after));
  };
  if (before == after) return;
  if (op.proves(gt(before, 0))) return op.require(gt(after, 0), complaint);
  if (op.proves(gt(after, 0))) op.require(gt(before, 0), complaint);
}

/// Gives all resized axes the least or the greatest of their scales, and rounds their sizes.
void keep_aspect_ratio(OpContext& op, const Shape& input, bool not_larger, ResizeGeometry& geometry) {
  std::vector<float> scales;
  scales.reserve(geometry.axes.size());
  for (const size_t axis : geometry.axes) scales.push_back(geometry.scales[axis]);
  if (scales.empty()) return;
  const bool known = std::ranges::min(scales) > 0;
  const float scale = not_larger ? std::ranges::min(scales) : std::ranges::max(scales);
  for (const size_t axis : geometry.axes) {
    geometry.scales[axis] = known ? scale : 0;
    const float size = known ? std::round(scale * static_cast<float>(input[axis].offset())) : 0;
    if (size >= 0x1p62F) throw ExprOverflow();
    geometry.output[axis] = known ? static_cast<int64_t>(size) : op.fresh_size(Freshness::rounding);
  }
}

void resize_to_sizes(OpContext& op, const Shape& input, ResizeGeometry& geometry) {
  const Shape sizes = sizes_operand(op, kSizesInput, geometry.axes.size());
  for (size_t index = 0; index < sizes.size(); ++index) {
    const size_t axis = geometry.axes[index];
    require_stays_filled(op, input[axis], sizes[index]);
    geometry.output[axis] = sizes[index];
    const auto before = input[axis].constant();
    const auto after = sizes[index].constant();
    geometry.scales[axis] = !before || !after ? 0
                            : *before == 0    ? 1
                                              : static_cast<float>(*after) / static_cast<float>(*before);
  }
  const std::string policy = op.string_attribute("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return;
  if (policy != "not_larger" && policy != "not_smaller") {
    throw CannotRun{fmt::format("keep_aspect_ratio_policy '{}' is not known", printable(policy))};
  }
  keep_aspect_ratio(op, input, policy == "not_larger", geometry);
}

void resize(OpContext& op) {
  op.set_element(0, op.element(0));
  op.set_shape(0, resize_geometry(op).output);
}

// The kernel.

enum class Mode : uint8_t { nearest, linear, cubic };
enum class Transform : uint8_t {
  half_pixel,
  symmetric,
  pytorch,
  align_corners,
  asymmetric,
  tf_half_pixel,
  crop
};
enum class Nearest : uint8_t { prefer_floor, prefer_ceil, floor, ceil, by_direction };

struct Settings {
  explicit Settings(const Operands& operands)
      : mode(static_cast<Mode>(choice_attribute(operands.op, "mode", {"nearest", "linear", "cubic"}))),
        cubic_coefficient(operands.op.float_attribute("cubic_coeff_a", -0.75F)),
        exclude_outside(operands.op.int_attribute("exclude_outside", 0) != 0),
        antialias(operands.op.int_attribute("antialias", 0) != 0) {
    if (operands.op.opset() < 11) return;
    transform = static_cast<Transform>(
        choice_attribute(operands.op, "coordinate_transformation_mode",
                         {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                          "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
    nearest = static_cast<Nearest>(choice_attribute(
        operands.op, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  }

  Mode mode;
  double cubic_coefficient;
  bool exclude_outside;
  bool antialias;
  Transform transform = Transform::asymmetric;
  Nearest nearest = Nearest::by_direction;
};

struct Axis {
  int64_t from;
  int64_t to;
  float scale;
  float crop_start = 0;
  float crop_end = 1;
};

/// Where an output index lies in the input. In float32, whose rounding decides which element is nearest.
float source_of(int64_t index, const Axis& axis, Transform transform) {
  const auto x = static_cast<float>(index);
  const auto from = static_cast<float>(axis.from);
  const auto to = static_cast<float>(axis.to);
  const float centered = (x + 0.5F) / axis.scale - 0.5F;
  switch (transform) {
    case Transform::half_pixel: return centered;
    case Transform::symmetric:
      return from / 2 * (1 - to / (axis.scale * from)) + (x + 0.5F) / axis.scale - 0.5F;
    case Transform::pytorch: return axis.to > 1 ? centered : 0;
    case Transform::align_corners: return axis.to > 1 ? x * (from - 1) / (to - 1) : 0;
    case Transform::asymmetric: return x / axis.scale;
    case Transform::tf_half_pixel: return (x + 0.5F) / axis.scale;
    case Transform::crop: break;
  }
  if (axis.to == 1) return 0.5F * (axis.crop_start + axis.crop_end) * (from - 1);
  return axis.crop_start * (from - 1) + x * (axis.crop_end - axis.crop_start) * (from - 1) / (to - 1);
}

double round_to_index(double x, Nearest nearest, float scale) {
  switch (nearest) {
    case Nearest::prefer_floor: return std::ceil(x - 0.5);
    case Nearest::prefer_ceil: return std::floor(x + 0.5);
    case Nearest::floor: return std::floor(x);
    case Nearest::ceil: return std::ceil(x);
    default: return scale < 1 ? std::ceil(x) : std::floor(x);
  }
}

using Tap = ResizeTap;

/// What makes one output index. Nothing if it is extrapolated.
std::vector<Tap> taps_of(int64_t index, const Axis& axis, const Settings& settings) {
  const double center = source_of(index, axis, settings.transform);
  const auto last = static_cast<double>(axis.from - 1);
  if (!std::isfinite(center) || (settings.transform == Transform::crop && (center < 0 || center > last)))
    return {};
  const auto clamped = [&](double at) { return static_cast<int64_t>(std::clamp(at, 0.0, last)); };
  if (settings.mode == Mode::nearest)
    return {{clamped(round_to_index(center, settings.nearest, axis.scale)), 1}};

  const double stretch = settings.antialias ? std::min(axis.scale, 1.0F) : 1;
  const double reach = (settings.mode == Mode::linear ? 1 : 2) / stretch;
  std::vector<Tap> taps;
  double total = 0;
  for (int64_t tap = truncate_to_int64(std::floor(center - reach)) + 1;
       static_cast<double>(tap) < center + reach; ++tap) {
    const auto at = static_cast<double>(tap);
    const double distance = std::abs(at - center) * stretch;
    const double weight =
        settings.mode == Mode::linear ? 1 - distance : cubic_weight(distance, settings.cubic_coefficient);
    if (settings.exclude_outside && (at < 0 || at > last)) continue;
    taps.push_back({clamped(at), weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

struct Pass : ResizePass {
  Lines lines;

  int64_t output_count() const { return volume(Dims{lines.count(), std::ssize(taps)}); }

  template <class T>
  void run(const T* in, T* out, T extrapolated) const {
    for (int64_t outer = 0; outer < lines.outer; ++outer, in += lines.extent * lines.inner) {
      for (const std::vector<Tap>& sources : taps) {
        for (int64_t inner = 0; inner < lines.inner; ++inner)
          *out++ = sources.empty() ? extrapolated : blend(in + inner, sources);
      }
    }
  }

  /// Written as a correction to the first tap, so that equal values and single taps stay exact.
  template <class T>
  T blend(const T* line, const std::vector<Tap>& sources) const {
    const T first = line[sources[0].index * lines.inner];
    if (sources.size() == 1) return first;
    const double base = std::isfinite(first) ? static_cast<double>(first) : 0;
    double sum = base;
    for (const Tap& tap : sources)
      sum += tap.weight * (static_cast<double>(line[tap.index * lines.inner]) - base);
    return from_real<T>(sum);
  }
};

std::vector<Pass> passes_of(Operands& operands, const Settings& settings) {
  const ResizeGeometry geometry = resize_geometry(operands.op);
  Dims dims = operands.dims(0);
  const bool crops = settings.transform == Transform::crop;
  if (crops) operands.require_count(1, 2 * std::ssize(geometry.axes));
  // ONNX Runtime copies a tensor whose shape stays, and leaves alone an axis whose scale is 1.
  if (dims == operands.output_dims()) return {};
  std::vector<Pass> passes;
  for (int64_t listed = -1; const size_t index : geometry.axes) {
    ++listed;
    Axis axis{dims[index], geometry.output[index].offset(), geometry.scales[index]};
    if (axis.scale == 1 && axis.from == axis.to) continue;
    if (crops) {
      axis.crop_start = static_cast<float>(operands.parameter(1).real(listed));
      axis.crop_end = static_cast<float>(operands.parameter(1).real(listed + std::ssize(geometry.axes)));
    }
    Pass pass{{index, {}}, {dims, index}};
    pass.taps.reserve(axis.to);
    for (int64_t at = 0; at < axis.to; ++at) pass.taps.push_back(taps_of(at, axis, settings));
    passes.push_back(std::move(pass));
    dims[index] = axis.to;
  }
  return passes;
}

template <class T>
Body resize_in(Operands& operands, const Settings& settings) {
  if (operands.count(0) == 0) throw CannotRun{"it cannot fill its output from an empty input"};
  const std::vector<Pass> passes = passes_of(operands, settings);
  std::vector<Slot<T>> results;
  results.reserve(passes.size());
  for (const Pass& pass : passes)
    results.push_back(&pass == &passes.back() ? operands.output<T>()
                                              : operands.scratch<T>(pass.output_count()));
  if (passes.empty()) results.push_back(operands.output<T>());
  return [=, input = operands.input<T>(0), count = operands.count(0),
          extrapolated = from_real<T>(extrapolated_value(operands.op))](const Buffers& buffers) {
    const T* in = input(buffers);
    if (passes.empty()) std::copy_n(in, count, results[0](buffers));
    for (size_t index = 0; index < passes.size(); in = results[index++](buffers))
      passes[index].run(in, results[index](buffers), extrapolated);
  };
}

Body resize_kernel(Operands& operands) {
  const Settings settings(operands);
  const bool picks_integers = settings.mode == Mode::nearest && !is_float(operands.op.element(0));
  return picks_integers ? resize_in<int64_t>(operands, settings) : resize_in<double>(operands, settings);
}

}  // namespace

ResizeGeometry resize_geometry(OpContext& op) {
  const Shape input = input_shape(op);
  ResizeGeometry geometry{input, std::vector<float>(input.size(), 1), resized_axes(op, input.size())};
  const bool has_scales = op.has_attribute("scales") || !is_absent(op, scales_input(op));
  if (is_absent(op, kSizesInput)) {
    if (!has_scales) throw CannotRun{"it has neither scales nor sizes"};
    resize_by_scales(op, geometry);
  } else {
    if (has_scales && op.elements(scales_input(op)) && op.elements(kSizesInput)) {
      throw CannotRun{"it has both scales and sizes"};
    }
    resize_to_sizes(op, input, geometry);
  }
  return geometry;
}

std::vector<ResizePass> resize_passes(ConcreteContext& op) {
  Operands operands(op);
  std::vector<Pass> passes = passes_of(operands, Settings(operands));
  return {std::make_move_iterator(passes.begin()), std::make_move_iterator(passes.end())};
}

OpList resize_ops() {
  static constexpr Op kOps[] = {
      {"Resize", resize, resize_kernel},
      {"Upsample", resize, resize_kernel},
  };
  return kOps;
}

}  // namespace shapewright

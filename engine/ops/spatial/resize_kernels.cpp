// `Resize` and `Upsample`. Every mode is separable, so the axes are resampled one after another.
#include "engine/ops/spatial/resize.h"

#include <algorithm>
#include <optional>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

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
      : mode(static_cast<Mode>(operands.choice("mode", {"nearest", "linear", "cubic"}))),
        cubic_coefficient(operands.op.float_attribute("cubic_coeff_a", -0.75F)),
        exclude_outside(operands.op.int_attribute("exclude_outside", 0) != 0),
        antialias(operands.op.int_attribute("antialias", 0) != 0) {
    if (operands.op.opset() < 11) return;
    transform = static_cast<Transform>(
        operands.choice("coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}));
    nearest = static_cast<Nearest>(
        operands.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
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

struct Tap {
  int64_t index;
  double weight;
};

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

struct Pass {
  Lines lines;
  std::vector<std::vector<Tap>> taps;  // for each output index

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
    Pass pass{{dims, index}, {}};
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
          extrapolated =
              from_real<T>(operands.op.float_attribute("extrapolation_value", 0))](const Buffers& buffers) {
    const T* in = input(buffers);
    if (passes.empty()) std::copy_n(in, count, results[0](buffers));
    for (size_t index = 0; index < passes.size(); in = results[index++](buffers))
      passes[index].run(in, results[index](buffers), extrapolated);
  };
}

Body resize(Operands& operands) {
  const Settings settings(operands);
  const bool picks_integers = settings.mode == Mode::nearest && !is_float(operands.op.element(0));
  return picks_integers ? resize_in<int64_t>(operands, settings) : resize_in<double>(operands, settings);
}

}  // namespace

void add_resize_kernels(KernelTable& kernels) {
  kernels.add("Resize", resize);
  kernels.add("Upsample", resize);
}

}  // namespace shapewright::eval

// `Resize`: as TOSA's own op where that reads the same elements, and otherwise by gathers.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/formats/tosa/lowering.h"
#include "engine/ir/error.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// Where each element of one axis of the result lies in the input. As in ONNX Runtime that is computed in
/// float32, which decides the ties of `nearest`.
struct Sampling {
  Sampling(const Site& site, size_t resized, std::optional<float> stated_scale)
      : axis(resized),
        from(site.to.fixed(site.operands[0]->shape[axis], "the size of its input")),
        count(site.to.fixed(site.output_shape()[axis], "the size of its result")),
        scale(stated_scale.value_or(static_cast<float>(count) / static_cast<float>(from))) {
    constexpr int64_t kLongestAxis = 1 << 20;
    if (std::min(from, count) < 1 || std::max(from, count) > kLongestAxis)
      throw sw::Error("its axis is empty, or too long");
    const std::string mode =
        site.word("coordinate_transformation_mode", site.opset() < 11 ? "asymmetric" : "half_pixel");
    for (int64_t at = 0; at < count; ++at) places.push_back(place(mode, static_cast<float>(at)));
  }

  float place(const std::string& mode, float at) const {
    const auto length = static_cast<float>(from);
    const auto wanted = static_cast<float>(count);
    const float centred = (at + 0.5F) / scale - 0.5F;
    if (mode == "asymmetric") return at / scale;
    if (mode == "half_pixel") return centred;
    if (mode == "pytorch_half_pixel") return count > 1 ? centred : 0;
    if (mode == "tf_half_pixel_for_nn") return (at + 0.5F) / scale;
    if (mode == "align_corners") return count > 1 ? at * (length - 1) / (wanted - 1) : 0;
    if (mode == "half_pixel_symmetric") return length / 2 * (1 - wanted / (scale * length)) + centred;
    throw sw::Error("its coordinates, '" + printable(mode) + "', are not lowered");
  }

  Integers nearest(const Site& site) const {
    const std::string mode = site.word("nearest_mode", site.opset() >= 11 ? "round_prefer_floor"
                                                       : scale < 1        ? "ceil"
                                                                          : "floor");
    Integers rows;
    for (const double at : places) {
      const double row = mode == "floor"               ? std::floor(at)
                         : mode == "ceil"              ? std::ceil(at)
                         : mode == "round_prefer_ceil" ? std::floor(at + 0.5)
                                                       : std::ceil(at - 0.5);
      rows.push_back(std::clamp<int64_t>(static_cast<int64_t>(row), 0, from - 1));
    }
    return rows;
  }

  size_t axis;
  int64_t from;
  int64_t count;
  float scale;
  std::vector<float> places = {};
};

/// TOSA reads element `at` of the result at `(at * denominator + offset) / numerator`.
struct Grid {
  int64_t numerator = 1;
  int64_t denominator = 1;
  int64_t offset = 0;
  int64_t border = 0;
};

bool is_allowed(const Grid& grid, const Sampling& line) {
  const int64_t unit = grid.numerator;
  return std::max(line.from, line.count) < 16384 && unit <= 2048 && grid.denominator < 16 * unit &&
         grid.offset >= -unit && grid.offset < 16 * unit && grid.border >= -16 * unit && grid.border < unit;
}

/// `rows` is empty unless the mode is `nearest`.
bool reads_the_same(const Grid& grid, const Sampling& line, const Integers& rows) {
  for (int64_t at = 0; at < line.count; ++at) {
    const double place =
        static_cast<double>(at * grid.denominator + grid.offset) / static_cast<double>(grid.numerator);
    const bool agrees = rows.empty() ? std::abs(place - line.places[at]) <= 1e-6 * (1 + std::abs(place))
                                     : std::clamp<int64_t>(static_cast<int64_t>(std::floor(place + 0.5)), 0,
                                                           line.from - 1) == rows[at];
    if (!agrees) return false;
  }
  return true;
}

/// Tries the grids of the usual modes, the plainest first.
std::optional<Grid> find_grid(const Sampling& line, const Integers& rows) {
  for (const auto& [up, down] :
       {std::pair(line.count, line.from), std::pair(line.count - 1, line.from - 1)}) {
    if (up == 0 || down == 0) continue;
    const int64_t n = up / std::gcd(up, down);
    const int64_t d = down / std::gcd(up, down);
    for (Grid grid :
         {Grid{n, d, 0}, Grid{2 * n, 2 * d, d - n}, Grid{2 * n, 2 * d, -n}, Grid{2 * n, 2 * d, -1}}) {
      grid.border = (line.count - 1) * grid.denominator - (line.from - 1) * grid.numerator + grid.offset;
      if (is_allowed(grid, line) && reads_the_same(grid, line, rows)) return grid;
    }
  }
  return std::nullopt;
}

/// Null unless TOSA's op can do it.
Result native(const Site& site, const std::vector<Sampling>& lines, bool is_nearest) {
  TosaFunction& to = site.to;
  Result x = site.operands[0];
  if (x->rank() != 4 || lines[0].axis == 0 ||
      !(is_float(x->element) || (is_nearest && is_narrow(x->element))))
    return nullptr;
  const size_t channels = lines.back().axis == 3 || lines[0].axis == 2 ? 1 : 3;
  x = to.move_axis(x, channels, 3);
  sw::Shape shape = x->shape;
  std::array<Grid, 2> grids;
  for (const Sampling& line : lines) {
    const auto grid = find_grid(line, is_nearest ? line.nearest(site) : Integers{});
    if (!grid || line.axis == channels) return nullptr;
    const size_t axis = channels == 1 ? line.axis - 1 : line.axis;
    grids[axis - 1] = *grid;
    shape[axis] = line.count;
  }
  const auto [y, z] = grids;
  const Results operands{x, to.sizes({y.numerator, y.denominator, z.numerator, z.denominator}),
                         to.sizes({y.offset, z.offset}), to.sizes({y.border, z.border})};
  const std::string mode =
      fmt::format("mode = #tosa.resize_mode<{}>", is_nearest ? "NEAREST_NEIGHBOR" : "BILINEAR");
  return to.move_axis(to.add({"resize", operands, mode, x->element, shape}), 3, channels);
}

/// Keys's kernel.
double cubic(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a : 0;
}

/// The sum of one weighted gather for each tap of the filter.
Result interpolated(const Site& site, Result x, const Sampling& line) {
  constexpr double kMostTaps = 256;
  TosaFunction& to = site.to;
  const bool is_cubic = site.word("mode", "") == "cubic";
  const double stretch = site.flag("antialias") ? std::min(line.scale, 1.0F) : 1;
  const double radius = std::ceil((is_cubic ? 2 : 1) / stretch);
  if (2 * radius > kMostTaps) throw sw::Error("its filter is too wide to write out");
  const auto taps = static_cast<size_t>(2 * radius);
  const bool leaves_outside = site.flag("exclude_outside");
  const double coefficient = site.attribute("cubic_coeff_a", -0.75F);
  std::vector rows(taps, Integers(line.count));
  std::vector weights(taps, std::vector<float>(line.count));
  for (int64_t at = 0; at < line.count; ++at) {
    double total = 0;
    for (size_t tap = 0; tap < taps; ++tap) {
      const double row = std::floor(line.places[at]) - radius + 1 + static_cast<double>(tap);
      const double distance = std::abs(row - line.places[at]) * stretch;
      rows[tap][at] = std::clamp<int64_t>(static_cast<int64_t>(row), 0, line.from - 1);
      if (leaves_outside && static_cast<double>(rows[tap][at]) != row) continue;
      total += weights[tap][at] =
          static_cast<float>(is_cubic ? cubic(distance, coefficient) : std::max(1 - distance, 0.0));
    }
    for (std::vector<float>& tap : weights) tap[at] /= static_cast<float>(total);
  }
  Integers dims(x->rank(), 1);
  dims[line.axis] = line.count;
  Result sum = nullptr;
  for (size_t tap = 0; tap < taps; ++tap) {
    const Result picked = gather_along(to, x, line.axis, to.integers(int32, {line.count}, rows[tap]));
    const Result term = to.pointwise(
        "mul", {picked, to.cast(to.constant(sw::Tensor::of_floats(dims, weights[tap])), x->element)});
    sum = sum ? to.pointwise("add", {sum, term}) : term;
  }
  return sum;
}

/// For each of `axes`, the scale that the node states or that keeps its aspect ratio. Empty if it has only
/// sizes.
std::vector<float> stated_scales(const Site& site, const Integers& axes) {
  const size_t index = site.opset() < 11 ? 1 : 2;
  if (site.has(index) && site.operands[index]->shape != sw::Shape{0}) {
    const std::vector<double> scales = site.reals(index, "scales");
    return {scales.begin(), scales.end()};
  }
  const std::string policy = site.word("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return site.attribute("scales", std::vector<float>{});
  std::vector<float> ratios;
  for (const int64_t size : site.constants(3, "sizes")) {
    const sw::Dim& extent = site.operands[0]->shape[site.axis_at(axes.at(ratios.size()))];
    ratios.push_back(static_cast<float>(size) /
                     static_cast<float>(site.to.fixed(extent, "the size of its input")));
  }
  if (!ratios.empty())
    std::ranges::fill(ratios, policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios));
  return ratios;
}

/// Of the axes that change.
std::vector<Sampling> samplings(const Site& site) {
  const Result x = site.operands[0];
  if (site.word("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    throw sw::Error("it crops, which is not lowered");
  const Integers axes = site.attribute("axes", ascending(0, std::ssize(x->shape)));
  std::vector<std::optional<float>> scales(x->rank());
  for (size_t at = 0; const float scale : stated_scales(site, axes))
    scales[site.axis_at(axes.at(at++))] = scale;
  std::vector<Sampling> lines;
  for (size_t axis = 0; axis < x->rank(); ++axis) {
    if (scales[axis].value_or(1) != 1 ||
        !site.to.facts().prove(eq(x->shape[axis], site.output_shape()[axis])))
      lines.emplace_back(site, axis, scales[axis]);
  }
  // ONNX Runtime copies an input whose shape does not change, whatever the scales are.
  if (std::ranges::all_of(lines, [](const Sampling& line) { return line.from == line.count; })) lines.clear();
  return lines;
}

Results resize(const Site& site) {
  TosaFunction& to = site.to;
  Result x = site.operands[0];
  const std::vector<Sampling> lines = samplings(site);
  if (lines.empty()) return {x};
  const std::string mode = site.word("mode", "nearest");
  if (mode != "nearest" && !is_float(x->element)) throw sw::Error("it interpolates integers");
  if (mode != "cubic" && !site.flag("antialias")) {
    if (const Result result = native(site, lines, mode == "nearest")) return {result};
  }
  for (const Sampling& line : lines) {
    x = mode == "nearest"
            ? gather_along(to, x, line.axis, to.integers(int32, {line.count}, line.nearest(site)))
            : interpolated(site, x, line);
  }
  return {x};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"Resize", resize}, {"Upsample", resize},
};
// clang-format on

}  // namespace

std::span<const Lowering> resize_lowerings() { return kLowerings; }

}  // namespace shapewright::convert

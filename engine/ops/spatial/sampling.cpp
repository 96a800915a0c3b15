// Ops that sample an image at given coordinates or in given boxes.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/spatial/boxes.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

/// The elements on one axis that make a sample, with their weights.
struct Neighbours {
  void add(int64_t index, double weight) {
    indices.at(count) = index;
    weights.at(count++) = weight;
  }

  int count = 0;
  std::array<int64_t, 4> indices{};
  std::array<double, 4> weights{};
};

/// The sum over all combinations of one neighbour on each axis.
double interpolate(const double* image, std::span<const Neighbours> axes, const int64_t* strides) {
  if (axes.empty()) return *image;
  double sum = 0;
  for (int tap = 0; tap < axes[0].count; ++tap) {
    sum += axes[0].weights[tap] *
           interpolate(image + axes[0].indices[tap] * *strides, axes.subspan(1), strides + 1);
  }
  return sum;
}

void roi_align(OpContext& op) {
  op.set_element(0, op.element(0));
  const Expr boxes = shape_of_rank(op, 1, 2)[0];
  require_shape(op, 1, {boxes, 4});
  require_shape(op, 2, {boxes});
  op.set_shape(0, {boxes, shape_of_rank(op, 0, 4)[1], positive_attribute(op, "output_height", 1),
                   positive_attribute(op, "output_width", 1)});
}

RoiAxis roi_axis(float from, float to, int64_t bins, const RoiAttributes& form) {
  const RoiAxis axis(from, to, bins, form);
  if (axis.is_valid) return axis;
  throw CannotRun{
      fmt::format("a box from {} to {} needs too many samples", from * form.scale, to * form.scale)};
}

Body roi_align_kernel(Operands& operands) {
  const Dims dims = operands.dims(0);
  const Dims pooled = operands.output_dims();
  return [=, form = RoiAttributes(operands.op), input = operands.input<double>(0),
          boxes = operands.input<float>(1), batches = operands.input<int64_t>(2),
          output = operands.output<double>()](const Buffers& buffers) {
    double* out = output(buffers);
    for (int64_t index = 0; index < pooled[0]; ++index) {
      const float* box = boxes(buffers) + 4 * index;
      const RoiAxis columns = roi_axis(box[0], box[2], pooled[3], form);
      const RoiAxis rows = roi_axis(box[1], box[3], pooled[2], form);
      const int64_t batch = checked_index(batches(buffers)[index], dims[0], 0);
      for (int64_t channel = 0; channel < dims[1]; ++channel) {
        const double* image = input(buffers) + (batch * dims[1] + channel) * dims[2] * dims[3];
        for (int64_t bin = 0; bin < pooled[2] * pooled[3]; ++bin)
          *out++ = pool_bin<double>([&](int64_t at) { return image[at]; }, dims[2], dims[3], rows,
                                    bin / pooled[3], columns, bin % pooled[3], form.is_average);
      }
    }
  };
}

void max_roi_pool(OpContext& op) {
  op.set_element(0, op.element(0));
  const auto pooled = op.ints_attribute("pooled_shape").value_or(std::vector<int64_t>{});
  if (pooled.size() != 2 || std::ranges::min(pooled) < 1) {
    throw CannotRun{"attribute 'pooled_shape' must be two positive sizes"};
  }
  const Expr boxes = shape_of_rank(op, 1, 2)[0];
  require_shape(op, 1, {boxes, 5});
  op.set_shape(0, {boxes, shape_of_rank(op, 0, 4)[1], pooled[0], pooled[1]});
}

void grid_sample(OpContext& op) {
  op.set_element(0, op.element(0));
  const size_t rank = op.shape(op.has_shape(0) ? 0 : 1, 3, SIZE_MAX).size();
  const Shape image = shape_of_rank(op, 0, rank);
  const Shape grid = shape_of_rank(op, 1, rank);
  op.require_equal(grid.back(), static_cast<int64_t>(rank) - 2, "the coordinates and the image's axes");
  Shape shape{op.require_equal(image[0], grid[0], "the batches of the image and of the grid"), image[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  op.set_shape(0, shape);
}

struct GridSampler {
  enum class Mode : uint8_t { linear, nearest, cubic };
  enum class Padding : uint8_t { zeros, border, reflection };
  Mode mode;
  Padding padding;
  bool align_corners;

  /// Brings an index into the image. Negative if it reads a zero.
  double pad(double index, double extent) const {
    if (index >= 0 && index < extent) return index;
    if (padding == Padding::zeros || !std::isfinite(index)) return -1;
    if (padding == Padding::border || extent <= 1) return index < 0 && extent > 0 ? 0 : extent - 1;
    const double low = align_corners ? 0 : -0.5;
    const double span = align_corners ? extent - 1 : extent;
    const double phase = std::fmod(std::abs(index - low), 2 * span);
    return std::clamp(low + std::min(phase, 2 * span - phase), 0.0, extent - 1);
  }

  /// `coordinate` is -1 at one end of the axis and 1 at the other.
  Neighbours neighbours(float coordinate, int64_t extent) const {
    const auto length = static_cast<float>(extent);
    const double at =
        align_corners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    const int taps = mode == Mode::nearest ? 1 : mode == Mode::linear ? 2 : 4;
    const double first =
        mode == Mode::nearest ? std::nearbyint(at) : std::floor(at) - (mode == Mode::cubic ? 1 : 0);
    Neighbours found;
    for (int tap = 0; tap < taps; ++tap) {
      const double distance = std::abs(first - at + tap);
      const double weight = mode == Mode::nearest  ? 1
                            : mode == Mode::linear ? 1 - distance
                                                   : cubic_weight(distance, -0.75);
      const double index = pad(first + tap, static_cast<double>(extent));
      if (index >= 0) found.add(static_cast<int64_t>(index), weight);
    }
    return found;
  }
};

Body grid_sample_kernel(Operands& operands) {
  const size_t mode = choice_attribute(operands.op, "mode",
                                       {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"}) %
                      3;
  const GridSampler sampler{static_cast<GridSampler::Mode>(mode),
                            static_cast<GridSampler::Padding>(choice_attribute(
                                operands.op, "padding_mode", {"zeros", "border", "reflection"})),
                            operands.op.int_attribute("align_corners", 0) != 0};
  const Dims dims = operands.dims(0);
  const int64_t rank = std::ssize(dims) - 2;
  return
      [=, strides = strides_of(dims), points = volume(operands.output_dims(), 2),
       input = operands.input<double>(0), grid = operands.input<float>(1), output = operands.output<double>(),
       scratch = operands.scratch<Neighbours>(rank)](const Buffers& buffers) {
        const std::span axes(scratch(buffers), rank);
        for (int64_t point = 0; point < dims[0] * points; ++point) {
          // The grid lists the last axis first.
          for (int64_t axis = 0; axis < rank; ++axis)
            axes[axis] = sampler.neighbours(grid(buffers)[(point + 1) * rank - 1 - axis], dims[axis + 2]);
          for (int64_t channel = 0; channel < dims[1]; ++channel) {
            const int64_t plane = point / points * dims[1] + channel;
            output(buffers)[plane * points + point % points] =
                interpolate(input(buffers) + plane * strides[1], axes, &strides[2]);
          }
        }
      };
}

void affine_grid(OpContext& op) {
  op.set_element(0, op.element(0));
  const Shape theta = shape_of_rank(op, 0, 3);
  const auto rank = op.simplify(shape_of_rank(op, 1, 1)[0]).constant();
  const auto axes = rank ? *rank - 2 : theta[1].constant();
  if (!axes) throw Undetermined{"the length of its size is not known"};
  if (*axes != 2 && *axes != 3) throw CannotRun{"its size must have 4 or 5 entries"};
  Shape shape = sizes_operand(op, 1, static_cast<size_t>(*axes) + 2);
  expect_shape(op, 0, {shape[0], *axes, *axes + 1});
  shape.erase(shape.begin() + 1);
  shape.emplace_back(*axes);
  op.set_shape(0, shape);
}

Body affine_grid_kernel(Operands& operands) {
  const Dims dims = operands.output_dims();
  const int64_t rank = dims.back();
  const bool align_corners = operands.op.int_attribute("align_corners", 0) != 0;
  return [=, count = volume(dims), theta = operands.input<double>(0, dims[0] * rank * (rank + 1)),
          output = operands.output<double>()](const Buffers& buffers) {
    for (int64_t element = 0; element < count; ++element) {
      const double* row = theta(buffers) + (element / (count / dims[0]) * rank + element % rank) * (rank + 1);
      double sum = row[rank];
      for (int64_t axis = 0, rest = element / rank; axis < rank; rest /= dims[rank - axis++]) {
        const auto extent = static_cast<double>(dims[rank - axis]);
        const auto index = static_cast<double>(rest % dims[rank - axis]);
        sum += row[axis] *
               ((align_corners ? 2 * index / std::max(extent - 1, 1.0) : (2 * index + 1) / extent) - 1);
      }
      output(buffers)[element] = sum;
    }
  };
}

}  // namespace

RoiAttributes::RoiAttributes(const OpContext& op)
    : is_half_pixel(op.opset() >= 16 && choice_attribute(op, "coordinate_transformation_mode",
                                                         {"half_pixel", "output_half_pixel"}) == 0),
      is_average(choice_attribute(op, "mode", {"avg", "max"}) == 0),
      samples(op.int_attribute("sampling_ratio", 0)),
      scale(op.float_attribute("spatial_scale", 1)) {}

OpList sampling_ops() {
  static constexpr Op kOps[] = {
      {"RoiAlign", roi_align, roi_align_kernel},       {"MaxRoiPool", max_roi_pool},
      {"GridSample", grid_sample, grid_sample_kernel}, {"AffineGrid", affine_grid, affine_grid_kernel},
      {"com.microsoft.GridSample", grid_sample},
  };
  return kOps;
}

}  // namespace shapewright

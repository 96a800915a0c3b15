#include "engine/verify/models/proof/resizes.h"

#include <numeric>

#include "engine/ops/concrete/evaluate_node.h"

namespace shapewright::proof {
namespace {

constexpr double kLongestProbe = 1 << 20;

/// What the node makes of the places 0, 1, 2... along one axis.
Tensor resized_places(const Node& node, int64_t opset, size_t rank, size_t axis, int64_t extent,
                      double scale) {
  std::vector<int64_t> dims(rank, 1);
  dims[axis] = extent;
  std::vector<float> places(static_cast<size_t>(extent));
  std::iota(places.begin(), places.end(), 0);
  std::vector<float> factors(rank, 1);
  factors[axis] = static_cast<float>(scale);
  const Tensor image = make_tensor(ElementType::float32, dims, std::as_bytes(std::span(places)));
  const Tensor scales =
      make_tensor(ElementType::float32, {std::ssize(factors)}, std::as_bytes(std::span(factors)));
  std::vector<const Tensor*> operands(node.inputs.size());
  operands.at(0) = &image;
  operands.at(2) = &scales;
  return std::move(evaluate_node(node, opset, operands)[0]);
}

}  // namespace

bool copies_alike(const Node& node, int64_t opset, const Form& image, Form& scales, Form& other_scales) try {
  const auto* mode = node.attribute<std::string>("mode");
  const size_t rank = image.shape.size();
  if ((mode && *mode != "nearest") || node.attribute<std::vector<int64_t>>("axes") || !data_of(scales) ||
      !data_of(other_scales) || scales.shape != Shape{std::ssize(image.shape)} ||
      scales.shape != other_scales.shape)
    return false;
  for (size_t axis = 0; axis < rank; ++axis) {
    const double one = scales.data->real(static_cast<int64_t>(axis));
    const double other = other_scales.data->real(static_cast<int64_t>(axis));
    if (one == other) continue;
    const int64_t extent = image.shape[axis].constant().value_or(0);
    const bool is_small = static_cast<double>(extent) * (1 + one + other) <= kLongestProbe;
    if (extent == 0 || !is_small ||
        !have_same_bytes(resized_places(node, opset, rank, axis, extent, one),
                         resized_places(node, opset, rank, axis, extent, other)))
      return false;
  }
  return true;
} catch (const CannotRun&) {
  return false;
} catch (const Undetermined&) {
  return false;
}

}  // namespace shapewright::proof

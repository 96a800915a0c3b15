// `RoiAlign` as a gather of each bin's corners, and their weighted sum.
#include "engine/adapt/opset/conversion.h"

namespace shapewright {
namespace {

/// The two elements that each sample reads along one axis, and their weights, each as `[boxes, bins,
/// samples]`.
struct Taps {
  std::array<Value*, 2> places;
  std::array<Value*, 2> weights;
  Value* samples;  // of each box
};

Value* real(Conversion& c, double value) { return c.number(ElementType::float32, value); }

/// `boxes` is scaled, and `[boxes, 1, 4]`. `axis` is 2 for the rows and 3 for the columns.
Taps taps_along(Conversion& c, Value* boxes, int64_t axis, int64_t bins, bool is_half_pixel) {
  const int64_t column = 3 - axis;
  Value* start = c.slice(boxes, 2, column, column + 1);
  Value* span = c.add("Sub", {c.slice(boxes, 2, column + 2, column + 3), start});
  if (!is_half_pixel) span = c.add("Max", {span, real(c, 1)});
  Value* bin = c.add("Div", {span, real(c, static_cast<double>(bins))});
  // Each box may have its own number of samples. All get the most, and the spare ones have no weight.
  const int64_t ratio = c.int_attribute("sampling_ratio", 0);
  Value* samples = ratio > 0 ? real(c, static_cast<double>(ratio)) : c.add("Ceil", {bin});
  Value* most =
      c.reduce("ReduceMax", c.concat({c.reshape(samples, {-1}), c.reshape(real(c, 1), {1})}, 0), {0});
  Value* sample = c.cast(c.positions(c.reshape(c.cast(most, ElementType::int64), {})), ElementType::float32);
  Value* divisor = c.add("Max", {samples, real(c, 1)});
  Value* which = c.unsqueeze(c.cast(c.positions(c.integer(bins)), ElementType::float32), {1});
  Value* at =
      c.add("Add", {c.add("Add", {start, c.add("Mul", {which, bin})}),
                    c.add("Div", {c.add("Mul", {c.add("Add", {sample, real(c, 0.5)}), bin}), divisor})});

  Value* extent = c.cast(c.length(c.input(0), axis), ElementType::float32);
  Value* last = c.add("Sub", {extent, real(c, 1)});
  Value* is_outside = c.add("Or", {c.add("Less", {at, real(c, -1)}), c.add("Greater", {at, extent})});
  Value* counts = c.add("And", {c.add("Not", {is_outside}), c.add("Less", {sample, samples})});
  Value* share = c.cast(counts, ElementType::float32);
  at = c.add("Min", {c.add("Max", {at, real(c, 0)}), last});
  Value* low = c.add("Floor", {at});
  Value* high = c.add("Min", {c.add("Add", {low, real(c, 1)}), last});
  Value* fraction = c.add("Sub", {at, low});
  return {{c.cast(low, ElementType::int64), c.cast(high, ElementType::int64)},
          {c.add("Mul", {c.add("Sub", {real(c, 1), fraction}), share}), c.add("Mul", {fraction, share})},
          divisor};
}

}  // namespace

void decompose_roi_align(Conversion& c) {
  if (c.word("mode", "avg") != "avg" || c.element(0) != ElementType::float32)
    throw Inexpressible{"with other ops it is written only for averages of float32"};
  const bool is_half_pixel =
      c.from >= 16 && c.word("coordinate_transformation_mode", "half_pixel") == "half_pixel";
  Value* boxes = c.add("Mul", {c.unsqueeze(c.input(1), {1}), real(c, c.attribute("spatial_scale", 1.0F))});
  if (is_half_pixel) boxes = c.add("Sub", {boxes, real(c, 0.5)});
  const Taps rows = taps_along(c, boxes, 2, c.int_attribute("output_height", 1), is_half_pixel);
  const Taps columns = taps_along(c, boxes, 3, c.int_attribute("output_width", 1), is_half_pixel);

  Value* image = c.input(0);
  Value* first_rows = c.add("Mul", {c.unsqueeze(c.input(2), {1, 2}), c.length(image, 2)});
  Value* pixels = c.add("Flatten", {c.transpose(image, {0, 2, 3, 1})}, {{"axis", int64_t{3}}});
  // In the order in which the op adds them, since a detector's ranking may turn on the last digit.
  Value* values = nullptr;
  for (const size_t y : {0, 1}) {
    Value* starts = c.add("Mul", {c.add("Add", {first_rows, rows.places.at(y)}), c.length(image, 3)});
    for (const size_t x : {0, 1}) {
      Value* places = c.add("Add", {c.unsqueeze(starts, {2, 4}), c.unsqueeze(columns.places.at(x), {1, 3})});
      Value* weights = c.add(
          "Mul", {c.unsqueeze(rows.weights.at(y), {2, 4, 5}), c.unsqueeze(columns.weights.at(x), {1, 3, 5})});
      Value* corner = c.add("Mul", {c.add("Gather", {pixels, places}), weights});
      values = values ? c.add("Add", {values, corner}) : corner;
    }
  }
  Value* sums = c.reduce("ReduceSum", values, {3, 4});
  set_attribute(*sums->producer, "keepdims", int64_t{0});
  Value* count = c.reshape(c.add("Mul", {rows.samples, columns.samples}), {-1, 1, 1, 1});
  c.replace_by(c.add("Div", {c.transpose(sums, {0, 3, 1, 2}), count}));
}

}  // namespace shapewright

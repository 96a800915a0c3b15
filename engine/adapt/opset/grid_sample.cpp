// `GridSample` of images as a gather of each point's neighbours, and their weighted sum.
#include "engine/adapt/opset/conversion.h"

namespace shapewright {
namespace {

/// One neighbour of each point along one axis, as `[batch, rows, columns, 1]`.
struct Neighbour {
  Value* place;
  Value* weight;
  Value* is_outside;
};

/// `axis` is 2 for the rows of the image and 3 for its columns.
std::vector<Neighbour> neighbours_along(Conversion& c, int64_t axis) {
  const auto real = [&](double value) { return c.number(c.element(1), value); };
  Value* extent = c.cast(c.length(c.input(0), axis), c.element(1));
  Value* last = c.add("Sub", {extent, real(1)});
  Value* shifted = c.add("Add", {c.slice(c.input(1), 3, 3 - axis, 4 - axis), real(1)});
  Value* doubled = c.int_attribute("align_corners", 0) != 0
                       ? c.add("Mul", {shifted, last})
                       : c.add("Sub", {c.add("Mul", {shifted, extent}), real(1)});
  Value* at = c.add("Mul", {doubled, real(0.5)});
  const auto neighbour = [&](Value* place, Value* weight) {
    Value* inside = c.add("Min", {c.add("Max", {place, real(0)}), last});
    return Neighbour{c.cast(inside, ElementType::int64), weight,
                     c.add("Or", {c.add("Less", {place, real(0)}), c.add("Greater", {place, last})})};
  };
  if (c.word("mode", "") == "nearest") return {neighbour(c.add("Round", {at}), real(1))};
  Value* low = c.add("Floor", {at});
  Value* fraction = c.add("Sub", {at, low});
  return {neighbour(low, c.add("Sub", {real(1), fraction})),
          neighbour(c.add("Add", {low, real(1)}), fraction)};
}

}  // namespace

void decompose_grid_sample(Conversion& c) {
  const std::string padding = c.word("padding_mode", "zeros");
  if (c.rank(0) != 4 || c.word("mode", "").ends_with("cubic") || padding == "reflection" ||
      c.element(0) != c.element(1))
    throw Inexpressible{
        "with other ops it is written only for images of the grid's type, and neither cubic nor reflecting"};
  Value* image = c.input(0);
  Value* pixels = c.add("Flatten", {c.transpose(image, {0, 2, 3, 1})}, {{"axis", int64_t{3}}});
  Value* first_rows =
      c.add("Mul", {c.unsqueeze(c.positions(c.length(image, 0)), {1, 2, 3}), c.length(image, 2)});
  const std::vector<Neighbour> columns = neighbours_along(c, 3);
  Value* sum = nullptr;
  for (const Neighbour& row : neighbours_along(c, 2)) {
    Value* starts = c.add("Mul", {c.add("Add", {first_rows, row.place}), c.length(image, 3)});
    for (const Neighbour& column : columns) {
      Value* places =
          c.add("Gather", {c.add("Add", {starts, column.place}), c.integer(0)}, {{"axis", int64_t{3}}});
      Value* term =
          c.add("Mul", {c.add("Gather", {pixels, places}), c.add("Mul", {row.weight, column.weight})});
      if (padding == "zeros")
        term = c.add("Where",
                     {c.add("Or", {row.is_outside, column.is_outside}), c.number(c.element(0), 0), term});
      sum = sum ? c.add("Add", {sum, term}) : term;
    }
  }
  c.replace_by(c.transpose(sum, {0, 3, 1, 2}));
}

}  // namespace shapewright

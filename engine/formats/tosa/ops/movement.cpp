// The ops that move elements in a way that is known ahead.
#include <algorithm>
#include <numeric>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

Results reshape(const Site& site) { return {site.to.reshape(site.operands[0], site.output_shape())}; }
Results expand(const Site& site) { return {site.to.broadcast(site.operands[0], site.output_shape())}; }

Results slice(const Site& site) {
  const auto cuts = site.node.slice();
  if (!cuts || cuts->kind == sw::StaticSlice::run_time)
    throw sw::Error("its bounds are run-time data, and those of TOSA's slice are constants");
  std::map<size_t, Picking> pickings;
  for (size_t at = 0; at < cuts->axes.size(); ++at) {
    const auto axis = static_cast<size_t>(cuts->axes[at]);
    pickings[axis] = {site.operands[0]->shape[axis], cuts->starts[at], cuts->counts[at], cuts->steps[at]};
  }
  const Result picked = lower_slice(site.to, site.operands[0], pickings);
  return {site.node.op() == "shapewright.StridedSlice" ? site.to.reshape(picked, site.output_shape())
                                                       : picked};
}

Results split(const Site& site) {
  const size_t axis = site.axis(0);
  Results parts;
  sw::Dim start = 0;
  for (const sw::Value& part : site.node.outputs()) {
    const sw::Dim count = part.shape()[axis];
    const Picking picking{site.operands[0]->shape[axis], start, count, 1};
    // An empty part is refused only if something needs it.
    parts.push_back(count == 0 ? site.to.add({"absent", {}, "", part.element(), part.shape()})
                               : lower_slice(site.to, site.operands[0], {{axis, picking}}));
    start = start + count;
  }
  return parts;
}

Results transpose(const Site& site) {
  Integers reversed(site.operands[0]->rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return {site.to.transpose(site.operands[0], site.attribute("perm", reversed))};
}

Results concat(const Site& site) {
  const size_t axis = site.axis(0);
  Results parts = site.operands;
  std::erase_if(parts, [&](Result part) { return part->shape[axis] == 0; });
  return {parts.empty() ? site.operands[0] : site.to.concat(parts, axis)};
}

Results dropout(const Site& site) {
  if (site.has(2) && site.operands[2]->number() != 0) throw sw::Error("it may be training");
  return {site.operands[0], site.to.broadcast(site.to.splat(1, boolean, 0), site.operands[0]->shape)};
}

/// Pads one axis with its own elements.
Result pad_with_copies(TosaFunction& to, Result x, size_t axis, int64_t front, int64_t back,
                       std::string_view mode) {
  const sw::Dim extent = x->shape[axis];
  const auto run = [&](const sw::Dim& start, int64_t count, int64_t step) {
    if (mode != "edge") return lower_slice(to, x, {{axis, {extent, start, count, step}}});
    Integers repeats(x->rank(), 1);
    repeats[axis] = count;
    return to.tile(lower_slice(to, x, {{axis, {extent, start, 1, 1}}}), repeats);
  };
  const bool reflects = mode == "reflect";
  const bool wraps = mode == "wrap";
  if (mode != "edge" && !to.facts().prove(le(std::max(front, back) + (reflects ? 1 : 0), extent)))
    throw sw::Error("it may pad by more than the axis holds" + to.shape_advice({extent}));
  Results parts{x};
  if (front > 0)
    parts.insert(parts.begin(), run(reflects ? front : wraps ? extent - front : 0, front, reflects ? -1 : 1));
  if (back > 0) parts.push_back(run(reflects ? extent - 2 : wraps ? 0 : extent - 1, back, reflects ? -1 : 1));
  return to.concat(parts, axis);
}

Result padded(const Site& site, Result x, const Integers& amounts) {
  TosaFunction& to = site.to;
  if (const std::string mode = site.word("mode", "constant"); mode != "constant") {
    for (size_t axis = 0; axis < x->rank(); ++axis) {
      if (amounts[2 * axis] + amounts[2 * axis + 1] > 0)
        x = pad_with_copies(to, x, axis, amounts[2 * axis], amounts[2 * axis + 1], mode);
    }
    return x;
  }
  if (!site.has(2)) return to.pad(x, amounts, site.attribute("value", 0.0F));
  if (const auto filler = site.quantiser.reals_of(site.operands[2])) return to.pad(x, amounts, filler->at(0));
  const Result is_inside = to.pad(to.broadcast(to.splat(1, boolean, 0), x->shape), amounts, 0);
  return to.pointwise("select", {is_inside, to.pad(x, amounts, 0), to.reshape(site.operands[2], {})});
}

Results pad(const Site& site) {
  const Result input = site.operands[0];
  const Integers pads = site.constants(1, "pads");
  const Integers axes = site.constants(3, "axes");
  Integers amounts(2 * input->rank());
  std::map<size_t, Picking> crops;
  for (size_t at = 0; 2 * at < pads.size(); ++at) {
    const size_t axis = axes.empty() ? at : site.axis_at(axes[at]);
    const int64_t front = pads[at];
    const int64_t back = pads[at + pads.size() / 2];
    amounts[2 * axis] = std::max<int64_t>(front, 0);
    amounts[2 * axis + 1] = std::max<int64_t>(back, 0);
    if (front >= 0 && back >= 0) continue;
    if (site.word("mode", "constant") != "constant") throw sw::Error("it crops, and pads with no constant");
    const sw::Dim extent = input->shape[axis] + amounts[2 * axis] + amounts[2 * axis + 1];
    crops[axis] = {extent, sw::Dim(amounts[2 * axis]) - front, site.output_shape()[axis], 1};
  }
  return {lower_slice(site.to, padded(site, input, amounts), crops)};
}

Results tile(const Site& site) {
  constexpr int64_t kMostJoinedCopies = 256;
  const Integers repeats = site.constants(1, "repeats");
  Result tiled = site.operands[0];
  if (dynamic_count(tiled->shape) <= 1 || std::ranges::min(repeats) < 1)
    return {site.to.tile(tiled, repeats)};
  if (std::ranges::max(repeats) > kMostJoinedCopies)
    throw sw::Error("TOSA's tile may hold only one '?'" + site.to.shape_advice(tiled->shape));
  for (size_t axis = 0; axis < repeats.size(); ++axis)
    tiled = site.to.concat(Results(repeats[axis], tiled), axis);
  return {tiled};
}

Results fill(const Site& site) {
  sw::Tensor value = site.attribute("value", sw::Tensor::of_floats({}, {0}));
  value.dims.clear();
  return {site.to.broadcast(site.to.constant(value), site.output_shape())};
}

Results range(const Site& site) {
  constexpr int64_t kLongest = 1 << 20;
  const auto count = site.to.facts().settled(site.output_shape()[0]).constant();
  if (!count || *count > kLongest)
    throw sw::Error("its length must be a small constant" + site.to.shape_advice(site.output_shape()));
  TosaFunction& to = site.to;
  const sw::ElementType element = site.operands[0]->element;
  // 16-bit floats cannot count far, so ONNX counts in float32.
  const sw::ElementType wide = element == float16 || element == bfloat16 ? float32 : element;
  const Result steps = to.cast(to.positions(*count, 0, 1), wide);
  const Result distances = to.pointwise("mul", {steps, to.cast(site.operands[2], wide)});
  return {to.cast(to.pointwise("add", {to.cast(site.operands[0], wide), distances}), element)};
}

/// Both ops work with the channels last, as the convolutions around them do.
Results move_blocks(const Site& site) {
  TosaFunction& to = site.to;
  const Result x = to.move_axis(site.operands[0], 1, 3);
  const auto block = site.attribute<int64_t>("blocksize", 1);
  const sw::Shape out = site.output_shape();
  const sw::Shape& in = x->shape;
  const bool has_channels_outside = site.word("mode", "DCR") == "CRD";
  Result moved = nullptr;
  if (site.node.op() == "SpaceToDepth") {
    const Result blocks = to.reshape(x, {in[0], out[2], block, out[3], block, in[3]});
    moved =
        to.transpose(blocks, has_channels_outside ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 1, 3, 2, 4, 5});
  } else if (has_channels_outside) {
    moved = to.transpose(to.reshape(x, {in[0], in[1], in[2], out[1], block, block}), {0, 1, 4, 2, 5, 3});
  } else {
    moved = to.transpose(to.reshape(x, {in[0], in[1], in[2], block, block, out[1]}), {0, 1, 3, 2, 4, 5});
  }
  return {to.move_axis(to.reshape(moved, {out[0], out[2], out[3], out[1]}), 3, 1)};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"Identity", reshape}, {"Reshape", reshape}, {"Flatten", reshape}, {"Squeeze", reshape},
    {"Unsqueeze", reshape}, {"Dropout", dropout}, {"Expand", expand}, {"Slice", slice},
    {"shapewright.StaticSlice", slice}, {"shapewright.StridedSlice", slice}, {"shapewright.SizedSlice", slice},
    {"Split", split}, {"Transpose", transpose}, {"Concat", concat}, {"Pad", pad}, {"Tile", tile},
    {"ConstantOfShape", fill}, {"Range", range}, {"DepthToSpace", move_blocks}, {"SpaceToDepth", move_blocks},
};
// clang-format on

}  // namespace

std::span<const Lowering> movement_lowerings() { return kLowerings; }

}  // namespace shapewright::convert

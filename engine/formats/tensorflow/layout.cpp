#include "engine/formats/tensorflow/layout.h"

#include <algorithm>

#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

/// The form of an input that has its channels first, if it has one already.
sw::Value image_of(const Call& call, size_t index) {
  return call.has(index) ? call.builder.channels_first_form(call.stored(index).value) : sw::Value();
}

/// 0 unless some input is such an image.
int64_t image_rank(const Call& call) {
  for (size_t index = 0; index < call.operands.size(); ++index) {
    if (const sw::Value image = image_of(call, index)) return std::ssize(image.shape());
  }
  return 0;
}

int64_t placed(int64_t axis, int64_t rank) {
  axis = from_front(axis, rank);
  return axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1;
}

void put_channels_first(Call& call, size_t index, int64_t rank) {
  call.operands[index] = call.transposed(index, channels_first_order(rank));
}

void set_integers(Call& call, size_t index, Integers dims, const Integers& values) {
  call.operands[index] = call.hold({{}, sw::Tensor::of_integers(std::move(dims), values)});
}

/// Gives a constant the axes that broadcasting would, but for the batch.
void align_constant(Call& call, size_t index, int64_t rank) {
  sw::Tensor data = call.stored(index).data.value();
  if (data.dims.empty()) return;
  data.dims.insert(data.dims.begin(), rank - std::ssize(data.dims), 1);
  data = transposed(data, channels_first_order(rank));
  if (data.dims.front() == 1) data.dims.erase(data.dims.begin());
  call.operands[index] = call.in_place_of(index, {{}, std::move(data)});
}

bool pointwise(Call& call, int64_t rank) {
  for (size_t index = 0; index < call.operands.size(); ++index) {
    if (!call.has(index)) return false;
    const Operand& given = call.operand(index);
    const Operand& stored = call.stored(index);
    if (given.integers && !given.quantization.is_per_tensor()) return false;
    if (!stored.data && !stored.value.has_shape()) return false;
    const int64_t own = call.rank(index);
    // A sequence that meets one from other layers, as in a transformer, goes back to the file's layout.
    if (rank == 3 && !stored.data && own != 0 && !image_of(call, index) && stored.value.producer() &&
        (own != rank || call.shape(index)[1] != 1))
      return false;
    if (own > rank || (!stored.data && own != rank && own != 0)) return false;
  }
  for (size_t index = 0; index < call.operands.size(); ++index) {
    if (call.stored(index).data) {
      align_constant(call, index, rank);
    } else if (call.rank(index) != 0) {
      put_channels_first(call, index, rank);
    }
  }
  return true;
}

bool concatenation(Call& call, int64_t rank) {
  call.node.attributes["axis"] = placed(call.integer("axis"), rank);
  for (size_t index = 0; index < call.operands.size(); ++index) put_channels_first(call, index, rank);
  return true;
}

bool along_channels(Call& call, int64_t rank) {
  call.node.attributes["axis"] = 1;
  put_channels_first(call, 0, rank);
  return true;
}

/// Inputs 1 to `last` have `width` numbers for each axis.
bool by_axis(Call& call, int64_t rank, size_t last, int64_t width) {
  for (size_t index = 1; index <= last; ++index) {
    if (std::ssize(call.known(index).value_or(Integers{})) != rank * width) return false;
  }
  for (size_t index = 1; index <= last; ++index) {
    const Integers rows = call.known(index).value();
    Integers moved;
    for (const int64_t axis : channels_first_order(rank))
      std::copy_n(rows.begin() + axis * width, width, std::back_inserter(moved));
    set_integers(call, index, width == 1 ? Integers{rank} : Integers{rank, width}, moved);
  }
  put_channels_first(call, 0, rank);
  return true;
}

bool padding(Call& call, int64_t rank) { return by_axis(call, rank, 1, 2); }
bool tiling(Call& call, int64_t rank) { return by_axis(call, rank, 1, 1); }
bool slice(Call& call, int64_t rank) { return by_axis(call, rank, 2, 1); }

bool strided_slice(Call& call, int64_t rank) {
  if (call.flag("ellipsis_mask") || call.flag("new_axis_mask") || call.flag("shrink_axis_mask") ||
      !by_axis(call, rank, 3, 1))
    return false;
  for (const char* name : {"begin_mask", "end_mask"}) {
    int64_t mask = 0;
    for (int64_t axis = 0; axis < rank; ++axis)
      mask |= (call.integer(name) >> axis & 1) << placed(axis, rank);
    call.node.attributes[name] = mask;
  }
  return true;
}

template <size_t kData, size_t kAxis>
bool split(Call& call, int64_t rank) {
  if (!image_of(call, kData)) return false;
  call.node.attributes["axis"] = placed(call.axis(kAxis), rank);
  put_channels_first(call, kData, rank);
  return true;
}

/// Without the channels, or without all spatial axes, what is left has one order in both layouts.
bool reduction(Call& call, int64_t rank) {
  std::optional<Integers> axes = call.known(1);
  if (!axes) return false;
  for (int64_t& axis : *axes) axis = placed(axis, rank);
  const auto is_reduced = [&](int64_t axis) { return std::ranges::count(*axes, axis) > 0; };
  const bool keeps_rank = call.flag("keep_dims");
  if (!keeps_rank && !is_reduced(1) && !std::ranges::all_of(ascending(2, rank - 2), is_reduced)) return false;
  set_integers(call, 1, {std::ssize(*axes)}, *axes);
  put_channels_first(call, 0, rank);
  return keeps_rank;
}

/// One pixel, or one channel, lies the same way in both layouts.
bool has_one_order(const sw::Value& image) {
  const sw::Shape shape = image.shape();
  return shape[1] == 1 || std::count(shape.begin() + 2, shape.end(), sw::Dim(1)) == std::ssize(shape) - 2;
}

bool reshape(Call& call, int64_t rank) {
  if (image_of(call, 0) && has_one_order(image_of(call, 0))) put_channels_first(call, 0, rank);
  return false;
}

/// Where each row is a whole image, the columns of the weights can move instead of the pixels.
void flatten_for_weights(Call& call) {
  if (!call.has(0) || !call.has(1) || !call.stored(1).data || call.operand(1).quantization.block != 0) return;
  sw::Value rows = call.stored(0).value;
  const bool keeps_axes = call.flag("keep_num_dims");
  if (!rows || (keeps_axes && (!rows.has_shape() || rows.shape().size() != 2))) return;
  while (rows.producer() && rows.producer().op() == "Reshape") rows = rows.producer().inputs()[0];
  const sw::Value image = call.builder.channels_first_form(rows);
  sw::Tensor weights = call.stored(1).data.value();
  if (!image || weights.dims.size() != 2 || element_size(weights.element) == 0) return;
  const Integers dims = weights.dims;
  const sw::Shape shape = image.shape();
  sw::Dim pixels = 1;
  for (size_t axis = 2; axis < shape.size(); ++axis) pixels = pixels * shape[axis];
  if (!pixels.constant() || !shape[1].constant() || pixels * shape[1] != dims[1]) return;
  weights.dims = {dims[0], *pixels.constant(), *shape[1].constant()};
  weights = transposed(weights, {0, 2, 1});
  weights.dims = dims;
  call.operands[0] = call.in_place_of(0, {image});
  call.operands[1] = call.in_place_of(1, {{}, std::move(weights)});
  call.node.attributes["keep_num_dims"] = 0;
}

struct Relay {
  std::string_view op;
  bool (*apply)(Call&, int64_t rank);
};

// clang-format off
constexpr Relay kRelays[] = {
    {"ConcatV2", concatenation}, {"Split", split<1, 0>}, {"SplitV", split<0, 2>}, {"Reshape", reshape},
    {"Pad", padding}, {"PadV2", padding}, {"MirrorPad", padding}, {"Tile", tiling},
    {"Slice", slice}, {"StridedSlice", strided_slice},
    {"Mean", reduction}, {"Sum", reduction}, {"Max", reduction}, {"Min", reduction}, {"Prod", reduction},
    {"ArgMax", reduction}, {"ArgMin", reduction},
    {"Softmax", along_channels}, {"LogSoftmax", along_channels}, {"L2Normalization", along_channels},
};
// clang-format on

/// The spatial axes of length 1, as they are numbered with the channels first. They are taken out of `shape`.
Integers take_unit_axes(sw::Shape& shape) {
  Integers axes;
  for (int64_t axis = std::ssize(shape) - 2; axis > 0; --axis) {
    if (shape[axis] != 1) continue;
    axes.insert(axes.begin(), axis + 1);
    shape.erase(shape.begin() + axis);
  }
  return axes;
}

/// Keras enlarges an image by tiling a new axis, and then merging that with the one before it. If `tiled` is
/// such a tile, this is the merged image.
sw::Value enlarged(Builder& to, const sw::Value& tiled) {
  using enum sw::ElementType;
  const sw::Node tile = tiled.producer();
  const sw::ElementType element = tiled.element();
  if (!tile || tile.op() != "Tile" ||
      (element != float32 && element != int16 && element != int8 && element != uint8))
    return {};
  const sw::Value source = tile.inputs()[0];
  const Integers repeats = known_integers(tile.inputs()[1]).value_or(Integers{});
  if (repeats.size() != 5 || std::ranges::count(repeats, 1) != 4) return {};
  const int64_t axis = std::ranges::max_element(repeats) - repeats.begin();
  if (axis < 3 || source.shape()[axis] != 1) return {};
  const sw::Value image = to.op("Squeeze", {source, to.list({axis})});
  Integers factors(4, 1);
  factors[axis - 1] = repeats[axis];
  return repeat_pixels(to, image, to.op("Mul", {to.op("Shape", {image}), to.list(factors)}));
}

}  // namespace

sw::Value keep_layout(const Call& call, const sw::Value& result) {
  sw::Value image = image_of(call, 0);
  if (!image || !call.node.is_tflite || call.operand(0).integers || !result.has_shape()) return result;
  Builder& to = call.builder;
  if (const sw::Value merged = enlarged(to, image)) image = merged;
  sw::Shape before = image.shape();
  std::rotate(before.begin() + 1, before.begin() + 2, before.end());
  sw::Shape after = result.shape();
  const Integers dropped = take_unit_axes(before);
  const Integers added = take_unit_axes(after);
  if (before != after || result.shape().size() < 3) return result;
  if (!dropped.empty()) image = to.op("Squeeze", {image, to.list(dropped)});
  if (!added.empty()) image = to.op("Unsqueeze", {image, to.list(added)});
  return to.channels_last(image);
}

bool relay(Call& call, bool is_pointwise) {
  if (call.node.op == "FullyConnected") flatten_for_weights(call);
  const int64_t rank = image_rank(call);
  if (rank == 0 || call.has_channels_first()) return false;
  if (is_pointwise) return pointwise(call, rank);
  // `optimize` moves a Transpose through these ops, but not through the quantisation that TFLite has.
  const auto* found = std::ranges::find(kRelays, call.node.op, &Relay::op);
  return call.node.is_tflite && found != std::end(kRelays) && found->apply(call, rank);
}

}  // namespace shapewright::convert

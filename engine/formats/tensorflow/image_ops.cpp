// The ops on images, which ONNX wants with their channels first: convolutions, pools, resizes.
#include <algorithm>
#include <cmath>

#include "engine/formats/tensorflow/call.h"
#include "engine/formats/tensorflow/weights.h"

namespace shapewright::convert {
namespace {

using enum sw::ElementType;

/// An input with its channels first, and the way back.
struct Image {
  Image(Builder& builder, const Call& node, size_t index, size_t spatial_axes = 2)
      : to(builder), call(node), axes(spatial_axes) {
    if (call.text("data_format", "") == "NCHW_VECT_C")
      throw sw::Error("cannot convert the layout NCHW_VECT_C");
    if (call.rank(index) != static_cast<int64_t>(axes) + 2)
      throw sw::Error("input " + std::to_string(index) + " must have " + std::to_string(axes + 2) + " axes");
    value = call.has_channels_first() ? call.input(index)
                                      : call.transposed_input(index, channels_first_order(call.rank(index)));
  }

  size_t first_axis() const { return call.has_channels_first() ? 2 : 1; }
  /// The spatial entries of an attribute that has one for each axis, or `width` of them.
  Integers spatial(const char* name, size_t width = 1, int64_t least = 1) const {
    const Integers all = call.integers(name, Integers((axes + 2) * width, least));
    if (all.size() != (axes + 2) * width || std::ranges::min(all) < least ||
        std::ranges::max(all) > INT32_MAX)
      throw sw::Error("attribute " + in_quotes(name) + " does not fit its input");
    const auto some = std::span(all).subspan(first_axis() * width, axes * width);
    if (std::ranges::count(all, least) - std::ranges::count(some, least) != static_cast<int64_t>(2 * width))
      throw sw::Error("attribute " + in_quotes(name) + " must leave the batch and the channels alone");
    return {some.begin(), some.end()};
  }
  Values result(const sw::Value& image) const {
    const sw::Value done = call.stored_result(activated(to, call, image));
    return {call.has_channels_first() ? done : to.channels_last(done)};
  }

  Builder& to;
  const Call& call;
  size_t axes;
  sw::Value value;
};

/// The attributes of a sliding window, apart from its padding.
struct Window {
  Window(const Image& image, Integers sizes)
      : kernel(std::move(sizes)),
        strides(image.spatial("strides")),
        dilations(image.spatial("dilations")),
        mode(image.call.text("padding")),
        pads(2 * image.axes) {
    for (size_t axis = 0; axis < image.axes; ++axis)
      reaches.push_back((kernel[axis] - 1) * dilations[axis] + 1);
    attributes = {{"kernel_shape", kernel}, {"strides", strides}};
    if (reaches != kernel) attributes.emplace_back("dilations", dilations);
    if (mode == "SAME" || mode == "VALID") return;
    if (mode != "EXPLICIT") throw sw::Error("padding " + in_quotes(mode) + " is not known");
    const Integers pairs = image.spatial("explicit_paddings", 2, 0);
    for (size_t at = 0; at < pairs.size(); ++at) pads[at % 2 * image.axes + at / 2] = pairs[at];
  }

  Integers kernel;
  Integers strides;
  Integers dilations;
  std::string mode;
  Integers pads;  // all fronts, then all backs
  Integers reaches;
  Attributes attributes;
};

sw::Value spatial_extents(Builder& to, const sw::Value& image) {
  return to.op("Shape", {image}, {{"start", 2}});
}

/// SAME pads the front by an amount that may change with the size. The back needs no such care: with as much
/// as any size needs, the same windows fit. Gives the operand of a `Pad` where no attribute says it all.
sw::Value pad_window(Builder& to, const Image& image, Window& window) {
  bool is_fixed = true;
  bool suits_auto_pad = window.reaches == window.kernel;
  for (size_t axis = 0; window.mode == "SAME" && axis < image.axes; ++axis) {
    const int64_t reach = window.reaches[axis];
    const sw::Dim last_run = floor_mod(image.value.shape()[axis + 2] - 1, window.strides[axis]) + 1;
    const sw::Dim total = to.graph().simplify(max(reach - last_run, 0));
    const auto front = to.graph().simplify(floor_div(total, 2)).constant();
    is_fixed = is_fixed && front;
    window.pads[axis] = front.value_or(0);
    window.pads[image.axes + axis] = total.constant().value_or(reach - 1) - front.value_or(0);
    // With longer strides ONNX Runtime pads by a negative amount.
    suits_auto_pad = suits_auto_pad && window.strides[axis] <= reach + 1;
  }
  if (is_fixed || suits_auto_pad) {
    window.attributes.push_back(is_fixed ? sw::Attribute("pads", window.pads)
                                         : sw::Attribute("auto_pad", "SAME_UPPER"));
    return {};
  }
  const sw::Value one = to.list({1});
  const sw::Value most = to.op("Sub", {to.list(window.reaches), one});
  const sw::Value over =
      to.op("Mod", {to.op("Sub", {spatial_extents(to, image.value), one}), to.list(window.strides)});
  const sw::Value front =
      to.op("Div", {to.op("Max", {to.op("Sub", {most, over}), to.list({0})}), to.list({2})});
  return to.join({to.list({0, 0}), front, to.list({0, 0}), to.op("Sub", {most, front})});
}

sw::Value padded(Builder& to, const sw::Value& image, const sw::Value& amounts, double filler) {
  return amounts ? to.op("Pad", {image, amounts, to.scalar(filler, image.element())}) : image;
}

Integers filter_dims(const sw::Value& filter) {
  Integers dims;
  for (const sw::Dim& dim : filter.shape()) {
    dims.push_back(dim.constant().value_or(0));
    if (dims.back() < 1 || dims.back() > INT32_MAX)
      throw sw::Error("its filter must have a fixed shape that is not empty");
  }
  return dims;
}

Values convolve(Builder& to, const Image& image, const sw::Value& filter, int64_t groups) {
  const Integers dims = filter_dims(filter);
  Window window(image, {dims.begin() + 2, dims.end()});
  const sw::Value amounts = pad_window(to, image, window);
  if (groups != 1) window.attributes.emplace_back("group", groups);
  Values operands{padded(to, image.value, amounts, 0), filter};
  if (image.call.has(2)) operands.push_back(image.call.bias(2, 0, 1));
  return image.result(to.op("Conv", operands, window.attributes));
}

/// TFLite's reader says how its filters lie; TensorFlow's have `order`.
sw::Value filter_of(const Call& call, const Integers& order) {
  return call.transposed_input(1, call.integers("filter_order", order));
}

Values convolution(Builder& to, const Call& call) {
  const bool is_3d = call.node.op == "Conv3D";
  const Image image(to, call, 0, is_3d ? 3 : 2);
  const sw::Value filter = filter_of(call, is_3d ? Integers{4, 3, 0, 1, 2} : Integers{3, 2, 0, 1});
  const int64_t per_group = filter_dims(filter)[1];
  return convolve(to, image, filter, image.value.shape()[1].constant().value_or(per_group) / per_group);
}

/// TensorFlow's filter is [height, width, channels, multiplier], and TFLite's has the last two as one.
Values depthwise_convolution(Builder& to, const Call& call) {
  const Image image(to, call, 0);
  if (call.has_attribute("filter_order")) {
    const sw::Value filter = filter_of(call, {3, 0, 1, 2});
    const int64_t stated = filter_dims(filter)[0] / std::max<int64_t>(call.integer("depth_multiplier"), 1);
    return convolve(to, image, filter, image.value.shape()[1].constant().value_or(stated));
  }
  const sw::Value planes = filter_of(call, {2, 3, 0, 1});
  const Integers dims = filter_dims(planes);
  const Integers merged{dims[0] * dims[1], 1, dims[2], dims[3]};
  std::optional<sw::Tensor> stored = planes.constant();
  if (stored) stored->dims = merged;
  return convolve(to, image, stored ? to.constant(*stored) : to.op("Reshape", {planes, to.list(merged)}),
                  dims[0]);
}

/// That a convolution of the wanted shape gives the image. `excess` is by how much the windows cover more.
void demand_inverse(Builder& to, const Call& call, const Window& window, const sw::Value& excess) {
  constexpr std::string_view kWhat = "sizes that fit its input";
  if (call.node.is_tflite && window.mode == "VALID") return;  // its kernel crops or extends to any size
  Integers most;
  Integers least;
  const size_t axes = window.kernel.size();
  for (size_t axis = 0; axis < axes; ++axis) {
    most.push_back(window.mode == "SAME" ? window.reaches[axis] - 1
                                         : window.pads[axis] + window.pads[axis + axes]);
    least.push_back(most.back() - window.strides[axis] + 1);
  }
  call.checks.demand_at_most(kWhat, excess, to.list(most));
  call.checks.demand_at_most(kWhat, to.list(least), excess);
}

/// The inputs are the shape of the result, the filter and the image. What the windows cover is cropped or
/// extended to that shape: by attributes if the difference is constant, and otherwise by a slice.
Values transposed_convolution(Builder& to, const Call& call) {
  const int64_t axes = call.node.op == "Conv3DTranspose" ? 3 : 2;
  const Image image(to, call, 2, axes);
  const sw::Value filter = filter_of(call, axes == 3 ? Integers{4, 3, 0, 1, 2} : Integers{3, 2, 0, 1});
  const Integers dims = filter_dims(filter);
  Window window(image, {dims.begin() + 2, dims.end()});
  const sw::Value sizes = call.indices(0);
  const int64_t first = call.shape(0) == sw::Shape{2} ? 0 : static_cast<int64_t>(image.first_axis());
  const sw::Value wanted = to.op("Gather", {sizes, to.list(ascending(first, axes))});
  const sw::Value strides = to.list(window.strides);
  const sw::Value steps = to.op("Sub", {spatial_extents(to, image.value), to.list({1})});
  const sw::Value covered = to.op("Add", {to.op("Mul", {steps, strides}), to.list(window.reaches)});
  const sw::Value excess = to.op("Sub", {covered, wanted});
  demand_inverse(to, call, window, excess);
  const sw::Value front = window.mode == "SAME"
                              ? to.op("Div", {to.op("Max", {excess, to.list({0})}), to.list({2})})
                              : to.list({window.pads.begin(), window.pads.begin() + axes});
  const auto known_excess = known_integers(excess);
  const auto known_front = known_integers(front);
  const bool is_fixed = known_excess && known_front;
  Integers extra = window.strides;
  for (int64_t& amount : extra) --amount;
  for (int64_t axis = 0; is_fixed && axis < axes; ++axis) {
    const int64_t back = (*known_excess)[axis] - (*known_front)[axis];
    window.pads[axis] = (*known_front)[axis];
    window.pads[axis + axes] = std::max<int64_t>(back, 0);
    extra[axis] = std::max<int64_t>(-back, 0);
  }
  if (is_fixed) window.attributes.emplace_back("pads", window.pads);
  window.attributes.emplace_back("output_padding", extra);
  Values operands{image.value, filter};
  if (call.has(3)) operands.push_back(call.bias(3, 2, 1));
  const sw::Value spread = to.op("ConvTranspose", operands, window.attributes);
  if (is_fixed) return image.result(spread);
  const sw::Value origin = to.list({0, 0});
  return image.result(
      sized_slice(to, spread, to.join({origin, front}), to.join({to.list({-1, -1}), wanted})));
}

Values pool(Builder& to, const Call& call) {
  const Image image(to, call, 0, call.node.op.ends_with("3D") ? 3 : 2);
  Window window(image, image.spatial("ksize"));
  const sw::Value amounts = pad_window(to, image, window);
  // ONNX Runtime counts a window that overhangs the input by less than a stride.
  for (size_t axis = 0; window.mode != "SAME" && axis < image.axes; ++axis) {
    const int64_t least = window.kernel[axis] - window.pads[axis] - window.pads[image.axes + axis];
    if (window.strides[axis] > 1 && least > 1)
      call.checks.demand_at_least("an input as large as its window",
                                  {image.value, static_cast<int64_t>(axis) + 2}, least);
  }
  const bool is_max = call.target == "MaxPool";
  if (amounts && is_integer(call.element(0)))
    throw sw::Error("its padding changes with the size; fix that with --shape");
  const auto pooled = [&](const sw::Value& value) {
    return to.op(call.target, {padded(to, value, amounts, is_max ? -INFINITY : 0)}, window.attributes);
  };
  const bool is_norm = call.node.op == "L2Pool";
  sw::Value result = pooled(is_norm ? to.op("Mul", {image.value, image.value}) : image.value);
  if (!is_max && amounts) {
    // The padding does not count, so the mean is divided by the share of the window that is data.
    const sw::Value plane = to.join({to.list({1, 1}), spatial_extents(to, image.value)});
    result = to.op("Div", {result, pooled(to.op("Expand", {to.scalar(1, call.element(0)), plane}))});
  }
  // From opset 21, ONNX Runtime fails to load an int8 model unless the quantisation comes right after.
  if (is_max && call.operand(0).integers && !call.text("activation", "").empty() &&
      to.graph().opset() >= 21) {
    const Quantization& scheme = call.operand(0).quantization;
    result = dequantize(to, quantize(to, result, scheme, call.value_of(call.stored(0)).element()), scheme);
  }
  return image.result(is_norm ? to.op("Sqrt", {result}) : result);
}

Values resize_bilinear(Builder& to, const Call& call) {
  const Image image(to, call, 0);
  const char* mode = call.flag("align_corners")        ? "align_corners"
                     : call.flag("half_pixel_centers") ? "half_pixel"
                                                       : "asymmetric";
  const sw::Value sizes = to.join({to.op("Shape", {image.value}, {{"end", 2}}), call.indices(1)});
  return image.result(to.op("Resize", {to.cast(image.value, sw::ElementType::float32), {}, {}, sizes},
                            {{"mode", "linear"}, {"coordinate_transformation_mode", mode}}));
}

/// `Resize` breaks ties in another way, unless it only repeats each row. So the rows are picked by
/// TensorFlow's own float32 arithmetic.
sw::Value nearest_rows(Builder& to, const Call& call, const sw::Value& extent, const sw::Value& wanted) {
  const bool corners = call.flag("align_corners");
  const sw::Value one = to.list({1});
  const sw::Value last = to.op("Sub", {extent, one});
  const sw::Value steps = corners ? to.op("Max", {to.op("Sub", {wanted, one}), one}) : wanted;
  const sw::Value scale = to.op("Div", {to.cast(corners ? last : extent, float32), to.cast(steps, float32)});
  const sw::Value half = to.scalar(0.5, float32);
  sw::Value at = to.cast(
      to.op("Range", {to.scalar(0, int64), to.op("Squeeze", {wanted}), to.scalar(1, int64)}), float32);
  if (call.flag("half_pixel_centers")) at = to.op("Add", {at, half});
  at = to.op("Mul", {at, scale});
  return to.op("Min", {to.cast(corners ? to.op("Add", {at, half}) : at, int64), last});
}

Values resize_nearest(Builder& to, const Call& call) {
  const Image image(to, call, 0);
  const sw::Value sizes = call.indices(1);
  const sw::Shape from = image.value.shape();
  const auto wanted = sizes.contents();
  const auto doubles = [&](size_t axis) {
    return std::ranges::any_of(Integers{1, 2, 4, 8},
                               [&](int64_t times) { return wanted->at(axis) == from[axis + 2] * times; });
  };
  if (wanted && wanted->size() == 2 && !call.flag("align_corners") && doubles(0) && doubles(1)) {
    const sw::Value whole = to.join({to.op("Shape", {image.value}, {{"end", 2}}), sizes});
    return image.result(repeat_pixels(to, image.value, whole));
  }
  sw::Value picked = image.value;
  for (const int64_t axis : {2, 3}) {
    const sw::Value rows =
        nearest_rows(to, call, to.extent(image.value, axis), to.op("Gather", {sizes, to.list({axis - 2})}));
    picked = to.op("Gather", {picked, rows}, {{"axis", axis}});
  }
  return image.result(picked);
}

Values move_blocks(Builder& to, const Call& call) {
  const Image image(to, call, 0);
  const int64_t size = call.integer("block_size");
  const sw::ElementType element = image.value.element();
  if (!is_integer(element) || element_size(element) == 1)
    return image.result(to.op(call.node.op, {image.value}, {{"blocksize", size}}));
  // ONNX Runtime has neither op for wider integers.
  if (size < 1 || size > INT32_MAX) throw sw::Error("its block size is out of range");
  const sw::Value shape = to.op("Shape", {image.value});
  const bool gathers = call.node.op == "SpaceToDepth";
  const sw::Value coarse =
      to.op("Div", {shape, to.list(gathers ? Integers{1, 1, size, size} : Integers{1, size * size, 1, 1})});
  const sw::Value factors = to.join({coarse, to.list({size})});
  // From [batch, channels, rows, block, columns, block] to [batch, block, block, channels, rows, columns].
  const Integers order{0, 3, 5, 1, 2, 4};
  const sw::Value split =
      to.op("Gather", {factors, to.list(gathers ? Integers{0, 1, 2, 4, 3, 4} : Integers{0, 4, 4, 1, 2, 3})});
  const sw::Value moved = to.transpose(to.op("Reshape", {image.value, split}, {{"allowzero", 1}}),
                                       gathers ? order : inverse_order(order));
  const sw::Value merged =
      to.op("Mul", {coarse, to.list(gathers ? Integers{1, size * size, 1, 1} : Integers{1, 1, size, size})});
  return image.result(to.op("Reshape", {moved, merged}, {{"allowzero", 1}}));
}

Values batch_normalize(Builder& to, const Call& call) {
  const Image image(to, call, 0, call.rank(0) == 5 ? 3 : 2);
  const float epsilon = call.real("epsilon", 1e-4F);
  if (!call.flag("is_training", true)) {
    const Values operands{image.value, call.input(1), call.input(2), call.input(3), call.input(4)};
    return image.result(to.op("BatchNormalization", operands, {{"epsilon", epsilon}}));
  }
  // The statistics are the batch's own, which is also how Keras writes a layer normalisation.
  Integers axes = ascending(1, static_cast<int64_t>(image.axes) + 1);
  axes[0] = 0;
  const sw::Value others = to.list(axes);
  const sw::Value centred = to.op("Sub", {image.value, to.op("ReduceMean", {image.value, others})});
  const sw::Value variance = to.op("ReduceMean", {to.op("Mul", {centred, centred}), others});
  const sw::Value spread = to.op("Sqrt", {to.op("Add", {variance, to.scalar(epsilon, variance.element())})});
  const sw::Value scaled =
      to.op("Mul", {centred, to.op("Div", {to.op("Unsqueeze", {call.input(1), others}), spread})});
  return image.result(to.op("Add", {scaled, to.op("Unsqueeze", {call.input(2), others})}));
}

/// ONNX divides `alpha` by the size of the window, and TensorFlow does not.
Values normalize_locally(Builder& to, const Call& call) {
  const Image image(to, call, 0);
  const int64_t size = 2 * std::clamp<int64_t>(call.integer("depth_radius", 5), -1, INT32_MAX) + 1;
  return image.result(to.op("LRN", {image.value},
                            {{"size", size},
                             {"alpha", call.real("alpha", 1) * static_cast<float>(size)},
                             {"beta", call.real("beta", 0.5F)},
                             {"bias", call.real("bias", 1)}}));
}

constexpr Conversion kConversions[] = {
    {"Conv2D", convolution},
    {"Conv3D", convolution},
    {"DepthwiseConv2dNative", depthwise_convolution},
    {"Conv2DBackpropInput", transposed_convolution},
    {"Conv3DTranspose", transposed_convolution},
    {"MaxPool", pool, kPlain, "MaxPool"},
    {"MaxPool3D", pool, kPlain, "MaxPool"},
    {"AvgPool", pool, kPlain, "AveragePool"},
    {"AvgPool3D", pool, kPlain, "AveragePool"},
    {"L2Pool", pool, kPlain, "AveragePool"},
    {"ResizeBilinear", resize_bilinear},
    {"ResizeNearestNeighbor", resize_nearest, kOfIntegers},
    {"SpaceToDepth", move_blocks, kOfIntegers},
    {"DepthToSpace", move_blocks, kOfIntegers},
    {"FusedBatchNorm", batch_normalize},
    {"FusedBatchNormV2", batch_normalize},
    {"FusedBatchNormV3", batch_normalize},
    {"LRN", normalize_locally},
};

}  // namespace

std::span<const Conversion> image_conversions() { return kConversions; }

sw::Value repeat_pixels(Builder& to, const sw::Value& image, const sw::Value& shape) {
  return moved_as(to, image, {int16}, int32, [&](const sw::Value& data) {
    return to.op("Resize", {data, {}, {}, shape},
                 {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}});
  });
}

}  // namespace shapewright::convert

// Convolutions and pools. TOSA's have the channels last, and two spatial axes or for a convolution three.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/formats/tosa/lowering.h"

namespace shapewright::convert {
namespace {

/// A node's window. One of a single spatial axis is given a second, of length 1, before it.
struct Window {
  Window(const Site& site, Integers sizes) : kernel(std::move(sizes)) {
    const size_t axes = kernel.size();
    if (axes < 1 || axes > 3) throw sw::Error("TOSA has no window of " + std::to_string(axes) + " axes");
    strides = site.attribute("strides", Integers(axes, 1));
    dilations = site.attribute("dilations", Integers(axes, 1));
    const sw::Shape shape = site.output_shape();
    outputs.assign(shape.begin() + 2, shape.end());
    const std::string mode = site.word("auto_pad", "NOTSET");
    const Integers stated =
        mode == "NOTSET" ? site.attribute("pads", Integers(2 * axes)) : Integers(2 * axes);
    const bool is_transposed = site.node.op() == "ConvTranspose";
    for (size_t axis = 0; axis < axes; ++axis) {
      const sw::Dim& input = site.operands[0]->shape[axis + 2];
      // By how much the windows cover more than there is.
      const sw::Dim excess = is_transposed ? (input - 1) * strides[axis] + reach(axis) - outputs[axis]
                                           : (outputs[axis] - 1) * strides[axis] + reach(axis) - input;
      const int64_t total = site.to.fixed(excess, "the padding that its stride needs");
      int64_t front = stated[axis];
      int64_t back = stated[axis + axes];
      if (mode.starts_with("SAME") || !site.attribute("output_shape", Integers{}).empty()) {
        const int64_t shared =
            std::max<int64_t>(total + site.attribute("output_padding", Integers(axes)).at(axis), 0);
        front = mode == "SAME_UPPER" ? shared / 2 : shared - shared / 2;
        back = shared - front;
        if (!is_transposed && total < -1)
          throw sw::Error("runtimes differ on its padding, which is negative");
      }
      pads.insert(pads.end(), {front, total - front});
      counted.insert(counted.end(),
                     {front, std::clamp<int64_t>(total - front, 0, std::max<int64_t>(back, 0))});
    }
    if (axes > 1) return;
    for (Integers* list : {&kernel, &strides, &dilations}) list->insert(list->begin(), 1);
    for (Integers* list : {&pads, &counted}) list->insert(list->begin(), 2, 0);
    outputs.insert(outputs.begin(), 1);
  }

  int64_t reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  sw::Shape result(Result image, const sw::Dim& channels) const {
    sw::Shape shape{image->shape[0]};
    shape.insert(shape.end(), outputs.begin(), outputs.end());
    shape.push_back(channels);
    return shape;
  }

  Integers kernel;
  Integers strides;
  Integers dilations;
  /// The front and the back of each axis, such that the last window ends with them. A back may be negative.
  Integers pads;
  /// Those of them that the node asks for.
  Integers counted;
  sw::Shape outputs;
};

/// An image or a filter, with the axes that TOSA's window has.
Result channels_last(TosaFunction& to, Result x) {
  x = to.move_axis(x, 1, x->rank() - 1);
  return x->rank() == 3 ? to.reshape(x, {x->shape[0], 1, x->shape[1], x->shape[2]}) : x;
}

Result channels_first(const Site& site, Result x) {
  if (site.operands[0]->rank() == 3) x = site.to.reshape(x, {x->shape[0], x->shape[2], x->shape[3]});
  return site.to.move_axis(x, x->rank() - 1, 1);
}

/// TOSA's windows must end with the image, so what none of them reads is cut off.
Result without_unread(TosaFunction& to, Result image, Window& window) {
  std::map<size_t, Picking> read;
  for (size_t axis = 1; axis + 1 < image->rank(); ++axis) {
    int64_t& back = window.pads[2 * axis - 1];
    if (back < 0) read[axis] = {image->shape[axis], 0, image->shape[axis] + std::exchange(back, 0), 1};
  }
  return lower_slice(to, image, read);
}

Result pad_image(TosaFunction& to, Result image, Integers pads, double filler) {
  pads.insert(pads.begin(), 2, 0);
  pads.insert(pads.end(), 2, 0);
  return to.pad(image, pads, filler);
}

Integers filter_dims(const Site& site) {
  Integers dims;
  for (const sw::Dim& dim : site.operands[1]->shape)
    dims.push_back(site.to.fixed(dim, "the size of its filter"));
  return dims;
}

/// `bias` may be null.
Result filtered(TosaFunction& to, const char* name, const std::string& attributes, Result image,
                Result filter, Result bias, const sw::Shape& shape) {
  const Result zero = to.splat(0, image->element, 1);
  return to.add({name,
                 {image, filter, bias ? bias : to.broadcast(zero, {shape.back()}), zero, zero},
                 attributes + ", acc_type = f32",
                 image->element,
                 shape});
}

/// One convolution for each group of channels. `apply` gets the image, the filter and the bias of a group.
template <class Apply>
Result by_groups(const Site& site, Result image, const Apply& apply) {
  constexpr int64_t kMostGroups = 4096;
  TosaFunction& to = site.to;
  const auto groups = site.attribute<int64_t>("group", 1);
  if (groups > kMostGroups) throw sw::Error(fmt::format("it has more than {} groups", kMostGroups));
  const Result filters = site.weights();
  Results parts;
  for (int64_t group = 0; group < groups; ++group) {
    const auto share = [&](Result x, size_t axis) {
      if (groups == 1) return x;
      const int64_t size = to.fixed(x->shape[axis], "the number of its channels") / groups;
      return to.cut(x, axis, group * size, size);
    };
    const Result part = share(image, image->rank() - 1);
    const Result filter = share(filters, 0);
    parts.push_back(apply(part, filter, site.has(2) ? share(site.operands[2], 0) : nullptr));
  }
  return channels_first(site, to.concat(parts, image->rank() - 1));
}

Results convolution(const Site& site) { return {convolve(site)}; }

/// TOSA's transposed convolution has no dilation, so the filter gets zeros between its taps.
Result dilated(TosaFunction& to, Result filter, size_t axis, const Window& window) {
  const int64_t dilation = window.dilations[axis - 1];
  if (dilation == 1) return filter;
  sw::Shape shape = filter->shape;
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(axis) + 1, 1);
  Integers amounts(2 * shape.size());
  amounts[2 * axis + 3] = dilation - 1;
  sw::Shape spread = filter->shape;
  spread[axis] = spread[axis] * dilation;
  return to.cut(to.reshape(to.pad(to.reshape(filter, shape), amounts, 0), spread), axis, 0,
                window.reach(axis - 1));
}

Results transposed_convolution(const Site& site) {
  TosaFunction& to = site.to;
  const Integers dims = filter_dims(site);
  Window window(site, {dims.begin() + 2, dims.end()});
  if (window.kernel.size() != 2) throw sw::Error("TOSA has no transposed convolution of 3 axes");
  // TOSA's op crops by less than its filter, and a slice does the rest.
  Integers added;
  std::map<size_t, Picking> crops;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t front = window.pads[2 * axis];
    const int64_t back = window.pads[2 * axis + 1];
    const bool is_deep = std::max(front, back) >= window.reach(axis);
    added.insert(added.end(), {is_deep ? 0 : -front, is_deep && back > 0 ? 0 : -back});
    if (!is_deep) continue;
    const sw::Dim count = window.outputs[axis];
    window.outputs[axis] = count + front + std::max<int64_t>(back, 0);
    crops[axis + 1] = {window.outputs[axis], front, count, 1};
  }
  const std::string attributes =
      fmt::format("out_pad = {}, stride = {}", array_attribute(added), array_attribute(window.strides));
  return {by_groups(site, channels_last(to, site.operands[0]), [&](Result image, Result filter, Result bias) {
    filter = dilated(to, dilated(to, channels_last(to, to.move_axis(filter, 0, 1)), 1, window), 2, window);
    const Result spread =
        filtered(to, "transpose_conv2d", attributes, image, filter, bias, window.result(image, dims[1]));
    return lower_slice(to, spread, crops);
  })};
}

Result pool_op(TosaFunction& to, bool is_max, Result image, const Window& window) {
  const std::string attributes =
      fmt::format("kernel = {}, stride = {}, pad = {}", array_attribute(window.kernel),
                  array_attribute(window.strides), array_attribute(window.pads));
  const sw::Shape shape = window.result(image, image->shape.back());
  if (is_max) return to.add({"max_pool2d", {image}, attributes, image->element, shape});
  const Result zero = to.splat(0, image->element, 1);
  const Integers whole_window = std::ranges::max(window.pads) == 0 ? window.kernel : Integers{};
  return to.add({"avg_pool2d",
                 {image, zero, zero},
                 attributes + ", acc_type = f32",
                 image->element,
                 shape,
                 whole_window});
}

/// For the windows that TOSA's pools lack: combines, axis by axis, a strided slice for each tap.
Result by_taps(TosaFunction& to, const char* combine, Result padded, const Window& window) {
  constexpr int64_t kMostTaps = 1024;
  if (std::ranges::max(window.kernel) > kMostTaps) throw sw::Error("its window is too large to write out");
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const Result source = padded;
    for (int64_t tap = 0; tap < window.kernel[axis]; ++tap) {
      const Picking picking{source->shape[axis + 1], tap * window.dilations[axis], window.outputs[axis],
                            window.strides[axis]};
      const Result next = lower_slice(to, source, {{axis + 1, picking}});
      padded = tap == 0 ? next : to.pointwise(combine, {padded, next});
    }
  }
  return padded;
}

Result pooled(const Site& site, Window window, bool is_max) {
  TosaFunction& to = site.to;
  Result image = without_unread(to, channels_last(to, site.operands[0]), window);
  if (site.flag("count_include_pad")) {
    image = pad_image(to, image, window.counted, 0);
    for (size_t at = 0; at < window.pads.size(); ++at) window.pads[at] -= window.counted[at];
  }
  bool is_plain = window.kernel.size() == 2 && std::ranges::max(window.dilations) == 1;
  for (size_t at = 0; at < window.pads.size(); ++at)
    is_plain = is_plain && window.pads[at] < window.kernel[at / 2];
  if (is_plain) return channels_first(site, pool_op(to, is_max, image, window));
  if (is_max)
    return channels_first(
        site, by_taps(to, "maximum", pad_image(to, image, window.pads, lowest_of(image->element)), window));
  sw::Shape plane = image->shape;
  plane.front() = plane.back() = 1;
  const auto total = [&](Result x) { return by_taps(to, "add", pad_image(to, x, window.pads, 0), window); };
  const Result sums = total(image);
  return channels_first(site, quotient(to, sums, total(to.broadcast(to.like(1, image), plane))));
}

Results pool(const Site& site) {
  const std::vector<sw::Value> outputs = site.node.outputs();
  if (outputs.size() > 1 && outputs[1]) throw sw::Error("TOSA's pool gives no indices");
  return {
      pooled(site, Window(site, site.attribute("kernel_shape", Integers{})), site.node.op() == "MaxPool")};
}

Results global_pool(const Site& site) {
  TosaFunction& to = site.to;
  Result x = site.operands[0];
  const bool is_max = site.node.op() == "GlobalMaxPool";
  const sw::Shape plane(x->shape.begin() + 2, x->shape.end());
  if (!is_max && x->rank() == 4 && dynamic_count(plane) == 0)
    return {pooled(site, Window(site, static_dims(plane)), false)};
  for (size_t axis = 2; axis < x->rank(); ++axis) {
    const sw::Dim extent = x->shape[axis];
    x = to.along(is_max ? "reduce_max" : "reduce_sum", x, axis);
    if (!is_max) x = quotient(to, x, to.cast(size_as_data(to, extent), x->element));
  }
  return {x};
}

// clang-format off
constexpr Lowering kLowerings[] = {
    {"Conv", convolution}, {"ConvTranspose", transposed_convolution}, {"MaxPool", pool}, {"AveragePool", pool},
    {"GlobalMaxPool", global_pool}, {"GlobalAveragePool", global_pool},
};
// clang-format on

}  // namespace

Result convolve(const Site& site) {
  TosaFunction& to = site.to;
  const Integers dims = filter_dims(site);
  Window window(site, {dims.begin() + 2, dims.end()});
  const Result image = without_unread(to, channels_last(to, site.operands[0]), window);
  const std::string attributes =
      fmt::format("pad = {}, stride = {}, dilation = {}", array_attribute(window.pads),
                  array_attribute(window.strides), array_attribute(window.dilations));
  const auto groups = site.attribute<int64_t>("group", 1);
  if (groups > 1 && dims[1] == 1 && image->rank() == 4) {
    const Result taps = to.move_axis(channels_last(to, site.weights()), 0, 3);
    const Result filter = to.reshape(taps, {window.kernel[0], window.kernel[1], groups, dims[0] / groups});
    const Result bias = site.has(2) ? site.operands[2] : nullptr;
    return channels_first(site, filtered(to, "depthwise_conv2d", attributes, image, filter, bias,
                                         window.result(image, dims[0])));
  }
  return by_groups(site, image, [&](Result part, Result filter, Result bias) {
    return filtered(to, image->rank() == 4 ? "conv2d" : "conv3d", attributes, part, channels_last(to, filter),
                    bias, window.result(image, dims[0] / groups));
  });
}

std::span<const Lowering> window_lowerings() { return kLowerings; }

}  // namespace shapewright::convert

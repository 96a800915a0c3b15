// `SizedSlice` fails as TensorFlow's `Slice` does, but it is written as ONNX's `Slice`, which clamps and
// wraps. So where its bounds are not proved, ordinary ops check them too.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

/// Adds the 0 that a check gives to the entries of `bounds` on `axes`. What the slice then teaches is about
/// the sums, so it cannot prove the check away.
sw::Value after_check(Builder& to, const sw::Value& bounds, const Integers& axes, const sw::Value& zero) {
  if (axes.empty()) return bounds;
  Integers mask(bounds.contents()->size());
  for (const int64_t axis : axes) mask[axis] = 1;
  return to.op("Add", {bounds, axes.size() == mask.size() ? zero : to.op("Mul", {zero, to.list(mask)})});
}

sw::Value is_within(Builder& to, const sw::Value& data, const sw::Value& begin, const sw::Value& size) {
  const sw::Value fits = to.op(
      "LessOrEqual", {to.op("Max", {size, to.list({0})}), to.op("Sub", {to.op("Shape", {data}), begin})});
  const sw::Value is_legal = to.op("And", {to.op("GreaterOrEqual", {begin, to.list({0})}),
                                           to.op("GreaterOrEqual", {size, to.list({-1})})});
  return to.op("And", {is_legal, fits});
}

}  // namespace

sw::Value sized_slice(Builder& to, const sw::Value& data, sw::Value begin, sw::Value size) {
  constexpr std::string_view kOp = "shapewright.SizedSlice";
  constexpr std::string_view kWhat = "bounds within the input";
  const auto begins = begin.contents();
  const auto sizes = size.contents();
  if (!data.has_shape() || !begins || !sizes || begins->size() != sizes->size() ||
      begins->size() != data.shape().size())
    return to.op(kOp,
                 {data, to.op("Add", {begin, check(to, kWhat, is_within(to, data, begin, size))}), size});
  const bool begin_is_data = is_of_data(begin);
  const bool size_is_data = is_of_data(size);
  Integers data_begins;
  Integers data_sizes;
  Integers sized_axes;
  for (int64_t axis = 0; axis < std::ssize(*begins); ++axis) {
    const sw::Dim& first = (*begins)[axis];
    const sw::Dim& count = (*sizes)[axis];
    const sw::Dim extent = data.shape()[axis];
    if (to.proves(ge(first, 0) && le(first, extent) && ge(count, -1) && le(count, extent - first))) continue;
    const bool first_is_data = begin_is_data && !first.constant();
    const bool count_is_data = size_is_data && !count.constant();
    if (first_is_data) data_begins.push_back(axis);
    if (count_is_data) data_sizes.push_back(axis);
    if (!first_is_data && !count_is_data && (count == -1 || to.proves(ge(count, 0))))
      sized_axes.push_back(axis);
  }
  if (!data_begins.empty() || !data_sizes.empty()) {
    const sw::Value zero = check(to, kWhat, is_within(to, data, begin, size));
    begin = after_check(to, begin, data_begins, zero);
    size = after_check(to, size, data_sizes, zero);
  }
  sw::Value result = to.op(kOp, {data, begin, size});
  for (const int64_t axis : sized_axes) {
    const auto entry = [&](const sw::Value& list) { return to.op("Gather", {list, to.list({axis})}); };
    const auto count = (*sizes)[axis].constant();
    const sw::Value length = count == -1 ? to.op("Sub", {to.extent(data, axis), entry(begin)})
                             : count     ? to.list({*count})
                                         : entry(size);
    result = of_length(to, result, axis, length);
  }
  return result;
}

}  // namespace shapewright::convert

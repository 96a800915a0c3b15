// The ops whose whole job is to fail.
#include <algorithm>

#include "engine/formats/tensorflow/call.h"

namespace shapewright::convert {
namespace {

Values assertion(Builder& /*to*/, const Call& call) {
  call.checks.demand("a true condition", call.input(0));
  return {};
}

Values check_numerics(Builder& to, const Call& call) {
  // `IsInf` takes no 16-bit floats before opset 20.
  const bool is_double = call.element(0) == sw::ElementType::float64;
  const sw::Value numbers = is_double ? call.input(0) : to.cast(call.input(0), sw::ElementType::float32);
  call.checks.demand("finite numbers", is_finite(to, numbers));
  return {call.input(0)};
}

Values ensure_shape(Builder& to, const Call& call) {
  constexpr std::string_view kWhat = "the stated shape";
  sw::Value tensor = call.input(0);
  if (!call.has_attribute("shape")) return {tensor};
  const Integers dims = call.integers("shape");
  const int64_t rank = std::ssize(dims);
  if (tensor.has_shape() && call.rank(0) != rank)
    throw sw::Error("it demands rank " + std::to_string(rank) + " of " + tensor.type());
  // A `Split` whose elements nothing reads would be dead code.
  if (!tensor.has_shape() && call.is_read) {
    tensor = to.op("Reshape", {tensor, of_length(to, to.op("Shape", {tensor}), 0, to.list({rank}))},
                   {{"allowzero", 1}});
  } else if (!tensor.has_shape()) {
    call.checks.demand_equal(kWhat, to.op("Shape", {to.op("Shape", {tensor})}), to.list({rank}));
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (dims[axis] < 0 || (tensor.has_shape() && tensor.shape()[axis] == dims[axis])) continue;
    if (tensor.has_shape() && tensor.shape()[axis].constant()) {
      throw sw::Error("it demands " + std::to_string(dims[axis]) + " on axis " + std::to_string(axis) +
                      " of " + tensor.type());
    }
    if (call.is_read) {
      tensor = of_length(to, tensor, axis, to.list({dims[axis]}));
    } else {
      call.checks.demand_equal(kWhat, to.extent(tensor, axis), to.list({dims[axis]}));
    }
  }
  return {tensor};
}

constexpr Conversion kConversions[] = {
    {"Assert", assertion},
    {"CheckNumerics", check_numerics},
    {"CheckNumericsV2", check_numerics},
    {"EnsureShape", ensure_shape},
};

}  // namespace

std::span<const Conversion> checking_conversions() { return kConversions; }

bool is_check(std::string_view op) {
  return std::ranges::find(kConversions, op, &Conversion::op) != std::end(kConversions);
}

}  // namespace shapewright::convert

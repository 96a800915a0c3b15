#include "engine/runtime/cpu/simd/unravel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/unravel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

bool unravel_indices(uint64_t* result, int64_t stride, std::span<const uint64_t> indices,
                     std::span<const Divisor> dims) {
  // An index is outside if it has a bit past the 31st, or if anything is left of it after the last division.
  uint64_t outside = 0;
  size_t at = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::ScalableTag<uint64_t> d;
  const hn::Repartition<uint32_t, decltype(d)> halves;
  auto left_over = hn::Zero(d);
  for (; at + hn::Lanes(d) <= indices.size(); at += hn::Lanes(d)) {
    auto rest = hn::LoadU(d, indices.data() + at);
    left_over = hn::Or(left_over, hn::ShiftRight<31>(rest));
    for (size_t axis = dims.size(); axis-- > 0;) {
      const auto multiplier = hn::BitCast(halves, hn::Set(d, dims[axis].multiplier));
      const auto quotient =
          hn::ShiftRightSame(hn::MulEven(hn::BitCast(halves, rest), multiplier), dims[axis].shift);
      const auto whole =
          hn::MulEven(hn::BitCast(halves, quotient), hn::BitCast(halves, hn::Set(d, dims[axis].value)));
      hn::StoreU(hn::Sub(rest, whole), d, result + axis * stride + at);
      rest = quotient;
    }
    left_over = hn::Or(left_over, rest);
  }
  outside = hn::AllTrue(d, hn::Eq(left_over, hn::Zero(d))) ? 0 : 1;
#endif
  for (; at < indices.size(); ++at) {
    uint64_t rest = indices[at];
    outside |= rest >> 31;
    for (size_t axis = dims.size(); axis-- > 0;) {
      const uint64_t quotient = rest * dims[axis].multiplier >> dims[axis].shift;
      result[axis * stride + at] = rest - quotient * dims[axis].value;
      rest = quotient;
    }
    outside |= rest;
  }
  return outside == 0;
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(unravel_indices);

bool unravel(int64_t* result, int64_t stride, std::span<const int64_t> indices,
             std::span<const Divisor> dims) {
  return HWY_DYNAMIC_DISPATCH(unravel_indices)(
      reinterpret_cast<uint64_t*>(result), stride,
      {reinterpret_cast<const uint64_t*>(indices.data()), indices.size()}, dims);
}

}  // namespace shapewright::exec
#endif

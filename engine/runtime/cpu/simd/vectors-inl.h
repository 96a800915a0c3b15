// The widest vector of float32, and parts of one in memory. Included once for each Highway target.
#if defined(SHAPEWRIGHT_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEWRIGHT_VECTORS_INL
#undef SHAPEWRIGHT_VECTORS_INL
#else
#define SHAPEWRIGHT_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag kFloats;
inline constexpr int64_t kLanes = hn::MaxLanes(kFloats);
/// Highway's emulation of float16 neither rounds nor knows infinities.
inline constexpr bool kConvertsHalves = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

/// `count` is at most a vector's length. The other lanes are `fill`.
HWY_INLINE Floats load_first(const float* from, int64_t count, float fill = 0) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  const auto mask = hn::FirstN(kFloats, count);
  return hn::IfThenElse(mask, hn::MaskedLoad(mask, kFloats, from), hn::Set(kFloats, fill));
#else
  std::array<float, kLanes> lanes;
  for (int64_t lane = 0; lane < kLanes; ++lane) lanes[lane] = lane < count ? from[lane] : fill;
  return hn::LoadU(kFloats, lanes.data());
#endif
}

HWY_INLINE void store_first(Floats vector, float* to, int64_t count) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(kFloats, count), kFloats, to);
#else
  std::array<float, kLanes> lanes;
  hn::StoreU(vector, kFloats, lanes.data());
  for (int64_t lane = 0; lane < std::min(count, kLanes); ++lane) to[lane] = lanes[lane];
#endif
}

HWY_INLINE float sum_of(Floats vector) { return hn::GetLane(hn::SumOfLanes(kFloats, vector)); }

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// The element-wise functions on vectors of float32. Included once for each Highway target.
#if defined(SHAPEWRIGHT_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef SHAPEWRIGHT_FUNCTIONS_INL
#undef SHAPEWRIGHT_FUNCTIONS_INL
#else
#define SHAPEWRIGHT_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cfloat>
#include <cmath>
#include <numbers>

#include "engine/runtime/cpu/simd/map.h"
#include "engine/runtime/cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {

// A NaN goes through all of these, which `Min` and `Max` do not promise.

template <class V>
HWY_INLINE V larger(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a);
}

template <class V>
HWY_INLINE V smaller(V a, V b) {
  return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
}

template <class V>
HWY_INLINE V clipped(V x, V low, V high) {
  const V raised = hn::IfThenElse(hn::Lt(x, low), low, x);
  return hn::IfThenElse(hn::Lt(high, raised), high, raised);
}

/// `first + x * (second + x * ...)`
template <class D, class V, class... Rest>
HWY_INLINE V polynomial(D d, V x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return hn::Set(d, first);
  } else {
    return hn::MulAdd(polynomial(d, x, rest...), x, hn::Set(d, first));
  }
}

/// For `x` in [-86.6, 88.8], as `2^n * exp(r)` with `|r| <= log(2) / 2`. Highway's own also reaches the
/// subnormals, at twice the cost.
template <class D, class V>
HWY_INLINE V normal_exponential(D d, V x) {
  // Adding this rounds to an integer, which is then in the lowest bits, with the exponent's bias less 1.
  const V magic = hn::Set(d, 0x1.8p23F + 126);
  const V shifted = hn::MulAdd(x, hn::Set(d, std::numbers::log2e_v<float>), magic);
  const V n = hn::Sub(shifted, magic);
  // log(2) in two parts, the first so short that its product is exact.
  const V coarse = hn::MulAdd(n, hn::Set(d, -0.693359375F), x);
  const V r = hn::MulAdd(n, hn::Set(d, 2.12194440e-4F), coarse);
  // In two halves, which do not wait for each other.
  const V square = hn::Mul(r, r);
  const V even = polynomial(d, square, 1.0F, 1.0F / 12, 1.0F / 360);
  const V odd = polynomial(d, square, 1.0F / 3, 1.0F / 60, 1.0F / 2520);
  const V twice = hn::MulAdd(hn::MulAdd(odd, r, even), square, polynomial(d, r, 2.0F, 2.0F));
  return hn::Mul(twice, hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<D>(), shifted))));
}

/// Results near and below the least normal float are 0: computing them is slow on many CPUs, and masked
/// attention scores would ask for nothing else.
template <class D, class V>
HWY_INLINE V exponential(D d, V x) {
  const V low = hn::Set(d, -86.6F);
  return hn::IfThenZeroElse(hn::Lt(x, low), normal_exponential(d, clipped(x, low, hn::Set(d, 88.8F))));
}

/// The same for `x <= 0`.
template <class D, class V>
HWY_INLINE V decay(D d, V x) {
  const auto vanishes = hn::Lt(x, hn::Set(d, -86.6F));
  return hn::IfThenZeroElse(vanishes, normal_exponential(d, hn::IfThenZeroElse(vanishes, x)));
}

/// `(1 - e) / (1 + e)` for `e = exp(-2 * |x|)`, and the Taylor series near 0, where that has no relative
/// precision.
template <class D, class V>
HWY_INLINE V hyperbolic_tangent(D d, V x) {
  const V one = hn::Set(d, 1.0F);
  const V e = decay(d, hn::Mul(hn::Abs(x), hn::Set(d, -2.0F)));
  const V far = hn::CopySignToAbs(hn::Div(hn::Sub(one, e), hn::Add(one, e)), x);
  const V near = polynomial(d, hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), hn::Set(d, 0.3F)), hn::Mul(x, near), far);
}

/// For the arguments that Highway's functions do not take.
HWY_NOINLINE inline Floats lane_by_lane(Floats x, float (*function)(float)) {
  std::array<float, kLanes> lanes;
  hn::StoreU(x, kFloats, lanes.data());
  for (float& lane : lanes) lane = function(lane);
  return hn::LoadU(kFloats, lanes.data());
}

template <class D, class V>
HWY_INLINE bool is_within(D d, V x, float low, float high) {
  return hn::AllTrue(d, hn::And(hn::Le(hn::Set(d, low), x), hn::Le(x, hn::Set(d, high))));
}

/// A NaN becomes `low`.
template <class D, class V>
HWY_INLINE V quantized(D d, V x, V scale, V zero, float low) {
  const V whole = hn::Add(hn::Round(hn::Div(x, scale)), zero);
  return hn::Min(hn::IfThenElse(hn::Lt(hn::Set(d, low), whole), whole, hn::Set(d, low)),
                 hn::Set(d, low + 255));
}

template <class D, class V>
HWY_INLINE V sigmoid(D d, V x) {
  const V one = hn::Set(d, 1.0F);
  const V small = decay(d, hn::Or(x, hn::SignBit(d)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), small, one), hn::Add(one, small));
}

/// Abramowitz and Stegun's 7.1.26, and the Taylor series near 0, where that has no relative precision.
template <class D, class V>
HWY_INLINE V error_function(D d, V x) {
  const V one = hn::Set(d, 1.0F);
  const V size = hn::Abs(x);
  const V square = hn::Mul(x, x);
  const V t = hn::Div(one, hn::MulAdd(size, hn::Set(d, 0.3275911F), one));
  const V tail = polynomial(d, t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  const V bell = normal_exponential(d, hn::Neg(hn::Min(square, hn::Set(d, 30.0F))));
  const V far = hn::CopySign(hn::NegMulAdd(hn::Mul(tail, t), bell, one), x);
  constexpr float kScale = 2 * std::numbers::inv_sqrtpi_v<float>;
  const V near = polynomial(d, square, kScale, -kScale / 3, kScale / 10, -kScale / 42, kScale / 216);
  return hn::IfThenElse(hn::Lt(size, hn::Set(d, 0.45F)), hn::Mul(x, near), far);
}

template <class D, class V>
HWY_INLINE V hard_sigmoid(D d, V x, V slope, V offset) {
  return clipped(hn::MulAdd(x, slope, offset), hn::Zero(d), hn::Set(d, 1.0F));
}

/// Operands past the function's arity are ignored.
template <Map kMap, class D, class V>
HWY_INLINE V apply(D d, V x, [[maybe_unused]] V y, [[maybe_unused]] V z) {
  [[maybe_unused]] const V half = hn::Set(d, 0.5F);
  [[maybe_unused]] const V one = hn::Set(d, 1.0F);
  if constexpr (kMap == Map::identity) return x;
  if constexpr (kMap == Map::floor) return hn::Floor(x);
  if constexpr (kMap == Map::ceiling) return hn::Ceil(x);
  if constexpr (kMap == Map::round) return hn::Round(x);
  if constexpr (kMap == Map::logarithm)
    return is_within(d, x, FLT_MIN, FLT_MAX) ? hn::Log(d, x) : lane_by_lane(x, logf);
  if constexpr (kMap == Map::sine)
    return is_within(d, x, -39000, 39000) ? hn::Sin(d, x) : lane_by_lane(x, sinf);
  if constexpr (kMap == Map::cosine)
    return is_within(d, x, -39000, 39000) ? hn::Cos(d, x) : lane_by_lane(x, cosf);
  if constexpr (kMap == Map::less) return hn::IfThenElseZero(hn::Lt(x, y), one);
  if constexpr (kMap == Map::less_or_equal) return hn::IfThenElseZero(hn::Le(x, y), one);
  if constexpr (kMap == Map::equal) return hn::IfThenElseZero(hn::Eq(x, y), one);
  if constexpr (kMap == Map::where) return hn::IfThenElse(hn::Eq(x, hn::Zero(d)), z, y);
  if constexpr (kMap == Map::to_uint8) return quantized(d, x, y, z, 0);
  if constexpr (kMap == Map::to_int8) return quantized(d, x, y, z, -128);
  if constexpr (kMap == Map::dequantize) return hn::Mul(hn::Sub(x, z), y);
  if constexpr (kMap == Map::negate) return hn::Neg(x);
  if constexpr (kMap == Map::absolute) return hn::Abs(x);
  if constexpr (kMap == Map::relu) return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(d)), x);
  if constexpr (kMap == Map::square_root) return hn::Sqrt(x);
  if constexpr (kMap == Map::cube) return hn::Mul(hn::Mul(x, x), x);
  if constexpr (kMap == Map::exponential) return exponential(d, x);
  if constexpr (kMap == Map::sigmoid) return sigmoid(d, x);
  if constexpr (kMap == Map::tanh) return hyperbolic_tangent(d, x);
  if constexpr (kMap == Map::erf) return error_function(d, x);
  if constexpr (kMap == Map::gelu) {
    const V erf = error_function(d, hn::Mul(x, hn::Set(d, std::numbers::sqrt2_v<float> / 2)));
    return hn::Mul(x, hn::MulAdd(erf, half, half));
  }
  if constexpr (kMap == Map::gelu_by_tanh) {  // (1 + tanh(u)) / 2 is sigmoid(2 * u)
    constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
    return hn::Mul(x, sigmoid(d, hn::Mul(x, polynomial(d, hn::Mul(x, x), kScale, kScale * 0.044715F))));
  }
  if constexpr (kMap == Map::hard_swish) return hn::Mul(x, hard_sigmoid(d, x, hn::Set(d, 1.0F / 6), half));
  if constexpr (kMap == Map::add) return hn::Add(x, y);
  if constexpr (kMap == Map::subtract) return hn::Sub(x, y);
  if constexpr (kMap == Map::multiply) return hn::Mul(x, y);
  if constexpr (kMap == Map::divide) return hn::Div(x, y);
  if constexpr (kMap == Map::maximum) return larger(x, y);
  if constexpr (kMap == Map::minimum) return smaller(x, y);
  if constexpr (kMap == Map::leaky_relu) return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(x, y), x);
  if constexpr (kMap == Map::elu) {
    const V below = hn::Expm1(d, hn::Clamp(x, hn::Set(d, -30.0F), hn::Zero(d)));
    return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), hn::Mul(below, y), x);
  }
  if constexpr (kMap == Map::clip) return clipped(x, y, z);
  if constexpr (kMap == Map::hard_sigmoid) return hard_sigmoid(d, x, y, z);
  if constexpr (kMap == Map::multiply_add) return hn::MulAdd(x, y, z);
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

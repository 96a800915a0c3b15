#include "engine/runtime/cpu/simd/map.h"

#include <array>

#include "engine/ops/context.h"
#include "engine/ops/numbers/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/map.cpp"
#include <hwy/foreach_target.h>

#include "engine/runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace {

/// One row of an operand, or nothing for one past the function's arity.
template <bool kIsUsed>
class Row {
 public:
  HWY_INLINE Row(const Strip* operands, size_t index) : strip_(operands[kIsUsed ? index : 0]) {}

  HWY_INLINE Floats whole(int64_t at) const {
    if constexpr (!kIsUsed) return hn::Zero(kFloats);
    return strip_.column == 0 ? hn::Set(kFloats, *data_) : hn::LoadU(kFloats, data_ + at);
  }
  HWY_INLINE Floats part(int64_t at, int64_t count) const {
    if constexpr (!kIsUsed) return hn::Zero(kFloats);
    return strip_.column == 0 ? hn::Set(kFloats, *data_) : load_first(data_ + at, count, 1);
  }
  HWY_INLINE void advance() { data_ += strip_.row; }

 private:
  Strip strip_;
  const float* data_ = reinterpret_cast<const float*>(strip_.data);
};

template <Map kMap>
void map_rows(const Strip* operands, int64_t rows, int64_t columns) {
  Row<true> x(operands, 1);
  Row<(arity(kMap) > 1)> y(operands, 2);
  Row<(arity(kMap) > 2)> z(operands, 3);
  auto* result = reinterpret_cast<float*>(operands[0].data);
  const int64_t stride = operands[0].row;
  const int64_t rest = columns % kLanes;
  const int64_t end = columns - rest;
  for (; rows > 0; --rows, result += stride, x.advance(), y.advance(), z.advance()) {
    for (int64_t at = 0; at < end; at += kLanes)
      hn::StoreU(apply<kMap>(kFloats, x.whole(at), y.whole(at), z.whole(at)), kFloats, result + at);
    if (rest == 0) continue;
    store_first(apply<kMap>(kFloats, x.part(end, rest), y.part(end, rest), z.part(end, rest)), result + end,
                rest);
  }
}

template <size_t... kMaps>
MapKernel kernel_among(Map map, std::index_sequence<kMaps...> /*all*/) {
  return std::array{map_rows<static_cast<Map>(kMaps)>...}[static_cast<size_t>(map)];
}

template <ElementType kTo, ElementType kFrom>
void convert_plainly(const Strip* operands, int64_t rows, int64_t columns) {
  const int64_t down = operands[0].row * (bit_width(kTo) / 8);
  const int64_t from_down = operands[1].row * (bit_width(kFrom) / 8);
  for (int64_t row = 0; row < rows; ++row)
    eval::convert(operands[1].data + row * from_down, kFrom, operands[0].data + row * down, kTo, columns);
}

template <class To, class From>
HWY_INLINE void convert_vector(To* to, const From* from) {
  const hn::RebindToSigned<FloatTag> integers;
  const hn::Rebind<To, FloatTag> narrow;
  const auto given = hn::LoadU(hn::Rebind<From, FloatTag>(), from);
  if constexpr (std::is_same_v<From, hwy::float16_t>) {
    hn::StoreU(hn::PromoteTo(kFloats, given), kFloats, to);
  } else if constexpr (std::is_same_v<From, int32_t>) {
    hn::StoreU(hn::ConvertTo(kFloats, given), kFloats, to);
  } else if constexpr (std::is_same_v<To, float>) {
    hn::StoreU(hn::ConvertTo(kFloats, hn::PromoteTo(integers, given)), kFloats, to);
  } else if constexpr (std::is_same_v<To, hwy::float16_t>) {
    hn::StoreU(hn::DemoteTo(narrow, given), narrow, to);
  } else {
#if HWY_TARGET == HWY_AVX3  // Highway's form saturates, in three steps
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(given.raw)));
#else
    hn::StoreU(hn::DemoteTo(narrow, hn::NearestInt(given)), narrow, to);
#endif
  }
}

template <class To, class From>
void convert_rows(const Strip* operands, int64_t rows, int64_t columns) {
  auto* to = reinterpret_cast<To*>(operands[0].data);
  const auto* from = reinterpret_cast<const From*>(operands[1].data);
  const int64_t down = operands[0].row;
  const int64_t from_down = operands[1].row;
  for (; rows > 0; --rows, to += down, from += from_down) {
    if (columns >= kLanes) {
      for (int64_t at = 0; at < columns - kLanes; at += kLanes) convert_vector(to + at, from + at);
      convert_vector(to + columns - kLanes, from + columns - kLanes);
      continue;
    }
    std::array<From, kLanes> given{};
    std::array<To, kLanes> made;
    std::copy_n(from, columns, given.data());
    convert_vector(made.data(), given.data());
    std::copy_n(made.data(), columns, to);
  }
}

template <bool kWidens, class T>
constexpr MapKernel kByVectors =
    convert_rows<std::conditional_t<kWidens, float, T>, std::conditional_t<kWidens, T, float>>;
template <bool kWidens, ElementType kElement>
constexpr MapKernel kPlainly = kWidens ? convert_plainly<ElementType::float32, kElement>
                                       : convert_plainly<kElement, ElementType::float32>;

template <bool kWidens>
MapKernel conversion(ElementType element) {
  using enum ElementType;
  switch (element) {
    case float32: return map_rows<Map::identity>;
    case float16: return kConvertsHalves ? kByVectors<kWidens, hwy::float16_t> : kPlainly<kWidens, float16>;
    case bfloat16: return kPlainly<kWidens, bfloat16>;
    case boolean:
    case uint8: return kByVectors<kWidens, uint8_t>;
    case int8: return kByVectors<kWidens, int8_t>;
    case int32: return kWidens ? kByVectors<true, int32_t> : kPlainly<false, int32>;
    case int64: return kPlainly<kWidens, int64>;
    default: return nullptr;
  }
}

}  // namespace

MapKernel choose_map_kernel(Map map) {
  return kernel_among(map, std::make_index_sequence<static_cast<size_t>(Map::multiply_add) + 1>());
}

MapKernel choose_conversion(ElementType element, bool widens) {
  return widens ? conversion<true>(element) : conversion<false>(element);
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(choose_map_kernel);
HWY_EXPORT(choose_conversion);

MapKernel map_kernel(Map map) { return HWY_DYNAMIC_DISPATCH(choose_map_kernel)(map); }
MapKernel widening_kernel(ElementType from) { return HWY_DYNAMIC_DISPATCH(choose_conversion)(from, true); }
MapKernel narrowing_kernel(ElementType to) { return HWY_DYNAMIC_DISPATCH(choose_conversion)(to, false); }
bool is_mappable(ElementType element) { return widening_kernel(element) != nullptr; }

}  // namespace shapewright::exec
#endif

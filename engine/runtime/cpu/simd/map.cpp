#include "engine/runtime/cpu/simd/map.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/map.cpp"
#include <hwy/foreach_target.h>

#include "engine/runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace {

using Pointers = std::array<float*, 4>;

template <size_t kOperand, Map kMap, class D>
HWY_INLINE auto operand(D d, const Pointers& row, const Offsets& steps, int64_t column) {
  if constexpr (kOperand > arity(kMap)) {
    return hn::Zero(d);
  } else if constexpr (hn::MaxLanes(D()) == 1) {
    return hn::LoadU(d, row[kOperand] + column * steps[kOperand]);
  } else {
    return steps[kOperand] == 0 ? hn::Set(d, *row[kOperand]) : hn::LoadU(d, row[kOperand] + column);
  }
}

template <Map kMap, class D>
HWY_INLINE auto result(D d, const Pointers& row, const Offsets& steps, int64_t column) {
  return apply<kMap>(d, operand<1, kMap>(d, row, steps, column), operand<2, kMap>(d, row, steps, column),
                     operand<3, kMap>(d, row, steps, column));
}

template <Map kMap>
void map_panel(std::byte* const* operands, const Offsets& offsets, const Panel& panel) {
  const hn::ScalableTag<float> d;
  const hn::CappedTag<float, 1> single;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  const auto [rows, columns] = panel;
  const Offsets& steps = columns.strides;
  const bool by_vectors =
      columns.count >= kLanes && steps[0] == 1 && ((steps[1] | steps[2] | steps[3]) & ~1) == 0;
  for (int64_t index = 0; index < rows.count; ++index) {
    Pointers row{};
    for (size_t which = 0; which <= arity(kMap); ++which)
      row[which] = reinterpret_cast<float*>(operands[which]) + offsets[which] + index * rows.strides[which];
    if (!by_vectors) {
      for (int64_t column = 0; column < columns.count; ++column)
        hn::StoreU(result<kMap>(single, row, steps, column), single, row[0] + column * steps[0]);
      continue;
    }
    // The last vector overlaps the one before, so it is computed while its operands are still untouched.
    const int64_t last = columns.count - kLanes;
    const auto tail = result<kMap>(d, row, steps, last);
    for (int64_t column = 0; column < last; column += kLanes)
      hn::StoreU(result<kMap>(d, row, steps, column), d, row[0] + column);
    hn::StoreU(tail, d, row[0] + last);
  }
}

template <size_t... kMaps>
MapKernel kernel_among(Map map, std::index_sequence<kMaps...> /*all*/) {
  return std::array{map_panel<static_cast<Map>(kMaps)>...}[static_cast<size_t>(map)];
}

}  // namespace

MapKernel choose_map_kernel(Map map) {
  return kernel_among(map, std::make_index_sequence<static_cast<size_t>(Map::multiply_add) + 1>());
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(choose_map_kernel);

MapKernel map_kernel(Map map) { return HWY_DYNAMIC_DISPATCH(choose_map_kernel)(map); }

}  // namespace shapewright::exec
#endif

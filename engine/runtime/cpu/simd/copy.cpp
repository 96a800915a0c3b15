#include "engine/runtime/cpu/simd/copy.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/copy.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace {

using Row = void (*)(std::byte* to, const std::byte* from, const Loop& columns);

template <Row kRow>
void each_row(std::byte* to, const std::byte* from, const Panel& panel) {
  const auto [rows, columns] = panel;  // copied, or every store could be changing them
  for (int64_t row = 0; row < rows.count; ++row)
    kRow(to + row * rows.strides[0], from + row * rows.strides[1], columns);
}

// Rows of adjacent bytes.

template <class T>
HWY_INLINE auto load(const std::byte* from) {
  return hn::LoadU(hn::ScalableTag<T>(), reinterpret_cast<const T*>(from));
}

template <class V>
HWY_INLINE void store(V vector, std::byte* to) {
  hn::StoreU(vector, hn::DFromV<V>(), reinterpret_cast<hn::TFromV<V>*>(to));
}

constexpr int64_t kLine = 64;
constexpr int64_t kVectorBytes = hn::MaxLanes(hn::ScalableTag<uint64_t>()) * sizeof(uint64_t);

template <int64_t kBytes>
HWY_INLINE void move(std::byte* to, const std::byte* from) {
  if constexpr (kBytes < kVectorBytes) {
    std::memcpy(to, from, kBytes);
  } else {
    for (int64_t at = 0; at < kBytes; at += kVectorBytes) store(load<uint64_t>(from + at), to + at);
  }
}

/// Between kBytes and twice as many, as two moves that overlap.
template <int64_t kBytes>
HWY_INLINE void short_row(std::byte* to, const std::byte* from, const Loop& bytes) {
  move<kBytes>(to, from);
  move<kBytes>(to + bytes.count - kBytes, from + bytes.count - kBytes);
}

HWY_INLINE void medium_row(std::byte* to, const std::byte* from, const Loop& bytes) {
  const int64_t last = bytes.count - kLine;
  for (int64_t at = 0; at < last; at += kLine) move<kLine>(to + at, from + at);
  move<kLine>(to + last, from + last);
}

HWY_INLINE void long_row(std::byte* to, const std::byte* from, const Loop& bytes) {
  std::memcpy(to, from, static_cast<size_t>(bytes.count));
}

/// The hardware's prefetcher loses its way at each gap between rows. This is how far to fetch ahead of it so
/// that `bytes` are under way.
int64_t lookahead(const Panel& panel, int64_t bytes) {
  return ((bytes - 1) / panel.columns.count + 1) * panel.rows.strides[1];
}

void prefetched_rows(std::byte* to, const std::byte* from, const Panel& panel) {
  if (panel.columns.count < kLine) return each_row<long_row>(to, from, panel);  // a thread's share of a row
  const auto [rows, bytes] = panel;
  const int64_t ahead = lookahead(panel, 1024);
  const int64_t last = bytes.count - kLine;
  for (int64_t row = 0; row < rows.count; ++row) {
    std::byte* out = to + row * rows.strides[0];
    const std::byte* in = from + row * rows.strides[1];
    for (int64_t at = 0; at < last; at += kLine) {
      hwy::Prefetch(in + at + ahead);
      move<kLine>(out + at, in + at);
    }
    move<kLine>(out + last, in + last);
  }
}

template <size_t kBytes>
HWY_INLINE int64_t stream(std::byte* to, const std::byte* from, int64_t at, int64_t end) {
  const hn::CappedTag<uint64_t, kBytes / sizeof(uint64_t)> d;
  constexpr int64_t kStep = hn::MaxLanes(d) * sizeof(uint64_t);
  for (; at + kStep <= end; at += kStep)
    hn::Stream(hn::LoadU(d, reinterpret_cast<const uint64_t*>(from + at)), d,
               reinterpret_cast<uint64_t*>(to + at));
  return at;
}

/// Whole lines, with all loads ahead of the stores.
template <bool kPrefetches>
HWY_INLINE int64_t stream_lines(std::byte* to, const std::byte* from, int64_t at, int64_t end,
                                int64_t ahead) {
  const hn::CappedTag<uint64_t, 4> d;
  constexpr int64_t kStep = hn::MaxLanes(d) * sizeof(uint64_t);
  for (; at + kLine <= end; at += kLine) {
    if (kPrefetches) hwy::Prefetch(from + at + ahead);
    for (int64_t part = at; part < at + kLine; part += 2 * kStep) {
      const auto first = hn::LoadU(d, reinterpret_cast<const uint64_t*>(from + part));
      const auto second = hn::LoadU(d, reinterpret_cast<const uint64_t*>(from + part + kStep));
      hn::Stream(first, d, reinterpret_cast<uint64_t*>(to + part));
      hn::Stream(second, d, reinterpret_cast<uint64_t*>(to + part + kStep));
    }
  }
  return at;
}

template <bool kPrefetches>
void streamed_rows(std::byte* to, const std::byte* from, const Panel& panel) {
  const auto [rows, bytes] = panel;
  const int64_t ahead = lookahead(panel, 4096);
  for (int64_t row = 0; row < rows.count; ++row) {
    std::byte* out = to + row * rows.strides[0];
    const std::byte* in = from + row * rows.strides[1];
    const auto aligned = [out, count = bytes.count](uintptr_t size) {
      return std::min(static_cast<int64_t>(-reinterpret_cast<uintptr_t>(out) % size), count);
    };
    int64_t at = aligned(16);
    if (at != 0) std::memcpy(out, in, static_cast<size_t>(at));
    at = stream<16>(out, in, at, aligned(kLine));
    at = stream_lines<kPrefetches>(out, in, at, bytes.count, ahead);
    at = stream<16>(out, in, at, bytes.count);
    if (at < bytes.count) std::memcpy(out + at, in + at, static_cast<size_t>(bytes.count - at));
  }
  hwy::FlushStream();
}

void byte_rows(std::byte* to, const std::byte* from, const Panel& panel) {
  const int64_t bytes = panel.columns.count;
  if (bytes > 4096 || bytes == 1) return each_row<long_row>(to, from, panel);
  if (bytes > 64) return each_row<medium_row>(to, from, panel);
  if (bytes > 32) return each_row<short_row<32>>(to, from, panel);
  if (bytes > 16) return each_row<short_row<16>>(to, from, panel);
  if (bytes > 8) return each_row<short_row<8>>(to, from, panel);
  if (bytes > 4) return each_row<short_row<4>>(to, from, panel);
  each_row<short_row<2>>(to, from, panel);
}

// Rows of single elements.

template <class T>
HWY_INLINE void strided_row(std::byte* to, const std::byte* from, const Loop& columns) {
  const int64_t to_step = columns.strides[0];
  const int64_t from_step = columns.strides[1];
  HWY_UNROLL(4)
  for (int64_t index = 0; index < columns.count; ++index)
    std::memcpy(to + index * to_step, from + index * from_step, sizeof(T));
}

/// A pixel's channels or a box's corners, where a loop would cost more than the moves.
template <class T, int64_t kCount>
HWY_INLINE void tiny_row(std::byte* to, const std::byte* from, const Loop& columns) {
  HWY_UNROLL(4)
  for (int64_t index = 0; index < kCount; ++index)
    std::memcpy(to + index * sizeof(T), from + index * columns.strides[1], sizeof(T));
}

/// One column of three. The last vector is left to the plain loop, because it would read past the end.
template <class T>
HWY_INLINE void third_row(std::byte* to, const std::byte* from, const Loop& whole) {
  Loop columns = whole;
  const hn::ScalableTag<T> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kBytes = kLanes * sizeof(T);
  // Weights in a mapped file lie at any address, and Highway's portable target reads them as `T`.
  const bool may_load = HWY_TARGET <= HWY_AVX2 || reinterpret_cast<uintptr_t>(from) % sizeof(T) == 0;
  for (; may_load && columns.count > kLanes; columns.count -= kLanes, to += kBytes, from += 3 * kBytes) {
    hn::Vec<decltype(d)> first, second, third;
    hn::LoadInterleaved3(d, reinterpret_cast<const T*>(from), first, second, third);
    store(first, to);
  }
  strided_row<T>(to, from, columns);
}

/// Fills a dense row from a source that moves by kStep elements: -1, 0 or 2.
template <class T, int64_t kStep>
HWY_INLINE void stepped_row(std::byte* to, const std::byte* from, const Loop& columns) {
  if constexpr (HWY_TARGET != HWY_SCALAR && (sizeof(T) > 1 || kStep != -1)) {
    const hn::ScalableTag<T> d;
    constexpr int64_t kWidth = sizeof(T);
    const int64_t last = columns.count * kWidth - kVectorBytes;  // overlaps the vector before it
    if (last < (kStep == 2 ? kWidth : 0)) return strided_row<T>(to, from, columns);
    if constexpr (kStep == 0) {
      T value;
      std::memcpy(&value, from, sizeof(T));
      for (int64_t at = 0; at < last; at += kVectorBytes) store(hn::Set(d, value), to + at);
      store(hn::Set(d, value), to + last);
    } else if constexpr (kStep == -1) {
      from -= kVectorBytes - kWidth;
      for (int64_t at = 0; at < last; at += kVectorBytes) store(hn::Reverse(d, load<T>(from - at)), to + at);
      store(hn::Reverse(d, load<T>(from - last)), to + last);
    } else {
#if HWY_TARGET != HWY_SCALAR
      for (int64_t at = 0; at < last; at += kVectorBytes)
        store(hn::ConcatEven(d, load<T>(from + 2 * at + kVectorBytes), load<T>(from + 2 * at)), to + at);
      from += 2 * last - kWidth;  // the element after the last may not exist, so take the one before instead
      store(hn::ConcatOdd(d, load<T>(from + kVectorBytes), load<T>(from)), to + last);
#endif
    }
  } else {
    strided_row<T>(to, from, columns);
  }
}

/// Transposes as many whole groups of four rows of 32-bit elements as `tile` has, and returns the rows done.
HWY_INLINE int64_t transpose_by_fours([[maybe_unused]] std::byte* to, [[maybe_unused]] const std::byte* from,
                                      [[maybe_unused]] const Panel& tile) {
  int64_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Full128<uint32_t> d;
  const int64_t down = tile.rows.strides[0];
  const int64_t across = tile.columns.strides[1];
  for (; row + 4 <= tile.rows.count && tile.columns.count >= 4; row += 4) {
    for (int64_t next = 0; next < tile.columns.count; next += 4) {
      const int64_t column = std::min(next, tile.columns.count - 4);
      const auto* in = reinterpret_cast<const uint32_t*>(from + row * 4 + column * across);
      std::byte* out = to + row * down + column * 4;
      const auto v0 = hn::LoadU(d, in), v1 = hn::LoadU(d, in + across / 4);
      const auto v2 = hn::LoadU(d, in + across / 2), v3 = hn::LoadU(d, in + 3 * across / 4);
      const auto low02 = hn::InterleaveLower(d, v0, v2), low13 = hn::InterleaveLower(d, v1, v3);
      const auto high02 = hn::InterleaveUpper(d, v0, v2), high13 = hn::InterleaveUpper(d, v1, v3);
      store(hn::InterleaveLower(d, low02, low13), out);
      store(hn::InterleaveUpper(d, low02, low13), out + down);
      store(hn::InterleaveLower(d, high02, high13), out + 2 * down);
      store(hn::InterleaveUpper(d, high02, high13), out + 3 * down);
    }
  }
#endif
  return row;
}

/// The target is dense along columns and the source along rows. Tiles keep both sides' lines in the cache.
template <class T>
void transposed(std::byte* to, const std::byte* from, const Panel& panel) {
  constexpr int64_t kTile = 32;
  const auto [rows, columns] = panel;
  Panel tile = panel;
  for (int64_t row = 0; row < rows.count; row += kTile) {
    tile.rows.count = std::min(kTile, rows.count - row);
    for (int64_t column = 0; column < columns.count; column += kTile) {
      tile.columns.count = std::min(kTile, columns.count - column);
      std::byte* out = to + row * rows.strides[0] + column * columns.strides[0];
      const std::byte* in = from + row * rows.strides[1] + column * columns.strides[1];
      const bool by_fours = sizeof(T) == 4 && columns.strides[1] % 4 == 0;
      for (int64_t done = by_fours ? transpose_by_fours(out, in, tile) : 0; done < tile.rows.count; ++done)
        strided_row<T>(out + done * rows.strides[0], in + done * rows.strides[1], tile.columns);
    }
  }
}

template <class T>
CopyKernel element_kernel(std::vector<Loop>& loops) {
  constexpr int64_t kWidth = sizeof(T);
  const Loop columns = loops.back();
  if (columns.strides[0] != kWidth) return each_row<strided_row<T>>;
  if (columns.count == 2) return each_row<tiny_row<T, 2>>;
  if (columns.count == 3) return each_row<tiny_row<T, 3>>;
  if (columns.strides[1] == 0) return each_row<stepped_row<T, 0>>;
  if (columns.strides[1] == -kWidth) return each_row<stepped_row<T, -1>>;
  if (columns.strides[1] == 2 * kWidth) return each_row<stepped_row<T, 2>>;
  for (auto loop = loops.begin(); loop + 1 != loops.end(); ++loop) {
    if (loop->strides[1] != kWidth) continue;
    std::rotate(loop, loop + 1, loops.end() - 1);
    return transposed<T>;
  }
  return columns.strides[1] == 3 * kWidth ? each_row<third_row<T>> : each_row<strided_row<T>>;
}

}  // namespace

/// Reorders and extends the plan's loops into those that the kernel expects.
CopyKernel choose_copy_kernel(CopyPlan& plan, bool streamed) {
  // A block that fits a register moves as one element, whatever it is made of.
  switch (plan.loops.empty() ? 0 : plan.block) {
    case 1: return element_kernel<uint8_t>(plan.loops);
    case 2: return element_kernel<uint16_t>(plan.loops);
    case 4: return element_kernel<uint32_t>(plan.loops);
    case 8: return element_kernel<uint64_t>(plan.loops);
    default: break;
  }
  // A cache line that is written partly by streaming and partly not is slower than either.
  streamed = streamed && !plan.loops.empty() && plan.loops.back().strides[0] == plan.block &&
             (plan.block % 16 == 0 || plan.block >= 4096);
  // Prefetching pays for rows of middling length, once they no longer fit the core's own cache.
  const int64_t row = plan.block;
  const bool prefetches = plan.bytes() > (512 << 10) && row > 512 && row <= (streamed ? 16384 : 2048);
  plan.loops.push_back({row, {1, 1}});
  plan.block = 1;
  if (streamed) return prefetches ? streamed_rows<true> : streamed_rows<false>;
  return prefetches ? prefetched_rows : byte_rows;
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(choose_copy_kernel);

CpuCopy::CpuCopy(CopyPlan plan, int64_t least_streamed) {
  if (plan.block == 0) return;
  kernel_ = HWY_DYNAMIC_DISPATCH(choose_copy_kernel)(plan, plan.bytes() >= least_streamed);
  panels_ = Panels(std::move(plan.loops), plan.block == 1 ? 1 : 2 * plan.block);
}

}  // namespace shapewright::exec
#endif

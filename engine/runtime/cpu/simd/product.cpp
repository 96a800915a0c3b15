#include "engine/runtime/cpu/simd/product.h"

#include "engine/ops/numbers/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "engine/runtime/cpu/simd/vectors-inl.h"

// The sums stay in registers only if the loops over them are unrolled.
#undef SHAPEWRIGHT_UNROLLED
#define SHAPEWRIGHT_UNROLLED _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace {

constexpr bool kHas32Registers = HWY_TARGET != HWY_AVX2;
constexpr int kPanelVectors = kHas32Registers ? 4 : 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr int64_t kCacheLine = 64;

constexpr int most_rows(int vectors) { return vectors == kPanelVectors ? 6 : 8; }

template <int kVectors>
using Sums = Floats[kVectors];

template <int kVectors>
HWY_INLINE void store_row(const Sums<kVectors>& sums, float* c, int64_t columns, bool accumulates) {
  SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kVectors; ++vector) {
    float* to = c + vector * kLanes;
    const int64_t count = columns - vector * kLanes;
    if (count >= kLanes) {
      hn::StoreU(accumulates ? hn::Add(sums[vector], hn::LoadU(kFloats, to)) : sums[vector], kFloats, to);
    } else if (count > 0) {
      store_first(accumulates ? hn::Add(sums[vector], load_first(to, count)) : sums[vector], to, count);
    }
  }
}

/// The rows from `first` on. Each step of the depth also fetches `ahead`, which moves by `pace`.
template <int kVectors, int kRows>
HWY_NOINLINE void multiply_strip(const PanelProduct& product, int64_t first, const std::byte* ahead,
                                 int64_t pace) {
  Sums<kVectors> sums[kRows];
  SHAPEWRIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
    SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] =
        hn::Zero(kFloats);
  }
  const Matrix left = product.a;
  const int64_t b_row = product.b_row;
  const float* a = left.data + first * left.row;
  const float* b = product.b;
  for (int64_t rest = product.depth; rest > 0; --rest, a += left.column, b += b_row, ahead += pace) {
    __builtin_prefetch(ahead, 0, 2);
    Sums<kVectors> weights;
    SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kVectors; ++vector) weights[vector] =
        hn::LoadU(kFloats, b + vector * kLanes);
    SHAPEWRIGHT_UNROLLED for (int row = 0; row < kRows; ++row) {
      const Floats factor = hn::Set(kFloats, a[row * left.row]);
      SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] =
          hn::MulAdd(factor, weights[vector], sums[row][vector]);
    }
  }
  float* c = product.c + first * product.c_row;
  const int64_t c_row = product.c_row;
  const int64_t columns = product.columns;
  const bool accumulates = product.accumulates;
  SHAPEWRIGHT_UNROLLED for (int row = 0; row < kRows; ++row)
      store_row<kVectors>(sums[row], c + row * c_row, columns, accumulates);
}

template <int kVectors, int... kRows>
HWY_INLINE void multiply_strips(const PanelProduct& product, std::integer_sequence<int, kRows...> /*all*/) {
  static constexpr std::array kStrips{multiply_strip<kVectors, kRows + 1>...};
  constexpr int64_t kMost = sizeof...(kRows);
  const int64_t strips = (product.rows + kMost - 1) / kMost;
  const int64_t pace =
      product.ahead_bytes == 0 ? 0 : std::min(kCacheLine, product.ahead_bytes / (strips * product.depth) + 1);
  const std::byte* ahead = pace == 0 ? reinterpret_cast<const std::byte*>(product.b) : product.ahead;
  for (int64_t first = 0; first < product.rows; ahead += pace * product.depth) {
    // The last two strips share their rows, since a short one waits for its own sums.
    const int64_t rest = product.rows - first;
    const int64_t rows = rest <= kMost ? rest : rest < 2 * kMost ? (rest + 1) / 2 : kMost;
    kStrips[rows - 1](product, first, ahead, pace);
    first += rows;
  }
}

template <int kVectors = kPanelVectors>
void multiply(const PanelProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) return multiply<kVectors - 1>(product);
  }
  multiply_strips<kVectors>(product, std::make_integer_sequence<int, most_rows(kVectors)>());
}

/// Packs the leading rows and columns that make whole squares of four, and returns their numbers.
HWY_INLINE std::array<int64_t, 2> pack_squares([[maybe_unused]] float* panel, [[maybe_unused]] int64_t width,
                                               [[maybe_unused]] Matrix b, [[maybe_unused]] int64_t depth,
                                               [[maybe_unused]] int64_t columns) {
#if HWY_TARGET != HWY_SCALAR
  if (b.row != 1) return {};
  const hn::FixedTag<float, 4> d;
  for (int64_t column = 0; column + 4 <= columns; column += 4) {
    for (int64_t row = 0; row + 4 <= depth; row += 4) {
      const float* from = b.data + column * b.column + row;
      const auto first = hn::LoadU(d, from), second = hn::LoadU(d, from + b.column);
      const auto third = hn::LoadU(d, from + 2 * b.column), fourth = hn::LoadU(d, from + 3 * b.column);
      const auto even_low = hn::InterleaveLower(d, first, third),
                 odd_low = hn::InterleaveLower(d, second, fourth);
      const auto even_high = hn::InterleaveUpper(d, first, third),
                 odd_high = hn::InterleaveUpper(d, second, fourth);
      float* to = panel + row * width + column;
      hn::StoreU(hn::InterleaveLower(d, even_low, odd_low), d, to);
      hn::StoreU(hn::InterleaveUpper(d, even_low, odd_low), d, to + width);
      hn::StoreU(hn::InterleaveLower(d, even_high, odd_high), d, to + 2 * width);
      hn::StoreU(hn::InterleaveUpper(d, even_high, odd_high), d, to + 3 * width);
    }
  }
  return {depth / 4 * 4, columns / 4 * 4};
#else
  return {};
#endif
}

void pack(float* panel, int64_t width, Matrix b, int64_t depth, int64_t columns) {
  const int64_t whole = columns / kLanes * kLanes;
  if (b.column == 1) {
    for (int64_t row = 0; row < depth; ++row, panel += width, b.data += b.row) {
      for (int64_t at = 0; at < whole; at += kLanes)
        hn::StoreU(hn::LoadU(kFloats, b.data + at), kFloats, panel + at);
      if (whole < columns) hn::StoreU(load_first(b.data + whole, columns - whole), kFloats, panel + whole);
    }
    return;
  }
  for (int64_t row = 0; row < depth && whole < columns; ++row)
    hn::StoreU(hn::Zero(kFloats), kFloats, panel + row * width + whole);
  const auto [done_rows, done_columns] = pack_squares(panel, width, b, depth, columns);
  for (int64_t column = done_rows == depth ? done_columns : 0; column < columns; ++column) {
    for (int64_t row = column < done_columns ? done_rows : 0; row < depth; ++row)
      panel[row * width + column] = b.data[row * b.row + column * b.column];
  }
}

HWY_INLINE Floats load_halves(const std::byte* from) {
  if constexpr (kConvertsHalves) {
    const hn::Rebind<hwy::float16_t, FloatTag> halves;
    return hn::PromoteTo(kFloats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
  }
  std::array<float, kLanes> lanes;
  eval::convert(from, ElementType::float16, reinterpret_cast<std::byte*>(lanes.data()), ElementType::float32,
                kLanes);
  return hn::LoadU(kFloats, lanes.data());
}

/// Weight `place` of each word, less half of its range.
template <int kBits>
HWY_INLINE Floats centred(const float* words, int place) {
  const hn::RebindToSigned<FloatTag> d;
  const auto shifted = hn::ShiftRightSame(hn::BitCast(d, hn::LoadU(kFloats, words)), place * kBits);
#if HWY_TARGET == HWY_AVX3  // its permutation reads just the lowest four bits
  if constexpr (kBits == 4) {
    const __m512 table = _mm512_setr_ps(-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7);
    return Floats{_mm512_permutexvar_ps(shifted.raw, table)};
  }
#endif
  return hn::ConvertTo(kFloats,
                       hn::Sub(hn::And(shifted, hn::Set(d, (1 << kBits) - 1)), hn::Set(d, 1 << (kBits - 1))));
}

template <int kBits>
void unpack_integers(float* panel, const float* from, const PanelFormat& format, int64_t depth) {
  constexpr int kPerWord = 32 / kBits;
  for (int64_t first = 0; first < depth; first += format.block, from += format.bytes(1) / 4 * kPanelWidth) {
    for (int64_t at = 0; at < kPanelWidth; at += kLanes) {
      const Floats scale = hn::LoadU(kFloats, from + at);
      const Floats offset =
          format.has_offsets ? hn::LoadU(kFloats, from + kPanelWidth + at) : hn::Zero(kFloats);
      const float* words = from + (format.has_offsets ? 2 : 1) * kPanelWidth + at;
      for (int64_t row = first; row < first + format.block; row += kPerWord, words += kPanelWidth) {
        SHAPEWRIGHT_UNROLLED for (int place = 0; place < kPerWord; ++place) {
          hn::StoreU(hn::MulAdd(centred<kBits>(words, place), scale, offset), kFloats,
                     panel + (row + place) * kPanelWidth + at);
        }
      }
    }
  }
}

void unpack(float* panel, const std::byte* packed, const PanelFormat& format, int64_t depth) {
  if (format.bits == 4)
    return unpack_integers<4>(panel, reinterpret_cast<const float*>(packed), format, depth);
  if (format.bits == 8)
    return unpack_integers<8>(panel, reinterpret_cast<const float*>(packed), format, depth);
  for (int64_t at = 0; at < depth * kPanelWidth; at += kLanes)
    hn::StoreU(load_halves(packed + 2 * at), kFloats, panel + at);
}

/// Weights that are used once come from memory, faster than the CPU would fetch them unasked.
HWY_INLINE void fetch_ahead(const void* weights, int64_t bytes) {
  constexpr int64_t kDistance = 4096;
  SHAPEWRIGHT_UNROLLED for (int64_t at = 0; at < bytes; at += kCacheLine)
      __builtin_prefetch(static_cast<const std::byte*>(weights) + kDistance + at, 0, 2);
}

template <int kBits, bool kHasOffsets>
HWY_INLINE void sum_integers(Sums<kPanelVectors>& sums, const float* a, const float* from, int64_t block,
                             int64_t depth) {
  constexpr int kPerWord = 32 / kBits;
  for (const float* end = a + depth; a < end;) {
    const float* scales = from;
    fetch_ahead(from, (kHasOffsets ? 8 : 4) * kPanelWidth);
    from += (kHasOffsets ? 2 : 1) * kPanelWidth;
    Sums<kPanelVectors> parts[2];
    Floats total = hn::Zero(kFloats);
    SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) parts[0][vector] =
        parts[1][vector] = total;
    for (const float* block_end = a + block; a < block_end; a += kPerWord, from += kPanelWidth) {
      fetch_ahead(from, 4 * kPanelWidth);
      SHAPEWRIGHT_UNROLLED for (int place = 0; place < kPerWord; ++place) {
        const Floats factor = hn::Set(kFloats, a[place]);
        if constexpr (kHasOffsets) total = hn::Add(total, factor);
        SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
          Floats& part = parts[place % 2][vector];
          part = hn::MulAdd(factor, centred<kBits>(from + vector * kLanes, place), part);
        }
      }
    }
    SHAPEWRIGHT_UNROLLED for (int vector = 0; vector < kPanelVectors; ++vector) {
      const float* scale = scales + vector * kLanes;
      sums[vector] =
          hn::MulAdd(hn::Add(parts[0][vector], parts[1][vector]), hn::LoadU(kFloats, scale), sums[vector]);
      if constexpr (kHasOffsets)
        sums[vector] = hn::MulAdd(total, hn::LoadU(kFloats, scale + kPanelWidth), sums[vector]);
    }
  }
}

template <int kBytes>
HWY_INLINE void sum_floats(Sums<kPanelVectors>& sums, const float* a, const std::byte* from, int64_t depth) {
  for (int64_t row = 0; row < depth; ++row) {
    fetch_ahead(from, kBytes * kPanelWidth);
    SHAPEWRIGHT_UNROLLED for (Floats& sum : sums) {
      const Floats weights =
          kBytes == 2 ? load_halves(from) : hn::LoadU(kFloats, reinterpret_cast<const float*>(from));
      sum = hn::MulAdd(hn::Set(kFloats, a[row]), weights, sum);
      from += kBytes * kLanes;
    }
  }
}

void multiply_packed(float* c, int64_t columns, const float* a, const std::byte* packed,
                     const PanelFormat& format, int64_t depth) {
  Sums<kPanelVectors> sums;
  SHAPEWRIGHT_UNROLLED for (Floats& sum : sums) sum = hn::Zero(kFloats);
  const auto* words = reinterpret_cast<const float*>(packed);
  if (format.bits >= 16) {
    format.bits == 16 ? sum_floats<2>(sums, a, packed, depth) : sum_floats<4>(sums, a, packed, depth);
  } else if (format.has_offsets) {
    format.bits == 4 ? sum_integers<4, true>(sums, a, words, format.block, depth)
                     : sum_integers<8, true>(sums, a, words, format.block, depth);
  } else {
    format.bits == 4 ? sum_integers<4, false>(sums, a, words, format.block, depth)
                     : sum_integers<8, false>(sums, a, words, format.block, depth);
  }
  store_row<kPanelVectors>(sums, c, columns, false);
}

void multiply_columns(float* c, int64_t columns, const float* a, Matrix b, int64_t depth) {
  const int64_t rest = depth % kLanes;
  const int64_t whole = depth - rest;
  for (int64_t column = 0; column < columns; ++column, b.data += b.column) {
    Floats even = rest == 0 ? hn::Zero(kFloats)
                            : hn::Mul(load_first(a + whole, rest), load_first(b.data + whole, rest));
    Floats odd = hn::Zero(kFloats);
    for (int64_t at = 0; at < whole; at += kLanes) {
      const Floats next = hn::MulAdd(hn::LoadU(kFloats, a + at), hn::LoadU(kFloats, b.data + at), even);
      even = odd;
      odd = next;
    }
    c[column] = sum_of(hn::Add(even, odd));
  }
}

}  // namespace

ProductKernels target_product_kernels() {
  return {kLanes, kPanelWidth, multiply<>, pack, unpack, multiply_packed, multiply_columns};
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(target_product_kernels);

ProductKernels product_kernels() { return HWY_DYNAMIC_DISPATCH(target_product_kernels)(); }

}  // namespace shapewright::exec
#endif

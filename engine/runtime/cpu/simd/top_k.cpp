// One pass finds the best element of each of at least k groups. The k-th best of those is a bar that at least
// k elements reach and few others do, and only the groups that reach it are read again.
#include "engine/runtime/cpu/simd/top_k.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/top_k.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;
namespace {

constexpr hn::ScalableTag<float> kFull;
constexpr int64_t kLanes = hn::MaxLanes(kFull);

/// Keys in ascending order are elements from best to worst.
template <bool kLargest>
HWY_INLINE uint64_t key_of(const float* row, int64_t index) {
  const auto bits = std::bit_cast<uint32_t>(row[index] + 0.0F);  // the sum makes -0 equal to 0
  const uint32_t rank = std::isnan(row[index]) ? UINT32_MAX : bits ^ ((0U - (bits >> 31)) | 0x80000000U);
  return uint64_t{kLargest ? ~rank : rank} << 32 | static_cast<uint64_t>(index);
}

template <bool kLargest, class V>
HWY_INLINE V better(V a, V b) {
  return kLargest ? hn::Max(a, b) : hn::Min(a, b);
}

/// True of a NaN too.
template <bool kLargest, class V>
HWY_INLINE auto reaches(V x, V bar) {
  return hn::Not(kLargest ? hn::Lt(x, bar) : hn::Gt(x, bar));
}

/// A group is one lane of one block, whose length is a multiple of four vectors. False if there may be a NaN.
template <bool kLargest>
HWY_INLINE bool find_group_bests(const float* row, int64_t blocks, int64_t block, float* bests) {
  auto sum = hn::Zero(kFull);
  for (int64_t index = 0; index < blocks; ++index) {
    auto best = hn::LoadU(kFull, row);
    for (const float* end = row + block; row != end; row += 4 * kLanes) {
      const auto a = hn::LoadU(kFull, row), b = hn::LoadU(kFull, row + kLanes);
      const auto c = hn::LoadU(kFull, row + 2 * kLanes), e = hn::LoadU(kFull, row + 3 * kLanes);
      best = better<kLargest>(best, better<kLargest>(better<kLargest>(a, b), better<kLargest>(c, e)));
      sum = hn::Add(sum, hn::Add(hn::Add(a, b), hn::Add(c, e)));
    }
    hn::StoreU(best, kFull, bests + index * kLanes);
  }
  return hn::AllFalse(kFull, hn::IsNaN(sum));
}

/// `spare` has room for a copy of `bests`.
template <bool kLargest>
HWY_INLINE float find_bar(const float* bests, int64_t count, int64_t k, float* spare,
                          const hwy::Sorter& sort) {
  if (k == 1) {
    auto best = hn::LoadU(kFull, bests);
    for (int64_t at = kLanes; at < count; at += kLanes)
      best = better<kLargest>(best, hn::LoadU(kFull, bests + at));
    return hn::GetLane(kLargest ? hn::MaxOfLanes(kFull, best) : hn::MinOfLanes(kFull, best));
  }
  // The sort pads with the greatest finite float, so it must not see an infinity.
  for (int64_t at = 0; at < count; at += kLanes) {
    const auto limit = hn::Set(kFull, hwy::HighestValue<float>());
    hn::StoreU(hn::Clamp(hn::LoadU(kFull, bests + at), hn::Neg(limit), limit), kFull, spare + at);
  }
  sort(spare, static_cast<size_t>(count), hwy::SortAscending());
  const float bar = spare[kLargest ? count - k : k - 1];
  return bar == (kLargest ? -1 : 1) * hwy::HighestValue<float>() ? bar * INFINITY : bar;
}

/// Appends the keys of the elements in [begin, end) that reach `bar`. At most 64 elements go into a mask.
template <bool kLargest>
HWY_INLINE uint64_t* collect(const float* row, int64_t begin, int64_t end, float bar, uint64_t* keys) {
  for (int64_t first = begin; first < end; first += 64) {
    uint64_t found = 0;
    for (int64_t at = 0; at < std::min<int64_t>(64, end - first); at += kLanes) {
      uint64_t bits = 0;
      hn::StoreMaskBits(kFull, reaches<kLargest>(hn::LoadU(kFull, row + first + at), hn::Set(kFull, bar)),
                        reinterpret_cast<uint8_t*>(&bits));
      found |= bits << at;
    }
    for (; found != 0; found &= found - 1) *keys++ = key_of<kLargest>(row, first + std::countr_zero(found));
  }
  return keys;
}

template <bool kLargest>
int64_t candidates(const float* row, int64_t length, int64_t k, uint64_t* scratch, const hwy::Sorter& sort) {
  constexpr int64_t kUnit = 4 * kLanes;
  const int64_t groups = std::max(2 * k + kLanes, std::min(length / 8, (k == 1 ? 48 : 16) * kLanes));
  const int64_t block = length / groups / 4 * kUnit;
  const int64_t blocks = block == 0 ? 0 : length / block;
  // The groups' bests lie at the end of the scratch, which the keys reach only after they have been read.
  float* bests = reinterpret_cast<float*>(scratch + length + kLanes) - blocks * kLanes;
  uint64_t* keys = scratch;
  int64_t done = 0;
  float bar = kLargest ? -INFINITY : INFINITY;
  if (blocks > 0 && find_group_bests<kLargest>(row, blocks, block, bests)) {
    bar = find_bar<kLargest>(bests, blocks * kLanes, k, reinterpret_cast<float*>(scratch), sort);
    for (; done < blocks * block; done += block, bests += kLanes) {
      if (hn::AllFalse(kFull, reaches<kLargest>(hn::LoadU(kFull, bests), hn::Set(kFull, bar)))) continue;
      keys = collect<kLargest>(row, done, done + block, bar, keys);
    }
  }
  const int64_t whole_vectors = length / kLanes * kLanes;
  keys = collect<kLargest>(row, done, whole_vectors, bar, keys);
  for (done = whole_vectors; done < length; ++done) {
    if (!(kLargest ? row[done] < bar : row[done] > bar)) *keys++ = key_of<kLargest>(row, done);
  }
  return keys - scratch;
}

}  // namespace

/// Writes the keys of at least the best `k` to the front of `scratch`, and returns their number.
int64_t top_candidates(const float* row, int64_t length, int64_t k, bool largest, uint64_t* scratch,
                       const hwy::Sorter& sort) {
  return (largest ? candidates<true> : candidates<false>)(row, length, k, scratch, sort);
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(top_candidates);

TopK::TopK(int64_t length, int64_t k, bool largest)
    : length_(length), k_(k), largest_(largest), sorter_(std::make_shared<hwy::Sorter>()) {}

void TopK::operator()(const float* row, float* values, int64_t* indices, uint64_t* scratch) const {
  const int64_t count = HWY_DYNAMIC_DISPATCH(top_candidates)(row, length_, k_, largest_, scratch, *sorter_);
  if (k_ == 1) {
    scratch[0] = *std::min_element(scratch, scratch + count);
  } else {
    (*sorter_)(scratch, static_cast<size_t>(count), hwy::SortAscending());
  }
  for (int64_t place = 0; place < k_; ++place) {
    indices[place] = static_cast<uint32_t>(scratch[place]);
    values[place] = row[indices[place]];
  }
}

}  // namespace shapewright::exec
#endif

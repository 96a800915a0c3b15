#include "engine/runtime/cpu/simd/rows.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "engine/runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFull;
constexpr hn::CappedTag<float, 1> kSingle;
constexpr int64_t kLanes = hn::MaxLanes(kFull);

/// `result[i]` is the function of `row[i]` and `operand`. `result` may be `row`.
template <Map kMap>
HWY_INLINE void transform(float* result, const float* row, int64_t length, float operand = 0) {
  if (length < kLanes) {
    const auto y = hn::Set(kSingle, operand);
    for (int64_t at = 0; at < length; ++at)
      hn::StoreU(apply<kMap>(kSingle, hn::LoadU(kSingle, row + at), y, y), kSingle, result + at);
    return;
  }
  const auto y = hn::Set(kFull, operand);
  const int64_t last = length - kLanes;
  const auto tail = apply<kMap>(kFull, hn::LoadU(kFull, row + last), y, y);
  for (int64_t at = 0; at < last; at += kLanes)
    hn::StoreU(apply<kMap>(kFull, hn::LoadU(kFull, row + at), y, y), kFull, result + at);
  hn::StoreU(tail, kFull, result + last);
}

template <bool kSquares>
HWY_INLINE auto term(const float* at, float centre) {
  const auto x = hn::LoadU(kFull, at);
  return kSquares ? hn::Mul(hn::Sub(x, hn::Set(kFull, centre)), hn::Sub(x, hn::Set(kFull, centre))) : x;
}

/// The sum of the row, or of its squared distances from `centre`.
template <bool kSquares = false>
HWY_INLINE float total(const float* row, int64_t length, float centre = 0) {
  constexpr int64_t kBlock = 2048;  // blocks add up in double, so the error does not grow with the length
  double sum = 0;
  int64_t at = 0;
  while (at + kLanes <= length) {
    const int64_t end = std::min(at + kBlock, length);
    auto even = hn::Zero(kFull);
    auto odd = even;
    for (; at + 2 * kLanes <= end; at += 2 * kLanes) {
      even = hn::Add(even, term<kSquares>(row + at, centre));
      odd = hn::Add(odd, term<kSquares>(row + at + kLanes, centre));
    }
    for (; at + kLanes <= end; at += kLanes) even = hn::Add(even, term<kSquares>(row + at, centre));
    sum += hn::GetLane(hn::SumOfLanes(kFull, hn::Add(even, odd)));
  }
  for (; at < length; ++at) sum += kSquares ? (row[at] - centre) * (row[at] - centre) : row[at];
  return static_cast<float>(sum);
}

/// The greatest or least of the row. A NaN is passed over, unless the row starts with it.
template <bool kGreatest>
HWY_INLINE float extreme(const float* row, int64_t length) {
  const auto one_by_one = [&] {
    float best = row[0];
    for (int64_t at = 1; at < length; ++at)
      best = kGreatest ? std::max(best, row[at]) : std::min(best, row[at]);
    return best;
  };
  if (length < kLanes) return one_by_one();
  auto best = hn::LoadU(kFull, row + length - kLanes);
  auto has_nan = hn::IsNaN(best);
  for (int64_t at = 0; at + kLanes < length; at += kLanes) {
    const auto next = hn::LoadU(kFull, row + at);
    best = kGreatest ? hn::Max(best, next) : hn::Min(best, next);
    has_nan = hn::Or(has_nan, hn::IsNaN(next));
  }
  if (!hn::AllFalse(kFull, has_nan)) return one_by_one();
  return hn::GetLane(kGreatest ? hn::MaxOfLanes(kFull, best) : hn::MinOfLanes(kFull, best));
}

void softmax(float* result, Rows rows) {
  // Short rows go through the exponential together, so that it sees whole vectors.
  const int64_t length = rows.length;
  const int64_t group = std::max<int64_t>(2048 / length, 1) * length;
  for (int64_t first = 0; first < rows.count * length; first += group) {
    const int64_t end = std::min(first + group, rows.count * length);
    for (int64_t at = first; at < end; at += length)
      transform<Map::subtract>(result + at, rows.data + at, length, extreme<true>(rows.data + at, length));
    transform<Map::exponential>(result + first, result + first, end - first);
    for (int64_t at = first; at < end; at += length)
      transform<Map::multiply>(result + at, result + at, length, 1 / total(result + at, length));
  }
}

void log_softmax(float* result, Rows rows) {
  const int64_t length = rows.length;
  for (int64_t at = 0; at < rows.count * length; at += length) {
    const float greatest = extreme<true>(rows.data + at, length);
    transform<Map::subtract>(result + at, rows.data + at, length, greatest);
    transform<Map::exponential>(result + at, result + at, length);
    const float logarithm = std::log(total(result + at, length));
    transform<Map::subtract>(result + at, rows.data + at, length, greatest);
    transform<Map::subtract>(result + at, result + at, length, logarithm);
  }
}

template <class D>
HWY_INLINE void normalize_at(D d, int64_t at, float* result, const float* row, float mean, float factor,
                             const Normalization& how) {
  auto y = hn::Mul(hn::Sub(hn::LoadU(d, row + at), hn::Set(d, mean)), hn::Set(d, factor));
  if (how.scale) y = hn::Mul(y, hn::LoadU(d, how.scale + at));
  if (how.bias) y = hn::Add(y, hn::LoadU(d, how.bias + at));
  hn::StoreU(y, d, result + at);
}

void normalize(float* result, Rows rows, const Normalization& given) {
  const Normalization how = given;
  const int64_t length = rows.length;
  const float* row = rows.data;
  for (int64_t index = 0; index < rows.count; ++index, row += length, result += length) {
    const float mean = how.subtracts_mean ? total(row, length) / static_cast<float>(length) : 0;
    const float factor =
        1 / std::sqrt(total<true>(row, length, mean) / static_cast<float>(length) + how.epsilon);
    int64_t at = 0;
    for (; at + kLanes <= length; at += kLanes) normalize_at(kFull, at, result, row, mean, factor, how);
    for (; at < length; ++at) normalize_at(kSingle, at, result, row, mean, factor, how);
  }
}

template <bool kMean>
void sums(float* result, Rows rows) {
  for (int64_t index = 0; index < rows.count; ++index)
    result[index] =
        total(rows.data + index * rows.length, rows.length) / static_cast<float>(kMean ? rows.length : 1);
}

template <bool kGreatest>
void extremes(float* result, Rows rows) {
  for (int64_t index = 0; index < rows.count; ++index)
    result[index] = extreme<kGreatest>(rows.data + index * rows.length, rows.length);
}

/// Four vectors at a time hide the latency of the sums. Past the end, they overlap.
template <class D>
HWY_INLINE void correlate_by(D d, std::span<float> result, const float* source, std::span<const int64_t> taps,
                             const float* weights, float bias) {
  constexpr int64_t kStep = hn::MaxLanes(D());
  const int64_t last = std::ssize(result) - kStep;
  for (int64_t next = 0; next < std::ssize(result); next += 4 * kStep) {
    const int64_t a = std::min(next, last), b = std::min(next + kStep, last);
    const int64_t c = std::min(next + 2 * kStep, last), e = std::min(next + 3 * kStep, last);
    auto sum_a = hn::Set(d, bias), sum_b = sum_a, sum_c = sum_a, sum_e = sum_a;
    for (size_t tap = 0; tap < taps.size(); ++tap) {
      const auto weight = hn::Set(d, weights[tap]);
      const float* from = source + taps[tap];
      sum_a = hn::MulAdd(weight, hn::LoadU(d, from + a), sum_a);
      sum_b = hn::MulAdd(weight, hn::LoadU(d, from + b), sum_b);
      sum_c = hn::MulAdd(weight, hn::LoadU(d, from + c), sum_c);
      sum_e = hn::MulAdd(weight, hn::LoadU(d, from + e), sum_e);
    }
    hn::StoreU(sum_a, d, result.data() + a);
    hn::StoreU(sum_b, d, result.data() + b);
    hn::StoreU(sum_c, d, result.data() + c);
    hn::StoreU(sum_e, d, result.data() + e);
  }
}

void correlate(std::span<float> result, const float* source, std::span<const int64_t> taps,
               const float* weights, float bias) {
  if (std::ssize(result) < kLanes) return correlate_by(kSingle, result, source, taps, weights, bias);
  correlate_by(kFull, result, source, taps, weights, bias);
}

}  // namespace

RowKernels target_row_kernels() {
  return {softmax,    log_softmax,    normalize,       sums<false>,
          sums<true>, extremes<true>, extremes<false>, correlate};
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(target_row_kernels);

RowKernels row_kernels() { return HWY_DYNAMIC_DISPATCH(target_row_kernels)(); }

}  // namespace shapewright::exec
#endif

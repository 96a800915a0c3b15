#include "engine/runtime/cpu/simd/rows.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/runtime/cpu/simd/rows.cpp"
#include <hwy/foreach_target.h>

#include "engine/runtime/cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shapewright::exec::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = HUGE_VALF;

/// The place of a whole vector in a row, or of the part of one at its end.
template <bool kIsWhole>
struct Place {
  int64_t at;
  int64_t count;

  HWY_INLINE Floats load(const float* row, float fill = 0) const {
    return kIsWhole ? hn::LoadU(kFloats, row + at) : load_first(row + at, count, fill);
  }
  HWY_INLINE void store(Floats vector, float* row) const {
    kIsWhole ? hn::StoreU(vector, kFloats, row + at) : store_first(vector, row + at, count);
  }
  /// `vector` with zeros past the end of the row.
  HWY_INLINE Floats inside(Floats vector) const {
    return kIsWhole ? vector : hn::IfThenElseZero(hn::FirstN(kFloats, count), vector);
  }
};

template <class Visit>
HWY_INLINE void along(int64_t length, const Visit& visit) {
  int64_t at = 0;
  for (; at + kLanes <= length; at += kLanes) visit(Place<true>{at, kLanes});
  if (at < length) visit(Place<false>{at, length - at});
}

HWY_INLINE Floats all(float number) { return hn::Set(kFloats, number); }

/// The sum of the row, or of its squared distances from `centre`.
template <bool kSquares = false>
HWY_INLINE float total(const float* row, int64_t length, float centre = 0) {
  constexpr int64_t kBlock = 2048;  // blocks add up in double, so the error does not grow with the length
  if (!kSquares && length <= kLanes) return sum_of(load_first(row, length));
  double sum = 0;
  for (; length > 0; length -= kBlock, row += kBlock) {
    Floats even = all(0);
    Floats odd = even;
    along(std::min(length, kBlock), [&](auto place) HWY_ATTR {
      const Floats distance = hn::Sub(place.load(row, centre), all(centre));
      const Floats next = kSquares ? hn::MulAdd(distance, distance, even) : hn::Add(distance, even);
      even = odd;
      odd = next;
    });
    sum += sum_of(hn::Add(even, odd));
  }
  return static_cast<float>(sum);
}

/// `best` stays if either is a NaN.
template <bool kGreatest>
HWY_INLINE Floats better(Floats best, Floats next) {
  return hn::IfThenElse(kGreatest ? hn::Lt(best, next) : hn::Lt(next, best), next, best);
}

template <bool kGreatest>
HWY_INLINE float extreme(const float* row, int64_t length) {
  if (std::isnan(row[0])) return row[0];
  Floats even = all(row[0]);
  Floats odd = even;
  along(length, [&](auto place) HWY_ATTR {
    const Floats next = better<kGreatest>(even, place.load(row, row[0]));
    even = odd;
    odd = next;
  });
  const Floats best = better<kGreatest>(even, odd);
  return hn::GetLane(kGreatest ? hn::MaxOfLanes(kFloats, best) : hn::MinOfLanes(kFloats, best));
}

/// The sum of the exponentials of the row less `greatest`, which also go to `result` unless that is null.
HWY_INLINE Floats exponentiate(float* result, const float* row, int64_t length, Floats greatest) {
  constexpr int64_t kBlock = 4096;  // so that the error grows slowly with the length
  Floats sums = all(0);
  for (int64_t first = 0; first < length; first += kBlock) {
    Floats part = all(0);
    along(std::min(length - first, kBlock), [&](auto place) HWY_ATTR {
      const Floats power = decay(kFloats, hn::Sub(place.load(row + first), greatest));
      if (result) place.store(power, result + first);
      part = hn::Add(part, place.inside(power));
    });
    sums = hn::Add(sums, part);
  }
  return sums;
}

/// The softmax of the scores that `score` gives for each place, and of `sink`. Returns the greatest. The last
/// vector stays in a register, since a load would wait for the store of a part.
template <class Score>
HWY_INLINE float softmax_of(float* result, int64_t length, float sink, const Score& score) {
  const int64_t whole = (length - 1) / kLanes * kLanes;
  const Place<false> end{whole, length - whole};
  Floats last = hn::IfThenElse(hn::FirstN(kFloats, end.count), score(end), all(-kInfinity));
  Floats best = hn::Max(last, all(sink));
  for (Place<true> place{0, kLanes}; place.at < whole; place.at += kLanes) {
    const Floats next = score(place);
    place.store(next, result);
    best = hn::Max(best, next);
  }
  best = hn::MaxOfLanes(kFloats, best);
  last = decay(kFloats, hn::Sub(last, best));
  Floats sum = hn::SumOfLanes(kFloats, hn::Add(last, exponentiate(result, result, whole, best)));
  if (sink != -kInfinity) sum = hn::Add(sum, decay(kFloats, hn::Sub(all(sink), best)));
  const Floats factor = hn::Div(all(1), sum);
  for (Place<true> place{0, kLanes}; place.at < whole; place.at += kLanes)
    place.store(hn::Mul(place.load(result), factor), result);
  end.store(hn::Mul(last, factor), result);
  return hn::GetLane(best);
}

void softmax(float* result, Rows rows) {
  for (int64_t at = 0; at < rows.count * rows.length; at += rows.length)
    softmax_of(result + at, rows.length, -kInfinity,
               [&](auto place) HWY_ATTR { return place.load(rows.data + at); });
}

void log_softmax(float* result, Rows rows) {
  const int64_t length = rows.length;
  for (int64_t at = 0; at < rows.count * length; at += length) {
    const float greatest = extreme<true>(rows.data + at, length);
    const float logarithm = std::log(sum_of(exponentiate(nullptr, rows.data + at, length, all(greatest))));
    along(length, [&](auto place) HWY_ATTR {
      place.store(hn::Sub(hn::Sub(place.load(rows.data + at), all(greatest)), all(logarithm)), result + at);
    });
  }
}

float weigh(std::span<float> scores, float scale, const float* bias, float sink) {
  if (scores.empty()) return -kInfinity;
  return softmax_of(scores.data(), std::ssize(scores), sink, [&](auto place) HWY_ATTR {
    return hn::MulAdd(place.load(scores.data()), all(scale), bias ? place.load(bias) : all(0));
  });
}

void normalize(float* result, Rows rows, const Normalization& given) {
  const Normalization how = given;
  const int64_t length = rows.length;
  const float* row = rows.data;
  for (int64_t index = 0; index < rows.count; ++index, row += length, result += length) {
    const float mean = how.subtracts_mean ? total(row, length) / static_cast<float>(length) : 0;
    const float variance = total<true>(row, length, mean) / static_cast<float>(length);
    const Floats factor = hn::Div(all(1), hn::Sqrt(all(variance + how.epsilon)));
    along(length, [&](auto place) HWY_ATTR {
      Floats y = hn::Mul(hn::Sub(place.load(row), all(mean)), factor);
      if (how.scale) y = hn::Mul(y, place.load(how.scale));
      if (how.bias) y = hn::Add(y, place.load(how.bias));
      place.store(y, result);
    });
  }
}

void fold_rows(float* result, Rows rows, Fold fold) {
  const auto divisor = static_cast<float>(fold == Fold::mean ? rows.length : 1);
  const float* row = rows.data;
  for (int64_t index = 0; index < rows.count; ++index, row += rows.length) {
    result[index] = fold == Fold::maximum   ? extreme<true>(row, rows.length)
                    : fold == Fold::minimum ? extreme<false>(row, rows.length)
                                            : total(row, rows.length) / divisor;
  }
}

/// Folds the rows into `result`, a few at a time so that they stay in the cache.
template <Fold kFold>
void fold_into(std::span<float> result, Rows rows) {
  constexpr int64_t kBlock = 32;
  for (int64_t first = 0; first < rows.count; first += kBlock) {
    const float* block = rows.data + first * rows.length;
    const float* end = block + std::min(kBlock, rows.count - first) * rows.length;
    along(std::ssize(result), [&](auto place) HWY_ATTR {
      const Floats before = place.load(result.data());
      Floats made = kFold == Fold::sum ? all(0) : before;
      for (const float* row = block; row < end; row += rows.length)
        made = kFold == Fold::sum ? hn::Add(made, place.load(row))
                                  : better<kFold == Fold::maximum>(made, place.load(row));
      place.store(kFold == Fold::sum ? hn::Add(before, made) : made, result.data());
    });
  }
}

void fold_columns(std::span<float> result, Rows rows, Fold fold) {
  if (fold >= Fold::maximum) {
    std::copy_n(rows.data, result.size(), result.data());
    return fold == Fold::maximum ? fold_into<Fold::maximum>(result, rows)
                                 : fold_into<Fold::minimum>(result, rows);
  }
  // Long stretches add up in double, so that the error does not grow with their number.
  constexpr int64_t kStretch = 2048;
  constexpr int64_t kColumns = 512;
  for (int64_t column = 0; column < std::ssize(result); column += kColumns) {
    const std::span part = result.subspan(column, std::min(kColumns, std::ssize(result) - column));
    std::array<double, kColumns> sums;
    std::fill_n(sums.data(), part.size(), 0);
    for (int64_t first = 0; first < rows.count; first += kStretch) {
      std::ranges::fill(part, 0);
      fold_into<Fold::sum>(part, {rows.data + first * rows.length + column,
                                  std::min(kStretch, rows.count - first), rows.length});
      for (size_t at = 0; at < part.size(); ++at) sums[at] += part[at];
    }
    const double factor = fold == Fold::mean ? 1 / static_cast<double>(rows.count) : 1;
    for (size_t at = 0; at < part.size(); ++at) part[at] = static_cast<float>(sums[at] * factor);
  }
}

std::array<float, 2> range(std::span<const float> numbers) {
  Floats low = all(0);
  Floats high = low;
  Floats other_low = low;
  Floats other_high = low;
  along(std::ssize(numbers), [&](auto place) HWY_ATTR {
    const Floats next = place.load(numbers.data());
    const Floats lower = hn::Min(next, low);
    const Floats higher = hn::Max(next, high);
    low = other_low;
    high = other_high;
    other_low = lower;
    other_high = higher;
  });
  return {hn::GetLane(hn::MinOfLanes(kFloats, hn::Min(low, other_low))),
          hn::GetLane(hn::MaxOfLanes(kFloats, hn::Max(high, other_high)))};
}

void correlate(std::span<float> result, const float* source, std::span<const int64_t> taps,
               const float* weights) {
  along(std::ssize(result), [&](auto place) HWY_ATTR {
    Floats sum = hn::Mul(all(weights[0]), place.load(source + taps[0]));
    for (size_t tap = 1; tap < taps.size(); ++tap)
      sum = hn::MulAdd(all(weights[tap]), place.load(source + taps[tap]), sum);
    place.store(sum, result.data());
  });
}

void advance_cell(std::span<float> hidden, float* cell, const float* gates) {
  const int64_t width = std::ssize(hidden);
  along(width, [&](auto place) HWY_ATTR {
    const Floats added = hn::Mul(sigmoid(kFloats, place.load(gates)),
                                 hyperbolic_tangent(kFloats, place.load(gates + 3 * width)));
    const Floats state = hn::MulAdd(sigmoid(kFloats, place.load(gates + 2 * width)), place.load(cell), added);
    place.store(state, cell);
    place.store(hn::Mul(sigmoid(kFloats, place.load(gates + width)), hyperbolic_tangent(kFloats, state)),
                hidden.data());
  });
}

void correct(int32_t* sums, int64_t rows, int64_t columns, const IntegerCorrection& given) {
  const IntegerCorrection terms = given;
  const hn::RebindToSigned<FloatTag> d;
  along(columns, [&](auto place) HWY_ATTR {
    const auto load = [&](const int32_t* row) HWY_ATTR {
      return row ? hn::BitCast(d, place.load(reinterpret_cast<const float*>(row))) : hn::Zero(d);
    };
    const auto fixed = hn::Sub(load(terms.bias), hn::Mul(hn::Set(d, terms.zero), load(terms.column_sums)));
    const auto zeros = load(terms.column_zeros);
    for (int64_t row = 0; row < rows; ++row) {
      auto sum = hn::Add(load(sums + row * columns), fixed);
      if (terms.row_sums) sum = hn::Sub(sum, hn::Mul(zeros, hn::Set(d, terms.row_sums[row])));
      place.store(hn::BitCast(kFloats, sum), reinterpret_cast<float*>(sums + row * columns));
    }
  });
}

}  // namespace

RowKernels target_row_kernels() {
  return {softmax,      log_softmax, normalize, weigh,        fold_rows,
          fold_columns, range,       correlate, advance_cell, correct};
}

}  // namespace shapewright::exec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shapewright::exec {

HWY_EXPORT(target_row_kernels);

RowKernels row_kernels() { return HWY_DYNAMIC_DISPATCH(target_row_kernels)(); }

}  // namespace shapewright::exec
#endif

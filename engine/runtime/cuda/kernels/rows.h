// Kernels in which a block of threads works on one dense row at a time. Operand 0 is the result, and operand
// 1 the rows.
#pragma once

#include "engine/runtime/cuda/kernels/map.h"
#include "engine/runtime/cuda/kernels/ranking.h"

namespace shapewright::exec::gpu {

struct RowKernel {
  static constexpr int kTeam = 128;

  /// Combines `element(index)` over [begin, end), starting from `identity`.
  template <class Team, class T, class Element, class Combine>
  SHAPEWRIGHT_PORTABLE static T fold(const Team& team, int64_t begin, int64_t end, T identity,
                                     const Element& element, const Combine& combine) {
    const auto part = [&](int lane) {
      T total = identity;
      for (int64_t index = begin + lane; index < end; index += kTeam) total = combine(total, element(index));
      return total;
    };
    return team.fold(part, combine);
  }

  template <class T, class Team, class Element>
  SHAPEWRIGHT_PORTABLE T sum(const Team& team, int64_t row, const Element& element) const {
    return fold(team, row * length, (row + 1) * length, T{0}, element, [](T a, T b) { return a + b; });
  }

  template <class Team, class Element>
  SHAPEWRIGHT_PORTABLE void fill(const Memory& memory, const Team& team, int64_t row,
                                 const Element& element) const {
    team.each([&](int lane) {
      for (int64_t index = row * length + lane; index < (row + 1) * length; index += kTeam)
        store(memory.at[0], index, type, element(index));
    });
  }

  int64_t items;
  int64_t length;
  ElementType type;
};

template <class T>
struct Softmax : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    const auto x = [&](int64_t index) { return load<T>(memory.at[1], index, type); };
    const T peak = fold(team, row * length, (row + 1) * length, static_cast<T>(-INFINITY), x,
                        [](T a, T b) { return combine(Function::maximum, a, b); });
    const T total = sum<T>(team, row, [&](int64_t index) { return std::exp(x(index) - peak); });
    const T shift = std::log(total);
    fill(memory, team, row, [&](int64_t index) {
      return takes_logarithm ? x(index) - peak - shift : std::exp(x(index) - peak) / total;
    });
  }

  bool takes_logarithm;
};

/// Operand 2 is a scale for each element of a row, and operand 3, if there is one, a bias.
template <class T>
struct Normalize : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    const auto x = [&](int64_t index) { return load<T>(memory.at[1], index, type); };
    const T mean = subtracts_mean ? sum<T>(team, row, x) / static_cast<T>(length) : 0;
    const T squares = sum<T>(team, row, [&](int64_t index) { return (x(index) - mean) * (x(index) - mean); });
    const T factor = 1 / std::sqrt(squares / static_cast<T>(length) + epsilon);
    fill(memory, team, row, [&](int64_t index) {
      const int64_t column = index - row * length;
      const T bias = memory.at[3] ? load<T>(memory.at[3], column, type) : 0;
      return (x(index) - mean) * factor * load<T>(memory.at[2], column, type) + bias;
    });
  }

  float epsilon;
  bool subtracts_mean;
};

/// What a reduction does to each element first, and to the total at the end.
enum class Before : uint8_t { nothing, absolute, square };
enum class After : uint8_t { nothing, divide, square_root };

/// A long row is cut into `parts`, each an item with a result of its own, for a second launch to reduce.
template <class T>
struct Reduce : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const int64_t start = item / parts * length;
    const auto x = [&](int64_t index) {
      const T value = load<T>(memory.at[1], index, type);
      if constexpr (std::is_floating_point_v<T>) {
        // A maximum or minimum passes over a NaN, unless the row starts with it.
        const bool picks = function == Function::maximum || function == Function::minimum;
        if (picks && std::isnan(value)) return load<T>(memory.at[1], start, type);
      }
      if (before == Before::square) return combine(Function::multiply, value, value);
      return before == Before::absolute && value < 0 ? negated(value) : value;
    };
    const int64_t begin = start + item % parts * length / parts;
    const int64_t end = start + (item % parts + 1) * length / parts;
    const T identity = function == Function::add ? 0 : function == Function::multiply ? 1 : x(begin);
    T total = fold(team, begin, end, identity, x,
                   [function = function](T a, T b) { return combine(function, a, b); });
    if (after == After::divide) total /= static_cast<T>(divisor);
    if constexpr (std::is_floating_point_v<T>) total = after == After::square_root ? std::sqrt(total) : total;
    team.each([&](int lane) {
      if (lane == 0) store(memory.at[0], item, result_type, total);
    });
  }

  ElementType result_type;
  int64_t parts;
  Function function;
  Before before;
  After after;
  int64_t divisor;
};

/// `ArgMax` and `ArgMin`. As on the CPU, a NaN wins only if it comes first.
struct FindBest : RowKernel {
  struct Candidate {
    uint64_t key;
    int64_t index;
  };

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    const int64_t start = row * length;
    const auto candidate = [&](int64_t index) {
      const uint64_t key = order.key(memory.at[1], index);
      const bool is_unordered = order.is_real && (key ^ order.flip) == order.mask;
      return Candidate{!is_unordered ? key : index == start ? 0 : order.mask, index - start};
    };
    const auto better = [prefers_last = prefers_last](Candidate a, Candidate b) {
      return (a.key != b.key ? a.key < b.key : (a.index < b.index) != prefers_last) ? a : b;
    };
    const Candidate best = fold(team, start, start + length, candidate(start), candidate, better);
    team.each([&](int lane) {
      if (lane == 0) memory.as<int64_t>(0)[row] = best.index;
    });
  }

  Order order;
  bool prefers_last;
};

}  // namespace shapewright::exec::gpu

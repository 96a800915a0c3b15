// Kernels in which a block of threads works on one dense row at a time. Operand 0 is the result, and operand
// 1 the rows. A few long rows would leave most of the device idle, so some kernels cut each into parts.
#pragma once

#include "engine/runtime/cuda/kernels/functions.h"
#include "engine/runtime/cuda/kernels/order.h"

namespace shapewright::exec::gpu {

struct RowKernel {
  static constexpr int kTeam = 128;

  /// What one block works on, in elements of all the rows.
  struct Part {
    int64_t row;
    int64_t number;
    int64_t begin;
    int64_t end;
  };

  SHAPEWRIGHT_PORTABLE Part part_of(int64_t item) const {
    const auto [row, number] = divide(item, parts);
    const int64_t start = row * length;
    if (parts == 1) return {row, 0, start, start + length};
    return {row, number, start + number * length / parts, start + (number + 1) * length / parts};
  }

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
  SHAPEWRIGHT_PORTABLE static T sum(const Team& team, int64_t begin, int64_t end, const Element& element) {
    return fold(team, begin, end, T{0}, element, [](T a, T b) { return a + b; });
  }

  template <class T, class Team, class Element>
  SHAPEWRIGHT_PORTABLE static T peak(const Team& team, int64_t begin, int64_t end, const Element& element) {
    return fold(team, begin, end, static_cast<T>(-INFINITY), element,
                [](T a, T b) { return combine(Function::maximum, a, b); });
  }

  template <class Team, class Element>
  SHAPEWRIGHT_PORTABLE void fill(const Memory& memory, const Team& team, const Part& part,
                                 const Element& element) const {
    team.each([&](int lane) {
      for (int64_t index = part.begin + lane; index < part.end; index += kTeam)
        store(memory.at[0], index, type, element(index));
    });
  }

  int64_t items;  // the parts of all rows
  int64_t length;
  ElementType type;
  int64_t parts = 1;
};

/// With parts, a first launch leaves the peak and the total of each in operand 2.
template <class T>
struct Softmax : RowKernel {
  struct Measure {
    T peak;
    T total;  // of `exp(x - peak)`
  };

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const Part part = part_of(item);
    const auto x = [&](int64_t index) { return load<T>(memory.at[1], index, type); };
    const bool joins = parts > 1 && !only_measures;
    const auto term = [&](int64_t index) {
      return joins ? memory.element<Measure>(2, index) : Measure{x(index), 1};
    };
    const int64_t begin = joins ? part.row * parts : part.begin;
    const int64_t end = joins ? begin + parts : part.end;
    Measure all{peak<T>(team, begin, end, [&](int64_t index) { return term(index).peak; }), 0};
    all.total = sum<T>(team, begin, end, [&](int64_t index) {
      const Measure own = term(index);
      return own.peak == -INFINITY ? 0
                                   : own.total * std::exp(own.peak - all.peak);  // a part may be all masked
    });
    if (only_measures) {
      return team.each([&](int lane) {
        if (lane == 0) memory.element<Measure>(2, item) = all;
      });
    }
    const T shift = std::log(all.total);
    fill(memory, team, part, [&](int64_t index) {
      return takes_logarithm ? x(index) - all.peak - shift : std::exp(x(index) - all.peak) / all.total;
    });
  }

  bool takes_logarithm;
  bool only_measures;
};

/// Operand 2 is a scale for each element of a row, and operand 3 a bias. Either may be left out.
template <class T>
struct Normalize : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t row, const Team& team) const {
    const auto x = [&](int64_t index) { return load<T>(memory.at[1], index, type); };
    const Part part = part_of(row);
    const T mean = subtracts_mean ? sum<T>(team, part.begin, part.end, x) / static_cast<T>(length) : 0;
    const T squares = sum<T>(team, part.begin, part.end,
                             [&](int64_t index) { return (x(index) - mean) * (x(index) - mean); });
    const T factor = 1 / std::sqrt(squares / static_cast<T>(length) + epsilon);
    fill(memory, team, part, [&](int64_t index) {
      const int64_t column = index - part.begin;
      const T scale = memory.at[2] ? load<T>(memory.at[2], column, type) : 1;
      const T bias = memory.at[3] ? load<T>(memory.at[3], column, type) : 0;
      return (x(index) - mean) * factor * scale + bias;
    });
  }

  float epsilon;
  bool subtracts_mean;
};

/// What a reduction does to each element first, and to the total at the end.
enum class Before : uint8_t { nothing, absolute, square };
enum class After : uint8_t { nothing, divide, square_root };

/// Each part has a result of its own, for a second launch to reduce.
template <class T>
struct Reduce : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const Part part = part_of(item);
    const int64_t start = part.row * length;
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
    const T identity = function == Function::add ? 0 : function == Function::multiply ? 1 : x(part.begin);
    T total = fold(team, part.begin, part.end, identity, x,
                   [function = function](T a, T b) { return combine(function, a, b); });
    if (after == After::divide) total /= static_cast<T>(divisor);
    if constexpr (std::is_floating_point_v<T>) total = after == After::square_root ? std::sqrt(total) : total;
    team.each([&](int lane) {
      if (lane == 0) store(memory.at[0], item, result_type, total);
    });
  }

  ElementType result_type;
  Function function;
  Before before;
  After after;
  int64_t divisor;
};

/// The index of each row's best element, and in operand 3, if there is one, that element. With parts, a first
/// launch leaves the best of each in operand 2.
struct FindBest : RowKernel {
  struct Candidate {
    uint64_t key;
    int64_t index;
  };

  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    const Part part = joins == 0 ? part_of(item) : Part{item, 0, item * joins, (item + 1) * joins};
    const int64_t start = part.row * length;
    const auto candidate = [&](int64_t index) {
      if (joins != 0) return memory.element<Candidate>(2, index);
      const uint64_t key = order.key(memory.at[1], index);
      const bool is_unordered = !ranks_nan && order.is_real && (key ^ order.flip) == order.mask;
      return Candidate{!is_unordered ? key : index == start ? 0 : order.mask, index - start};
    };
    const auto better = [prefers_last = prefers_last](Candidate a, Candidate b) {
      return (a.key != b.key ? a.key < b.key : (a.index < b.index) != prefers_last) ? a : b;
    };
    const Candidate worst{UINT64_MAX, prefers_last ? -1 : INT64_MAX};
    const Candidate best = fold(team, part.begin, part.end, worst, candidate, better);
    team.each([&](int lane) {
      if (lane == 0 && parts > 1) memory.element<Candidate>(2, item) = best;
      if (lane != 0 || parts > 1) return;
      memory.element<int64_t>(0, item) = best.index;
      if (memory.at[3])
        move_unit(memory.at[3] + item * width, memory.at[1] + (start + best.index) * width, width);
    });
  }

  Order order;
  int width;
  bool prefers_last;
  /// As `TopK` does. For `ArgMax` and `ArgMin`, a NaN wins only if it comes first.
  bool ranks_nan;
  int64_t joins = 0;  // so many parts of each row
};

/// A running sum. Each thread walks one line of a dense tensor, so it rounds as the CPU does.
template <class T>
struct Accumulate {
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t line) const {
    const auto [outer, across] = divide(line, inner);
    const int64_t start = outer * length * inner + across;
    T total = 0;
    for (int64_t step = 0; step < length; ++step) {
      const int64_t index = start + (is_reversed ? length - 1 - step : step) * inner;
      const T next = combine(Function::add, total, load<T>(memory.at[1], index, type));
      store(memory.at[0], index, type, is_exclusive ? total : next);
      total = next;
    }
  }

  int64_t items;
  int64_t length;
  int64_t inner;
  ElementType type;
  bool is_exclusive;
  bool is_reversed;
};

/// A running sum along long rows. With parts, operand 2 has the total of each, as a T.
template <class T>
struct AccumulateRows : RowKernel {
  template <class Team>
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item, const Team& team) const {
    using Sum = Wrapping<T>;
    const Part part = part_of(item);
    const int64_t first = is_reversed ? item + 1 : item - part.number;
    const int64_t last = is_reversed ? item - part.number + parts : item;
    Sum carried = sum<Sum>(team, first, last, [&](int64_t other) { return memory.element<Sum>(2, other); });
    for (int64_t done = 0, count = part.end - part.begin; done < count; done += kTeam) {
      const auto index = [&](int lane) {
        return is_reversed ? part.end - 1 - done - lane : part.begin + done + lane;
      };
      const auto x = [&](int lane) {
        return done + lane < count ? static_cast<Sum>(load<T>(memory.at[1], index(lane), type)) : 0;
      };
      const Sum added = team.scan(x, [&](int lane, Sum before, Sum own) {
        if (done + lane < count)
          store(memory.at[0], index(lane), type, static_cast<T>(carried + before + (is_exclusive ? 0 : own)));
      });
      carried += added;
    }
  }

  bool is_exclusive;
  bool is_reversed;
};

}  // namespace shapewright::exec::gpu

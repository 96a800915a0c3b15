// Seeded random formulas that carry their own oracle: the values that plain integer arithmetic gives.
#pragma once

#include <array>
#include <cmath>
#include <random>

#include "solver/expr/evaluate.h"
#include "solver/expr/pool.h"

namespace shapewright {

class RandomFormulas {
 public:
  struct Formula {
    Expr expr;
    std::vector<int64_t> values;  // at each of `points`
  };

  /// The symbols have few values, so `points` is all that there is.
  explicit RandomFormulas(uint32_t seed) : random_(seed) {
    const std::array<std::pair<const char*, Interval>, 3> declared{
        {{"n", {0, 17}}, {"m", {0, 5}}, {"k", {-3, 3}}}};
    points.emplace_back();
    for (const auto& [name, range] : declared) {
      symbols.push_back(pool.new_symbol(name, range));
      std::vector<Assignment> longer;
      for (Assignment point : points) {
        for (int64_t value = range.low; value <= range.high; ++value) {
          point.set(*symbols.back().atom(), value);
          longer.push_back(point);
        }
      }
      points = std::move(longer);
    }
  }

  Formula number(int depth) {
    if (depth == 0)
      return below(3) == 0 ? constant(below(13) - 4)
                           : symbol(below(2) == 0 ? 0 : static_cast<size_t>(below(3)));
    const Formula a = number(depth - 1);
    const Formula b = number(static_cast<int>(below(depth)));
    const Formula d = divisor();
    const auto floored = [](int64_t x, int64_t y) {
      return static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
    };
    switch (below(12)) {
      case 0: return zip(a.expr * b.expr, a, b, [](int64_t x, int64_t y) { return x * y; });
      case 1: return zip(a.expr - b.expr, a, b, [](int64_t x, int64_t y) { return x - y; });
      case 2:
      case 3: return zip(floor_div(a.expr, d.expr), a, d, floored);
      case 4:
        return zip(floor_mod(a.expr, d.expr), a, d,
                   [&](int64_t x, int64_t y) { return x - y * floored(x, y); });
      case 5: return zip(trunc_div(a.expr, d.expr), a, d, [](int64_t x, int64_t y) { return x / y; });
      case 6: return zip(trunc_mod(a.expr, d.expr), a, d, [](int64_t x, int64_t y) { return x % y; });
      case 7: return zip(min(a.expr, b.expr), a, b, [](int64_t x, int64_t y) { return std::min(x, y); });
      case 8: return zip(max(a.expr, b.expr), a, b, [](int64_t x, int64_t y) { return std::max(x, y); });
      case 9: return choice(condition(depth - 1), a, b);
      default: return zip(a.expr + b.expr, a, b, [](int64_t x, int64_t y) { return x + y; });
    }
  }

  Formula condition(int depth) {
    const int64_t kind = below(depth == 0 ? 4 : 6);
    const Formula a = kind < 4 ? number(depth) : condition(depth - 1);
    const Formula b = kind < 4 ? number(static_cast<int>(below(depth + 1))) : condition(depth - 1);
    switch (kind) {
      case 0: return zip(eq(a.expr, b.expr), a, b, std::equal_to{});
      case 1: return zip(ne(a.expr, b.expr), a, b, std::not_equal_to{});
      case 2: return zip(le(a.expr, b.expr), a, b, std::less_equal{});
      case 3: return zip(gt(a.expr, b.expr), a, b, std::greater{});
      case 4: return zip(a.expr && b.expr, a, b, std::logical_and{});
      default: return zip(a.expr || !b.expr, a, b, [](int64_t x, int64_t y) { return x != 0 || y == 0; });
    }
  }

  std::vector<int64_t> values_of(Expr e) const {
    std::vector<int64_t> values;
    values.reserve(points.size());
    for (const Assignment& point : points) values.push_back(evaluate(e, point).value());
    return values;
  }

  ExprPool pool;
  std::vector<Expr> symbols;
  std::vector<Assignment> points;

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(limit)); }
  Formula constant(int64_t value) const { return {value, std::vector(points.size(), value)}; }
  Formula symbol(size_t index) const { return {symbols[index], values_of(symbols[index])}; }

  Formula divisor() {
    const int64_t sign = below(5) == 0 ? -1 : 1;
    if (below(5) != 0) return constant(sign * (1 + below(6)));
    return zip(sign * (symbols[1] + 1), symbol(1), constant(sign),
               [](int64_t x, int64_t y) { return y * (x + 1); });
  }

  static Formula choice(const Formula& test, Formula a, const Formula& b) {
    for (size_t at = 0; at < a.values.size(); ++at)
      a.values[at] = test.values[at] != 0 ? a.values[at] : b.values[at];
    return {select(test.expr, a.expr, b.expr), std::move(a.values)};
  }

  template <class Operator>
  static Formula zip(Expr expr, const Formula& a, const Formula& b, const Operator& apply) {
    Formula result{expr, a.values};
    for (size_t at = 0; at < a.values.size(); ++at) result.values[at] = apply(a.values[at], b.values[at]);
    return result;
  }

  std::mt19937 random_;
};

}  // namespace shapewright

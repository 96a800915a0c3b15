#include "solver/prover/elimination.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "solver/expr/interval.h"

namespace shapewright {
namespace {

/// Rows are dense, with the constant last. A row that has been eliminated stays, for choosing values.
class Tableau {
 public:
  Tableau(size_t variables, size_t most_rows)
      : variables_(variables), most_rows_(most_rows), scratch_(variables + 1), sides_(variables) {}

  Elimination solve(std::span<const Inequality> system) {
    cells_.reserve(system.size() * 3 * scratch_.size());
    hashes_.reserve(system.size() * 3);
    active_.reserve(system.size() * 2);
    retired_.reserve(system.size() * 3);
    stages_.reserve(variables_);
    for (const Inequality& inequality : system) {
      std::ranges::fill(scratch_, 0);
      for (const auto [variable, coefficient] : inequality.entries) scratch_[variable] = coefficient;
      scratch_.back() = inequality.constant;
      if (!add_scratch()) return {Elimination::infeasible};
    }
    while (!active_.empty()) {
      if (!remove(cheapest_variable())) return {Elimination::infeasible};
      if (hashes_.size() > most_rows_) return {Elimination::too_large};
    }
    return choose_values();
  }

 private:
  struct Stage {
    uint32_t variable;
    size_t first;  // of its rows in `retired_`
  };

  struct Side {
    int64_t rows = 0;
    int64_t steep = 0;  // those in which the coefficient is not 1 or -1
  };

  int64_t* row(size_t index) { return &cells_[index * scratch_.size()]; }

  /// Tightens the row to the integers and keeps it if it is new. False if it cannot hold.
  bool add_scratch() {
    int64_t divisor = 0;
    for (size_t column = 0; column < variables_ && divisor != 1; ++column) {
      if (scratch_[column] != 0) divisor = std::gcd(divisor, scratch_[column]);
    }
    if (divisor == 0) return scratch_.back() >= 0;
    if (divisor > 1) {
      for (int64_t& cell : scratch_) cell = floor_quotient(cell, divisor);
    }
    uint64_t hash = 0;
    for (size_t column = 0; column < variables_; ++column)
      hash = hash * 1000003 + static_cast<uint64_t>(scratch_[column]);
    for (const size_t index : active_) {
      if (hashes_[index] != hash || !std::equal(scratch_.begin(), scratch_.end() - 1, row(index))) continue;
      row(index)[variables_] = std::min(row(index)[variables_], scratch_.back());
      return true;
    }
    active_.push_back(hashes_.size());
    hashes_.push_back(hash);
    count(scratch_.data(), 1);
    cells_.insert(cells_.end(), scratch_.begin(), scratch_.end());
    return true;
  }

  /// Prefers a variable whose elimination is exact over the integers, and then one that makes few rows.
  uint32_t cheapest_variable() {
    std::pair<int64_t, uint32_t> best{kInt64Max, 0};
    for (auto variable = static_cast<uint32_t>(variables_); variable-- > 0;) {
      const auto [lower, upper] = sides_[variable];
      const int64_t cost = lower.rows * upper.rows - lower.rows - upper.rows +
                           (lower.steep == 0 || upper.steep == 0 ? 0 : 100);
      if (lower.rows + upper.rows > 0 && cost < best.first) best = {cost, variable};
    }
    return best.second;
  }

  /// `change` is 1 for a row that becomes active, and -1 for one that retires.
  void count(const int64_t* cells, int64_t change) {
    for (size_t column = 0; column < variables_; ++column) {
      if (cells[column] == 0) continue;
      Side& side = sides_[column][cells[column] > 0 ? 0 : 1];
      side.rows += change;
      if (std::abs(cells[column]) != 1) side.steep += change;
    }
  }

  bool remove(uint32_t variable) {
    const size_t first = retired_.size();
    stages_.push_back({variable, first});
    std::erase_if(active_, [&](size_t index) {
      if (row(index)[variable] != 0) retired_.push_back(index);
      return row(index)[variable] != 0;
    });
    for (const size_t index : std::span(retired_).subspan(first)) count(row(index), -1);
    for (const size_t lower : std::span(retired_).subspan(first)) {
      if (row(lower)[variable] < 0) continue;
      for (const size_t upper : std::span(retired_).subspan(first)) {
        if (row(upper)[variable] > 0 || hashes_.size() > most_rows_) continue;
        if (combine(row(lower), row(upper), variable) && !add_scratch()) return false;
      }
    }
    return true;
  }

  /// False on overflow. Leaving a consequence out can hide a contradiction but never makes one.
  bool combine(const int64_t* lower, const int64_t* upper, uint32_t variable) {
    for (size_t column = 0; column <= variables_; ++column) {
      const Wide cell = Wide{lower[column]} * -upper[variable] + Wide{upper[column]} * lower[variable];
      if (cell <= kInt64Min || cell >= kInt64Max) return false;
      scratch_[column] = static_cast<int64_t>(cell);
    }
    return true;
  }

  Elimination choose_values() {
    constexpr Wide kLargest = Wide{1} << 100;
    std::vector<int64_t> values(variables_);
    for (; !stages_.empty(); retired_.resize(stages_.back().first), stages_.pop_back()) {
      const uint32_t variable = stages_.back().variable;
      Wide low = kInt64Min;
      Wide high = kInt64Max;
      for (const size_t index : std::span(retired_).subspan(stages_.back().first)) {
        const int64_t* cells = row(index);
        Wide rest = cells[variables_];
        for (size_t column = 0; column < variables_; ++column) {
          rest += Wide{cells[column]} * values[column];
          if (rest > kLargest || rest < -kLargest) return {Elimination::too_large};
        }
        const Wide bound = floor_quotient<Wide>(rest, std::abs(cells[variable]));
        if (cells[variable] > 0) low = std::max(low, -bound);
        if (cells[variable] < 0) high = std::min(high, bound);
      }
      if (low >= kInt64Max || high <= kInt64Min) return {Elimination::too_large};
      values[variable] = static_cast<int64_t>(low > high ? high : std::clamp<Wide>(0, low, high));
      if (low > high) return {Elimination::gap, std::move(values), variable};
    }
    return {Elimination::point, std::move(values)};
  }

  size_t variables_;
  size_t most_rows_;
  std::vector<int64_t> scratch_;
  std::vector<std::array<Side, 2>> sides_;  // by variable: its lower bounds, and its upper ones
  std::vector<int64_t> cells_;
  std::vector<uint64_t> hashes_;
  std::vector<size_t> active_;
  std::vector<size_t> retired_;
  std::vector<Stage> stages_;
};

}  // namespace

Elimination eliminate(std::span<const Inequality> system, size_t variables, size_t most_rows) {
  return Tableau(variables, most_rows).solve(system);
}

}  // namespace shapewright

#include "solver/prover/elimination.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory_resource>
#include <numeric>

#include "solver/expr/interval.h"

namespace shapewright {
namespace {

/// A bit for each variable.
using Columns = uint64_t;

size_t first_of(Columns columns) { return static_cast<size_t>(std::countr_zero(columns)); }

/// A row that has been eliminated stays, for choosing values.
class Tableau {
 public:
  Tableau(size_t variables, size_t most_rows, std::pmr::memory_resource* memory)
      : variables_(variables),
        most_rows_(most_rows),
        memory_(memory),
        sides_(variables, memory),
        active_(memory),
        retired_(memory),
        stages_(memory) {}

  Elimination solve(std::span<const Inequality> system) {
    active_.reserve(system.size() * 2);
    retired_.reserve(system.size() * 3);
    stages_.reserve(variables_);
    for (const Inequality& inequality : system) {
      Row row{free_cells(), inequality.constant};
      for (const auto [variable, coefficient] : inequality.entries) row.set(variable, coefficient);
      if (!add(row)) return {Elimination::infeasible};
    }
    while (!active_.empty()) {
      if (!remove(cheapest_variable())) return {Elimination::infeasible};
      if (rows_ > most_rows_) return {Elimination::too_large};
    }
    return choose_values();
  }

 private:
  /// Most rows have two or three variables, so only the cells of their `columns` are ever touched.
  struct Row {
    int64_t* cells;
    int64_t constant;
    Columns columns = 0;
    uint64_t hash = 0;  // of the cells

    bool has(size_t column) const { return (columns >> column & 1) != 0; }
    int64_t operator[](size_t column) const { return has(column) ? cells[column] : 0; }
    void set(size_t column, int64_t value) {
      cells[column] = value;
      columns |= Columns{value != 0} << column;
    }
    bool has_cells_of(const Row& other) const {
      Columns left = columns;
      if (hash != other.hash || columns != other.columns) return false;
      while (left != 0 && cells[first_of(left)] == other.cells[first_of(left)]) left &= left - 1;
      return left == 0;
    }
  };

  struct Stage {
    uint32_t variable;
    size_t first;  // of its rows in `retired_`
  };

  struct Side {
    int32_t rows = 0;
    int32_t steep = 0;  // those in which the coefficient is not 1 or -1
  };

  /// The same ones again until a row is kept.
  int64_t* free_cells() {
    if (!free_cells_) free_cells_ = std::pmr::polymorphic_allocator<int64_t>(memory_).allocate(variables_);
    return free_cells_;
  }

  /// Tightens the row to the integers and keeps it if it is new. False if it cannot hold.
  bool add(Row& row) {
    if (row.columns == 0) return row.constant >= 0;
    int64_t divisor = std::abs(row.cells[first_of(row.columns)]);
    for (Columns left = row.columns; divisor != 1 && left != 0; left &= left - 1)
      divisor = std::gcd(divisor, row.cells[first_of(left)]);
    if (divisor > 1) row.constant = floor_quotient(row.constant, divisor);
    row.hash = row.columns;
    for (Columns left = row.columns; left != 0; left &= left - 1) {
      if (divisor > 1) row.cells[first_of(left)] /= divisor;
      row.hash = row.hash * 1000003 + static_cast<uint64_t>(row.cells[first_of(left)]);
    }
    for (Row& known : active_) {
      if (!known.has_cells_of(row)) continue;
      known.constant = std::min(known.constant, row.constant);
      return true;
    }
    active_.push_back(row);
    count(row, 1);
    free_cells_ = nullptr;
    ++rows_;
    return true;
  }

  /// Prefers a variable whose elimination is exact over the integers, and then one that makes few rows.
  uint32_t cheapest_variable() {
    std::pair<int64_t, uint32_t> best{kInt64Max, 0};
    for (auto variable = static_cast<uint32_t>(variables_); variable-- > 0;) {
      const auto [lower, upper] = sides_[variable];
      if (lower.rows + upper.rows == 0) continue;
      const int64_t cost = int64_t{lower.rows} * upper.rows - lower.rows - upper.rows +
                           (lower.steep == 0 || upper.steep == 0 ? 0 : 100);
      if (cost < best.first) best = {cost, variable};
    }
    return best.second;
  }

  /// `change` is 1 for a row that becomes active, and -1 for one that retires.
  void count(const Row& row, int32_t change) {
    for (Columns left = row.columns; left != 0; left &= left - 1) {
      const int64_t cell = row.cells[first_of(left)];
      Side& side = sides_[first_of(left)][cell > 0 ? 0 : 1];
      side.rows += change;
      if (std::abs(cell) != 1) side.steep += change;
    }
  }

  bool remove(uint32_t variable) {
    const size_t first = retired_.size();
    stages_.push_back({variable, first});
    auto kept = active_.begin();
    for (const Row& row : active_) {
      if (!row.has(variable)) {
        *kept++ = row;
        continue;
      }
      retired_.push_back(row);
      count(row, -1);
    }
    active_.erase(kept, active_.end());
    const auto rows = std::span(retired_).subspan(first);
    for (const Row& lower : rows) {
      if (lower.cells[variable] < 0) continue;
      for (const Row& upper : rows) {
        if (upper.cells[variable] < 0 && rows_ <= most_rows_ && !add_sum(lower, upper, variable))
          return false;
      }
    }
    return true;
  }

  /// A sum that overflows is left out. That can hide a contradiction but never makes one.
  bool add_sum(const Row& lower, const Row& upper, uint32_t variable) {
    const auto sum = [&](int64_t a, int64_t b) {
      return Wide{a} * -upper.cells[variable] + Wide{b} * lower.cells[variable];
    };
    const auto overflows = [](Wide cell) { return cell <= kInt64Min || cell >= kInt64Max; };
    const Wide constant = sum(lower.constant, upper.constant);
    if (overflows(constant)) return true;
    Row row{free_cells(), static_cast<int64_t>(constant)};
    for (Columns left = (lower.columns | upper.columns) ^ Columns{1} << variable; left != 0;
         left &= left - 1) {
      const Wide cell = sum(lower[first_of(left)], upper[first_of(left)]);
      if (overflows(cell)) return true;
      row.set(first_of(left), static_cast<int64_t>(cell));
    }
    return add(row);
  }

  Elimination choose_values() {
    constexpr Wide kLargest = Wide{1} << 100;
    std::vector<int64_t> values(variables_);
    size_t end = retired_.size();
    for (; !stages_.empty(); end = stages_.back().first, stages_.pop_back()) {
      const auto [variable, first] = stages_.back();
      Wide low = kInt64Min;
      Wide high = kInt64Max;
      for (const Row& row : std::span(retired_).first(end).subspan(first)) {
        Wide rest = row.constant;
        for (Columns left = row.columns ^ Columns{1} << variable; left != 0; left &= left - 1) {
          rest += Wide{row.cells[first_of(left)]} * values[first_of(left)];
          if (rest > kLargest || rest < -kLargest) return {Elimination::too_large};
        }
        const int64_t cell = row.cells[variable];
        const Wide bound = std::abs(cell) == 1 ? rest : floor_quotient<Wide>(rest, std::abs(cell));
        if (cell > 0) low = std::max(low, -bound);
        if (cell < 0) high = std::min(high, bound);
      }
      if (low >= kInt64Max || high <= kInt64Min) return {Elimination::too_large};
      values[variable] = static_cast<int64_t>(low > high ? high : std::clamp<Wide>(0, low, high));
      if (low > high) return {Elimination::gap, std::move(values), variable};
    }
    return {Elimination::point, std::move(values)};
  }

  size_t variables_;
  size_t most_rows_;
  size_t rows_ = 0;  // that were ever kept
  std::pmr::memory_resource* memory_;
  int64_t* free_cells_ = nullptr;
  std::pmr::vector<std::array<Side, 2>> sides_;  // by variable: its lower bounds, and its upper ones
  std::pmr::vector<Row> active_;
  std::pmr::vector<Row> retired_;
  std::pmr::vector<Stage> stages_;
};

}  // namespace

Elimination eliminate(std::span<const Inequality> system, size_t variables, size_t most_rows) {
  if (variables > kMostVariables) return {Elimination::too_large};
  std::array<std::byte, size_t{16} << 10> stack;
  std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size());
  return Tableau(variables, most_rows, &memory).solve(system);
}

}  // namespace shapewright

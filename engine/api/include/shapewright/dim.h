// Sizes as expressions, such as `seq + 1`, and conditions on them.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shapewright/error.h"

namespace sw {
namespace detail {
struct Access;
struct State;
}  // namespace detail

/// A value for each of some symbols, by name.
using Sizes = std::map<std::string, int64_t>;

/// An integer, or an expression of one graph's symbols. A condition is a Dim whose value is 0 or 1.
class SW_API Dim {
 public:
  Dim(int64_t value = 0) : offset_(value) {}  // NOLINT(google-explicit-constructor)

  std::optional<int64_t> constant() const { return sum_ ? std::nullopt : std::optional(offset_); }
  /// As Python arithmetic, which `Graph::dim` reads back.
  std::string to_string() const;
  /// The names of the symbols that occur.
  std::vector<std::string> symbols() const;
  int64_t evaluate(const Sizes& sizes) const;

  /// Whether the two have the same normal form. If not, they may still be equal: prove `eq(a, b)`.
  bool operator==(const Dim& other) const { return sum_ == other.sum_ && offset_ == other.offset_; }

 private:
  friend struct detail::Access;
  std::shared_ptr<detail::State> state_;
  const void* sum_ = nullptr;
  int64_t offset_;
};

using Shape = std::vector<Dim>;

/// "[batch, seq + 1, 4]"
SW_API std::string to_string(const Shape& shape);

SW_API Dim operator+(const Dim& a, const Dim& b);
SW_API Dim operator-(const Dim& a, const Dim& b);
SW_API Dim operator*(const Dim& a, const Dim& b);
/// As Python's `//` and `%`.
SW_API Dim floor_div(const Dim& a, const Dim& b);
SW_API Dim floor_mod(const Dim& a, const Dim& b);
SW_API Dim min(const Dim& a, const Dim& b);
SW_API Dim max(const Dim& a, const Dim& b);
SW_API Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false);

SW_API Dim eq(const Dim& a, const Dim& b);
SW_API Dim le(const Dim& a, const Dim& b);
SW_API Dim operator!(const Dim& a);
SW_API Dim operator&&(const Dim& a, const Dim& b);
SW_API Dim operator||(const Dim& a, const Dim& b);
inline Dim ne(const Dim& a, const Dim& b) { return !eq(a, b); }
inline Dim ge(const Dim& a, const Dim& b) { return le(b, a); }
inline Dim lt(const Dim& a, const Dim& b) { return !le(b, a); }
inline Dim gt(const Dim& a, const Dim& b) { return !le(a, b); }

/// A size as one declares it: 3, "batch" or "past + seq". In a shape, -1 and "?" are a size with no name.
struct DimSpec {
  template <std::integral Integer>
  DimSpec(Integer value) : text(std::to_string(value)) {}  // NOLINT(google-explicit-constructor)
  DimSpec(const char* name) : text(name ? name : "") {}    // NOLINT(google-explicit-constructor)
  DimSpec(std::string name) : text(std::move(name)) {}     // NOLINT(google-explicit-constructor)

  std::string text;
};

struct Proof {
  enum Verdict { proved, refuted, unknown };
  Verdict verdict = unknown;
  /// If refuted: sizes that meet the facts and break the claim.
  Sizes counterexample = {};

  explicit operator bool() const { return verdict == proved; }
};

/// A condition on the inputs' sizes, and who demands it.
struct Requirement {
  Dim condition;
  std::string origin;
};

}  // namespace sw

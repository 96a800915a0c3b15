// What is known of a value: the annotation that a file gives it, and the type and contents that are proved.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/ir/element_type.h"
#include "solver/expr/expr.h"

namespace shapewright {

enum class TypeKind : uint8_t { unknown, tensor, sparse_tensor, sequence, optional, map };

/// A dimension as a file states it: a number (perhaps -1), a name, or neither.
struct AnnotatedDim {
  std::optional<int64_t> value;
  std::string name;
  std::string unparsed;
  bool operator==(const AnnotatedDim&) const = default;
};

/// A type as a file states it. Readers fill it and writers write it; it is trusted only where the
/// contract says so.
struct Annotation {
  TypeKind kind = TypeKind::unknown;
  ElementType element = ElementType::unknown;     // of a tensor, or the key of a map
  std::optional<std::vector<AnnotatedDim>> dims;  // absent where the rank is not stated
  std::vector<Annotation> inner;                  // one entry for a sequence, an optional or a map
  std::string unparsed;
  bool operator==(const Annotation&) const = default;
};

using Shape = std::vector<Expr>;

/// A proved type. Where a rank is known every dimension is an expression, if only of a fresh symbol.
struct Type {
  TypeKind kind = TypeKind::unknown;
  ElementType element = ElementType::unknown;  // of a tensor, or the key of a map
  std::optional<Shape> shape;                  // absent where the rank is not known
  /// One entry for a sequence, an optional or a map. The members of a sequence may differ in size, so its
  /// entry has `kVaries` for each dimension that they are not proved to share.
  std::vector<Type> inner;
  /// The members of a sequence one by one, where their number is a small constant.
  std::optional<std::vector<Type>> members;
  /// The length of a sequence, or the condition under which an optional holds a value.
  std::optional<Expr> length;

  static Type tensor(ElementType element, std::optional<Shape> shape = std::nullopt);
  bool operator==(const Type&) const = default;
};

inline constexpr Expr kVaries = -1;

/// The dimensions, if all are constants.
std::optional<std::vector<int64_t>> constants_of(std::span<const Expr> dims);

/// One element of a small tensor. An integer or bool is its numerator.
struct Element {
  Expr numerator;
  /// Positive, or 0 if the element is not known.
  int64_t denominator = 0;
  /// The float is not exactly the fraction, but has the same floor and ceiling.
  bool rounded = false;
  /// More is known of a rounded float: it is the one nearest to the fraction.
  bool nearest = false;

  static Element integer(Expr value) { return {value, 1, false}; }
  bool known() const { return denominator != 0; }
  bool is_integer() const { return denominator == 1; }
  bool operator==(const Element&) const = default;
};

/// The elements of a small tensor of constant shape, row-major.
using Contents = std::vector<Element>;

/// Contents are followed for tensors of at most this many elements.
inline constexpr int64_t kLargestContents = 64;

/// The elements, if all are known integers.
std::optional<std::vector<Expr>> integers_of(const Contents& contents);

/// `float32[batch, 4]`, `sequence<int64[?]>`
std::string to_string(const Type& type);

}  // namespace shapewright

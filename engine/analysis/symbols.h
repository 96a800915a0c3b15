// Where each symbol comes from.
#pragma once

#include "engine/ir/model.h"

namespace shapewright {

enum class SymbolKind : uint8_t {
  input,      // a dimension of an input
  element,    // an element of a small run-time tensor, or a loop's trip number
  data,       // a size that depends on the values in a tensor
  rounding,   // a size that passes through float arithmetic with no exact formula
  loop,       // a size that changes from trip to trip
  believed,   // a size on the output of an op that is not known
  too_large,  // a size whose expression passed the budget
  unknown,    // a size that depends on something that is not known
};
const char* to_string(SymbolKind kind);

struct SymbolOrigin {
  Expr symbol;
  SymbolKind kind;
  const Value* value;  // where it first appears
  const Node* node;    // what made it; null for an input
  size_t index = 0;    // the axis of an input's dimension, or the position of an element
};

/// "axis 1 of input 'ids'", "a size that depends on the data at node 'nz' (NonZero)"
std::string describe(const SymbolOrigin& origin);

class SymbolTable {
 public:
  explicit SymbolTable(ExprPool& pool) : pool_(pool) {}

  /// A new symbol, named exactly `name` if that is free.
  Expr add(std::string name, Interval range, SymbolOrigin origin);
  /// A new size, named after `value`.
  Expr add_size(SymbolKind kind, const Value& value, const Node* node);
  /// A new symbol for element `index` of the integer or bool tensor `value`.
  Expr add_element(const Value& value, size_t index, SymbolKind kind = SymbolKind::element);

  const SymbolOrigin& origin(const Atom& symbol) const { return origins_[places_.at(&symbol)]; }
  std::span<const SymbolOrigin> all() const { return origins_; }
  bool mentions(Expr e, SymbolKind kind) const;
  bool only_inputs(Expr e) const;

  /// A point in time, for the two functions below.
  size_t mark() const { return origins_.size(); }
  bool mentions_since(Expr e, size_t mark) const;
  /// Lets later symbols have the names of those made since `mark`, in an attempt that was abandoned.
  void release_names_since(size_t mark);

 private:
  ExprPool& pool_;
  std::vector<SymbolOrigin> origins_;
  std::unordered_map<const Atom*, size_t> places_;
};

/// `name` with all that is not a letter or digit turned into `_`, so that it can start an identifier.
std::string identifier_stem(std::string_view name);

}  // namespace shapewright

// Computes lists of sizes with few ONNX nodes, from values that dominate the place where they are needed.
#pragma once

#include "engine/rewrite/editor/editor.h"

namespace shapewright {

/// Follows a walk over the graph in order. What it builds is shared, and is dead code until it is used or
/// discarded.
class ShapeBuilder {
 public:
  enum Style : uint8_t {
    fewest,
    plain,    // no `Mod` of a negative number, whose sign back ends differ on
    scalars,  // that, and all arithmetic is on scalars, from which a list is joined
  };

  explicit ShapeBuilder(Editor& editor, Style style = fewest)
      : editor_(editor), opset_(editor.model().opset("")), style_(style) {}

  Style style() const { return style_; }

  /// Values offered between these two are forgotten at the second.
  void enter_region() { levels_.emplace_back(); }
  void leave_region() { levels_.pop_back(); }

  /// `value` will be computed anyway, so its dimensions may be read.
  void offer_dimensions(Value& value);
  /// `value`, an int64 scalar or vector with known contents, may be used as it is or picked from.
  void offer_contents(Value& value);

  /// An int64 vector of `sizes`, available before `before`. Null if there is no way at this opset.
  Value* vector(std::span<const Expr> sizes, Node& before);
  Value* scalar(Expr size, Node& before);
  /// A vector of one entry, which is computed as just this sum.
  Value* sum(Expr first, Expr second, Node& before);
  /// A list by one formula for all entries, of the shape of `tensor`. Null if none is found.
  Value* by_formula(std::span<const Expr> sizes, Value& tensor, Node& before);
  /// Erases what was built since the last call and is not used.
  void discard_unused();

 private:
  /// An axis of a tensor, or an element of a vector.
  struct Source {
    Value* value;
    int64_t index;
  };
  struct Order {
    bool operator()(const std::vector<Expr>& a, const std::vector<Expr>& b) const;
  };
  struct Level {
    std::map<std::vector<Expr>, Value*, Order> vectors;
    std::unordered_map<Expr, Value*, ExprHash> scalars;
    std::unordered_map<Expr, Value*, ExprHash> conditions;
    /// Keyed without the offset: `n + 1` is one addition away from `n`.
    std::unordered_map<Expr, std::vector<Source>, ExprHash> dimensions;
    std::unordered_map<Expr, std::vector<Source>, ExprHash> elements;
  };

  /// Null if there is none, or it has been discarded.
  template <class Table, class Key>
  Value* find(Table Level::*table, const Key& key) const;
  /// A vector that holds all of `sizes`, and where.
  std::pair<Value*, std::vector<int64_t>> vector_with(std::span<const Expr> sizes) const;
  std::vector<Source> dimensions_like(Expr size) const;
  /// The tensor that has the longest run of `sizes`, from their start, as consecutive dimensions.
  std::pair<Source, size_t> longest_run(std::span<const Expr> sizes) const;

  bool fits_in_int64(Expr e) const;

  Value* emit(const char* op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {});
  Value* list(std::span<const Expr> sizes);
  Value* one(Expr size) { return style_ == scalars ? scalar(size, *before_) : list({&size, 1}); }
  Value* as_scalar(Value* list);
  Value* as_list(Value* number);
  Value* without_cases(const Atom& atom);
  Value* shape_of(Value& tensor);
  Value* from_one_tensor(std::span<const Expr> sizes);
  Value* in_pieces(std::span<const Expr> sizes);
  Value* arithmetic(Expr size);
  Value* remainder(Expr size);
  Value* operation(const Atom& atom);
  Value* quotient(Expr dividend, Expr divisor);
  Value* condition(Expr test);

  Editor& editor_;
  int64_t opset_;
  Style style_;
  std::vector<Level> levels_;
  Node* before_ = nullptr;
  std::vector<Node*> made_;
};

}  // namespace shapewright

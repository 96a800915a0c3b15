// Tensors that no input row goes into, but that have the old batch among their sizes: tiled masks and states,
// and tables of indices.
#pragma once

#include "engine/adapt/resize/rows.h"
#include "engine/adapt/resize/ways.h"

namespace shapewright {

class SharedRows {
 public:
  SharedRows(Analysis& analysis, int64_t batch) : analysis_(analysis), batch_(batch) {}

  /// By how much each row exceeds the one before, if that is proved to be the same throughout: 0 for a tiled
  /// tensor. With `column`, only that index of the last axis counts.
  std::optional<Expr> drift(const Value& value, const Rows& rows, std::optional<size_t> column = {});
  /// Whether the indices of a node that is passed along `way` move on by `stride` from row to row, in the
  /// column of that way and no other. `rows` is how they lie.
  bool name_own_rows(const Node& node, const Way& way, const Rows& rows, Expr stride);
  /// How an input of a loop's body was taken to be tiled, or null. The caller must give it those rows.
  const Rows* supposed(const Value* carried) const {
    return carried_.contains(carried) ? &carried_.at(carried) : nullptr;
  }

 private:
  struct Known {
    Rows rows;
    std::optional<size_t> column;
    std::optional<Expr> drift;
  };

  std::optional<Expr> of_elements(const Value& value, const Rows& rows, std::optional<size_t> column) const;
  std::optional<Expr> of_result(const Value& value, const Rows& rows, std::optional<size_t> column);
  std::optional<Expr> of_operand(const Value& operand, int axis, Rows rows, std::optional<size_t> column);
  bool is_tiled_by_indices(const Node& node, const Way& way, const Rows& rows);
  std::optional<Expr> along_way(const Value& value, const Rows& rows, std::optional<size_t> column);

  Analysis& analysis_;
  int64_t batch_;
  int depth_ = 0;
  std::unordered_map<const Value*, std::vector<Known>> known_;
  std::unordered_map<const Value*, Rows> carried_;
};

/// Whether no element is below 0, as far as its sources plainly show. `column` is as for a drift.
bool is_nonnegative(Analysis& analysis, const Value& indices, std::optional<size_t> column, int depth = 24);

}  // namespace shapewright

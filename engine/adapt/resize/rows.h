// Where the rows of a batch lie in each tensor. Finding that is the proof that each row of the outputs is
// computed from that row alone: a node is passed only along one of its ways, or by a reshape that keeps rows
// whole.
#pragma once

#include "engine/adapt/resize/size_editor.h"

namespace shapewright {

/// The extent of `axis` is `outer * batch * inner`, and the middle digit of an index there is the row.
struct Rows {
  size_t axis = 0;
  Expr outer = 1;
  Expr inner = 1;
  /// With a batch of 1 a reshape does not say where the batch goes. Any place is right, and the rows can be
  /// moved from it, so a later node that needs another place is no sign that rows are mixed.
  bool is_sure = true;
  /// Of indices: row `r` has `r * drift` more than a batch of just that row would.
  Expr drift = 0;
  /// Set if only this index of the last axis drifts.
  std::optional<size_t> drifting_column = {};

  bool has_own_axis() const { return outer == 1 && inner == 1; }
  Expr extent(Expr batch) const { return outer * batch * inner; }
};

/// An operand that must be laid out anew, or repeated for each row, before its node can take it.
struct RowNeed {
  /// Indices are moved on by `stride` for each row, in one of their columns.
  struct Offset {
    size_t column;
    Expr stride;
    Shape extents;  // of one row's data, for each column
    bool may_be_negative = false;
  };
  size_t input;
  Rows rows;
  bool broadcasts = false;
  std::optional<Offset> offset = {};
};

struct RowPlan {
  int64_t batch;  // the old one
  std::unordered_map<const Value*, Rows> rows = {};
  std::unordered_map<const Node*, std::vector<RowNeed>> needs = {};
  /// Reshaping nodes that put the rows in the planned place as they are.
  std::unordered_set<const Node*> settled = {};

  const Rows* rows_of(const Value* value) const { return rows.contains(value) ? &rows.at(value) : nullptr; }
};

/// The places that `rows` of a tensor of shape `from` can have once it is reshaped. There are several only
/// with a batch of 1.
std::vector<Rows> rows_after_reshape(Scope& facts, const Shape& from, const Rows& rows, const Shape& to,
                                     int64_t batch);

/// Completes `plan`, which has the rows of the inputs. `told` has the axis of the batch in some outputs.
/// Throws CannotResize.
void plan_rows(Analysis& analysis, RowPlan& plan, const std::unordered_map<const Value*, size_t>& told);

/// Changes the graph so that it takes `batch` rows. Types are then those of the new graph, or none.
void write_rows(SizeEditor& editor, const RowPlan& plan, Expr batch);

}  // namespace shapewright

// Proves two forms equal, element by element. It writes out whichever tensor is the later, until both sides
// read the same ones, so the work stays between two places where the models are known to agree.
#pragma once

#include "engine/verify/models/proof/forms.h"
#include "engine/verify/models/proof/ledger.h"
#include "solver/expr/pool.h"

namespace shapewright::proof {

/// Over the reals, two constants count as equal if they differ by at most this part of their size.
inline constexpr double kConstantTolerance = 1e-5;

/// A claim about sizes that was not proved, under its premises about the position of an element.
struct Doubt {
  Expr premises;
  Expr claim;
};

class Sameness {
 public:
  Sameness(Forms& forms, ExprPool& pool, Ledger& facts, bool is_over_reals)
      : facts_(facts), forms_(forms), pool_(pool), is_over_reals_(is_over_reals) {}

  /// Joins them if so. A `guess` gets less effort, and leaves no doubts.
  bool are_equal(Form& a, Form& b, bool is_guess = false);
  /// Whether elements of this type are compared over the reals, unless they are decisive.
  bool may_round(Expr type) const;

  std::vector<Doubt> doubts;

 private:
  friend class Difference;

  bool rounds(Expr type) const { return !is_strict_ && may_round(type); }
  bool proves(Expr claim);
  bool proves_or_doubts(Expr claim);
  bool are_equal(const Index& a, const Index& b);
  bool are_same(ElementTerm a, ElementTerm b);
  bool are_same_integers(const ElementTerm& a, const ElementTerm& b);
  bool are_same_operands(const ElementTerm& a, const ElementTerm& b);
  bool are_same_alike(const ElementTerm& a, const ElementTerm& b);
  bool are_same_in_each_case(const ElementTerm& choice, const ElementTerm& other);
  bool reads_only(const ElementTerm& read, const ElementTerm& number);
  bool are_same_constants(const ElementTerm& a, const ElementTerm& b);
  bool are_close(Form& first, Form& second) const;
  /// Takes decided branches, drops idle ops, and makes indices plain.
  ElementTerm resolved(ElementTerm term);
  bool can_write_out(const ElementTerm& term) const;
  ElementTerm written_out(const ElementTerm& read);
  /// Symbols for a position within `extents`, whose bounds become premises.
  Index position(const Index& extents);
  /// Calls `holds` with `at`, and where that reads a table, with each number in place of the symbols that it
  /// needs.
  bool holds_at_each(Index at, const Index& extents, const std::function<bool(const Index&)>& holds);
  /// Calls `check` with each value of the positions in `indices` that the premises may allow, until it fails.
  bool for_each_position(const Index& indices, const std::function<bool(const Assignment&)>& check);

  /// Puts the premises, the positions and the strictness back when it goes.
  class Within {
   public:
    explicit Within(Sameness& owner)
        : owner_(owner),
          premises_(owner.premises_.size()),
          positions_(owner.extents_.size()),
          was_strict_(owner.is_strict_) {}
    Within(const Within&) = delete;
    Within& operator=(const Within&) = delete;
    ~Within() {
      owner_.premises_.resize(premises_);
      owner_.extents_.resize(positions_);
      owner_.is_strict_ = was_strict_;
    }

   private:
    Sameness& owner_;
    size_t premises_;
    size_t positions_;
    bool was_strict_;
  };

  Ledger& facts_;
  Forms& forms_;
  ExprPool& pool_;
  bool is_over_reals_;
  bool is_guess_ = false;
  bool is_strict_ = false;  // within a decisive form
  uint32_t floor_ = 0;      // what both models have is not written out if its id is no higher
  int fuel_ = 0;
  int depth_ = 0;
  int64_t places_left_ = 0;
  Index truths_;  // symbols for `IntegerReader`
  Index premises_;
  Index positions_;  // symbols, of which the first are in use
  Index extents_;    // of those
};

/// Where an index lies in the data of a tensor. Nothing if that is outside it.
std::optional<int64_t> offset_in(const Tensor& data, const Index& index, const Assignment& positions);
/// Within `kConstantTolerance` of the larger, or of `scale`.
bool are_close(double a, double b, double scale = 0);

}  // namespace shapewright::proof

// One of the two models: the form of each of its values, and its sizes in the symbols of the first.
#pragma once

#include <set>

#include "engine/analysis/analysis.h"
#include "engine/verify/models/proof/forms.h"
#include "engine/verify/models/proof/ledger.h"

namespace shapewright::proof {

class Side {
 public:
  /// `first` is null for the first model.
  Side(Analysis& own, Analysis* first, Ledger& ledger);

  /// Whether the models have other numbers of such nodes. Only then is a large op written out.
  bool has_lost_or_gained(const char* op) const { return uneven_ops.contains(op); }
  bool is_second() const { return first_ != nullptr; }
  /// Null for an operand that is left out.
  Form* form(const Value* value) const;
  bool is_decisive(const Value& value) const { return is_decisive_[value.id]; }
  bool has_form(const Value& value) const { return forms_.at(value.id) != nullptr; }
  std::vector<Form*> operands(const Node& node) const;
  /// The value of the first model that has this name and a form in reach, or null.
  const Value* named(std::string_view name) const;
  void set(const Value& value, Form& form);
  /// The same where `value` may be the first to have some symbols. They become what `form` has in their
  /// places.
  void identify(const Value& value, Form& form);
  /// The same for the sizes that `node` brings about, if later facts have replaced them in its output's
  /// shape. `partner`, of the side `first`, computes the same.
  void identify_sizes(const Node& node, Side& first, const Node& partner);
  /// Whether the value is the first to have a symbol, in its type or its contents.
  bool has_own_symbols(const Value& value) const;
  /// The same of its shape alone.
  bool has_own_sizes(const Value& value) const;

  /// `own` is proved to equal `first` in all of the main graph. Later sizes are then spelled as that one is.
  void respell(Expr own, Expr first);

  /// The symbols that arise in a region get new meanings each time that it runs.
  void renew_symbols(const Region& region);
  void forget_symbols(const Region& region);

  /// Each throws ExprOverflow. A symbol of the second model that was never identified becomes a new one.
  Expr translated(Expr size);
  Expr renamed(Expr size);
  Index translated(std::span<const Expr> sizes);
  std::optional<Shape> shape_of(const Value& value);
  /// The contents of a tensor, or the length of a sequence.
  std::optional<Index> integers_in(const Value& value);

  Analysis& analysis;
  Ledger& facts;
  std::set<std::string> uneven_ops;

 private:
  std::vector<const Atom*> symbols_in(const Region& region) const;
  /// The size that the node brings about on an axis of its output, if that is plain.
  const Atom* own_size(const Node& node, size_t axis) const;
  Expr abbreviated(const Atom& symbol, Expr size);
  bool has_own(Expr size, const Value& value) const;
  bool is_own(const Atom& symbol, const Value& value) const;

  Analysis* first_;
  std::vector<Form*> forms_;  // by value id
  std::vector<bool> is_decisive_;
  std::unordered_map<std::string_view, const Value*> by_name_;
  std::unordered_multimap<const Node*, const Atom*> sizes_by_node_;
  std::unordered_map<const Atom*, Expr> symbols_;
  std::unordered_map<const Atom*, Expr> abbreviations_;  // in the model's own symbols
  std::unordered_map<const Atom*, Expr> spellings_;
  std::unordered_map<const Atom*, Expr> long_sizes_;  // what those of the main graph were renamed to
};

}  // namespace shapewright::proof

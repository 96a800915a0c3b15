// The names of an ONNX file are hints: each input axis is a symbol of its own, and this says which name it
// goes by. Nothing here teaches a fact, except that the user's word about a name is about each such axis.
#pragma once

#include <mutex>
#include <unordered_set>

#include "engine/analysis/symbols.h"
#include "solver/expr/spelled.h"
#include "solver/prover/scope.h"

namespace shapewright {

class Spelling final : public Speller {
 public:
  /// A name that cannot be true in the runs that matter, and is no longer used for its axis.
  struct Dropped {
    Expr axis;
    Expr name;
    Fact against;
  };

  explicit Spelling(const SymbolTable& symbols) : symbols_(symbols) {}

  /// `symbol` is shown as `name`, which is an expression of older symbols.
  void add(Expr symbol, Expr name);
  /// `axis` has the same name as the earlier axis `first`.
  void add_namesake(Expr first, Expr axis) { namesakes_[first.atom()].push_back(axis); }
  /// The facts of the main graph, which may speak against a name. They must outlive the next call.
  void use_facts(const Scope& facts);

  bool has_hints() const { return !names_.empty(); }
  bool has_name(const Atom& symbol) const { return names_.contains(&symbol); }
  Expr in_names(Expr e) override;
  /// The same without using any fact, as an input's type and a fact itself need it.
  Expr renamed(Expr e);
  /// That each input axis in `e` is as long as its name says.
  Expr names_hold(Expr e);
  /// `condition`, and the same of each other axis that has one of its names.
  std::vector<Expr> for_each_axis(Expr condition) const;
  std::span<const Dropped> dropped();

 private:
  void review();
  bool speaks_against(Expr fact, Expr named);
  const Atom& to_blame(Expr fact);
  Expr replace(Expr e) const;
  bool is_hinted(const Atom* symbol) const {
    return names_.contains(symbol) && !is_dropped_.contains(symbol);
  }

  const SymbolTable& symbols_;
  std::unordered_map<const Atom*, Expr> names_;
  std::unordered_map<const Atom*, std::vector<Expr>> namesakes_;

  // Worked out from the facts when first needed, with a prover of its own so that showing changes no result.
  std::recursive_mutex mutex_;
  const Scope* facts_ = nullptr;
  Prover prover_;
  std::optional<Scope> named_facts_;
  std::vector<Dropped> dropped_;
  std::unordered_set<const Atom*> is_dropped_;
  std::unordered_map<Expr, Expr, ExprHash> shown_;
};

}  // namespace shapewright

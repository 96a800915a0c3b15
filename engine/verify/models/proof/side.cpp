#include "engine/verify/models/proof/side.h"

#include <algorithm>

#include "engine/verify/models/proof/decisive.h"

namespace shapewright::proof {
namespace {

constexpr uint32_t kLongestWrittenOut = 2000;

std::optional<Index> own_integers(const Value& value) {
  if (value.type.length) return Index{*value.type.length};
  return value.contents && !is_float(value.type.element) ? integers_of(*value.contents) : std::nullopt;
}

}  // namespace

Side::Side(Analysis& own, Analysis* first, Ledger& ledger)
    : analysis(own),
      facts(ledger),
      first_(first),
      forms_(own.model().value_ids()),
      is_decisive_(decisive_values(own.model())) {
  for (const auto& [size, symbol] : own.abbreviations()) {
    abbreviations_.emplace(symbol.atom(), size);
  }
  for (const SymbolOrigin& origin : own.symbols().all()) {
    const bool is_size = origin.kind == SymbolKind::rounding || origin.kind == SymbolKind::data;
    if (origin.node && is_size && !abbreviations_.contains(origin.symbol.atom()))
      sizes_by_node_.emplace(origin.node, origin.symbol.atom());
  }
}

Form* Side::form(const Value* value) const { return value ? &current(*forms_.at(value->id)) : nullptr; }

const Value* Side::named(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() && form(found->second)->is_in_reach ? found->second : nullptr;
}

void Side::set(const Value& value, Form& form) {
  forms_[value.id] = &form;
  if (is_second()) current(form).is_reached = true;
  if (is_decisive(value)) current(form).is_decisive = true;
  if (!is_second() && value.producer) by_name_[value.name] = &value;
}

std::vector<Form*> Side::operands(const Node& node) const {
  std::vector<Form*> all;
  all.reserve(node.inputs.size());
  for (const Value* input : node.inputs) all.push_back(form(input));
  return all;
}

bool Side::is_own(const Atom& symbol, const Value& value) const {
  const SymbolOrigin& origin = analysis.symbols().origin(symbol);
  return (origin.value == &value || (origin.node && origin.node == value.producer)) &&
         !abbreviations_.contains(&symbol);
}

bool Side::has_own(Expr size, const Value& value) const {
  return std::ranges::any_of(size.symbols(), [&](const Atom* symbol) { return is_own(*symbol, value); });
}

bool Side::has_own_sizes(const Value& value) const {
  return value.type.shape &&
         std::ranges::any_of(*value.type.shape, [&](Expr size) { return has_own(size, value); });
}

bool Side::has_own_symbols(const Value& value) const {
  const auto is_new = [&](const Element& element) { return has_own(element.numerator, value); };
  return has_own_sizes(value) || has_own(value.type.length.value_or(0), value) ||
         (value.contents && std::ranges::any_of(*value.contents, is_new));
}

void Side::identify(const Value& value, Form& form) {
  set(value, form);
  const auto bind = [&](std::span<const Expr> own, std::span<const Expr> theirs) {
    for (size_t at = 0; at < own.size() && own.size() == theirs.size(); ++at) {
      if (!own[at].is_symbol() || !is_own(*own[at].atom(), value)) continue;
      // The facts speak of the symbol as it was.
      if (!is_second() && value.producer && theirs[at] != INT64_MIN)
        facts.scope->assume(eq(renamed(own[at]), theirs[at]));
      if (is_second() || own[at] != theirs[at]) symbols_.insert_or_assign(own[at].atom(), theirs[at]);
    }
  };
  if (value.type.shape && form.has_shape) bind(*value.type.shape, form.shape);
  if (const auto integers = form.integers ? own_integers(value) : std::nullopt)
    bind(*integers, *form.integers);
}

const Atom* Side::own_size(const Node& node, size_t axis) const {
  const Shape& shape = *node.outputs[0]->type.shape;
  const Atom* found = nullptr;
  for (auto [entry, end] = sizes_by_node_.equal_range(&node); entry != end; ++entry) {
    if (analysis.scope(*node.region)->simplify(Expr(*entry->second)) != shape[axis]) continue;
    if (found || std::ranges::count(shape, shape[axis]) > 1) return nullptr;
    found = entry->second;
  }
  return found;
}

void Side::identify_sizes(const Node& node, Side& first, const Node& partner) {
  const auto rank_of = [](const Node& one) {
    const bool is_ranked = one.outputs.size() == 1 && one.outputs[0] && one.outputs[0]->type.shape;
    return is_ranked ? one.outputs[0]->type.shape->size() : 0;
  };
  for (size_t axis = 0; is_second() && axis < std::min(rank_of(node), rank_of(partner)); ++axis) {
    const Atom* own = own_size(node, axis);
    if (const Atom* theirs = own ? first.own_size(partner, axis) : nullptr)
      symbols_.try_emplace(own, first.renamed(Expr(*theirs)));
  }
}

std::vector<const Atom*> Side::symbols_in(const Region& region) const {
  std::vector<const Atom*> found;
  for (const SymbolOrigin& origin : analysis.symbols().all()) {
    const Region* home = origin.value ? origin.value->region : nullptr;
    while (home && home != &region) home = home->parent ? home->parent->region : nullptr;
    if (home) found.push_back(origin.symbol.atom());
  }
  return found;
}

void Side::renew_symbols(const Region& region) {
  ExprPool& pool = (first_ ? *first_ : analysis).model().pool;
  for (const Atom* symbol : symbols_in(region))
    symbols_.insert_or_assign(symbol, pool.new_symbol(symbol->name, symbol->range));
}

void Side::forget_symbols(const Region& region) {
  for (const Atom* symbol : symbols_in(region)) symbols_.erase(symbol);
}

/// A size that was only hard to read is written out. One that was too large stays a symbol of the first
/// model.
Expr Side::abbreviated(const Atom& symbol, Expr size) {
  const SymbolOrigin& origin = analysis.symbols().origin(symbol);
  if (origin.kind != SymbolKind::too_large) return renamed(size);
  const bool is_of_main_graph = !origin.value->region->parent;
  if (!is_second())
    return is_of_main_graph || !symbols_.contains(&symbol) ? Expr(symbol) : symbols_.at(&symbol);
  if (const auto found = long_sizes_.find(&symbol); found != long_sizes_.end()) return found->second;
  Expr result = renamed(size);
  if (const auto same = first_->abbreviations().find(result); same != first_->abbreviations().end()) {
    if (first_->symbols().origin(*same->second.atom()).kind == SymbolKind::too_large) result = same->second;
  }
  if (result.size() > kLongestWrittenOut) result = first_->model().pool.new_symbol(symbol.name, symbol.range);
  if (is_of_main_graph) long_sizes_.emplace(&symbol, result);
  return result;
}

Expr Side::renamed(Expr size) {
  if (!is_second() && symbols_.empty() && abbreviations_.empty()) return size;
  return substitute(size, [&](const Atom& atom) -> std::optional<Expr> {
    if (atom.kind != AtomKind::symbol) return std::nullopt;
    if (const auto found = abbreviations_.find(&atom); found != abbreviations_.end())
      return abbreviated(atom, found->second);
    if (const auto found = symbols_.find(&atom); found != symbols_.end()) return found->second;
    if (!is_second()) return Expr(atom);
    return symbols_[&atom] = first_->model().pool.new_symbol(atom.name, atom.range);
  });
}

void Side::respell(Expr own, Expr first) {
  const Expr excess = own - first;
  for (const auto& [coefficient, atom] : excess.terms()) {
    if (atom->kind == AtomKind::symbol || std::abs(coefficient) != 1 ||
        std::ranges::count(first.terms(), atom, &Term::atom) > 0)
      continue;
    spellings_.emplace(atom, Expr(*atom) - coefficient * excess);
    return;
  }
}

Expr Side::translated(Expr size) {
  if (size.is_constant()) return size;
  const Expr plain = facts.simplify(renamed(size));
  return spellings_.empty() ? plain : substitute(plain, [&](const Atom& atom) {
    const auto found = spellings_.find(&atom);
    return found == spellings_.end() ? std::nullopt : std::optional(found->second);
  });
}

Index Side::translated(std::span<const Expr> sizes) {
  Index all;
  all.reserve(sizes.size());
  for (const Expr size : sizes) all.push_back(translated(size));
  return all;
}

std::optional<Shape> Side::shape_of(const Value& value) {
  if (value.type.kind != TypeKind::tensor || !value.type.shape) return std::nullopt;
  return translated(*value.type.shape);
}

std::optional<Index> Side::integers_in(const Value& value) try {
  const auto own = own_integers(value);
  return own ? std::optional(translated(*own)) : std::nullopt;
} catch (const ExprOverflow&) {
  return std::nullopt;
}

}  // namespace shapewright::proof

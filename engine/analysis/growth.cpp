// Inference of a graph that is still being built.
#include "engine/analysis/facts/inputs.h"
#include "engine/ops/opaque.h"

namespace shapewright {

void Analysis::declare_input(Value& input) {
  all_or_nothing(*scope(*model_.graph), [&] { InputDeclarations(*this, {}).declare_later(input); });
}

void Analysis::declare_fact(const std::string& text, const std::string& source) {
  all_or_nothing(*scope(*model_.graph), [&] { InputDeclarations(*this, {}).assume_text(text, source); });
}

void Analysis::open_region(const Region& region, const Region& outer) {
  region_scopes_[&region] = &nest(*scope(outer));
}

void Analysis::declare_region_input(Value& input) {
  input.type = believed_type(input);
  name_elements(input);
}

void Analysis::extend(Node& node) {
  mark_opaque(node, model_.opsets);
  dead_.resize(model_.node_ids());
  for (const Region* inner : node.regions()) mark_dead_nodes(*inner);
  Scope* own = scope(*node.region);
  all_or_nothing(*own, [&] { infer_node(node, {own, model_.opsets, true, 0}); });
}

/// An op may state several requirements before the one that fails, and none of them must stay as a fact.
void Analysis::all_or_nothing(Scope& facts, const std::function<void()>& step) {
  const size_t known = facts.facts().size();
  const size_t stops = stops_.size();
  try {
    step();
  } catch (...) {
    stops_.resize(stops);
    if (facts.facts().size() != known) {
      Scope earlier(prover_);
      for (const Fact& fact : facts.facts().first(known)) earlier.assume(fact.condition, fact.owner);
      facts = std::move(earlier);
    }
    throw;
  }
}

}  // namespace shapewright

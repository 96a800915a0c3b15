#include "engine/analysis/regions/loop_refusals.h"

#include <algorithm>

namespace shapewright {

bool loop_may_refuse_more(const Analysis& analysis, const Node& node) {
  Region* const* found = node.is("Loop") || node.is("Scan") ? node.attribute<Region*>("body") : nullptr;
  if (!found) return false;
  const Region& body = **found;
  if (!analysis.scope(body)) return true;
  const auto is_of_a_trip = [&](const Atom* symbol) {
    const Region* region = analysis.symbols().origin(*symbol).value->region;
    while (region && region != &body) region = region->parent ? region->parent->region : nullptr;
    return region != nullptr;
  };
  const auto varies = [&](Expr size) { return std::ranges::any_of(size.symbols(), is_of_a_trip); };
  const int64_t* scanned = node.attribute<int64_t>("num_scan_inputs");
  const size_t first = std::min(body.inputs.size() - (scanned ? *scanned : 1), body.outputs().size());
  return std::ranges::any_of(std::span(body.outputs()).subspan(first), [&](const Value* part) {
    return !part->type.shape || std::ranges::any_of(*part->type.shape, varies);
  });
}

}  // namespace shapewright

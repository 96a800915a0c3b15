// The walk through branches and loops: into one that is decided, or body to body.
#include <fmt/core.h>

#include <algorithm>

#include "engine/analysis/scalar.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_terms.h"
#include "engine/verify/models/proof/walk.h"

namespace shapewright::proof {
namespace {

constexpr size_t kMostUnrolledNodes = 20'000;

std::optional<Expr> scalar_in(const Form* form) {
  return form && form->integers && form->integers->size() == 1 ? std::optional(form->integers->front())
                                                               : std::nullopt;
}

}  // namespace

std::vector<Fact> Walk::own_facts(const Region& region, const Side& side) {
  const Scope* own = side.analysis.scope(region);
  return region.parent && own == side.analysis.scope(*region.parent->region) ? std::vector<Fact>()
                                                                             : own->own_facts();
}

/// The first model is taken to run, so its facts hold. Those of the second have to be proved.
void Walk::read_entered(const Region& region, Side& side) {
  for (const Fact& fact : side.is_second() ? std::vector<Fact>() : own_facts(region, side))
    side.facts.scope->assume(side.renamed(fact.condition));
  read_region(region, side);
  if (side.is_second()) std::ranges::copy(demands_of_second(region), std::back_inserter(demands_));
}

bool Walk::take_branch(const Node& node, Side& side) {
  const auto condition = scalar_in(side.form(node.input(0)));
  for (const bool is_true : {true, false}) {
    Region* const* branch = node.attribute<Region*>(is_true ? "then_branch" : "else_branch");
    Region* const* other = node.attribute<Region*>(is_true ? "else_branch" : "then_branch");
    if (!branch || !other || !side.analysis.scope(**branch)) continue;
    const bool is_taken = (!side.is_second() && !side.analysis.scope(**other)) ||
                          (condition && side.facts.proves(is_true ? ne(*condition, 0) : eq(*condition, 0)));
    if (!is_taken) continue;
    read_entered(**branch, side);
    for (size_t at = 0; at < node.outputs.size(); ++at) {
      if (node.outputs[at]) side.identify(*node.outputs[at], *side.form((*branch)->outputs().at(at)));
    }
    return true;
  }
  return false;
}

/// The loop's outputs, if it is known at each trip whether there is another.
std::vector<Form*> Walk::trips_of(const Node& loop, const Region& body, Side& side) {
  std::vector<Form*> carried;
  for (size_t at = 2; at < loop.inputs.size(); ++at) carried.push_back(side.form(loop.inputs[at]));
  if (body.inputs.size() != carried.size() + 2 ||
      body.outputs().size() <= std::max(carried.size(), loop.outputs.size()))
    return {};
  const auto most = scalar_in(side.form(loop.input(0)));
  std::optional<Expr> goes_on = loop.input(1) ? scalar_in(side.form(loop.inputs[1])) : Expr(1);
  std::vector<std::vector<Form*>> stacks(body.outputs().size() - 1 - carried.size());
  for (int64_t trip = 0;; ++trip) {
    if (!goes_on || (loop.input(0) && !most)) return {};
    const Expr is_made = ne(*goes_on, 0) && (most ? lt(trip, *most) : 1);
    if (side.facts.proves_quickly(!is_made)) break;
    unrolled_ += body.nodes.size() + 1;
    if (!side.facts.proves_quickly(is_made) || !side.analysis.scope(body) || unrolled_ > kMostUnrolledNodes)
      return {};
    side.renew_symbols(body);
    for (size_t at = 0; at < body.inputs.size(); ++at) {
      const Type& type = body.inputs[at]->type;
      if (at < 2 && !type.shape) return {};
      side.identify(*body.inputs[at],
                    at < 2 ? listed(forms_, type.element, Shape(type.shape->size(), 1), {at == 0 ? trip : 1})
                           : *carried[at - 2]);
    }
    read_entered(body, side);
    goes_on = scalar_in(side.form(body.outputs()[0]));
    // Where there was no first condition, the spec ignores the later ones and ONNX Runtime does not.
    if (!loop.input(1) && goes_on != 1 && most != trip + 1) return {};
    if (!loop.input(1)) goes_on = 1;
    for (size_t at = 0; at < carried.size(); ++at) carried[at] = side.form(body.outputs()[at + 1]);
    for (size_t at = 0; at < stacks.size(); ++at)
      stacks[at].push_back(side.form(body.outputs()[at + 1 + carried.size()]));
  }
  for (const std::vector<Form*>& parts : stacks) {
    const Value* output = carried.size() < loop.outputs.size() ? loop.outputs[carried.size()] : nullptr;
    Shape shape = parts.empty() ? Shape() : parts[0]->shape;
    shape.insert(shape.begin(), std::ssize(parts));
    const auto is_alike = [&](const Form* part) { return part->shape == parts[0]->shape; };
    carried.push_back(std::ranges::all_of(parts, is_alike) ? stacked(forms_, parts, shape, 0, true)
                                                           : nullptr);
    if (!carried.back() && output && (!output->uses.empty() || !parts.empty())) return {};
  }
  return carried;
}

bool Walk::unroll(const Node& loop, Side& side) {
  Region* const* body = loop.attribute<Region*>("body");
  if (!body || !side.has_lost_or_gained("Loop")) return false;
  const Forms::Mark mark = forms_.mark();
  const std::vector<Form*> results = trips_of(loop, **body, side);
  side.forget_symbols(**body);
  if (results.empty()) forms_.forget_since(mark);
  for (size_t at = 0; !results.empty() && at < loop.outputs.size(); ++at) {
    if (loop.outputs[at] && results[at]) side.identify(*loop.outputs[at], *results[at]);
  }
  return !results.empty();
}

void Walk::compare_regions(const Node& first, const Node& second) {
  for (const Attribute& attribute : second.attributes) {
    if (std::holds_alternative<std::vector<Region*>>(attribute.data))
      throw Stuck{describe(second) + " has a list of graphs"};
    Region* const* own = std::get_if<Region*>(&attribute.data);
    if (!own) continue;
    const Region& theirs = **first.attribute<Region*>(attribute.name);
    // The first model would fail there, or never gets there.
    if (!first_.analysis.scope(theirs) && (first.is("If") || first.is("Loop"))) continue;
    if (!first_.analysis.scope(theirs) || !second_.analysis.scope(**own) ||
        theirs.inputs.size() != (*own)->inputs.size() || theirs.outputs().size() != (*own)->outputs().size())
      throw Stuck{fmt::format("the graphs of {} cannot be compared", describe(second))};
    Scope& outer = *facts_.scope;
    Scope inner = outer.nested();
    const Forms::Mark mark = forms_.mark();
    // The shape of an If's output may have the symbols of a branch.
    const auto leave = [&](bool keeps_symbols) {
      forms_.forget_since(mark);
      facts_.scope = &outer;
      if (keeps_symbols) return;
      first_.forget_symbols(theirs);
      second_.forget_symbols(**own);
    };
    facts_.scope = &inner;
    std::vector<Pair> outputs;
    outputs.reserve(theirs.outputs().size());
    for (size_t at = 0; at < theirs.outputs().size(); ++at)
      outputs.push_back({theirs.outputs()[at], (*own)->outputs()[at]});
    try {
      if (!first.is("If")) first_.renew_symbols(theirs);
      for (size_t at = 0; at < theirs.inputs.size(); ++at)
        pair_inputs(*theirs.inputs[at], *(*own)->inputs[at]);
      if (const auto open = compare(theirs, **own, outputs); !open.empty())
        throw Stuck{
            fmt::format("within {}, the second model needs {}", describe(second), to_string(open[0]))};
    } catch (const Stuck&) {
      leave(false);
      throw;
    }
    leave(first.is("If"));
  }
}

}  // namespace shapewright::proof

#include "engine/analysis/facts/explain.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/analysis/names/spelling.h"
#include "engine/analysis/facts/static_offer.h"

namespace shapewright {
namespace {

constexpr size_t kMostSteps = 24;

/// The dimensions of a value, last first, and then its elements.
std::vector<Expr> sizes_in(const Value& value) {
  std::vector<Expr> sizes;
  if (value.type.shape) sizes.assign(value.type.shape->rbegin(), value.type.shape->rend());
  for (const Element& element : value.contents.value_or(Contents{})) sizes.push_back(element.numerator);
  return sizes;
}

std::vector<const Value*> operands_of(const Node& node) {
  std::vector<const Value*> operands(node.inputs.begin(), node.inputs.end());
  for (const Region* region : node.regions())
    operands.insert(operands.end(), region->outputs().begin(), region->outputs().end());
  std::erase(operands, nullptr);
  return operands;
}

class Tracer {
 public:
  explicit Tracer(const SymbolTable& symbols) : symbols_(symbols) {}

  std::vector<DimensionStory::Step> run(const Value& value, Expr size) {
    trace(&value, size);
    for (const Atom* symbol : size.symbols())
      trace(nullptr, Expr(*symbol));  // a long chain may not get there
    return std::move(steps_);
  }

 private:
  /// The earliest value that has `size` and hands it down to `value`.
  static const Value* first_holder(const Value* value, Expr size) {
    while (value->producer) {
      const auto operands = operands_of(*value->producer);
      const auto holder = std::ranges::find_if(
          operands, [&](const Value* operand) { return std::ranges::count(sizes_in(*operand), size) > 0; });
      if (holder == operands.end()) break;
      value = *holder;
    }
    return value;
  }

  void trace(const Value* value, Expr size) {
    if (std::ranges::count(steps_, size, &DimensionStory::Step::size) > 0) return;
    if (size.is_symbol()) return steps_.push_back({size, describe(symbols_.origin(*size.atom()))});
    if (steps_.size() >= kMostSteps) return;
    value = first_holder(value, size);
    if (!value->producer) {
      return steps_.push_back(
          {size, (value->initializer ? "the constant '" : "the input '") + printable(value->name) + "'"});
    }
    steps_.push_back({size, describe(*value->producer)});
    const auto shares_a_symbol = [&](Expr other) {
      return std::ranges::find_first_of(other.symbols(), size.symbols()) != other.symbols().end();
    };
    for (const Value* operand : operands_of(*value->producer)) {
      for (const Expr other : sizes_in(*operand)) {
        if (shares_a_symbol(other)) trace(operand, other);
      }
    }
  }

  const SymbolTable& symbols_;
  std::vector<DimensionStory::Step> steps_;
};

std::vector<DimensionStory::Example> differing_examples(Scope& scope, Expr size) {
  Expr positive = 1;
  for (const Atom* symbol : size.symbols()) positive = positive && gt(Expr(*symbol), 0);
  std::vector<DimensionStory::Example> examples;
  Expr wanted = 1;
  while (examples.size() < 2) {
    auto sizes = scope.example(wanted && positive, size);
    if (!sizes) sizes = scope.example(wanted, size);
    const auto value = sizes ? evaluate(size, *sizes) : std::nullopt;
    if (!value) return {};
    examples.push_back({*sizes, *value});
    wanted = ne(size, *value);
  }
  return examples;
}

std::string why_no_rank(const Analysis& analysis, const Value* value) {
  if (!analysis.scope(*value->region)) return "its region never runs, or belongs to an op that is not known";
  while (value->producer) {
    const auto stops = analysis.stops();
    const auto stop = std::ranges::find(stops, value->producer, &Stop::node);
    if (stop != stops.end()) return describe(*stop->node) + ": " + stop->reason;
    const auto operands = operands_of(*value->producer);
    const auto cause =
        std::ranges::find_if(operands, [](const Value* operand) { return lacks_rank(operand->type); });
    if (cause == operands.end()) return "it could not be followed through " + describe(*value->producer);
    value = *cause;
  }
  return value->region->parent ? "the rank of '" + printable(value->name) + "' is not the same on every trip"
                               : "input '" + printable(value->name) + "' has no shape; declare one for it";
}

/// In the file's names where that is enough, as an assumption about a name holds for each axis that has it.
void add_advice(const Analysis& analysis, const Value& value, DimensionStory& story) {
  Scope& scope = *analysis.scope(*value.region);
  Spelling& spelling = analysis.spelling();
  if (const Expr shown = spelled(story.size); shown != story.size) {
    Scope named = scope.nested();
    if (named.assume(spelling.names_hold(story.size))) {
      story.examples = differing_examples(named, shown);
      story.offer = weakest_offer(named, shown);
    }
    Scope assumed = scope.nested();
    if (story.offer && assumed.assume(all_of(spelling.for_each_axis(story.offer->condition))) &&
        assumed.proves(eq(story.size, story.offer->value)))
      return;
    story.offer.reset();
  }
  if (!analysis.symbols().only_inputs(story.size)) return;
  if (story.examples.empty()) story.examples = differing_examples(scope, story.size);
  story.offer = weakest_offer(scope, story.size);
}

Explanation explain_value(const Analysis& analysis, const Value& value) {
  Explanation explanation{&value, {}, lacks_rank(value.type) ? why_no_rank(analysis, &value) : ""};
  for (const Expr size : value.type.shape.value_or(Shape{})) {
    DimensionStory story{size, Tracer(analysis.symbols()).run(value, size), {}, std::nullopt};
    if (!size.is_constant() && analysis.symbols().only_inputs(spelled(size)))
      add_advice(analysis, value, story);
    explanation.dimensions.push_back(std::move(story));
  }
  return explanation;
}

void collect_values(const Region& region, std::vector<const Value*>& values) {
  values.insert(values.end(), region.inputs.begin(), region.inputs.end());
  std::ranges::copy_if(region.initializers, std::back_inserter(values),
                       [&](const Value* value) { return std::ranges::count(region.inputs, value) == 0; });
  for (const Node* node : region.nodes) {
    std::ranges::copy_if(node->outputs, std::back_inserter(values),
                         [](const Value* value) { return value != nullptr; });
    for (const Region* inner : node->regions()) collect_values(*inner, values);
  }
}

}  // namespace

std::vector<Explanation> explain(const Analysis& analysis, const std::string& name) {
  constexpr size_t kMostHints = 5;
  std::vector<const Value*> values;
  collect_values(*analysis.model().graph, values);
  std::vector<Explanation> found;
  std::vector<std::string> hints;
  for (const Value* value : values) {
    if (value->name == name) found.push_back(explain_value(analysis, *value));
    if (hints.size() < kMostHints && value->name.find(name) != std::string::npos)
      hints.push_back("'" + printable(value->name) + "'");
  }
  if (!found.empty()) return found;
  throw Error(fmt::format("there is no tensor named '{}'; {}{}", printable(name),
                          hints.empty() ? "'dump' shows the names" : "did you mean ",
                          fmt::join(hints, " or ")));
}

}  // namespace shapewright

// Where a dimension comes from, and what it would take to make it static.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "engine/analysis/facts/static_offer.h"
#include "engine/analysis/names/spelling.h"
#include "engine/ir/values.h"
#include "engine/report/summary.h"
#include "engine/report/visible.h"

namespace shapewright {
namespace {

using sw::Explanation;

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

  std::vector<Explanation::Source> run(const Value& value, Expr size) {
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
    if ((!size.is_symbol() && steps_.size() >= kMostSteps) || !traced_.insert(size).second) return;
    if (size.is_symbol())
      return steps_.push_back({shown(size), describe(symbols_.origin(*size.atom())), true});
    value = first_holder(value, size);
    if (!value->producer) {
      return steps_.push_back({shown(size), (value->initializer ? "the constant '" : "the input '") +
                                                printable(value->name) + "'"});
    }
    steps_.push_back({shown(size), describe(*value->producer)});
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
  std::vector<Explanation::Source> steps_;
  std::unordered_set<Expr, ExprHash> traced_;
};

std::vector<Explanation::Example> differing_examples(Scope& scope, Expr size) {
  std::vector<Explanation::Example> examples;
  Expr wanted = 1;
  while (examples.size() < 2) {
    auto sizes = scope.example(wanted && symbols_are_positive(size), size);
    if (!sizes) sizes = scope.example(wanted, size);
    const auto value = sizes ? evaluate(size, *sizes) : std::nullopt;
    if (!value) return {};
    examples.push_back({{}, *value});
    for (const auto& [symbol, number] : sizes->entries())
      examples.back().at.emplace_back(symbol->name, number);
    wanted = ne(size, *value);
  }
  return examples;
}

/// In the file's names where that is enough, as an assumption about a name holds for each axis that has it.
void add_advice(Scope& scope, const Analysis& analysis, Expr size, Explanation::Dimension& dimension) {
  Spelling& spelling = analysis.spelling();
  std::optional<StaticOffer> offer;
  if (const Expr in_names = spelled(size); in_names != size) {
    Scope named = scope.nested();
    if (named.assume(spelling.names_hold(size))) {
      dimension.examples = differing_examples(named, in_names);
      offer = weakest_offer(named, in_names);
    }
    Scope assumed = scope.nested();
    const bool holds = offer && assumed.assume(all_of(spelling.for_each_axis(offer->condition))) &&
                       assumed.proves(eq(size, offer->value));
    if (!holds) offer.reset();
  }
  if (!offer && analysis.symbols().only_inputs(size)) {
    if (dimension.examples.empty()) dimension.examples = differing_examples(scope, size);
    offer = weakest_offer(scope, size);
  }
  if (offer) dimension.static_if = {to_string(offer->condition), offer->value};
}

Explanation explain_value(const Analysis& analysis, const Value& value) {
  const Node* parent = value.region->parent;
  Explanation explanation{value.name, to_string(value.type), parent ? describe(*parent) : "",
                          lacks_rank(value.type) ? why_no_rank(analysis, &value) : ""};
  for (const Expr size : value.type.shape.value_or(Shape{})) {
    Explanation::Dimension dimension{shown(size), size.is_constant(),
                                     Tracer(analysis.symbols()).run(value, size)};
    if (!size.is_constant() && analysis.symbols().only_inputs(spelled(size)))
      add_advice(*analysis.scope(*value.region), analysis, size, dimension);
    explanation.dimensions.push_back(std::move(dimension));
  }
  return explanation;
}

std::string text_of(const sw::ShownSize& size) {
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, size);
}

std::string text_of(const Explanation::Example& example) {
  std::string at;
  for (const auto& [name, size] : example.at)
    at += fmt::format("{}{} = {}", at.empty() ? "" : ", ", printable(name), size);
  return fmt::format("{} at {}", example.size, at);
}

std::string dimension_text(size_t axis, const Explanation::Dimension& dimension) {
  std::string text =
      fmt::format("  axis {}: {}{}\n", axis, text_of(dimension.size), dimension.is_static ? ", static" : "");
  for (const auto& [size, origin, is_symbol] : dimension.sources)
    text += fmt::format("    {} {} {}\n", text_of(size), is_symbol ? "is" : "comes from", origin);
  if (dimension.is_static) return text;
  if (const auto& examples = dimension.examples; examples.size() == 2)
    text += fmt::format("    not static: it is {}, and {}\n", text_of(examples[0]), text_of(examples[1]));
  if (const auto& offer = dimension.static_if)
    return text + fmt::format("    with --assume {} it is {}\n", shell_quoted(offer->assume), offer->size);
  return text + "    no simple assumption about the inputs' sizes makes it static\n";
}

}  // namespace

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

std::vector<Explanation> make_explanations(const Analysis& analysis, const std::string& name) {
  constexpr size_t kMostHints = 5;
  std::unordered_set<const Value*> seen;
  std::vector<Explanation> found;
  std::vector<std::string> hints;
  for_each_value(*analysis.model().graph, [&](const Value& value) {
    if (!seen.insert(&value).second) return;
    if (value.name == name) found.push_back(explain_value(analysis, value));
    if (hints.size() < kMostHints && value.name.find(name) != std::string::npos)
      hints.push_back("'" + printable(value.name) + "'");
  });
  if (!found.empty()) return found;
  throw Error(fmt::format("there is no tensor named '{}'; {}{}", printable(name),
                          hints.empty() ? "'dump' shows the names" : "did you mean ",
                          fmt::join(hints, " or ")));
}

}  // namespace shapewright

std::string sw::to_text(const std::vector<Explanation>& explanations) {
  using namespace shapewright;
  std::string text;
  for (const auto& [name, type, inside, why_no_rank, dimensions] : explanations) {
    text += fmt::format("{}: {}{}\n", printable(name), type, inside.empty() ? "" : ", inside " + inside);
    if (!why_no_rank.empty()) text += fmt::format("  its rank is not known: {}\n", why_no_rank);
    for (size_t axis = 0; axis < dimensions.size(); ++axis) text += dimension_text(axis, dimensions[axis]);
  }
  return visible(text);
}

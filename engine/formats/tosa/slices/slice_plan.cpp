#include "engine/formats/tosa/slices/slice_plan.h"

namespace shapewright::convert {
namespace {

class Planner {
 public:
  Planner(const Facts& facts, const Picking& picking) : facts_(facts), rest_(settled(picking)) {}

  std::optional<AxisPlan> run() {
    if (!rest_.step.constant()) return std::nullopt;
    if (const auto step = usable(single_element)) rest_ = step->rest;
    advance(trimming());
    // An axis of unknown length has no slice that ends short of its end, but its mirror image has.
    const bool is_long = !facts_.prove(pad_to_whole_strides(rest_).condition);
    advance(is_long ? usable(mirror) : std::nullopt);
    advance(is_long ? trimming() : std::nullopt);
    advance(*rest_.step.constant() < 0 ? usable(mirror) : std::nullopt);
    for (const SliceRuleFunction rule : {pad_to_whole_strides, pick_column}) {
      const auto step = usable(rule);
      if (!step || !step->move.size.constant()) return std::nullopt;
      advance(step);
    }
    return plan_;
  }

 private:
  Picking settled(const Picking& picking) const {
    return {facts_.settled(picking.extent), facts_.settled(picking.start), facts_.settled(picking.count),
            facts_.settled(picking.step)};
  }

  std::optional<SliceStep> usable(SliceRuleFunction rule) const {
    const SliceStep step = rule(rest_);
    const Move move{step.move.kind, facts_.settled(step.move.offset), facts_.settled(step.move.size)};
    if (!move.offset.constant() || !facts_.prove(step.condition)) return std::nullopt;
    return SliceStep{1, move, settled(step.rest)};
  }

  /// A slice has a constant size, or goes to the end.
  std::optional<SliceStep> trimming() const {
    for (const SliceRuleFunction rule : {cut_to_whole_strides, cut_to_span}) {
      if (auto step = usable(rule); step && step->move.size.constant()) return step;
    }
    return usable(cut_front);
  }

  void advance(const std::optional<SliceStep>& step) {
    if (step) {
      const Move& move = step->move;
      const bool is_idle = move.kind == Move::reverse ? rest_.extent == 1
                           : move.kind == Move::pick  ? move.size == 1
                                                      : facts_.prove(eq(step->rest.extent, rest_.extent));
      if (!is_idle) plan_.moves[stage_] = move;
      rest_ = step->rest;
    }
    plan_.extents[stage_++] = rest_.extent;
  }

  const Facts& facts_;
  Picking rest_;
  AxisPlan plan_;
  size_t stage_ = 0;
};

}  // namespace

sw::Dim Facts::settled(const sw::Dim& size) const {
  sw::Dim simple = size.constant() ? size : graph.simplify(size);
  if (simple.constant()) return simple;
  sw::Proof other = graph.prove(!supposed || eq(simple, 0));
  if (other) return 0;
  if (other.verdict == sw::Proof::unknown) return simple;
  for (const std::string& symbol : simple.symbols()) other.counterexample.try_emplace(symbol, 1);
  const int64_t guess = simple.evaluate(other.counterexample);
  return prove(eq(simple, guess)) ? guess : simple;
}

std::optional<AxisPlan> plan_axis(const Facts& facts, const Picking& picking) {
  return Planner(facts, picking).run();
}

std::optional<std::string> enabling_fact(const sw::Graph& graph, const Picking& picking) {
  const int64_t stride = std::abs(std::max<int64_t>(picking.step.constant().value_or(1), -INT64_MAX));
  for (const int64_t modulus : {int64_t{1}, stride}) {
    const sw::Dim divides = eq(floor_mod(picking.extent, modulus), 0);
    const auto suffices = [&](int64_t least) {
      const sw::Dim fact = divides && ge(picking.extent, least);
      return graph.prove(!fact).verdict == sw::Proof::refuted && plan_axis({graph, fact}, picking);
    };
    int64_t enough = 1;
    while (enough <= INT32_MAX && !suffices(enough)) enough *= 2;
    if (enough > INT32_MAX) continue;
    for (int64_t short_of = enough / 2; short_of + 1 < enough;) {
      const int64_t middle = (short_of + enough) / 2;
      (suffices(middle) ? enough : short_of) = middle;
    }
    const std::string extent = picking.extent.to_string();
    std::string bound = extent + " >= " + std::to_string(enough);
    if (modulus == 1) return bound;
    const bool is_name = picking.extent.symbols() == std::vector{extent};
    return (is_name ? extent : "(" + extent + ")") + " % " + std::to_string(modulus) + " == 0" +
           (enough > 1 ? " and " + bound : "");
  }
  return std::nullopt;
}

}  // namespace shapewright::convert

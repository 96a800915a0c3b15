// The number of trips of a while-loop that counts. It is guessed from the form of the condition, and then
// proved by induction over the trips, together with the value of each counter.
#include "engine/analysis/regions/control_flow.h"
#include "engine/analysis/scalar.h"
#include "solver/expr/linear.h"

namespace shapewright {
namespace {

/// For the guess, counters stay so small that they neither wrap nor round in float32.
constexpr int64_t kFarthestGuess = int64_t{1} << 22;
/// Counting infers a body up to three more times, at each level of nesting.
constexpr int kDeepestCount = 3;

/// How many trips there may be if `goes_on` is asked after the trip of number `trip`.
std::optional<Expr> guess_trips(Expr goes_on, const Atom& trip) {
  if (goes_on == 0) return 1;
  if (!goes_on.is_condition() || goes_on.is_constant()) return std::nullopt;
  const Atom& test = *goes_on.atom();
  if (test.kind == AtomKind::all) {
    std::optional<Expr> least;
    for (const Expr part : test.operands) {
      const auto trips = guess_trips(part, trip);
      if (!trips) return std::nullopt;
      least = min(least.value_or(*trips), *trips);
    }
    return least;
  }
  const int64_t slope = coefficient_of(test.operands[0], trip);
  const Expr rest = test.operands[0] - slope * Expr(trip);
  if (test.kind == AtomKind::nonnegative && slope < 0) return floor_div(rest, -Expr(slope)) + 2;
  if (test.kind == AtomKind::nonzero && slope != 0) return floor_div(-rest, slope) + 1;
  if (test.kind == AtomKind::zero && slope != 0) return 2;
  return std::nullopt;
}

}  // namespace

std::optional<Expr> ControlFlow::count_trips(Region& body, std::vector<Carried>& carried, const Entry& enter,
                                             size_t stops) {
  const auto starts = scalar_of(node_.input(1));
  const auto most = scalar_of(node_.input(0));
  const auto goes_on = scalar_of(body.outputs()[0]);
  // Without a first condition the spec ignores the body's, and ONNX Runtime does not.
  if (!starts || !goes_on || (op_.has_input(0) && !most) || frame_.depth >= kDeepestCount ||
      analysis_.scope(body)->proves(*goes_on) || op_.proves(!*starts))
    return std::nullopt;

  Expr trip = 0;
  // Infers the body anew. With `end`, for the trips before that one, and with the counters in step.
  const auto infer_trips = [&](std::optional<Expr> end) -> Scope* {
    analysis_.symbols_.release_names_since(mark_);
    analysis_.stops_.resize(stops);
    Scope& scope = start_trip(body, carried, 2, enter);
    trip = scalar_of(body.inputs[0]).value();
    if (end && analysis_.assume(scope, *starts && lt(trip, *end), {FactOwner::definition, &node_}))
      return nullptr;
    for (size_t index = 0; end && index < carried.size(); ++index) {
      if (const auto& counter = carried[index].counter)
        body.inputs[index + 2]->contents = Contents{Element::integer(counter->after(trip))};
    }
    return try_region(body, scope) ? &scope : nullptr;
  };
  const auto holds = [&](Expr trips) {
    Scope* scope = infer_trips(trips);
    const auto condition = scalar_of(body.outputs()[0]);
    const Expr is_early = lt(trip + 1, trips);
    if (!scope || !condition || !scope->proves(implies(*condition, is_early)) ||
        !scope->proves(implies(is_early, *condition)))
      return false;
    for (size_t index = 0; index < carried.size(); ++index) {
      const auto& counter = carried[index].counter;
      const auto next = scalar_of(body.outputs()[index + 1]);
      if (counter && !(next && scope->proves(eq(*next, counter->after(trip + 1))))) return false;
    }
    return true;
  };
  const auto guess = [&]() -> std::optional<Expr> {
    int64_t early = kFarthestGuess;
    for (const Carried& entry : carried) {
      if (entry.counter) early = std::min(early, kFarthestGuess / abs(Expr(entry.counter->step)).offset());
    }
    if (!infer_trips(early)) return std::nullopt;
    // What only looked like a counter on the first trip, such as a sum of the counter's values.
    for (size_t index = 0; index < carried.size(); ++index) {
      auto& counter = carried[index].counter;
      const auto next = scalar_of(body.outputs()[index + 1]);
      if (counter && !(next && analysis_.scope(body)->proves(eq(*next, counter->after(trip + 1)))))
        counter.reset();
    }
    const auto condition = scalar_of(body.outputs()[0]);
    const auto trips = condition ? guess_trips(ne(*condition, 0), *trip.atom()) : std::nullopt;
    return trips && !analysis_.symbols().mentions_since(*trips, mark_) ? trips : std::nullopt;
  };

  try {
    if (const auto guessed = guess(); guessed && holds(op_.simplify(max(*guessed, 1)))) {
      Expr trips = select(*starts, max(*guessed, 1), 0);
      if (op_.proves(eq(trips, max(*guessed, 0)))) trips = max(*guessed, 0);
      return op_.simplify(most ? min(trips, max(*most, 0)) : trips);
    }
  } catch (const ExprOverflow&) {  // then it is not counted
  }
  infer_trips(std::nullopt);
  return std::nullopt;
}

}  // namespace shapewright

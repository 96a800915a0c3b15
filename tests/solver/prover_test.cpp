#include <catch2/catch.hpp>

#include "solver/prover/case_search.h"
#include "solver/prover/scope.h"
#include "tests/solver/random_formula.h"

namespace shapewright {
namespace {

using Values = std::vector<int64_t>;

bool any_true(const Values& values) { return std::count(values.begin(), values.end(), 1) > 0; }

Values both(Values a, const Values& b) {
  for (size_t at = 0; at < a.size(); ++at) a[at] = a[at] != 0 ? b[at] : 0;
  return a;
}

TEST_CASE("under random facts, every answer and every simplification agrees with enumeration") {
  Prover prover;
  prover.z3_patience = 1000;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    RandomFormulas formulas(seed);
    Scope scope(prover);
    Values allowed(formulas.points.size(), 1);
    for (int round = 0; round < 3; ++round) {
      const auto fact = formulas.condition(2);
      INFO("seed " << seed << ", fact " << to_string(fact.expr));
      Scope longer = scope.nested();
      const bool accepted = longer.assume(fact.expr);
      REQUIRE((accepted || !any_true(both(allowed, fact.values))));
      if (!any_true(both(allowed, fact.values))) continue;
      allowed = both(allowed, fact.values);
      scope = std::move(longer);

      Values recorded(allowed.size(), 1);
      for (const Fact& known : scope.facts()) recorded = both(recorded, formulas.values_of(known.condition));
      REQUIRE((recorded == allowed));
      for (int question = 0; question < 6; ++question) {
        const auto claim = formulas.condition(question % 3);
        const auto size = formulas.number(3);
        INFO("claim " << to_string(claim.expr) << ", size " << to_string(size.expr));
        const Verdict verdict = scope.decide(claim.expr);
        if (verdict.kind != Verdict::unknown)
          REQUIRE((verdict.kind == Verdict::proved) == (both(allowed, claim.values) == allowed));
        REQUIRE((both(allowed, formulas.values_of(scope.simplify(size.expr))) == both(allowed, size.values)));
      }
    }
  }
  for (const Rung rung : {Rung::normal_form, Rung::intervals, Rung::cache, Rung::samples, Rung::cases}) {
    CHECK(prover.answers[static_cast<size_t>(rung)] > 0);
  }
}

TEST_CASE("the case search and Z3 each agree with enumeration, and seldom give up") {
  constexpr int kRounds = 400;
  RandomFormulas formulas(7);
  Z3Solver z3;
  Assignment origin = formulas.points[0];
  std::array<int, 2> answered{};
  for (int round = 0; round < kRounds; ++round) {
    const auto first = formulas.condition(2);
    const auto second = formulas.condition(2);
    const Expr goal = first.expr && second.expr;
    INFO(to_string(goal));
    int64_t credit = kInt64Max;
    const std::array outcomes{search_cases(goal, FactSet(), origin, 400, credit),
                              z3.solve({&goal, 1}, 100'000)};
    for (size_t solver = 0; solver < outcomes.size(); ++solver) {
      if (outcomes[solver].kind == Outcome::unknown) continue;
      ++answered[solver];
      REQUIRE((outcomes[solver].kind == Outcome::possible) == any_true(both(first.values, second.values)));
      if (outcomes[solver].kind == Outcome::possible) REQUIRE(evaluate(goal, outcomes[solver].witness) == 1);
    }
  }
  CHECK(std::min(answered[0], answered[1]) > kRounds * 9 / 10);
}

struct Sizes {
  ExprPool pool;
  Expr n = pool.new_symbol("n");
  Expr m = pool.new_symbol("m");
  Prover prover;
  Scope scope{prover};

  std::string facts() const {
    std::string text;
    for (const Fact& fact : scope.facts()) text += (text.empty() ? "" : "; ") + to_string(fact.condition);
    return text;
  }
};

Expr broadcasts(Expr a, Expr b) { return eq(a, b) || eq(a, 1) || eq(b, 1); }

TEST_CASE_METHOD(Sizes, "a broadcast with a clamped size teaches the bound") {
  REQUIRE(scope.assume(broadcasts(min(n, 512), n)));
  CHECK(facts() == "n <= 512");
  CHECK((scope.simplify(min(n, 512)) == n));
}

TEST_CASE_METHOD(Sizes, "a bound on a sum is taught too") {
  REQUIRE(scope.assume(broadcasts(min(n + m, 64), n + m)));
  CHECK(facts() == "m + n <= 64");
}

TEST_CASE_METHOD(Sizes, "halves that agree teach divisibility, which then removes the rounding") {
  REQUIRE(scope.assume(eq(floor_div(n + 1, 2), floor_div(n, 2))));
  CHECK(facts() == "n % 2 == 0");
  CHECK((scope.simplify(2 * floor_div(n + 1, 2)) == n));
}

TEST_CASE_METHOD(Sizes, "a fact that always holds adds nothing, even of a symbol without bounds") {
  REQUIRE(scope.assume(ge(floor_mod(pool.new_symbol("any", Interval{}), 11), 0)));
  CHECK(facts().empty());
}

TEST_CASE_METHOD(Sizes, "a division by a size teaches a bound, if that is all that it says") {
  REQUIRE(scope.assume(ge(n, 1)));
  REQUIRE(scope.assume(eq(floor_mod(min(4 * n, 402), n), 0) && ne(n, 134) && ne(n, 201) && ne(n, 402)));
  CHECK((scope.proves(le(n, 100)) && !scope.proves(le(n, 99))));
  CHECK((scope.simplify(floor_div(min(4 * n, 402), n)) == 4));
}

TEST_CASE_METHOD(Sizes, "the length of a tail is a minimum") {
  CHECK(to_string(scope.simplify(n - max(n - 7, 0))) == "min(n, 7)");
  CHECK(to_string(scope.simplify(n - min(n, 1))) == "max(n - 1, 0)");
}

TEST_CASE_METHOD(Sizes, "what a nested scope learns stays in it") {
  Scope inner = scope.nested();
  REQUIRE(inner.assume(gt(n, 4)));
  REQUIRE(scope.assume(le(n, 9)));
  CHECK(!scope.proves(gt(n, 4)));
  REQUIRE(inner.catch_up(scope));
  CHECK(inner.proves(gt(n, 4) && le(n, 9)));
  REQUIRE(scope.assume(le(n, 2)));
  CHECK(!inner.catch_up(scope));
}

TEST_CASE("among a thousand symbols, a question sees the facts that it reaches through others") {
  ExprPool pool;
  Prover prover;
  Scope scope(prover);
  std::vector<Expr> sizes;
  for (int index = 0; index < 1000; ++index) {
    sizes.push_back(pool.new_symbol("n" + std::to_string(index)));
    REQUIRE(scope.assume(ge(sizes.back(), 2)));
  }
  const auto [a, b, c] = std::tuple(sizes[1], sizes[500], sizes[999]);
  REQUIRE(scope.assume(lt(a, b) && lt(b, c) && le(c, 9)));
  Scope inner = scope.nested({a.atom()});
  CHECK(inner.facts().size() < 10);
  for (Scope* each : {&scope, &inner}) {
    CHECK(each->proves(le(a, 7)));
    CHECK(each->decide(le(a, 6)).kind == Verdict::refuted);
    CHECK(each->example(eq(a, 7), c).value().get(*c.atom()) == 9);
  }
  REQUIRE(scope.assume(le(c, 5)));
  REQUIRE(inner.catch_up(scope));
  CHECK(inner.proves(le(a, 3)));
  CHECK(inner.own_facts().empty());
}

TEST_CASE_METHOD(Sizes, "a contradiction names just the facts that make it") {
  REQUIRE((scope.assume(ge(n, 8), 1) && scope.assume(le(n, 100), 2) && scope.assume(gt(m, n), 3)));
  REQUIRE(!scope.assume(le(m, 5)));
  const std::vector<Fact> core = scope.conflict(le(m, 5));
  REQUIRE(core.size() == 2);
  CHECK((core[0].owner == 1 && core[1].owner == 3));
}

TEST_CASE_METHOD(Sizes, "a conditional that guards a division is kept") {
  const Expr guarded = floor_div(select(ge(n, 3), floor_div(n, floor_div(n, 3)), 1), 2);
  CHECK(scope.simplify(guarded).has_cases());
}

TEST_CASE_METHOD(Sizes, "what the case search cannot show, Z3 proves") {
  const Expr k = pool.new_symbol("k");
  const Verdict verdict = scope.decide(implies(le(n, m), le(n * k, m * k)));
  CHECK((verdict.kind == Verdict::proved && verdict.rung == Rung::z3));
}

}  // namespace
}  // namespace shapewright

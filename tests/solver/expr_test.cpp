#include <catch2/catch.hpp>

#include "solver/expr/periodic.h"
#include "solver/expr/syntax.h"
#include "tests/solver/random_formula.h"

namespace shapewright {
namespace {

Expr parse(ExprPool& pool, std::string_view text) {
  return to_expr(parse_syntax(text), [&](const Syntax& name) {
    const auto known = pool.find_symbol(name.text);
    return known ? *known : pool.new_symbol(name.text);
  });
}

std::string normal_form(std::string_view text) {
  ExprPool pool;
  return to_string(shorten_periodic_sums(parse(pool, text)));
}

TEST_CASE("the normal form, its range and its text agree with plain arithmetic") {
  RandomFormulas formulas(1);
  for (int round = 0; round < 3000; ++round) {
    const auto formula = round % 3 == 0 ? formulas.condition(round % 4) : formulas.number(1 + round % 4);
    const std::string text = to_string(formula.expr);
    INFO("round " << round << ": " << text);
    REQUIRE((formulas.values_of(formula.expr) == formula.values));
    REQUIRE((formulas.values_of(parse(formulas.pool, text)) == formula.values));
    REQUIRE((formulas.values_of(shorten_periodic_sums(formula.expr)) == formula.values));
    const auto [least, most] = std::minmax_element(formula.values.begin(), formula.values.end());
    REQUIRE((formula.expr.range().contains(*least) && formula.expr.range().contains(*most)));
    if (const auto congruence = formula.expr.is_condition() ? as_congruence(formula.expr) : std::nullopt) {
      REQUIRE((formulas.values_of(*congruence) == formula.values));
    }
  }
}

TEST_CASE("sizes come out as a person would write them") {
  const auto [given, wanted] = GENERATE(table<std::string, std::string>({
      {"(((((h + 1) // 2 + 1) // 2 + 1) // 2 + 1) // 2 + 1) // 2", "(h + 31) // 32"},
      {"h + (4 - h % 4) % 4", "4 * ((h + 3) // 4)"},
      {"(h - 3) // 2 + 1", "(h - 1) // 2"},
      {"h // 2 - (h + 2) // 4", "h // 4"},
      {"h if h % 4 == 0 else h + 4 - h % 4", "4 * ((h + 3) // 4)"},
      {"(h + 1) // 2 - h // 2", "h % 2"},
      {"max(n, 1) - 1", "max(n - 1, 0)"},
      {"seq + past", "past + seq"},
      {"b * s * 12 // (4 * s * b)", "3"},
      {"(a + 1) * (b + 2) * c", "c * (a + 1) * (b + 2)"},
      {"a if a > b else b", "max(a, b)"},
      {"h // 8 >= 2", "h >= 16"},
      {"dim('seq-len') + dim('lambda')", R"(dim("lambda") + dim("seq-len"))"},
  }));
  CHECK(normal_form(given) == wanted);
}

TEST_CASE("a guard is printed before the division that it guards") {
  CHECK(normal_form("a % z == 0 or z == 0") == "z <= 0 or a % z == 0");
}

TEST_CASE("arithmetic that leaves int64 throws, and a comparison with its ends does not") {
  ExprPool pool;
  const Expr n = pool.new_symbol("n");
  CHECK_THROWS_AS(Expr(kInt64Max) + 1, ExprOverflow);
  CHECK_THROWS_AS(n * kInt64Max * 2, ExprOverflow);
  CHECK((gt(n - 5, kInt64Min) == 1 && lt(n + 5, kInt64Max) == 1 && min(n, kInt64Max) == n));
}

TEST_CASE("a wrong formula is refused with its place") {
  const auto [text, message, position] = GENERATE(table<std::string, std::string, size_t>({
      {"n = 4", "write '==' to compare", 2},
      {"n / 2", "write '//' to divide", 2},
      {"(n + 1", "expected ')'", 6},
      {"n >= 99999999999999999999", "the number does not fit in 64 bits", 5},
      {"n // 0", "division by zero", 0},
      {std::string(500, '('), "the formula is nested too deeply", 101},
  }));
  ExprPool pool;
  try {
    parse(pool, text);
    FAIL("accepted " << text);
  } catch (const SyntaxError& error) {
    CHECK(error.what() == message);
    CHECK(error.position == position);
  }
}

}  // namespace
}  // namespace shapewright

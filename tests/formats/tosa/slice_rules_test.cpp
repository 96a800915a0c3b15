#include <catch2/catch.hpp>

#include "engine/api/verbs/lowering_proofs.h"

namespace shapewright::convert {
namespace {

/// The sizes at which `rule` breaks the obligation that has `words` in it.
sw::Sizes refutation(SliceRuleFunction rule, const char* words) {
  const SliceObligation last = prove_slice_rule(rule).back();
  CHECK_THAT(last.statement, Catch::Contains(words));
  REQUIRE(last.proof.verdict == sw::Proof::refuted);
  return last.proof.counterexample;
}

TEST_CASE("every rule of the slice lowering is proved") {
  for (const SliceRule& rule : slice_rules()) {
    for (const auto& [statement, proof] : prove_slice_rule(rule.apply)) {
      INFO(rule.name << ": " << statement);
      CHECK(proof.verdict == sw::Proof::proved);
    }
  }
}

TEST_CASE("rounding the extent down to whole strides loses an element") {
  const sw::Sizes sizes = refutation(
      [](const Picking& picking) -> SliceStep {
        const sw::Dim kept = floor_div(picking.extent, 3) * 3;
        return {eq(picking.step, 3) && ge(kept, 1),
                {Move::slice, 0, kept},
                {kept, picking.start, picking.count, 3}};
      },
      "in bounds");
  CHECK(sizes.at("extent") % 3 != 0);
}

TEST_CASE("rows must fill the axis") {
  refutation(
      [](const Picking& picking) {
        SliceStep step = pick_column(picking);
        step.condition = gt(picking.step, picking.start);
        return step;
      },
      "is defined");
}

TEST_CASE("the column is the start, not 0") {
  refutation(
      [](const Picking& picking) {
        SliceStep step = pick_column(picking);
        step.move.offset = 0;
        return step;
      },
      "the same elements");
}

TEST_CASE("whole strides from the start may run past the end") {
  refutation(
      [](const Picking& picking) -> SliceStep {
        const sw::Dim size = picking.count * picking.step;
        return {
            gt(picking.step, 0), {Move::slice, picking.start, size}, {size, 0, picking.count, picking.step}};
      },
      "is defined");
}

TEST_CASE("a mirror image needs the reversal") {
  refutation(
      [](const Picking& picking) {
        SliceStep step = mirror(picking);
        step.move = {};
        return step;
      },
      "the same elements");
}

TEST_CASE("a slice of another length than the rule states") {
  refutation(
      [](const Picking& picking) {
        SliceStep step = cut_to_span(picking);
        step.rest.extent = picking.extent;
        return step;
      },
      "the extent that it states");
}

TEST_CASE("a rule that never applies is not proved") {
  const auto obligations = prove_slice_rule([](const Picking& picking) -> SliceStep {
    return {eq(picking.count, 0), {}, picking};
  });
  CHECK(obligations.back().statement == "its condition can hold");
  CHECK_FALSE(obligations.back().proof);
}

}  // namespace
}  // namespace shapewright::convert

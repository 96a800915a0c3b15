// Proves the steps that lower a slice to TOSA, with the terms and the prover of the rules over tensors.
#pragma once

#include "engine/formats/tosa/slices/slice_rules.h"

namespace shapewright::convert {

struct SliceObligation {
  std::string statement;
  sw::Proof proof;  // a counterexample has the names extent, start, count and gap, which is the stride less 1
};

/// For all extents, starts, counts and steps of either sign. The list ends at the first that is not proved.
std::vector<SliceObligation> prove_slice_rule(SliceRuleFunction rule);

}  // namespace shapewright::convert

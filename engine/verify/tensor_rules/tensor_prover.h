// Proves a rule over tensors for all sizes and attributes, at each rank up to `kMostAxes`.
#pragma once

#include "engine/verify/rules/rule_prover.h"

namespace shapewright::terms {

/// As `prove_rule`. An obligation is refuted only by a run of the kernels.
std::vector<Obligation> prove_tensor_rule(const TensorRule& rule, const QuestionSink& sink,
                                          const ScriptSink& scripts);

}  // namespace shapewright::terms

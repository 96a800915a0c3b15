// The facts about the inputs' sizes, as the executor checks them, as people read them and as a file stores
// them.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// Whether `fact` bounds a size that `facts` bound more tightly.
bool is_superseded(Expr fact, const Scope& facts);

/// Those that the input types do not show, without any that others imply.
std::vector<Requirement> exact_requirements(const Analysis& analysis);

/// `Model::requirements` in the file's names. What merely says that those are true is left out.
std::vector<Requirement> shown_requirements(const Analysis& analysis);

/// What a node that demands `fact` does, for a summary: "needs seq <= 512".
std::string describe_need(const Analysis& analysis, Expr fact);

/// Replaces the facts in the model's metadata.
void store_requirements(const Analysis& analysis);

}  // namespace shapewright

// What the user is told about a model: the public Report, the warnings and explanations.
#pragma once

#include "engine/rewrite/optimize.h"
#include "shapewright/explain.h"
#include "shapewright/report.h"

namespace shapewright {

/// Both leave out the warnings and what was checked.
sw::Report make_report(const Analysis& analysis);
sw::Report make_report(const Optimization& result);

std::vector<sw::Report::Refusal> public_refusals(std::span<const Refusal> refusals);

/// One for each value of that name: sibling regions may each have one. Throws Error if there is none.
std::vector<sw::Explanation> make_explanations(const Analysis& analysis, const std::string& name);
/// For a value that `lacks_rank`.
std::string why_no_rank(const Analysis& analysis, const Value* value);

/// Replaces the annotations by what was proved. Gives the warnings, among them those of the annotations that
/// were stale: a few of each kind, each a sentence and perhaps an indented second line.
std::vector<std::string> annotate_and_warn(const Analysis& analysis);

sw::ShownSize shown(Expr size);

/// Throws Error, with all that is left, if a size or a slice bound of the result is still computed.
void require_static(const sw::Report& report, const Analysis& result);

inline const char* meaning_of_grade(const std::string& grade) {
  return grade == "exact" ? "bit for bit" : "over the reals, with constants within a relative 1e-5";
}

}  // namespace shapewright

// Fills the public Report.
#pragma once

#include "engine/rewrite/optimize.h"
#include "shapewright/report.h"

namespace shapewright {

/// Both leave out the warnings and what was checked.
sw::Report make_report(const Analysis& analysis);
sw::Report make_report(const Optimization& result);

sw::ShownSize shown(Expr size);

/// Throws Error, with all that is left, if a size or a slice bound of the result is still computed.
void require_static(const sw::Report& report, const Analysis& result);

}  // namespace shapewright

// `keep_checks` on a model that has been through here before. Its metadata declares what its nodes taught, so
// they teach nothing any more, but they are still the only checks that another runtime makes.
#pragma once

#include "engine/analysis/analysis.h"

namespace shapewright {

/// The nodes whose success would teach a fact if the metadata declared none. No Analysis has seen `model`
/// yet.
std::vector<Node*> earlier_checks(const Model& model, const AnalysisOptions& options);

}  // namespace shapewright

// Between the public graph and the engine's own model, for our tools. It is not installed.
#pragma once

#include "engine/analysis/analysis.h"
#include "shapewright/graph.h"

namespace shapewright {

/// A copy that is not yet inferred, as if it were read from a file. It shares the weights, and has the facts
/// that were assumed in its metadata. Throws sw::Error.
std::unique_ptr<Model> to_model(const sw::Graph& graph);

/// Infers `model`, which no Analysis has seen yet. Throws sw::Error.
sw::Graph to_graph(std::unique_ptr<Model> model, const AnalysisOptions& options = {});

/// Takes over a model with the analysis that is current for it, such as the result of `optimize`.
sw::Graph to_graph(std::unique_ptr<Model> model, std::unique_ptr<Analysis> analysis);

/// What is not known about the version or the attributes of the node. Empty unless it is opaque.
std::string why_opaque(const sw::Node& node);

}  // namespace shapewright

namespace sw::detail {

/// An inferred copy, for the executor's library, which has no prover.
SW_API std::shared_ptr<shapewright::Model> inferred_copy(const Graph& graph, const Progress& progress);

}  // namespace sw::detail

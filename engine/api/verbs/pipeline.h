// The parts of `optimize` that other verbs share.
#pragma once

#include "engine/api/state.h"
#include "engine/formats/file_uses.h"
#include "engine/report/proof_files.h"
#include "engine/report/steps/story.h"
#include "shapewright/optimize.h"

namespace sw::detail {

/// Is shown the record of a run before any file is written.
using Listener = std::function<void(ir::dump::Story&, const Report&)>;
Optimized optimize_copy(const Graph& graph, const OptimizeOptions& options, const Listener& listener);

/// The files that `optimize` reads and writes. Throws the engine's Error if two of them clash.
ir::FileUses file_uses(const ir::Model& model, const OptimizeOptions& options);

/// Neither state is inferred yet, and both are used up. Throws the engine's Error.
Report::Checked compare(State& original, State& result, const CheckOptions& options, const Progress& progress,
                        ir::ProofFiles* proofs = nullptr);

/// The grade at which `second` is proved to give what `first` does, or nothing. Neither is inferred or
/// changed.
std::string proved_grade(State& first, State& second, const Progress& progress, ir::ProofFiles* proofs);

/// Turns `options` toward the profile `target`, which is a name or a path. Throws the engine's Error.
void aim_at_target(ir::OptimizeOptions& options, const std::string& target);

/// Brings the model of `state`, which is not yet inferred, to `opset`. Throws the engine's Error.
void move_to_opset(State& state, int64_t opset, const ir::OptimizeOptions& options);

/// Gives the bytes that it wrote.
uint64_t save(const Graph& graph, const std::filesystem::path& path);

/// Throws the engine's Error, which names the file.
std::string read_rule_file(const std::filesystem::path& path);

}  // namespace sw::detail

// `--emit-proofs`: what a run's rewrites rest on, as files that another solver can check.
#pragma once

#include <filesystem>

#include "engine/rewrite/history.h"
#include "engine/rewrite/rules/rule.h"

namespace shapewright {

/// A file for each question in the proof of each rule that fired, one for each distinct claim of a step, and
/// `index.txt`, which lists them. Throws Error.
void write_proofs(const std::filesystem::path& folder, const History& history, std::span<const Rule> rules);

}  // namespace shapewright

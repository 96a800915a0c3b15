// `--emit-proofs`: what a run's rewrites rest on, as files that another solver can check.
#pragma once

#include <filesystem>

#include "engine/formats/file_uses.h"
#include "engine/rewrite/editor/history.h"
#include "engine/verify/rules/rule.h"

namespace shapewright {

/// A file for each question in the proof of each rule that fired, one for each distinct claim of a step, and
/// `index.txt`, which lists them. Throws Error, and writes none if one of them is among `files`.
void write_proofs(const std::filesystem::path& folder, const History& history, std::span<const Rule> rules,
                  const FileUses& files);

}  // namespace shapewright

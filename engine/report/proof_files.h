// `--emit-proofs`: what a run's rewrites rest on, as files that another solver can check.
#pragma once

#include <filesystem>

#include "engine/formats/file_uses.h"
#include "engine/rewrite/editor/history.h"
#include "engine/verify/rules/rule.h"

namespace shapewright {

/// A file for each question in the proof of each rule that fired, one for each distinct claim of a step, and
/// `index.txt`, which lists them.
class ProofFiles {
 public:
  /// Makes the folder, and writes nothing yet. Throws Error if one of the files is among `files`.
  ProofFiles(const std::filesystem::path& folder, const History& history, std::span<const Rule> rules,
             const FileUses& files);
  ProofFiles(const ProofFiles&) = delete;
  ProofFiles& operator=(const ProofFiles&) = delete;
  /// Removes a folder that it made, if nothing was written.
  ~ProofFiles();

  void write() const;

 private:
  std::vector<std::pair<std::filesystem::path, std::string>> texts_;
  std::filesystem::path made_;
};

}  // namespace shapewright

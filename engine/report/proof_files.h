// `--emit-proofs`: what rewrites and verdicts rest on, as files that another solver can check.
#pragma once

#include <filesystem>
#include <set>

#include "engine/formats/file_uses.h"
#include "engine/rewrite/editor/history.h"
#include "engine/verify/models/proof/ledger.h"
#include "engine/verify/rules/rule.h"

namespace shapewright {

/// A file for each distinct question, and `index.txt`, which lists them.
class ProofFiles {
 public:
  explicit ProofFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}
  ProofFiles(const ProofFiles&) = delete;
  ProofFiles& operator=(const ProofFiles&) = delete;
  /// Removes a folder that it made, if nothing was written.
  ~ProofFiles();

  /// The proof of each rule that fired, and the claims of each step.
  void add_rewrites(const History& history, std::span<const Rule> rules);
  void add_obligations(std::span<const proof::Obligation> obligations);

  /// Throws Error if one of the files is among `files`.
  void check_against(const FileUses& files) const;
  /// It writes nothing yet. Throws Error.
  void make_folder();
  void write() const;

 private:
  void add(const std::string& stem, const std::string& title, std::span<const Expr> given, Expr claim);
  void add_file(const std::string& stem, const std::string& title, std::string text);

  std::filesystem::path folder_;
  std::set<std::string> questions_;
  std::string index_;
  std::vector<std::pair<std::filesystem::path, std::string>> texts_;
  std::filesystem::path made_;
};

}  // namespace shapewright

#include "engine/report/proof_files.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/formats/files/output_file.h"
#include "engine/ir/error.h"
#include "engine/verify/rules/rule_prover.h"
#include "solver/prover/smt_lib.h"

namespace shapewright {

constexpr const char* kIndex = "index.txt";

void ProofFiles::add_file(const std::string& stem, const std::string& title, std::string text) {
  const std::string name = fmt::format("{:04}-{}.smt2", questions_.size(), stem);
  texts_.emplace_back(folder_ / name, std::move(text));
  index_ += fmt::format("{}\t{}\n", name, title);
}

void ProofFiles::add(const std::string& stem, const std::string& title, std::span<const Expr> given,
                     Expr claim) {
  if (claim != 1 && questions_.insert(to_smt_lib("", given, claim)).second)
    add_file(stem, title, to_smt_lib(title, given, claim));
}

void ProofFiles::add_obligations(std::span<const proof::Obligation> obligations) {
  for (const auto& [about, given, claim] : obligations) add("verify", about, given, claim);
}

void ProofFiles::add_rewrites(const History& history, std::span<const Rule> rules) {
  for (const Rule& rule : rules) {
    if (std::ranges::count(history.steps, rule.name, &Step::name) == 0) continue;
    const auto title = [&](const std::string& statement) {
      return fmt::format("rule {}: {}", rule.name, statement);
    };
    prove_rule(
        rule,
        [&](const std::string& statement, std::span<const Expr> given, Expr claim) {
          add("rule-" + rule.name, title(statement), given, claim);
        },
        [&](const std::string& statement, const std::string& script) {
          if (questions_.insert(script).second)
            add_file("rule-" + rule.name, title(statement),
                     fmt::format("; {}\n{}", title(statement), script));
        });
  }
  for (const Step& step : history.steps) {
    for (const Claim& claim : step.claims) {
      std::vector<Expr> given;
      given.reserve(claim.facts.size());
      for (const GivenFact& fact : claim.facts) given.push_back(fact.condition);
      const std::string tensor = printable(step.before.back().outputs.at(0).name);
      add("step-" + step.name, fmt::format("{} at '{}': {}", step.name, tensor, printable(claim.about)),
          given, claim.condition);
    }
  }
}

void ProofFiles::check_against(const FileUses& files) const {
  for (const auto& [path, text] : texts_) files.check_unused(path, "--emit-proofs");
  files.check_unused(folder_ / kIndex, "--emit-proofs");
}

void ProofFiles::make_folder() {
  std::error_code failure;
  if (std::filesystem::create_directories(folder_, failure)) made_ = folder_;
  if (failure) throw Error(folder_.string() + ": cannot make the folder: " + failure.message());
}

ProofFiles::~ProofFiles() {
  std::error_code not_empty;
  std::filesystem::remove(made_, not_empty);
}

void ProofFiles::write() const {
  for (const auto& [path, text] : texts_) write_file(path, text);
  write_file(folder_ / kIndex, index_);
}

}  // namespace shapewright

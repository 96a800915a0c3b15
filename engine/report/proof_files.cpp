#include "engine/report/proof_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "engine/formats/files/output_file.h"
#include "engine/ir/error.h"
#include "engine/verify/rules/rule_prover.h"
#include "solver/prover/smt_lib.h"

namespace shapewright {

ProofFiles::ProofFiles(const std::filesystem::path& folder, const History& history,
                       std::span<const Rule> rules, const FileUses& files) {
  std::string index;
  std::set<std::string> written;
  const auto add_file = [&](const std::string& stem, const std::string& title, std::string text) {
    const std::string name = fmt::format("{:04}-{}.smt2", written.size(), stem);
    texts_.emplace_back(folder / name, std::move(text));
    index += fmt::format("{}\t{}\n", name, title);
  };
  const auto add = [&](const std::string& stem, const std::string& title, std::span<const Expr> given,
                       Expr claim) {
    if (claim == 1 || !written.insert(to_smt_lib("", given, claim)).second) return;
    add_file(stem, title, to_smt_lib(title, given, claim));
  };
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
          if (written.insert(script).second)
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
  texts_.emplace_back(folder / "index.txt", index);
  for (const auto& [path, text] : texts_) files.check_unused(path, "--emit-proofs");
  std::error_code failure;
  if (std::filesystem::create_directories(folder, failure)) made_ = folder;
  if (failure) throw Error(folder.string() + ": cannot make the folder: " + failure.message());
}

ProofFiles::~ProofFiles() {
  std::error_code not_empty;
  std::filesystem::remove(made_, not_empty);
}

void ProofFiles::write() const {
  for (const auto& [path, text] : texts_) write_file(path, text);
}

}  // namespace shapewright

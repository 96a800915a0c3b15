#include "tools/cli/rewrite_flags.h"

#include "engine/formats/files/mapped_file.h"
#include "engine/verify/rules/rule_prover.h"
#include "tools/cli/input.h"

namespace shapewright {

std::string read_rule_file(const std::string& path) {
  MappedFile file;
  in_file(path, [&] { file = map_file(path); });
  return std::string(file.bytes);
}

std::vector<Rule> load_rule_files(const RewriteFlags& flags) {
  std::vector<Rule> rules;
  for (const std::string& path : flags.rule_files)
    std::ranges::move(load_rules(read_rule_file(path), path), std::back_inserter(rules));
  return flags.rule_files.empty() ? rules : with_builtin_rules(std::move(rules));
}

OptimizeOptions optimize_options(const RewriteFlags& flags, std::span<const Rule> rules) {
  return {.analysis = {},
          .rules = rules.empty() ? builtin_rules() : rules,
          .keep_checks = flags.keep_checks,
          .keep = flags.keep,
          .disabled = flags.disabled,
          .stop_after = flags.stop_after};
}

}  // namespace shapewright

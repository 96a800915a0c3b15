// The flags of every command that rewrites a graph.
#pragma once

#include "engine/rewrite/optimize.h"

namespace shapewright {

struct RewriteFlags {
  std::vector<std::string> rule_files;
  std::vector<std::string> disabled;
  std::vector<std::string> keep;
  std::optional<size_t> stop_after;
  bool keep_checks = false;
};

/// The text of a rule file. Throws Error, naming it.
std::string read_rule_file(const std::string& path);
/// The files' rules, proved, and then the built-in ones; or none if there are no files. Throws Error.
std::vector<Rule> load_rule_files(const RewriteFlags& flags);
/// `rules` is what `load_rule_files` gave, and must outlive the options.
OptimizeOptions optimize_options(const RewriteFlags& flags, std::span<const Rule> rules);

}  // namespace shapewright

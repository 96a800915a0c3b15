// The `dump` command. Its views are in tools/dump.
#pragma once

#include "tools/cli/input.h"
#include "tools/cli/rewrite_flags.h"

namespace shapewright {

struct DumpFlags : GraphFlags {
  std::string output;
  bool json = false;
  RewriteFlags rewrite;
  std::string format;  // empty: by the output's extension, or else text
  bool brief = false;
  std::optional<std::string> around;
  size_t depth = 2;
  bool rewrites = false;
  std::vector<std::string> only_rules;
  std::optional<std::string> step;
  std::optional<std::string> why_not;
};

/// The format that the flags ask for.
std::string dump_format(const DumpFlags& flags);
/// Whether the view needs a run of the optimizer.
bool shows_rewrites(const DumpFlags& flags);
void dump_command(const DumpFlags& flags);

}  // namespace shapewright

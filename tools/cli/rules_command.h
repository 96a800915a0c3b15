// `rules`: lists, proves or tests rewrite rules.
#pragma once

#include <string>
#include <vector>

namespace shapewright {

struct RulesFlags {
  std::string action;  // list, prove or test
  std::vector<std::string> files;
};
void rules_command(const RulesFlags& flags);

}  // namespace shapewright

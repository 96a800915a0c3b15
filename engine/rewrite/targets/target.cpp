#include "engine/rewrite/targets/target.h"

#include <algorithm>
#include <array>
#include <filesystem>

namespace shapewright {
namespace {

struct DataFile {
  const char* name;
  std::string_view text;
};

constexpr std::array kProfiles{
#include "target_files.inc"
};

std::string name_of(const DataFile& file) { return std::filesystem::path(file.name).stem(); }

}  // namespace

bool Target::has_op(std::string_view op) const {
  const auto bans = [&](const Limit& limit) {
    return limit.need == Need::op && !limit.if_dynamic && limit.covers(op);
  };
  return (ops.empty() || op == "Constant" || ops.contains(op)) && std::ranges::none_of(limits, bans);
}

bool Target::asks(Need need) const { return std::ranges::count(limits, need, &Limit::need) > 0; }

std::vector<std::string> builtin_target_names() {
  std::vector<std::string> names;
  std::ranges::transform(kProfiles, std::back_inserter(names), name_of);
  return names;
}

std::optional<Target> builtin_target(std::string_view name) {
  const auto* const file = std::ranges::find(kProfiles, name, name_of);
  if (file == kProfiles.end()) return std::nullopt;
  return parse_target(file->text, file->name);
}

}  // namespace shapewright

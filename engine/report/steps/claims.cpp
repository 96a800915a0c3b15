#include "engine/report/steps/claims.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <set>

#include "engine/report/visible.h"

namespace shapewright::dump {

std::vector<Claim> condensed(std::span<const Claim> claims) {
  constexpr std::string_view kAxis = " on axis ";
  struct Group {
    Claim claim;     // without the axis in `about`
    size_t axis_at;  // where that was
    std::set<int> axes;
  };
  std::vector<Group> groups;
  for (Claim claim : claims) {
    const size_t at = claim.about.rfind(kAxis);
    int axis = -1;
    if (at != std::string::npos) {
      const char* start = claim.about.data() + at;
      const char* end =
          std::from_chars(start + kAxis.size(), claim.about.data() + claim.about.size(), axis).ptr;
      if (axis >= 0) claim.about.erase(at, end - start);
    }
    auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.claim.condition == claim.condition && other.claim.about == claim.about;
    });
    if (group == groups.end()) group = groups.insert(group, {std::move(claim), at, {}});
    if (axis >= 0) group->axes.insert(axis);
  }
  std::vector<Claim> result;
  for (auto& [claim, at, axes] : groups) {
    if (!axes.empty() && at <= claim.about.size())
      claim.about.insert(at,
                         fmt::format(" on {} {}", axes.size() == 1 ? "axis" : "axes", fmt::join(axes, ", ")));
    result.push_back(std::move(claim));
  }
  return result;
}

std::string claim_text(const Claim& claim) {
  const bool says_more = claim.about.empty() || !claim.condition.is_constant();
  return visible(fmt::format("{}{}{}, by {}", claim.about, says_more && !claim.about.empty() ? ": " : "",
                             says_more ? to_string(claim.condition) : "", to_string(claim.rung)));
}

}  // namespace shapewright::dump

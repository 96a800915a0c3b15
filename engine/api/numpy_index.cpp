#include "engine/api/numpy_index.h"

#include "solver/expr/words.h"

namespace sw::detail {
namespace {

constexpr size_t kMostEntries = 63;  // one bit of each mask

/// Splits outside parentheses and quotes, as in `min(n, 3)` and `dim("a:b")`.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quote != 0) {
      at += c == '\\' ? 1 : 0;
      quote = c == quote ? char{0} : quote;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == separator && depth == 0) {
      parts.push_back(shapewright::trimmed(text.substr(start, at - start)));
      start = at + 1;
    } else {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
    }
  }
  parts.push_back(shapewright::trimmed(text.substr(start)));
  return parts;
}

void add_entry(StridedSlice& slice, std::string_view entry) {
  const int64_t bit = int64_t{1} << slice.begin.size();
  std::vector<std::string_view> parts = split(entry, ':');
  if (entry.empty() || parts.size() > 3)
    throw Error("'" + std::string(entry) + "' is not an entry of an index");
  if (entry == "..." || entry == "Ellipsis") {
    slice.ellipsis_mask |= bit;
    parts.clear();
  } else if (entry == "None" || entry == "newaxis" || entry.ends_with(".newaxis")) {
    slice.new_axis_mask |= bit;
    parts.clear();
  } else if (parts.size() == 1) {
    slice.shrink_axis_mask |= bit;
  }
  const bool is_range = parts.size() > 1;
  parts.resize(3);
  const auto is_absent = [&](size_t part) { return parts[part].empty() || parts[part] == "None"; };
  const auto bound = [&](size_t part, const char* absent) {
    return std::string(is_absent(part) ? absent : parts[part]);
  };
  if (is_range && is_absent(0)) slice.begin_mask |= bit;
  if (is_range && is_absent(1)) slice.end_mask |= bit;
  slice.begin.emplace_back(bound(0, "0"));
  slice.end.emplace_back(bound(1, "0"));
  slice.strides.emplace_back(bound(2, "1"));
}

}  // namespace

StridedSlice parse_numpy_index(std::string_view index) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (index.starts_with(kByteOrderMark)) index.remove_prefix(kByteOrderMark.size());
  index = shapewright::trimmed(index);
  if (index.starts_with('[') && index.ends_with(']')) index = index.substr(1, index.size() - 2);
  std::vector<std::string_view> entries = split(index, ',');
  if (entries.back().empty()) entries.pop_back();
  if (entries.size() > kMostEntries)
    throw Error("an index has at most " + std::to_string(kMostEntries) + " entries");
  StridedSlice slice;
  for (const std::string_view entry : entries) add_entry(slice, entry);
  return slice;
}

}  // namespace sw::detail

#include "engine/ops/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

struct KnownDomain {
  std::string_view name;
  int64_t newest;
};

/// Holds until the op's next row.
struct OpVersion {
  std::string_view domain;
  std::string_view op;
  int64_t since;
  std::string_view attributes;  // "axis mode=edge|wrap"

  auto key() const { return std::pair(op, domain); }
};
constexpr std::string_view kRemoved = "(removed)";

/// Holds until the next row of the op and the holder. Each element type is the bit of its number.
struct DataTypes {
  std::string_view op;
  std::string_view holder;  // "tensor", "seq(tensor)"
  int64_t since;
  uint32_t spec;
  uint32_t runtime;

  auto key() const { return std::pair(op, holder); }
};

#include "engine/ops/schema_table.inc"

/// The rows that have this key. Every node is asked about, so the table has an index.
template <const auto& kTable>
auto rows_of(std::string_view op, std::string_view other) {
  using Rows = decltype(std::span(std::begin(kTable), std::end(kTable)));
  static const auto index = [] {
    std::unordered_multimap<std::string_view, Rows> by_op(std::size(kTable));
    for (const auto* first = std::begin(kTable); first != std::end(kTable);) {
      const auto* end =
          std::find_if(first, std::end(kTable), [&](auto& row) { return row.key() != first->key(); });
      by_op.emplace(first->op, Rows(first, end));
      first = end;
    }
    return by_op;
  }();
  for (auto found = index.find(op); found != index.end(); ++found) {
    if (found->second[0].key() == std::pair(op, other)) return found->second;
    if (found->first != op) break;
  }
  return Rows();
}

template <class Row>
const Row* row_at(std::span<const Row> rows, int64_t opset) {
  const auto later = std::ranges::upper_bound(rows, opset, {}, &Row::since);
  return later == rows.begin() ? nullptr : &*std::prev(later);
}

/// Takes the text before the first `separator` off `list`.
std::string_view take_word(std::string_view& list, char separator) {
  const std::string_view word = list.substr(0, list.find(separator));
  list.remove_prefix(std::min(word.size() + 1, list.size()));
  return word;
}

/// The words that the attribute may hold, if it has such a list. Nothing if there is no such attribute.
std::optional<std::string_view> choices_of(std::string_view attributes, std::string_view name) {
  while (!attributes.empty()) {
    std::string_view entry = take_word(attributes, ' ');
    if (take_word(entry, '=') == name) return entry;
  }
  return std::nullopt;
}

bool is_among(std::string_view choices, std::string_view word) {
  while (!choices.empty()) {
    if (take_word(choices, '|') == word) return true;
  }
  return false;
}

std::string opset_name(std::string_view domain, int64_t opset) {
  return fmt::format("opset {}{}{}", opset, domain.empty() ? "" : " of ", domain);
}

std::string holder_of(const Type& type) {
  if (type.kind == TypeKind::tensor) return "tensor";
  if (type.inner.empty() || type.kind == TypeKind::map) return "";
  return (type.kind == TypeKind::sequence ? "seq(" : "optional(") + holder_of(type.inner[0]) + ")";
}

ElementType element_of(const Type& type) {
  return type.inner.empty() ? type.element : element_of(type.inner[0]);
}

}  // namespace

bool has_schema(std::string_view domain, std::string_view op) {
  return !rows_of<kVersions>(op, domain).empty();
}

std::string what_is_unknown(std::string_view domain, std::string_view op, int64_t opset,
                            std::span<const Attribute> attributes) {
  const KnownDomain* known = std::ranges::find(kDomains, domain, &KnownDomain::name);
  if (known == std::end(kDomains)) return "";
  if (opset == 0) opset = known->newest;
  if (opset > known->newest)
    return fmt::format("{} is not known; the newest is {}", opset_name(domain, opset), known->newest);
  const OpVersion* version = row_at(rows_of<kVersions>(op, domain), opset);
  if (!version || version->attributes == kRemoved)
    return fmt::format("{} has no {}", opset_name(domain, opset), printable(op));
  for (const Attribute& attribute : attributes) {
    const auto choices = choices_of(version->attributes, attribute.name);
    if (!choices) {
      return fmt::format("{} has no attribute '{}' in {}", op, printable(attribute.name),
                         opset_name(domain, opset));
    }
    const auto* word = std::get_if<std::string>(&attribute.data);
    // Exporters write an empty `auto_pad` for none, and ONNX Runtime takes it so.
    if (!word || choices->empty() || (word->empty() && attribute.name == "auto_pad")) continue;
    if (!is_among(*choices, *word)) {
      return fmt::format("{} has no {} '{}' in {}", op, attribute.name, printable(*word),
                         opset_name(domain, opset));
    }
  }
  return "";
}

Support support_of(std::string_view op, int64_t opset, const Type& data) {
  const DataTypes* types = row_at(rows_of<kDataTypes>(op, holder_of(data)), opset);
  const auto bit = static_cast<uint32_t>(element_of(data));
  if (!types || opset > kDomains[0].newest || bit >= std::numeric_limits<uint32_t>::digits)
    return Support::none;
  if ((types->runtime >> bit & 1) != 0) return Support::runtime;
  return (types->spec >> bit & 1) != 0 ? Support::spec_only : Support::none;
}

}  // namespace shapewright

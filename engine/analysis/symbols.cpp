#include "engine/analysis/symbols.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "engine/ir/error.h"

namespace shapewright {
namespace {

Interval values_of(ElementType type) {
  const int bits = bit_width(type);
  if (type == ElementType::boolean) return {0, 1};
  if (!is_integer(type)) return {};
  if (!is_signed_integer(type)) return Interval::covering(0, (Wide{1} << bits) - 1);
  return Interval::covering(-(Wide{1} << (bits - 1)), (Wide{1} << (bits - 1)) - 1);
}

}  // namespace

const char* to_string(SymbolKind kind) {
  constexpr std::array kNames{"input", "element",  "data",      "rounding",
                              "loop",  "believed", "too_large", "unknown"};
  return kNames[static_cast<size_t>(kind)];
}

std::string describe(const SymbolOrigin& origin) {
  const std::string name = printable(origin.value->name);
  const std::string node = origin.node ? describe(*origin.node) : "input '" + name + "'";
  switch (origin.kind) {
    case SymbolKind::input: return fmt::format("axis {} of input '{}'", origin.index, name);
    case SymbolKind::element:
      return fmt::format("element {} of '{}', which is run-time data", origin.index, name);
    case SymbolKind::data: return "a size that depends on the data at " + node;
    case SymbolKind::rounding: return "a size that is rounded in floating point at " + node;
    case SymbolKind::loop:
      return fmt::format("a size of '{}' that changes from trip to trip of {}", name, node);
    case SymbolKind::believed: return "a size from " + node + ", an op that is not known";
    case SymbolKind::too_large: return "a size whose expression grew too large at " + node;
    default: return "a size that could not be followed through " + node;
  }
}

std::string identifier_stem(std::string_view name) {
  constexpr size_t kLongest = 32;
  if (name.ends_with("_output_0")) name.remove_suffix(std::string_view("_output_0").size());
  // The end of a path-like name tells most.
  while (name.size() > kLongest && name.find('/') != std::string_view::npos)
    name.remove_prefix(name.find('/') + 1);
  std::string stem;
  for (const char c : name.substr(0, 2 * kLongest)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain || (!stem.empty() && stem.back() != '_')) stem += plain ? c : '_';
  }
  return stem.empty() || stem[0] <= '9' ? "t" + stem : stem;
}

Expr SymbolTable::add(std::string name, Interval range, SymbolOrigin origin) {
  origin.symbol = pool_.new_symbol(std::move(name), range);
  places_.emplace(origin.symbol.atom(), origins_.size());
  return origins_.emplace_back(origin).symbol;
}

Expr SymbolTable::add_size(SymbolKind kind, const Value& value, const Node* node) {
  return add(identifier_stem(value.name) + "_size", kAnySize, {{}, kind, &value, node});
}

Expr SymbolTable::add_element(const Value& value, size_t index, SymbolKind kind) {
  const Value* cast = value.producer && value.producer->is("Cast") ? value.producer->input(0) : nullptr;
  const bool is_mask = cast && cast->type.element == ElementType::boolean;
  return add(fmt::format("{}_at{}", identifier_stem(value.name), index),
             values_of(is_mask ? ElementType::boolean : value.type.element),
             {{}, kind, &value, value.producer, index});
}

bool SymbolTable::mentions(Expr e, SymbolKind kind) const {
  return std::ranges::any_of(e.symbols(), [&](const Atom* symbol) { return origin(*symbol).kind == kind; });
}

bool SymbolTable::only_inputs(Expr e) const {
  return std::ranges::all_of(e.symbols(),
                             [&](const Atom* symbol) { return origin(*symbol).kind == SymbolKind::input; });
}

bool SymbolTable::mentions_since(Expr e, size_t mark) const {
  return !e.is_constant() && places_.at(e.symbols().back()) >= mark;
}

void SymbolTable::release_names_since(size_t mark) {
  for (const SymbolOrigin& entry : all().subspan(mark)) pool_.release_name(*entry.symbol.atom());
}

}  // namespace shapewright

#include "engine/analysis/facts/index_bounds.h"

#include <fmt/core.h>

#include "engine/analysis/scalar.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

constexpr int kLongestChain = 12;

/// Whether its output, unless that is empty, has all the elements of its first input and no others.
bool keeps_elements(const Node& node) {
  return has_trait(node, Trait::reshape) || node.is("Cast") || node.is("Expand") || node.is("Tile") ||
         (node.is("Concat") && node.inputs.size() == 1);
}

struct Ends {
  Expr first;
  Expr last;
};

/// Two elements of `value`, if it is not empty, between which all others lie.
std::optional<Ends> ends_of(const Value* value, int depth) {
  const Node* node = value ? value->producer : nullptr;
  if (!node || node->is_opaque || !node->domain.empty() || value->type.element != ElementType::int64 ||
      depth > kLongestChain)
    return std::nullopt;
  if (keeps_elements(*node)) return ends_of(node->input(0), depth + 1);
  if (node->op == "Range" && value->type.shape) {
    const auto start = scalar_of(node->input(0));
    const auto step = scalar_of(node->input(2));
    if (start && step) return Ends{*start, *start + (value->type.shape->front() - 1) * *step};
  }
  for (size_t side = 0; side < 2 && node->op == "Add"; ++side) {
    const auto shift = scalar_of(node->input(side));
    if (const auto ends = shift ? ends_of(node->input(1 - side), depth + 1) : std::nullopt)
      return Ends{ends->first + *shift, ends->last + *shift};
  }
  return std::nullopt;
}

}  // namespace

bool has_known_ends(const Value* indices) { return ends_of(indices, 0).has_value(); }

void require_indices_in_range(OpContext& op) {
  const auto ends =
      op.has_output(0) && op.results()[0].type.shape ? ends_of(op.node().input(1), 0) : std::nullopt;
  if (!ends) return;
  const Expr extent = op.shape(0)[OpContext::axis(op.int_attribute("axis", 0), op.shape(0).size())];
  const auto inside = [&](Expr index) { return lt(index, extent) && ge(index, -extent); };
  op.require(is_empty(op.shape(1)) || (inside(ends->first) && inside(ends->last)), [&] {
    return fmt::format("its indices run from {} to {}, on an axis of {}", to_string(ends->first),
                       to_string(ends->last), to_string(extent));
  });
}

}  // namespace shapewright

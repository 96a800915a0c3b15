#include "engine/analysis/facts/computed_scales.h"

#include "engine/ops/op.h"
#include "engine/ops/symbolic/element_arithmetic.h"

namespace shapewright {
namespace {

constexpr size_t kMostFollowed = 32;

Expr proportional_divisors_are_not_zero(const Node& division) {
  if (!division.input(0) || !division.input(1)) return 1;
  const auto& dividends = division.inputs[0]->contents;
  const auto& divisors = division.inputs[1]->contents;
  if (!dividends || !divisors || division.inputs[0]->type.shape != division.inputs[1]->type.shape) return 1;
  Expr all = 1;
  for (size_t index = 0; index < divisors->size(); ++index) {
    const Element& divisor = (*divisors)[index];
    if (fixed_ratio((*dividends)[index], divisor).known()) all = all && ne(divisor.numerator, 0);
  }
  return all;
}

}  // namespace

Expr scales_are_numbers(const Node& node, int64_t opset) {
  if (!node.is("Resize") && !node.is("Upsample")) return 1;
  // With sizes, the runtime does not look at scales.
  if (const Value* sizes = node.input(3); sizes && (!sizes->constant || sizes->constant->size() > 0))
    return 1;
  Expr all = 1;
  std::vector<const Value*> parts{node.input(node.is("Resize") && opset >= 11 ? 2 : 1)};
  for (size_t next = 0; next < std::min(parts.size(), kMostFollowed); ++next) {
    const Node* maker = parts[next] && is_float(parts[next]->type.element) ? parts[next]->producer : nullptr;
    if (!maker) continue;
    if (maker->is("Div")) all = all && proportional_divisors_are_not_zero(*maker);
    if (maker->is("Concat")) parts.insert(parts.end(), maker->inputs.begin(), maker->inputs.end());
    if (maker->is("Cast") || has_trait(*maker, Trait::reshape)) parts.push_back(maker->input(0));
  }
  return all;
}

}  // namespace shapewright

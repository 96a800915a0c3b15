// The terms of reductions. But for sums and means over the reals, how they fold is not interpreted.
#include <algorithm>

#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

void reduce(TermContext& op) {
  const TensorRef input = op.input(0, 0, 1, kMostAxes);
  const std::vector<size_t> axes = op.axes("axes", input->shape.size());
  const bool keeps_axes = op.flag("keepdims", true);
  op.only_default("noop_with_empty_axes", Expr(0));
  Index extents;
  Shape shape;
  for (size_t axis = 0; axis < input->shape.size(); ++axis) {
    const bool is_folded = std::ranges::count(axes, axis) > 0;
    (is_folded ? extents : shape).push_back(input->shape[axis]);
    if (is_folded && keeps_axes) shape.emplace_back(1);
  }
  const bool is_mean = op.is_over_reals() && op.op_name() == "ReduceMean";
  const bool is_sum = is_mean || (op.is_over_reals() && op.op_name() == "ReduceSum");
  op.set_result(input->type, shape, [=, fold = is_sum ? "" : op.op_name()](Index index) {
    for (const size_t axis : axes) index.insert(index.begin() + axis, keeps_axes ? 0 : 1, 0);
    const auto summand = [=](const Index& at) {
      Index source = index;
      for (size_t listed = 0; listed < axes.size(); ++listed) source[axes[listed]] = at[listed];
      return read(input, source);
    };
    const ElementTerm total = sum(extents, summand, fold);
    return is_mean ? total / size(product(extents)) : total;
  });
}

constexpr OpTerm reduction(std::string_view name, int64_t axes_are_an_operand_since = 18) {
  return {name, reduce, OpTerm::any_type, OpTerm::plain, 1, {{{"axes", 1, axes_are_an_operand_since}}}};
}

}  // namespace

std::span<const OpTerm> reduction_terms() {
  static constexpr OpTerm kTerms[] = {
      reduction("ReduceSum", 13),   reduction("ReduceMean"),   reduction("ReduceMax"),
      reduction("ReduceMin"),       reduction("ReduceProd"),   reduction("ReduceL1"),
      reduction("ReduceL2"),        reduction("ReduceLogSum"), reduction("ReduceLogSumExp"),
      reduction("ReduceSumSquare"),
  };
  return kTerms;
}

}  // namespace shapewright::terms

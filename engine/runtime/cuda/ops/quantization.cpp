#include "engine/ops/numbers/arithmetic.h"
#include "engine/runtime/cuda/ops/ops.h"

namespace shapewright::exec::gpu {

bool rescale(Lowering& node) {
  ConcreteContext& op = node.op;
  const bool quantizes = op.node().is("QuantizeLinear");
  const ElementType made = op.results()[0].type.element;
  const ElementType reals = quantizes ? op.element(0) : made;
  const ElementType integers = quantizes ? made : op.element(0);
  const auto is_real = [](ElementType element) {
    return is_float(element) && is_number(element) && bit_width(element) <= 32;
  };
  const bool is_packed = integers == ElementType::int4 || integers == ElementType::uint4;
  if (!is_real(reals) || !is_real(op.element(1)) || !is_integer(integers) ||
      (!is_packed && !is_number(integers)) ||
      (op.has_input(2) &&
       (op.element(2) != integers || element_count(node.input_dims(2)) != element_count(node.input_dims(1)))))
    return false;
  // The kernel divides in float32, and writes whole bytes.
  if (quantizes && (is_packed || bit_width(integers) > 16 || op.element(1) != ElementType::float32 ||
                    op.has_attribute("precision")))
    return false;
  const Granularity scaled = granularity_of(op);
  const auto nest = nest_of<3>(counting_loops({scaled.outer, scaled.extent, scaled.inner}));
  Rescale kernel{nest, nest.iterations(), scaled, reals, integers, op.element(1), quantizes};
  if (quantizes) {
    kernel.low = static_cast<float>(eval::least<int64_t>(integers));
    kernel.high = static_cast<float>(eval::greatest<int64_t>(integers));
  }
  std::vector views{node.output(0), node.dense_input(0), node.dense_input(1)};
  if (op.has_input(2)) views.push_back(node.dense_input(2));
  add_kernel(node.steps, views, {kernel});
  return true;
}

}  // namespace shapewright::exec::gpu

// Ops that make a tensor from attributes and sizes.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright::eval {
namespace {

Body constant(Operands& operands) {
  return [value = operands.op.results()[0].constant](const Buffers& buffers) {
    copy_elements(buffers.outputs[0], value->bytes.data(), 1, std::ssize(value->bytes));
  };
}

/// For an op whose definition states the integers that it makes.
Body stated_contents(Operands& operands) {
  const std::optional<Contents>& contents = operands.op.results()[0].contents;
  if (!contents) throw CannotRun{"its input has too many axes"};
  Dims values;
  for (const Element& element : *contents) values.push_back(element.numerator.offset());
  return [=, output = operands.output<int64_t>()](const Buffers& buffers) {
    std::ranges::copy(values, output(buffers));
  };
}

Body constant_of_shape(Operands& operands) {
  std::array<std::byte, 16> fill{};
  if (const auto* value = operands.op.node().attribute<std::shared_ptr<const Tensor>>("value")) {
    std::copy_n((*value)->bytes.begin(), std::min((*value)->bytes.size(), fill.size()), fill.begin());
  }
  const auto output = operands.raw_output();
  return [=, width = operands.width(), count = operands.output_count()](const Buffers& buffers) {
    std::byte* out = output(buffers);
    for (int64_t index = 0; index < count; ++index) copy_elements(out + index * width, fill.data(), width);
  };
}

/// As in ONNX Runtime, each element is the one before it plus the step, with that sum's rounding.
template <class T>
Body range_in(Operands& operands) {
  return [count = operands.output_count(), start = operands.input<T>(0, 1), step = operands.input<T>(2, 1),
          output = operands.output<T>()](const Buffers& buffers) {
    T* out = output(buffers);
    out[0] = *start(buffers);
    for (int64_t index = 1; index < count; ++index) out[index] = add(out[index - 1], *step(buffers));
  };
}

Body range(Operands& operands) {
  ElementType element = operands.op.element(0);
  if (is_float(element) && bit_width(element) == 16) {
    element = element_attribute(operands.op, "stash_type", ElementType::float32);
    if (!is_float(element) || bit_width(element) < 32)
      throw CannotRun{"the op has no kernel for a stash_type of " + to_string(element)};
  }
  if (element == ElementType::float32) return range_in<float>(operands);
  return is_float(element) ? range_in<double>(operands) : range_in<int64_t>(operands);
}

Body eye_like(Operands& operands) {
  return
      [columns = operands.dims(0)[1], count = operands.count(0), diagonal = operands.op.int_attribute("k", 0),
       output = operands.output<Flag>()](const Buffers& buffers) {
        for (int64_t at = 0; at < count; ++at)
          output(buffers)[at] = at % columns - at / columns == diagonal ? 1 : 0;
      };
}

}  // namespace

void add_generator_kernels(KernelTable& kernels) {
  kernels.add("Constant", constant, Accepts::fixed_width);
  kernels.add("Shape", stated_contents, Accepts::fixed_width);
  kernels.add("Size", stated_contents, Accepts::fixed_width);
  kernels.add("OptionalHasElement", stated_contents, Accepts::fixed_width);
  kernels.add("ConstantOfShape", constant_of_shape, Accepts::fixed_width);
  kernels.add("Range", range);
  kernels.add("EyeLike", eye_like);
}

}  // namespace shapewright::eval

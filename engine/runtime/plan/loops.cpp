#include "engine/runtime/plan/loops.h"

namespace shapewright::exec {

std::vector<Loop> merge_loops(std::span<const Layout> operands) {
  const Dims& dims = operands[0].dims;
  std::vector<Loop> loops;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    Loop loop{dims[axis]};
    bool continues = !loops.empty();
    for (size_t operand = 0; const Layout& layout : operands) {
      loop.strides[operand] = layout.strides[axis];
      continues = continues && loops.back().strides[operand] == loop.strides[operand] * loop.count;
      ++operand;
    }
    if (continues) {
      loops.back() = {loops.back().count * loop.count, loop.strides};
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

int64_t iteration_count(std::span<const Loop> loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.count;
  return count;
}

}  // namespace shapewright::exec

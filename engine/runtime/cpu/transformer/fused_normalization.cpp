// The normalisations of a sum that ONNX Runtime's optimizers write.
#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/rows.h"
#include "engine/runtime/cpu/transformer/rotary.h"

namespace shapewright::exec {
namespace {

float epsilon_of(const Lowering& node) { return node.op.float_attribute("epsilon", 1e-12F); }

/// Sets output 0, by the scale at that input and any bias after it.
bool set_normalized(Lowering& node, const View& sum, size_t scale_input, bool subtracts_mean) {
  std::vector<View> factors{node.input(scale_input)};
  if (subtracts_mean && node.op.has_input(scale_input + 1)) factors.push_back(node.input(scale_input + 1));
  return set_result(node, sum.size() == 0 ? sum
                                          : add_normalization(node.steps, sum, sum.dims().back(), factors,
                                                              epsilon_of(node), subtracts_mean));
}

void set_statistics(Lowering& node, const View& sum, bool subtracts_mean) {
  if (sum.size() == 0) throw CannotRun{"empty rows have no statistics"};
  SegmentBuilder& steps = node.steps;
  const std::vector<bool> row = axes_from(sum.layout.rank() - 1, sum.layout.rank());
  const View mean = add_map(steps, Map::multiply,
                            {add_fold(steps, sum, row, Fold::mean), steps.scalar(subtracts_mean ? 1 : 0)});
  const View distance = add_map(steps, Map::subtract, {sum, mean});
  const View variance = add_fold(steps, add_map(steps, Map::multiply, {distance, distance}), row, Fold::mean);
  const View deviation = add_map(steps, Map::square_root,
                                 {add_map(steps, Map::add, {variance, steps.scalar(epsilon_of(node))})});
  set_result(node, mean, 1);
  set_result(node, add_map(steps, Map::divide, {steps.scalar(1), deviation}), 2);
}

TunedKernel skip_normalization(bool subtracts_mean) {
  return [=](Lowering& node) {
    View sum =
        sized(node.steps, add_map(node.steps, Map::add, {node.input(0), node.input(1)}), node.input_dims(0));
    if (const size_t bias = subtracts_mean ? 4 : 3; node.op.has_input(bias))
      sum = add_map(node.steps, Map::add, {sum, node.input(bias)});
    if (node.op.has_output(1) || node.op.has_output(2)) set_statistics(node, sum, subtracts_mean);
    return set_normalized(node, sum, 2, subtracts_mean) && set_result(node, sum, 3);
  };
}

bool embed_normalization(Lowering& node) {
  SegmentBuilder& steps = node.steps;
  const Dims& dims = node.input_dims(0);
  const View positions = node.op.has_input(8)
                             ? node.input(8)
                             : add_positions(steps, zero_of(steps, ElementType::int64), 0, 1, dims[1]);
  View sum =
      add_map(steps, Map::add, {add_table_rows(node, 2, node.input(0)), add_table_rows(node, 3, positions)});
  if (node.op.has_input(1)) sum = add_map(steps, Map::add, {sum, add_table_rows(node, 4, node.input(1))});
  const View zero = steps.scalar(0);
  const View lengths = node.op.has_input(7) && dims[1] > 0
                           ? add_fold(steps, add_map(steps, Map::equal, {node.input(7), steps.scalar(1)}),
                                      axes_from(1, 2), Fold::sum)
                           : zero.with(zero.layout.broadcast({dims[0]}));
  return set_normalized(node, sum, 5, true) && set_result(node, lengths, 1) && set_result(node, sum, 2);
}

}  // namespace

void add_fused_normalization_kernels(TunedKernels& kernels) {
  kernels.insert({{"com.microsoft.EmbedLayerNormalization", embed_normalization},
                  {"com.microsoft.SkipLayerNormalization", skip_normalization(true)},
                  {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization(false)}});
}

}  // namespace shapewright::exec

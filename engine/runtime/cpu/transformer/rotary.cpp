#include "engine/runtime/cpu/transformer/rotary.h"

#include <fmt/core.h>

#include <numeric>

#include "engine/runtime/cpu/kernels.h"
#include "engine/runtime/cpu/program.h"
#include "engine/runtime/cpu/transformer/attention.h"

namespace shapewright::exec {
namespace {

bool set_rotated(Lowering& node, const View& heads, const View& cosines, const View& sines) {
  const int64_t stated = node.op.int_attribute("rotary_embedding_dim", 0);
  const Dims table{heads.dims()[0], heads.dims()[2], (stated > 0 ? stated : heads.dims()[3]) / 2};
  const View result =
      add_rotation(node.steps, heads, sized(node.steps, cosines, table), sized(node.steps, sines, table),
                   node.op.int_attribute("interleaved", 0) != 0);
  return set_result(node, node.input_dims(0).size() == 4 ? result : with_heads_last(result));
}

bool contrib_rotary_embedding(Lowering& node) {
  refuse_attributes(node, {"is_packed_batching"});
  const Dims& dims = node.input_dims(0);
  const int64_t stated = node.op.int_attribute("num_heads", 0);
  const int64_t width = std::max<int64_t>(2 * node.op.shape(2, 2, 2)[1].offset(), 1);
  const View heads = split_heads(node.steps, node.input(0), stated > 0 ? stated : dims.back() / width);
  View positions = node.input(1);
  if (positions.size() == 1) positions = add_positions(node.steps, positions, 0, dims[0], heads.dims()[2]);
  return set_rotated(node, heads, add_table_rows(node, 2, positions), add_table_rows(node, 3, positions));
}

}  // namespace

View add_table_rows(Lowering& node, size_t table_input, const View& indices) {
  node.op.shape(table_input, 2, 2);
  const bool is_long = indices.element == ElementType::int64;
  if (!is_long && indices.element != ElementType::int32)
    throw CannotRun{"its indices must be int32 or int64"};
  const View table = node.stored_input(table_input);
  Dims dims = indices.dims();
  dims.push_back(table.dims()[1]);
  const View rows = node.steps.temporary(table.element, dims);
  node.steps.add(
      {rows, table, node.steps.dense(indices)}, [=, count = indices.size(), length = table.dims()[0],
                                                 bytes = dims.back() * table.width()](Operands at) {
        for (int64_t place = 0; place < count; ++place) {
          const int64_t index = is_long ? reinterpret_cast<const int64_t*>(at[2])[place]
                                        : reinterpret_cast<const int32_t*>(at[2])[place];
          if (index < 0 || index >= length)
            throw CannotRun{fmt::format("index {} is out of range for a table of {} rows", index, length)};
          std::copy_n(at[1] + index * bytes, bytes, at[0] + place * bytes);
        }
      });
  return converted(node.steps, rows);
}

View add_rotation(SegmentBuilder& steps, const View& heads, const View& cosines, const View& sines,
                  bool is_interleaved) {
  const int64_t pairs = cosines.dims().back();
  const int64_t width = heads.dims()[3];
  const int64_t count = heads.dims()[1];
  const Dims table{heads.dims()[0], heads.dims()[2], pairs};
  if (2 * pairs > width) throw CannotRun{"its tables are wider than half of a head"};
  const View source = steps.dense(converted(steps, with_heads_last(heads)));
  const View result = steps.temporary(ElementType::float32, source.dims());
  const auto dense = [&](const View& view) {
    return steps.dense(converted(steps, sized(steps, view, table)));
  };
  steps.add({result, source, dense(cosines), dense(sines)},
            [=, rows = table[0] * table[1] * count, &threads = steps.threads()](Operands at) {
              const int64_t step = is_interleaved ? 2 : 1;
              const int64_t gap = is_interleaved ? 1 : pairs;
              threads.for_ranges(rows, 32 * rows * width, [&](int64_t begin, int64_t end, int) {
                for (int64_t row = begin; row < end; ++row) {
                  float* to = floats(at[0]) + row * width;
                  const float* from = floats(at[1]) + row * width;
                  const float* cosine = floats(at[2]) + row / count * pairs;
                  const float* sine = floats(at[3]) + row / count * pairs;
                  for (int64_t pair = 0; pair < pairs; ++pair) {
                    const float x = from[pair * step];
                    const float y = from[pair * step + gap];
                    to[pair * step] = cosine[pair] * x - sine[pair] * y;
                    to[pair * step + gap] = sine[pair] * x + cosine[pair] * y;
                  }
                  std::copy(from + 2 * pairs, from + width, to + 2 * pairs);
                }
              });
            });
  return with_heads_last(result);
}

View add_positions(SegmentBuilder& steps, const View& starts, int64_t stride, int64_t batch, int64_t length) {
  if (starts.element != ElementType::int64) throw CannotRun{"its positions must be int64"};
  const View positions = steps.temporary(ElementType::int64, {batch, length});
  steps.add({positions, starts}, [=](Operands at) {
    for (int64_t row = 0; row < batch; ++row) {
      uint64_t* first = reinterpret_cast<uint64_t*>(at[0]) + row * length;
      std::iota(first, first + length, reinterpret_cast<const uint64_t*>(at[1])[row * stride]);
    }
  });
  return positions;
}

void add_rotary_kernels(TunedKernels& kernels) {
  kernels.emplace("com.microsoft.RotaryEmbedding", contrib_rotary_embedding);
  kernels.emplace("RotaryEmbedding", [](Lowering& node) {
    if (!is_narrow_float(node.op.element(0)) || node.op.int_attribute("rotary_embedding_dim", 0) < 0)
      return false;
    const auto table = [&](size_t index) {
      return node.op.has_input(3) ? add_table_rows(node, index, node.input(3)) : node.input(index);
    };
    return set_rotated(node, split_heads(node.steps, node.input(0), node.op.int_attribute("num_heads", 0)),
                       table(1), table(2));
  });
}

}  // namespace shapewright::exec

// A sparse tensor is a tree with a level for each axis, and then for each axis of its blocks. A level has
// all its indices, or for each node above it a segment of listed ones. The leaves are the stored values.
#include <algorithm>
#include <cstring>

#include "engine/formats/tensorflow/builder.h"
#include "engine/formats/tensorflow/weights.h"
#include "engine/formats/tflite/schema.h"
#include "engine/formats/tflite/tensors.h"

namespace shapewright::convert {
namespace {

void expect(bool holds) {
  if (!holds) throw sw::Error("its sparse indices do not fit its shape and its values");
}

Integers index_vector(const FlatTable& level, int type_slot, int slot) {
  using enum schema::SparseIndexVector;
  const auto kind = static_cast<schema::SparseIndexVector>(level.int8(type_slot));
  expect(kind == int32vector || kind == uint16vector || kind == uint8vector);
  const sw::ElementType element = kind == int32vector    ? sw::ElementType::int32
                                  : kind == uint16vector ? sw::ElementType::uint16
                                                         : sw::ElementType::uint8;
  const std::string_view bytes =
      level.table(slot).elements(schema::Int32Vector::values, element_size(element));
  const auto count = static_cast<int64_t>(bytes.size() / element_size(element));
  return sw::Tensor{element, {count}, std::as_bytes(std::span(bytes))}.integers();
}

struct Level {
  int64_t extent = 0;
  int64_t stride = 0;  // in the dense tensor
  bool is_listed = false;
  Integers segments = {};
  Integers indices = {};
};

std::vector<Level> levels_of(const FlatTable& sparsity, const Integers& dims) {
  using namespace schema::SparsityParameters;
  using namespace schema::DimensionMetadata;
  const std::vector<FlatTable> tables = sparsity.tables(dim_metadata);
  const Integers order = sparsity.int32s(traversal_order).value_or(Integers{});
  const Integers blocked = sparsity.int32s(block_map).value_or(Integers{});
  const int64_t rank = std::ssize(dims);
  expect(order.size() == tables.size() && order.size() == dims.size() + blocked.size() &&
         blocked.size() <= dims.size() &&
         std::ranges::is_permutation(order, ascending(0, std::ssize(order))));
  std::vector<Level> axes;
  axes.reserve(order.size());
  for (int64_t axis = 0; axis < rank; ++axis)
    axes.push_back({dims[axis], static_cast<int64_t>(element_count({dims.begin() + axis + 1, dims.end()}))});
  for (const int64_t axis : blocked) {
    const int64_t block =
        tables[std::ranges::find(order, std::ssize(axes)) - order.begin()].int32(dense_size);
    expect(axis >= 0 && axis < rank && block > 0 && axes[axis].extent % block == 0);
    axes.push_back({block, axes[axis].stride});
    axes[axis] = {axes[axis].extent / block, axes[axis].stride * block};
  }
  std::vector<Level> levels;
  for (size_t depth = 0; depth < order.size(); ++depth) {
    Level& level = levels.emplace_back(axes[order[depth]]);
    level.is_listed =
        static_cast<schema::DimensionType>(tables[depth].int8(format)) != schema::DimensionType::dense;
    if (!level.is_listed) continue;
    level.segments = index_vector(tables[depth], array_segments_type, array_segments);
    level.indices = index_vector(tables[depth], array_indices_type, array_indices);
    expect(std::ranges::is_sorted(level.segments) && !level.segments.empty() && level.segments.front() >= 0 &&
           level.segments.back() <= std::ssize(level.indices));
  }
  return levels;
}

struct Scatter {
  /// `node` counts the nodes of the level above, and `place` is where its first element belongs.
  void descend(std::span<const Level> levels, int64_t node, int64_t place) {
    if (levels.empty()) {
      expect(values.size() >= width);
      std::memcpy(dense.data() + place * width, values.data(), width);
      values.remove_prefix(width);
      return;
    }
    const Level& level = levels.front();
    expect(!level.is_listed || node + 1 < std::ssize(level.segments));
    const int64_t first = level.is_listed ? level.segments[node] : node * level.extent;
    const int64_t end = level.is_listed ? level.segments[node + 1] : first + level.extent;
    for (int64_t child = first; child < end; ++child) {
      const int64_t index = level.is_listed ? level.indices[child] : child - first;
      expect(index >= 0 && index < level.extent);
      descend(levels.subspan(1), child, place + index * level.stride);
    }
  }

  std::string_view values;
  size_t width;
  std::string dense;
};

}  // namespace

sw::Tensor densified(const FlatTable& sparsity, sw::ElementType element, const Integers& dims,
                     std::string_view values) {
  const size_t width = element_size(element);
  if (width == 0) throw sw::Error("a tensor of " + sw::to_string(element) + " cannot be sparse");
  Scatter scatter{values, width, std::string(element_count(dims) * width, 0)};
  if (!scatter.dense.empty()) scatter.descend(levels_of(sparsity, dims), 0, 0);
  expect(scatter.values.empty());
  return owning(element, dims, std::move(scatter.dense));
}

}  // namespace shapewright::convert

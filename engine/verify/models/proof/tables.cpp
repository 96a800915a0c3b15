#include "engine/verify/models/proof/tables.h"

#include <algorithm>
#include <map>

#include "engine/ops/op.h"

namespace shapewright::proof {
namespace {

constexpr int64_t kLargestTable = 1 << 22;

/// Indices into the axes from `axis` on, one for each of `extents` in turn.
struct Table {
  std::shared_ptr<const Tensor> data;
  size_t axis = 0;
  std::vector<int64_t> extents;

  int64_t place(int64_t at) const {
    const int64_t index = data->integer(at);
    return index < 0 ? index + extents[static_cast<size_t>(at) % extents.size()] : index;
  }

  bool is_in_range() const {
    for (int64_t at = 0, count = data->size(); at < count; ++at) {
      if (place(at) < 0 || place(at) >= extents[static_cast<size_t>(at) % extents.size()]) return false;
    }
    return true;
  }

  /// The places that the table has at a position of its first axes.
  Index places(std::span<const Expr> position) const {
    Index all;
    const int64_t row = offset_of(position, data->dims);
    for (int64_t at = 0; at < std::ssize(extents); ++at)
      all.emplace_back(place(row * std::ssize(extents) + at));
    return all;
  }
};

std::optional<Table> table_of(const Node& node, const Form& source, Form& indices) {
  const Tensor* data = data_of(indices);
  const bool has_tuples = node.op.ends_with("ND");
  const int64_t* stated = node.attribute<int64_t>(has_tuples ? "batch_dims" : "axis");
  const int64_t rank = std::ssize(source.shape);
  const int64_t axis = !stated ? 0 : *stated < 0 ? *stated + rank : *stated;
  if (!data || data->size() == 0 || data->size() > kLargestTable ||
      (has_tuples && (axis != 0 || data->dims.empty())))
    return std::nullopt;
  const int64_t count = has_tuples ? data->dims.back() : 1;
  if (axis < 0 || axis + count > rank) return std::nullopt;
  auto extents = constants_of(Shape(source.shape.begin() + axis, source.shape.begin() + axis + count));
  if (!extents || std::ranges::count(*extents, 0) > 0) return std::nullopt;
  Table table{indices.data, static_cast<size_t>(axis), std::move(*extents)};
  return table.is_in_range() ? std::optional(std::move(table)) : std::nullopt;
}

std::function<ElementTerm(const Index&)> scattered(const Table& table, Form& target, Form& updates) {
  const auto writers = std::make_shared<std::map<int64_t, int64_t>>();
  const int64_t width = std::ssize(table.extents);
  for (int64_t row = 0, rows = table.data->size() / width; row < rows; ++row) {
    Index places;
    for (int64_t at = 0; at < width; ++at) places.emplace_back(table.place(row * width + at));
    if (!writers->emplace(offset_of(places, table.extents), row).second) return nullptr;
  }
  return [=, &target, &updates](const Index& index) {
    const auto found = writers->find(offset_of(std::span(index).first(table.extents.size()), table.extents));
    if (found == writers->end()) return read(target, index);
    Index from(index.begin() + width, index.end());
    int64_t rest = found->second;
    for (size_t axis = table.data->dims.size() - 1; axis-- > 0; rest /= table.data->dims[axis])
      from.insert(from.begin(), rest % table.data->dims[axis]);
    return read(updates, std::move(from));
  };
}

}  // namespace

/// A position outside the tensor is read only where no element is, so any will do for it.
int64_t offset_of(std::span<const Expr> position, std::span<const int64_t> dims) {
  int64_t offset = 0;
  for (size_t at = 0; at < position.size(); ++at) {
    if (!position[at].is_constant() && dims[at] != 1) throw NeedsPlace{position[at]};
    offset = offset * dims[at] + std::clamp<int64_t>(position[at].offset(), 0, dims[at] - 1);
  }
  return offset;
}

std::function<ElementTerm(const Index&)> table_term(const Node& node, std::span<Form* const> operands) {
  const auto has_shape = [](const Form* operand) { return operand && operand->has_shape; };
  if (!has_trait(node, Trait::indexed) || operands.size() < 2 || !std::ranges::all_of(operands, has_shape))
    return nullptr;
  Form& source = *operands[0];
  const auto table = table_of(node, source, *operands[1]);
  if (!table) return nullptr;
  if (node.op.starts_with("Scatter")) {
    const auto* reduction = node.attribute<std::string>("reduction");
    const bool replaces =
        node.is("ScatterND") && operands.size() == 3 && (!reduction || *reduction == "none");
    return replaces ? scattered(*table, source, *operands[2]) : nullptr;
  }
  if (node.is("GatherElements")) {
    return [table = *table, &source](Index index) {
      index[table.axis] = table.places(index)[0];
      return read(source, std::move(index));
    };
  }
  const ptrdiff_t rank = std::ssize(table->data->dims) - (node.is("GatherND") ? 1 : 0);
  return [table = *table, rank, &source](Index index) {
    const auto first = index.begin() + static_cast<ptrdiff_t>(table.axis);
    const Index places = table.places({first, first + rank});
    index.insert(index.erase(first, first + rank), places.begin(), places.end());
    return read(source, std::move(index));
  };
}

}  // namespace shapewright::proof

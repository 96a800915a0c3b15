#include "engine/analysis/facts/index_window.h"

#include <algorithm>

#include "engine/ops/context.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

using Found = std::optional<IndexWindow>;

size_t axis_of(const Node& node) {
  const int64_t* axis = node.attribute<int64_t>("axis");
  return OpContext::axis(axis ? *axis : 0, node.inputs[0]->type.shape->size());
}

/// Whether it goes up by one along `axis`, and stays along the others.
bool counts_along(const Progression& progression, std::span<const Expr> shape, size_t axis,
                  const Proves& proves) {
  std::vector<Expr> steps(shape.size());
  steps[axis] = 1;
  return has_steps(progression, shape, steps, proves);
}

/// Counts `start` from the front, and returns whether `count` places from there lie within the axis.
bool place(Expr& start, Expr count, Expr extent, const Proves& proves) {
  if (!proves(ge(start, 0))) {
    if (!proves(lt(start, 0) && ge(start + extent, 0))) return false;
    start += extent;
  }
  return proves(le(start + count, extent));
}

Found by_axis(const Node& node, const Shape& data, const Shape& shape, const Proves& proves) {
  auto indices = progression_of(*node.inputs[1], proves);
  if (!indices || !has_steps(*indices, shape, steps_in_order(shape), proves) ||
      !place(indices->first, product(shape), data[axis_of(node)], proves))
    return std::nullopt;
  return IndexWindow{{indices->first}, shape};
}

Found by_element(const Node& node, const Shape& data, const Shape& shape, const Proves& proves) {
  const auto indices = shape.size() == data.size() ? progression_of(*node.inputs[1], proves) : std::nullopt;
  if (!indices || !counts_along(*indices, shape, axis_of(node), proves)) return std::nullopt;
  IndexWindow window{std::vector<Expr>(shape.size()), shape};
  window.starts[axis_of(node)] = indices->first;
  return window;
}

Found by_tuple(const Node& node, const Shape& data, std::span<const Expr> shape, const Proves& proves) {
  const int64_t* batch_axes = node.attribute<int64_t>("batch_dims");
  const auto columns = !batch_axes || *batch_axes == 0 ? columns_of(*node.inputs[1], proves) : std::nullopt;
  if (!columns || columns->empty() || columns->size() > data.size()) return std::nullopt;
  shape = shape.first(shape.size() - 1);
  IndexWindow window;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const size_t next = window.starts.size();
    if (next < columns->size() && counts_along((*columns)[next], shape, axis, proves)) {
      window.starts.push_back((*columns)[next].first);
      window.counts.push_back(shape[axis]);
    } else if (shape[axis] == 1) {
      window.extra_axes.push_back(static_cast<int64_t>(axis));
    } else {
      return std::nullopt;
    }
  }
  return window.starts.size() == columns->size() ? Found(std::move(window)) : std::nullopt;
}

}  // namespace

std::optional<IndexWindow> index_window(const Node& node, const Proves& proves) try {
  const auto has_rank = [&](size_t index) { return node.input(index) && node.inputs[index]->type.shape; };
  if (!has_trait(node, Trait::indexed) || !has_rank(0) || !has_rank(1)) return std::nullopt;
  const Shape& data = *node.inputs[0]->type.shape;
  const Shape& shape = *node.inputs[1]->type.shape;
  if (node.is("Gather")) return by_axis(node, data, shape, proves);
  Found window =
      (node.op.ends_with("ND") ? by_tuple(node, data, shape, proves) : by_element(node, data, shape, proves));
  for (size_t axis = 0; window && axis < window->starts.size(); ++axis) {
    if (!place(window->starts[axis], window->counts[axis], data[axis], proves)) return std::nullopt;
  }
  return window;
} catch (const ExprOverflow&) {
  return std::nullopt;
} catch (const CannotRun&) {  // an axis is out of range
  return std::nullopt;
}

}  // namespace shapewright

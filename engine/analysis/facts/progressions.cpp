#include "engine/analysis/facts/progressions.h"

#include <algorithm>

#include "engine/analysis/scalar.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/integer_lists.h"

namespace shapewright {
namespace {

/// A tensor that is read twice is visited twice.
constexpr int kMostVisits = 400;
constexpr int64_t kMostColumns = 8;

using Found = std::optional<Progression>;

std::optional<std::vector<Expr>> list_in(const Value* value) {
  return value && value->contents ? integers_of(*value->contents) : std::nullopt;
}

bool is_stored(const Value& value) { return value.constant && !value.constant->external; }

bool is_uniform(const Progression& progression) {
  return std::ranges::all_of(progression.steps, [](Expr step) { return step == 0; });
}

Progression scaled(Progression progression, Expr factor) {
  progression.first *= factor;
  for (Expr& step : progression.steps) step *= factor;
  return progression;
}

/// Of the elements `column`, `column + stride` and so on, of a tensor that lists them.
Found fit(const Value& value, std::span<const Expr> shape, int64_t column, int64_t stride) {
  const auto followed = list_in(&value);
  const auto dims = constants_of(shape);
  if (!dims || (!followed && !is_stored(value)) || std::ranges::count(*dims, 0) > 0) return std::nullopt;
  const auto entry = [&](int64_t offset) {
    const int64_t at = column + offset * stride;
    return followed ? (*followed)[static_cast<size_t>(at)] : Expr(value.constant->integer(at));
  };
  Progression found{entry(0), std::vector<Expr>(shape.size())};
  // The elements so far are a block, and each further one along the axis must be the one before it, moved on.
  int64_t block = 1;
  for (size_t axis = shape.size(); axis-- > 0; block *= (*dims)[axis]) {
    if ((*dims)[axis] > 1) found.steps[axis] = entry(block) - found.first;
    for (int64_t offset = block; offset < block * (*dims)[axis]; ++offset) {
      if (entry(offset) - entry(offset - block) != found.steps[axis]) return std::nullopt;
    }
  }
  return found;
}

class Reader {
 public:
  explicit Reader(const Proves& proves) : proves_(proves) {}

  /// An axis of length 1 gets the step 0.
  Found read(const Value* value) {
    if (!is_index(value)) return std::nullopt;
    const Shape& shape = *value->type.shape;
    Found found = fit(*value, shape, 0, 1);
    if (!found && is_of_known_op(*value)) found = computed(*value->producer, *value);
    for (size_t axis = 0; found && axis < shape.size(); ++axis) {
      if (shape[axis] == 1) found->steps[axis] = 0;
    }
    return found;
  }

  bool add_columns(const Value* value, std::vector<Progression>& columns) {
    if (!is_index(value) || value->type.shape->empty()) return false;
    const Shape& shape = *value->type.shape;
    const int64_t count = shape.back().constant().value_or(kInt64Max);
    if (count > kMostColumns) return false;
    const Node* node = is_of_known_op(*value) ? value->producer : nullptr;
    const int64_t* axis = node && node->is("Concat") ? node->attribute<int64_t>("axis") : nullptr;
    if (axis && (*axis == -1 || *axis == std::ssize(shape) - 1)) {
      return std::ranges::all_of(node->inputs, [&](const Value* part) {
        return part && part->type.shape && part->type.shape->size() == shape.size() &&
               add_columns(part, columns);
      });
    }
    const Found whole = read(value);
    for (int64_t column = 0; column < count; ++column) {
      Found next = whole ? Found({whole->first + column * whole->steps.back(),
                                  {whole->steps.begin(), whole->steps.end() - 1}})
                         : fit(*value, std::span(shape).first(shape.size() - 1), column, count);
      if (!next) return false;
      columns.push_back(std::move(*next));
    }
    return true;
  }

 private:
  bool is_index(const Value* value) {
    return ++visits_ <= kMostVisits && value && value->type.kind == TypeKind::tensor && value->type.shape &&
           (value->type.element == ElementType::int64 || value->type.element == ElementType::int32);
  }

  static bool is_of_known_op(const Value& value) {
    return value.producer && value.producer->domain.empty() && op_of(*value.producer);
  }

  bool are_equal(Expr a, Expr b) const { return a == b || proves_(eq(a, b)); }

  Found computed(const Node& node, const Value& result) {
    const Shape& shape = *result.type.shape;
    if (node.is("Range")) {
      const auto first = scalar_of(node.input(0));
      const auto step = scalar_of(node.input(2));
      return first && step ? Found({*first, {*step}}) : std::nullopt;
    }
    if (node.is("ConstantOfShape")) {
      const auto* fill = node.attribute<std::shared_ptr<const Tensor>>("value");
      if (!fill || (*fill)->external || (*fill)->size() != 1) return std::nullopt;
      return Progression{(*fill)->integer(0), std::vector<Expr>(shape.size())};
    }
    if (node.is("Expand")) return broadcast(node.input(0), shape);
    if (node.is("Tile") && only_broadcasts(node.input(0), shape)) return broadcast(node.input(0), shape);
    if (node.is("Concat")) return repeated(node, shape);
    if (node.is("Transpose")) return transposed(node);
    if (node.is("Slice")) return sliced(node);
    if (has_trait(node, Trait::reshape)) return reshaped(node.input(0), shape);
    const bool is_wide = result.type.element == ElementType::int64;
    if (node.is("Cast")) {
      Found found = read(node.input(0));
      return found && (is_wide || proves_(fits_int32(*found, shape))) ? found : std::nullopt;
    }
    // Sums and products come out right in int64 even if they wrap on the way. A narrower type may not.
    if (!is_wide) return std::nullopt;
    const bool is_arithmetic = node.is("Add") || node.is("Sub") || node.is("Mul");
    return is_arithmetic && node.attributes.empty() ? combined(node, shape) : std::nullopt;
  }

  static bool only_broadcasts(const Value* operand, const Shape& whole) {
    return operand && operand->type.shape &&
           std::ranges::equal(*operand->type.shape, whole,
                              [](Expr own, Expr all) { return own == 1 || own == all; });
  }

  /// Copies of a tensor, along an axis on which it does not change.
  Found repeated(const Node& node, const Shape& shape) {
    const int64_t* axis = node.attribute<int64_t>("axis");
    const bool has_copies = axis && std::ranges::count(node.inputs, node.input(0)) == std::ssize(node.inputs);
    Found found = has_copies && node.inputs.size() > 1 ? read(node.input(0)) : std::nullopt;
    return found && found->steps[OpContext::axis(*axis, shape.size())] == 0 ? found : std::nullopt;
  }

  Found broadcast(const Value* operand, const Shape& whole) {
    Found found = read(operand);
    if (!found || found->steps.size() > whole.size()) return std::nullopt;
    const Shape& shape = *operand->type.shape;
    for (size_t back = 1; back <= shape.size(); ++back) {
      Expr& step = found->steps.end()[-back];
      if (step != 0 && !are_equal(shape.end()[-back], whole.end()[-back]))
        step = select(eq(shape.end()[-back], 1), 0, step);
    }
    found->steps.insert(found->steps.begin(), whole.size() - shape.size(), 0);
    return found;
  }

  Found combined(const Node& node, const Shape& shape) {
    Found left = broadcast(node.input(0), shape);
    Found right = left ? broadcast(node.input(1), shape) : std::nullopt;
    if (!right) return std::nullopt;
    if (node.is("Mul")) {
      if (is_uniform(*left)) std::swap(left, right);
      return is_uniform(*right) ? Found(scaled(*left, right->first)) : std::nullopt;
    }
    const Progression added = scaled(*right, node.is("Sub") ? -1 : 1);
    left->first += added.first;
    for (size_t axis = 0; axis < shape.size(); ++axis) left->steps[axis] += added.steps[axis];
    return left;
  }

  Found transposed(const Node& node) {
    Found found = read(node.input(0));
    if (!found) return std::nullopt;
    const auto* order = node.attribute<std::vector<int64_t>>("perm");
    const std::vector<Expr> steps = found->steps;
    for (size_t axis = 0; axis < steps.size(); ++axis)
      found->steps[axis] =
          steps[order ? OpContext::axis((*order)[axis], steps.size()) : steps.size() - 1 - axis];
    return found;
  }

  /// Only forwards: the runtime and the spec differ on some slices that go back.
  Found sliced(const Node& node) {
    const auto starts = list_in(node.input(1));
    const auto axes = list_in(node.input(3));
    const auto steps = list_in(node.input(4));
    const auto is_known = [&](size_t index, const auto& list) {
      return !node.input(index) || (list && list->size() == starts->size() && constants_of(*list));
    };
    Found found = starts && is_known(3, axes) && is_known(4, steps) ? read(node.input(0)) : std::nullopt;
    for (size_t at = 0; found && at < starts->size(); ++at) {
      const Shape& shape = *node.inputs[0]->type.shape;
      const size_t axis =
          OpContext::axis(axes ? (*axes)[at].offset() : static_cast<int64_t>(at), shape.size());
      const Expr step = steps ? (*steps)[at] : 1;
      if (step.offset() <= 0) return std::nullopt;
      found->first +=
          found->steps[axis] * clamp_bounds(shape[axis], {(*starts)[at], shape[axis], step}).start;
      found->steps[axis] *= step;
    }
    return found;
  }

  Found reshaped(const Value* operand, const Shape& to) {
    const Found found = read(operand);
    if (!found) return std::nullopt;
    const Shape& from = *operand->type.shape;
    // Mostly only axes of length 1 come and go.
    Progression moved{found->first, std::vector<Expr>(to.size())};
    size_t next = 0;
    const auto skip_ones = [&] {
      while (next < from.size() && from[next] == 1) ++next;
      return next < from.size();
    };
    size_t axis = 0;
    for (; axis < to.size() && (to[axis] == 1 || (skip_ones() && are_equal(from[next], to[axis]))); ++axis) {
      if (to[axis] != 1) moved.steps[axis] = found->steps[next++];
    }
    if (axis == to.size() && !skip_ones()) return moved;
    Expr step = 0;
    for (size_t old = 0; old < from.size(); ++old) step = from[old] == 1 ? step : found->steps[old];
    if (!has_steps(*found, from, steps_in_order(from, step), proves_)) return std::nullopt;
    return Progression{found->first, steps_in_order(to, step)};
  }

  const Proves& proves_;
  int visits_ = 0;
};

}  // namespace

std::optional<Progression> progression_of(const Value& value, const Proves& proves) {
  return Reader(proves).read(&value);
}

std::optional<std::vector<Progression>> columns_of(const Value& tuples, const Proves& proves) {
  std::vector<Progression> columns;
  return Reader(proves).add_columns(&tuples, columns) ? std::optional(std::move(columns)) : std::nullopt;
}

bool has_steps(const Progression& progression, std::span<const Expr> shape, std::span<const Expr> steps,
               const Proves& proves) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Expr found = progression.steps[axis];
    if (found != steps[axis] && shape[axis] != 1 && !proves(eq(found, steps[axis]) || le(shape[axis], 1)))
      return false;
  }
  return true;
}

Expr lies_within(const Progression& progression, std::span<const Expr> shape, Expr low, Expr end) {
  Expr least = progression.first;
  Expr most = progression.first;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    least += min(progression.steps[axis], 0) * (shape[axis] - 1);
    most += max(progression.steps[axis], 0) * (shape[axis] - 1);
  }
  return is_empty(shape) || (ge(least, low) && lt(most, end));
}

Expr fits_int32(const Progression& progression, std::span<const Expr> shape) {
  return lies_within(progression, shape, INT32_MIN, int64_t{INT32_MAX} + 1);
}

std::vector<Expr> steps_in_order(std::span<const Expr> shape, Expr step) {
  std::vector<Expr> steps(shape.size(), step);
  for (size_t axis = shape.size(); axis-- > 1;) steps[axis - 1] = steps[axis] * shape[axis];
  return steps;
}

}  // namespace shapewright

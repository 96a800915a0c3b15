// Reshape, whose target may hold a 0 that copies a size and a -1 that stands for the rest.
#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/families.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "solver/expr/evaluate.h"

namespace shapewright {
namespace {

/// The element counts of two shapes without the dimensions that they share, which keeps products small.
struct Counts {
  Expr from;
  Expr to;
  Shape shared;
  Shape source;  // the factors of `from`
  Shape rest;    // and of `to`

  Counts(Shape input, const Shape& target) : source(std::move(input)) {
    for (const Expr dim : target) {
      const auto match = std::ranges::find(source, dim);
      (match == source.end() ? rest : shared).push_back(dim);
      if (match != source.end()) source.erase(match);
    }
    from = product(source);
    to = product(rest);
  }

  Expr agree() const {
    if (from == to) return 1;
    // Of `b * s * 32 == b * s * 8 * k`, what remains for a tensor that is not empty is linear.
    if (const auto ratio = exact_div(from, to)) return is_empty(shared) || eq(to, 0) || eq(*ratio, 1);
    if (const auto ratio = exact_div(to, from)) return is_empty(shared) || eq(from, 0) || eq(*ratio, 1);
    return is_empty(shared) || eq(from, to);
  }
};

Shape without(Shape shape, size_t axis) {
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  return shape;
}

/// The product of the dimensions that are not 0.
Expr nonzero_product(Shape dims) {
  for (Expr& dim : dims) dim = max(dim, 1);
  return product(dims);
}

/// What -1 stands for under `allowzero`, and the condition that it stands for anything.
struct Leftover {
  Expr size;
  Expr exists;
};

/// The spec forbids a -1 beside a 0. ONNX Runtime takes it for an empty input, and leaves the zeros of both
/// shapes out of the division: `[0, 4, 6]` to `[0, -1, 3]` is `[0, 8, 3]`.
Leftover leftover_beside_zeros(const Shape& source, const Shape& others) {
  const Counts counts(source, others);
  const Expr from = nonzero_product(counts.source);
  const Expr to = nonzero_product(counts.rest);
  const auto exact = exact_div(from, to);
  const Expr is_the_zero = is_empty(counts.source) && !is_empty(others);
  const Expr fits = is_empty(source) || !is_empty(counts.rest);
  return {select(is_the_zero, 0, exact.value_or(floor_div(from, to))),
          fits && (exact ? 1 : is_the_zero || eq(floor_mod(from, to), 0))};
}

class Reshaping {
 public:
  Reshaping(OpContext& op, Shape target)
      : op_(op), target_(std::move(target)), copies_zero_(op.int_attribute("allowzero", 0) == 0) {}

  Shape result() {
    const auto inferred = std::ranges::count(target_, Expr(-1));
    op_.require(inferred <= 1 ? 1 : 0, complaint("more than one size is -1"));
    for (const Expr entry : target_) {
      op_.require(ge(entry, entry == -1 || inferred == 0 ? -1 : 0), complaint("a size is negative"));
    }
    if (!op_.has_shape(0)) return of_unknown_rank();
    for (size_t axis = 0; axis < target_.size(); ++axis) sizes_.push_back(stated_size(axis));
    Shape shape = sizes_;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (target_[axis] == -1) {
        shape[axis] = inferred_size(axis);
        return shape;
      }
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = given_size(axis);
    op_.require(Counts(op_.shape(0), shape).agree(), complaint("the numbers of elements differ"));
    return shape;
  }

 private:
  std::function<std::string()> complaint(const char* why) const {
    return [this, why] {
      return fmt::format("cannot make {} into {}: {}",
                         op_.has_shape(0) ? to_string(op_.shape(0)) : "a tensor", to_string(target_), why);
    };
  }

  Shape of_unknown_rank() const {
    Shape shape = target_;
    for (Expr& dim : shape) {
      if (!op_.proves(ge(dim, copies_zero_ ? 1 : 0))) dim = op_.fresh_size(Freshness::unknown);
    }
    return shape;
  }

  /// The entry of the target, with a 0 replaced by what it copies. It may still be -1.
  Expr stated_size(size_t axis) const {
    const Expr entry = target_[axis];
    const Shape& source = op_.shape(0);
    if (!copies_zero_) return entry;
    if (axis >= source.size()) {
      op_.require(ne(entry, 0), complaint("a 0 has no dimension to copy"));
      return entry;
    }
    if (entry.is_constant() || entry == source[axis]) return entry == 0 ? source[axis] : entry;
    // The contract leaves out the runs in which a computed 0 copies another size of an empty tensor.
    return op_.proves(ne(entry, 0) || is_empty(source)) ? entry : select(eq(entry, 0), source[axis], entry);
  }

  /// The size that -1 stands for. Without `allowzero`, it is refused beside a size of 0.
  Expr inferred_size(size_t axis) const {
    const Shape& source = op_.shape(0);
    const Shape others = without(sizes_, axis);
    if (!copies_zero_ && !op_.proves(!is_empty(others))) {
      const Leftover leftover = leftover_beside_zeros(source, others);
      op_.require(leftover.exists, complaint("the other sizes do not divide the elements"));
      return op_.abbreviate(leftover.size, kInt64Max);
    }
    const Counts counts(source, others);
    const auto exact = exact_div(counts.from, counts.to);
    for (size_t other = 0; other < sizes_.size(); ++other) {
      if (other == axis) continue;
      // Unless a division needs it, reject no run just because the contract leaves it out.
      const bool divides = !exact && std::ranges::count(counts.rest, sizes_[other]) > 0;
      const bool may_copy = !divides && copies_zero_ && other < source.size();
      op_.require(ne(sizes_[other], 0) || (may_copy ? ne(source[other], 0) : 0),
                  complaint("-1 has no meaning beside a size of 0"));
    }
    if (exact) return *exact;
    op_.require(eq(floor_mod(counts.from, counts.to), 0),
                complaint("the other sizes do not divide the elements"));
    return op_.abbreviate(quotient(counts), kInt64Max);
  }

  /// Divides in each case of a conditional size, so that factors cancel there too.
  static Expr quotient(const Counts& counts) {
    const Atom* choice = counts.to.terms().size() == 1 ? counts.to.terms()[0].atom : nullptr;
    if (!choice || choice->kind != AtomKind::select) return floor_div(counts.from, counts.to);
    const auto in_case = [&](size_t operand) {
      return floor_div(counts.from, substitute(counts.to, *choice, choice->operands[operand]));
    };
    return select(choice->operands[0], in_case(1), in_case(2));
  }

  /// The size at `axis` where no entry is surely -1, though a computed one may be.
  Expr given_size(size_t axis) const {
    const Expr size = sizes_[axis];
    const Shape& source = op_.shape(0);
    if (size.is_constant() || std::ranges::find(source, size) != source.end()) return size;
    const Shape others = without(sizes_, axis);
    const Counts counts(source, others);
    const bool may_infer = !op_.proves(ge(size, 0));
    // Whatever the entry is, if the op succeeds then it is what the other sizes leave.
    const auto left = exact_div(counts.from, counts.to);
    if ((may_infer || (left && left->size() < size.size()) || has_foreign_symbol(size)) &&
        std::ranges::all_of(others, [&](Expr other) { return op_.proves(gt(other, 0)); })) {
      const Expr rest = floor_div(counts.from, counts.to);
      op_.require(eq(floor_mod(counts.from, counts.to), 0) && (eq(size, -1) || eq(size, rest)),
                  complaint("the numbers of elements differ"));
      if (left || may_infer) return rest;
    }
    if (!may_infer) return op_.abbreviate(size, kInt64Max);
    if (!copies_zero_) {
      const Leftover leftover = leftover_beside_zeros(source, others);
      op_.require(ne(size, -1) || (all_at_least(others, 0) && leftover.exists),
                  complaint("the other sizes do not divide the elements"));
      return op_.abbreviate(select(eq(size, -1), leftover.size, size), kInt64Max);
    }
    op_.require(ne(size, -1) || all_at_least(others, 1), complaint("-1 needs other sizes that are positive"));
    return op_.abbreviate(select(eq(size, -1), floor_div(counts.from, counts.to), size), kInt64Max);
  }

  bool has_foreign_symbol(Expr size) const {
    return std::ranges::any_of(size.symbols(), [&](const Atom* symbol) {
      return std::ranges::none_of(op_.shape(0),
                                  [&](Expr dim) { return std::ranges::count(dim.symbols(), symbol) > 0; });
    });
  }

  static Expr all_at_least(const Shape& sizes, int64_t least) {
    Expr all = 1;
    for (const Expr size : sizes) all = all && ge(size, least);
    return all;
  }

  OpContext& op_;
  Shape target_;
  bool copies_zero_;
  Shape sizes_;
};

void reshape(OpContext& op) {
  op.set_element(0, op.element(0));
  if (op.opset() >= 5 && op.has_shape(1)) op.shape(1, 1, 1);
  auto target = list_operand(op, 1, "shape", 5);
  if (!target) throw CannotRun{"it has no target shape"};
  op.set_shape(0, Reshaping(op, std::move(*target)).result());
  op.set_movement(0, {});
}

}  // namespace

OpList reshape_ops() {
  static constexpr Op kOps[] = {
      {"Reshape", reshape, eval::move_elements, Trait::moves_elements | Trait::reshape, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright

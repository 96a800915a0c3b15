#include "engine/rewrite/passes/sizes/reshape_forms.h"

#include <algorithm>

#include "engine/ops/schema.h"
#include "engine/rewrite/editor/editor.h"

namespace shapewright {
namespace {

/// From this opset on, the target is an operand.
constexpr int64_t kSinceTarget = 5;

bool are_equal(Scope& scope, Expr a, Expr b) { return a == b || scope.proves_quickly(eq(a, b)); }

std::optional<ReshapeForm> as_reshape(Scope& scope, const Shape& from, const Shape& to, int64_t opset) {
  auto target = opset >= kSinceTarget ? constant_target(scope, from, to) : std::nullopt;
  if (!target || !scope.proves(target->second)) return std::nullopt;
  Expr condition = target->second;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (target->first[axis] == 0) condition = condition && eq(from[axis], to[axis]);
  }
  return ReshapeForm{{"Reshape", {list_of(std::move(target->first))}}, condition};
}

/// If `longer` is `shorter` with ones put in, the op that names their axes.
std::optional<ReshapeForm> with_unit_axes(Scope& scope, const char* op, const Shape& shorter,
                                          const Shape& longer, int64_t opset) {
  if (shorter.size() >= longer.size()) return std::nullopt;
  ReshapeForm form{{op}};
  std::vector<int64_t> axes;
  auto next = shorter.begin();
  for (int64_t axis = 0; const Expr size : longer) {
    if (next != shorter.end() && are_equal(scope, *next, size)) {
      form.condition = form.condition && eq(*next++, size);
    } else if (size == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
    ++axis;
  }
  if (next != shorter.end()) return std::nullopt;
  if (opset >= kSinceListOperands) form.recipe.lists = {list_of({axes.begin(), axes.end()})};
  if (opset < kSinceListOperands) form.recipe.attributes = {{"axes", axes}};
  return form;
}

std::optional<ReshapeForm> as_flatten(Scope& scope, const Shape& from, const Shape& to) {
  for (size_t axis = 0; to.size() == 2 && axis <= from.size(); ++axis) {
    const std::span<const Expr> sizes = from;
    const Expr fits = eq(product(sizes.first(axis)), to[0]) && eq(product(sizes.subspan(axis)), to[1]);
    if (scope.proves_quickly(fits))
      return ReshapeForm{{"Flatten", {}, {{"axis", static_cast<int64_t>(axis)}}}, fits};
  }
  return std::nullopt;
}

Expr has_entry(const Shape& sizes, int64_t entry) {
  Expr found = 0;
  for (const Expr size : sizes) found = found || eq(size, entry);
  return found;
}

/// The target of `last` means the same on another tensor unless a 0 in it would copy another size, or stands
/// beside a -1, which then depends on the tensor's other sizes.
std::optional<ReshapeForm> with_same_target(Scope& scope, const Shape& from, const Node& last) {
  Value* target = last.is("Reshape") ? last.input(1) : nullptr;
  const auto sizes = target && target->contents ? integers_of(*target->contents) : std::nullopt;
  if (!sizes) return std::nullopt;
  const Shape& between = *last.inputs[0]->type.shape;
  const int64_t* allows_zero = last.attribute<int64_t>("allowzero");
  Expr same = 1;
  for (size_t axis = 0; (!allows_zero || *allows_zero == 0) && axis < std::min(sizes->size(), between.size());
       ++axis)
    same = same && (ne((*sizes)[axis], 0) || (axis < from.size() ? eq(from[axis], between[axis]) : 0));
  if (allows_zero && *allows_zero != 0) same = !has_entry(*sizes, -1) || !has_entry(*sizes, 0);
  if (!scope.proves(same)) return std::nullopt;
  Recipe recipe{"Reshape", {}, last.attributes};
  recipe.values = {target};
  return ReshapeForm{std::move(recipe), same};
}

/// `present` is an op that the graph has for this type already.
std::optional<ReshapeForm> constant_form(Scope& scope, const Value& tensor, const Shape& to,
                                         std::string_view present, int64_t opset) {
  const Shape& from = *tensor.type.shape;
  const auto has = [&](const char* op) {
    return present == op || support_of(op, opset, tensor.type) == Support::runtime;
  };
  std::optional<ReshapeForm> form;
  if (present == "Reshape") form = as_reshape(scope, from, to, opset);
  if (!form && has("Unsqueeze")) form = with_unit_axes(scope, "Unsqueeze", from, to, opset);
  if (!form && has("Squeeze")) form = with_unit_axes(scope, "Squeeze", to, from, opset);
  if (!form && present != "Reshape" && has("Reshape")) form = as_reshape(scope, from, to, opset);
  return !form && has("Flatten") ? as_flatten(scope, from, to) : form;
}

}  // namespace

std::optional<std::pair<Shape, Expr>> constant_target(Scope& scope, const Shape& from, const Shape& to) {
  Shape target;
  Expr others_nonzero = 1;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis] != 0) {
      target.push_back(to[axis]);
    } else if (axis < from.size() && scope.proves(eq(to[axis], from[axis]))) {
      target.emplace_back(0);
      others_nonzero = others_nonzero && ne(to[axis], 0);
    } else {
      target.emplace_back(-1);
    }
  }
  const auto inferred = std::ranges::count(target, Expr(-1));
  if (inferred > 1) return std::nullopt;
  return std::pair(std::move(target), inferred == 1 ? others_nonzero : 1);
}

std::optional<ReshapeForm> reshape_form(Scope& scope, const Value& tensor, const Node& last,
                                        int64_t opset) try {
  const auto form = constant_form(scope, tensor, *last.outputs[0]->type.shape, last.op, opset);
  return form ? form : with_same_target(scope, *tensor.type.shape, last);
} catch (const ExprOverflow&) {
  return std::nullopt;
}

std::optional<ReshapeForm> reshape_form(Scope& scope, const Value& tensor, const Shape& to,
                                        int64_t opset) try {
  return constant_form(scope, tensor, to, "", opset);
} catch (const ExprOverflow&) {
  return std::nullopt;
}

}  // namespace shapewright

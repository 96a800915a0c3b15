// Optionals. From opset 18 the ops that read one also take a plain value, which is always there.

#include "engine/ops/concrete/strided_copy.h"
#include "engine/ops/control/sequence.h"
#include "engine/ops/families.h"

namespace shapewright {
namespace {

/// The kinds and element types of what an empty optional would hold. No size in it is ever seen.
Type without_sizes(const Annotation& stated) {
  Type type;
  type.kind = stated.kind;
  type.element = stated.element;
  for (const Annotation& inner : stated.inner) type.inner.push_back(without_sizes(inner));
  return type;
}

void make_optional(OpContext& op) {
  const auto* stated = op.node().attribute<Annotation>("type");
  if (!op.has_input(0) && !stated) throw CannotRun{"it has neither an input nor the attribute 'type'"};
  Type optional;
  optional.kind = TypeKind::optional;
  optional.inner = {op.has_input(0) ? op.type(0) : without_sizes(*stated)};
  optional.length = op.has_input(0) ? 1 : 0;
  op.set_type(0, std::move(optional));
}

Datum make_optional_kernel(ConcreteContext& op, Inputs inputs) {
  Datum optional = empty_output(op);
  if (op.has_input(0)) optional.inner = {owning(*inputs[0])};
  return optional;
}

/// The condition that input 0 holds a value, if it is known.
std::optional<Expr> is_present(const OpContext& op) {
  if (!op.has_input(0)) return 0;
  const Type& type = op.type(0);
  if (type.kind == TypeKind::unknown) return std::nullopt;
  return type.kind == TypeKind::optional ? type.length : 1;
}

void has_element(OpContext& op) {
  op.set_tensor(0, ElementType::boolean, {});
  if (const auto present = is_present(op)) op.set_contents(0, {Element::integer(*present)});
}

Datum has_element_kernel(ConcreteContext& /*op*/, Inputs inputs) {
  const int64_t count = inputs[0]->kind == TypeKind::optional ? std::ssize(inputs[0]->inner) : 1;
  return Datum::of(make_integer_tensor(ElementType::boolean, {}, {&count, 1}));
}

void get_element(OpContext& op) {
  const Type& type = op.type(0);
  op.require(is_present(op).value_or(1), "the optional is empty");
  if (type.kind != TypeKind::optional) return op.set_type(0, type);
  if (!type.inner.empty())
    op.set_type(0, type.inner[0].kind == TypeKind::tensor ? any_member(op, type) : type.inner[0]);
}

Datum held_value(ConcreteContext& /*op*/, Inputs inputs) {
  return inputs[0]->kind == TypeKind::optional ? inputs[0]->inner.at(0) : *inputs[0];
}

}  // namespace

OpList optional_ops() {
  static constexpr Op kOps[] = {
      {"Optional", make_optional, make_optional_kernel},
      {"OptionalHasElement", has_element, eval::stated_contents, Trait::none, Accepts::fixed_width,
       has_element_kernel},
      {"OptionalGetElement", get_element, eval::copy_input, Trait::none, Accepts::fixed_width, held_value},
  };
  return kOps;
}

}  // namespace shapewright

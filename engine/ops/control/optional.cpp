// Optionals. From opset 18 the ops that read one also take a plain value, which is always there.
#include "engine/ops/families.h"
#include "engine/ops/control/sequence.h"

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

void get_element(OpContext& op) {
  const Type& type = op.type(0);
  op.require(is_present(op).value_or(1), "the optional is empty");
  if (type.kind != TypeKind::optional) return op.set_type(0, type);
  if (!type.inner.empty())
    op.set_type(0, type.inner[0].kind == TypeKind::tensor ? any_member(op, type) : type.inner[0]);
}

}  // namespace

void add_optional_ops(OpRegistry& ops) {
  ops.add("Optional", make_optional);
  ops.add("OptionalHasElement", has_element);
  ops.add("OptionalGetElement", get_element);
}

}  // namespace shapewright

#include "engine/verify/models/proof/integers.h"

#include <algorithm>

#include "engine/verify/models/proof/tables.h"

namespace shapewright::proof {
namespace {

std::optional<Expr> applied_to(const std::string& function, const Index& operands) {
  if (operands.size() == 1) {
    if (function == "Cast") return operands[0];
    if (function == "Not") return eq(operands[0], 0);
    if (function == "Neg") return -operands[0];
    if (function == "Abs") return abs(operands[0]);
  } else if (operands.size() == 2) {
    if (function == "And") return ne(operands[0], 0) && ne(operands[1], 0);
    if (function == "Or") return ne(operands[0], 0) || ne(operands[1], 0);
    if (function == "Add") return operands[0] + operands[1];
    if (function == "Sub") return operands[0] - operands[1];
    if (function == "Mul") return operands[0] * operands[1];
  }
  return std::nullopt;
}

}  // namespace

std::optional<Expr> IntegerReader::of(const ElementTerm& term) {
  const auto type = static_cast<ElementType>(term.type.offset());
  const bool is_wide = type == ElementType::int64 || type == ElementType::uint64;
  if (--steps_left_ < 0 ||
      (term.type != 0 && !is_wide && type != ElementType::int32 && type != ElementType::boolean))
    return std::nullopt;
  if (term.kind == ElementTerm::size) return term.index[0];
  if (term.kind == ElementTerm::constant && term.type != 0) return static_cast<int64_t>(term.number);
  if (term.kind == ElementTerm::read) return of_read(form_of(term), term.index);
  if (term.kind == ElementTerm::select && term.index[0].is_constant())
    return of(term.operands[term.index[0] == 0 ? 1 : 0]);
  Index operands;
  for (const ElementTerm& operand : term.operands) {
    const auto value = of(operand);
    if (!value) return std::nullopt;
    operands.push_back(*value);
  }
  if (term.kind == ElementTerm::select) return select(term.index[0], operands[0], operands[1]);
  const auto value = term.kind == ElementTerm::apply ? applied_to(term.function, operands) : std::nullopt;
  if (!value || type == ElementType::int64) return value;
  if (type == ElementType::boolean) return ne(*value, 0);
  return proves_(is_wide ? ge(*value, 0) : ge(*value, INT32_MIN) && le(*value, INT32_MAX)) ? value
                                                                                           : std::nullopt;
}

std::optional<Expr> IntegerReader::of_read(Form& form, const Index& index) {
  if (form.number) return static_cast<int64_t>(*form.number);
  if (form.integers && !form.integers->empty()) return of(listed_element(form.shape, *form.integers, index));
  if (const Tensor* data = data_of(form); data && data->size() > 0 && data->element != ElementType::uint64)
    return data->integer(offset_of(index, data->dims));
  const auto written_out = form.element ? of(form.element(index)) : std::nullopt;
  if (written_out || form.element_type() != ElementType::boolean) return written_out;
  const auto is_same = [&](const auto& known) {
    return known.first == &form &&
           std::ranges::equal(known.second, index, [&](Expr a, Expr b) { return proves_(eq(a, b)); });
  };
  const auto place = static_cast<size_t>(std::ranges::find_if(truths_, is_same) - truths_.begin());
  if (place == truths_.size()) truths_.emplace_back(&form, index);
  return truth_(place);
}

}  // namespace shapewright::proof

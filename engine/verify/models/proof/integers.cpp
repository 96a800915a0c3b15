#include "engine/verify/models/proof/integers.h"

namespace shapewright::proof {
namespace {

constexpr int kMostSteps = 200;

std::optional<Expr> applied_to(const std::string& function, const Index& operands) {
  if (operands.size() == 1) {
    if (function == "Cast") return operands[0];
    if (function == "Neg") return -operands[0];
    if (function == "Abs") return abs(operands[0]);
  } else if (operands.size() == 2) {
    if (function == "Add") return operands[0] + operands[1];
    if (function == "Sub") return operands[0] - operands[1];
    if (function == "Mul") return operands[0] * operands[1];
  }
  return std::nullopt;
}

class Reader {
 public:
  explicit Reader(const std::function<bool(Expr)>& proves) : proves_(proves) {}

  std::optional<Expr> of(const ElementTerm& term) {
    const auto type = static_cast<ElementType>(term.type.offset());
    const bool is_wide = type == ElementType::int64 || type == ElementType::uint64;
    if (--steps_left_ < 0 || (term.type != 0 && !is_wide && type != ElementType::int32)) return std::nullopt;
    if (term.kind == ElementTerm::size) return term.index[0];
    if (term.kind == ElementTerm::read) return of_read(form_of(term), term.index);
    Index operands;
    for (const ElementTerm& operand : term.operands) {
      const auto value = of(operand);
      if (!value) return std::nullopt;
      operands.push_back(*value);
    }
    if (term.kind == ElementTerm::select) return select(term.index[0], operands[0], operands[1]);
    const auto value = term.kind == ElementTerm::apply ? applied_to(term.function, operands) : std::nullopt;
    const bool fits =
        value && (type == ElementType::int64 ||
                  proves_(is_wide ? ge(*value, 0) : ge(*value, INT32_MIN) && le(*value, INT32_MAX)));
    return fits ? value : std::nullopt;
  }

 private:
  std::optional<Expr> of_read(const Form& form, const Index& index) {
    if (form.number) return static_cast<int64_t>(*form.number);
    if (form.integers && !form.integers->empty())
      return of(listed_element(form.shape, *form.integers, index));
    return form.element ? of(form.element(index)) : std::nullopt;
  }

  const std::function<bool(Expr)>& proves_;
  int steps_left_ = kMostSteps;
};

}  // namespace

std::optional<Expr> integer_of(const ElementTerm& term, const std::function<bool(Expr)>& proves) {
  return Reader(proves).of(term);
}

}  // namespace shapewright::proof

// Comparisons, logic on bools and on bits, and `Where`.
#include <algorithm>
#include <functional>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/families.h"
#include "engine/ops/pointwise/pointwise.h"
#include "engine/ops/symbolic/broadcast.h"
#include "engine/ops/symbolic/element_arithmetic.h"
#include "engine/ops/symbolic/operands.h"

namespace shapewright {

using namespace eval;

namespace {

template <Expr (*kRelation)(Expr, Expr)>
void comparison(OpContext& op) {
  shared_element(op);
  binary(op, ElementType::boolean, [](Math, Elements x) { return compare(x[0], x[1], kRelation); });
}

constexpr auto kEqual = [](auto a, auto b) -> Flag { return a == b; };
constexpr auto kLess = [](auto a, auto b) -> Flag { return a < b; };
constexpr auto kLessOrEqual = [](auto a, auto b) -> Flag { return a <= b; };
constexpr auto kGreater = [](auto a, auto b) -> Flag { return a > b; };
constexpr auto kGreaterOrEqual = [](auto a, auto b) -> Flag { return a >= b; };

Element conjunction(const Element& a, const Element& b) {
  if (a == Element::integer(0) || b == Element::integer(0)) return Element::integer(0);
  return a.known() && b.known() ? Element::integer(a.numerator && b.numerator) : Element{};
}

Element negation(const Element& a) { return a.known() ? Element::integer(!a.numerator) : a; }

Element disjunction(const Element& a, const Element& b) {
  return negation(conjunction(negation(a), negation(b)));
}

Element exclusion(const Element& a, const Element& b) {
  return disjunction(conjunction(a, negation(b)), conjunction(negation(a), b));
}

template <Element (*kConnective)(const Element&, const Element&)>
void logic(OpContext& op) {
  binary(op, ElementType::boolean, [](Math, Elements x) { return kConnective(x[0], x[1]); });
}

void logical_not(OpContext& op) {
  unary(op, op.element(0), [](Math, Elements x) { return negation(x[0]); });
}

constexpr auto kAnd = [](Flag a, Flag b) -> Flag { return a != 0 && b != 0; };
constexpr auto kOr = [](Flag a, Flag b) -> Flag { return a != 0 || b != 0; };
constexpr auto kXor = [](Flag a, Flag b) -> Flag { return (a != 0) != (b != 0); };

Body logical_not_kernel(Operands& operands) {
  return map_elements<Flag>(operands, [](Flag x) { return x == 0; });
}

template <class Bits>
void bitwise(OpContext& op) {
  binary(op, shared_element(op), [](Math, Elements x) {
    const auto values = integers_of({x[0], x[1]});
    const auto bits = values ? constants_of(*values) : std::nullopt;
    return bits ? Element::integer(Bits{}((*bits)[0], (*bits)[1])) : Element{};
  });
}

Body bitwise_not(Operands& operands) {
  return map_elements<int64_t, int64_t, int64_t (*)(int64_t)>(operands, [](int64_t x) { return ~x; });
}

bool shifts_left(const OpContext& op) {
  const std::string direction = op.string_attribute("direction");
  if (direction != "LEFT" && direction != "RIGHT") throw CannotRun{"its direction must be LEFT or RIGHT"};
  return direction == "LEFT";
}

void bit_shift(OpContext& op) {
  const bool is_left = shifts_left(op);
  const ElementType type = shared_element(op);
  binary(op, type, [&](Math math, Elements x) {
    const int64_t distance = x[1].known() ? x[1].numerator.constant().value_or(-1) : -1;
    if (distance < 0 || distance >= std::min(bit_width(type), 63)) return Element{};
    const Element factor = Element::integer(int64_t{1} << distance);
    if (is_left) return math.multiply(x[0], factor);
    // The sign bit is shifted in, which rounds down.
    return x[0].known() ? Element::integer(floor_div(x[0].numerator, factor.numerator)) : Element{};
  });
}

uint64_t shift_left(uint64_t a, uint64_t bits) { return bits < 64 ? a << bits : 0; }
uint64_t shift_right(uint64_t a, uint64_t bits) { return bits < 64 ? a >> bits : 0; }
int64_t shift_sign_in(int64_t a, int64_t bits) { return a >> (bits >= 0 && bits < 64 ? bits : 63); }

Body bit_shift_kernel(Operands& operands) {
  if (shifts_left(operands.op)) return binary_in<uint64_t, shift_left>(operands);
  return is_signed_integer(operands.op.element(0)) ? binary_in<int64_t, shift_sign_in>(operands)
                                                   : binary_in<uint64_t, shift_right>(operands);
}

void where(OpContext& op) {
  const ElementType type = shared_element(op, 1);
  op.set_element(0, type);
  const Shape shape = broadcast(op, broadcast(op, op.shape(0), op.shape(1)), op.shape(2));
  op.set_shape(0, shape);
  follow(op, shape, type, 3, [](Math, Elements x) { return choose(x[0], x[1], x[2]); });
}

Body where_kernel(Operands& operands) {
  const Dims dims = operands.output_dims();
  const auto strides = [&](size_t input) { return broadcast_strides(operands.dims(input), dims); };
  const Walk walk(dims, {strides(0), strides(1), strides(2)});
  const auto condition = operands.input<Flag>(0);
  const auto if_true = operands.raw_input(1);
  const auto if_false = operands.raw_input(2);
  const auto output = operands.raw_output();
  return [=, width = operands.width()](const Buffers& buffers) {
    const Flag* flags = condition(buffers);
    const std::byte* a = if_true(buffers);
    const std::byte* b = if_false(buffers);
    std::byte* out = output(buffers);
    walk.for_each([&](int64_t index, const Walk::Offsets& at) {
      copy_elements(out + index * width, flags[at[0]] != 0 ? a + at[1] * width : b + at[2] * width, width);
    });
  };
}

}  // namespace

OpList logic_ops() {
  static constexpr Op kOps[] = {
      {"Equal", comparison<eq>, binary_kernel<kEqual>, Trait::pointwise | Trait::exact},
      {"Less", comparison<lt>, binary_kernel<kLess>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"LessOrEqual", comparison<le>, binary_kernel<kLessOrEqual>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Greater", comparison<gt>, binary_kernel<kGreater>, Trait::pointwise | Trait::exact | Trait::monotone},
      {"GreaterOrEqual", comparison<ge>, binary_kernel<kGreaterOrEqual>,
       Trait::pointwise | Trait::exact | Trait::monotone},
      {"Not", logical_not, logical_not_kernel, Trait::pointwise | Trait::exact},
      {"And", logic<conjunction>, binary_in<Flag, kAnd>, Trait::pointwise | Trait::exact},
      {"Or", logic<disjunction>, binary_in<Flag, kOr>, Trait::pointwise | Trait::exact},
      {"Xor", logic<exclusion>, binary_in<Flag, kXor>, Trait::pointwise | Trait::exact},
      {"BitwiseNot", same_type, bitwise_not, Trait::pointwise | Trait::exact},
      {"BitwiseAnd", bitwise<std::bit_and<>>, binary_in<int64_t, std::bit_and<int64_t>{}>,
       Trait::pointwise | Trait::exact},
      {"BitwiseOr", bitwise<std::bit_or<>>, binary_in<int64_t, std::bit_or<int64_t>{}>,
       Trait::pointwise | Trait::exact},
      {"BitwiseXor", bitwise<std::bit_xor<>>, binary_in<int64_t, std::bit_xor<int64_t>{}>,
       Trait::pointwise | Trait::exact},
      {"BitShift", bit_shift, bit_shift_kernel, Trait::pointwise | Trait::exact},
      {"Where", where, where_kernel, Trait::pointwise | Trait::moves_elements, Accepts::fixed_width},
  };
  return kOps;
}

}  // namespace shapewright

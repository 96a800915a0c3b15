// Element-wise ops on two or more broadcast inputs.
#include <algorithm>

#include "engine/ops/numbers/arithmetic.h"
#include "engine/ops/concrete/kernel_table.h"

namespace shapewright::eval {
namespace {

/// One row of an op. Only this loop is compiled for each op and type.
template <class T, class Result = T>
using Row = void (*)(const T* a, int64_t a_step, const T* b, int64_t b_step, Result* out, int64_t length);

template <class T, auto Function>
void row(const T* a, int64_t a_step, const T* b, int64_t b_step, decltype(Function(*a, *b))* out,
         int64_t length) {
  for (int64_t index = 0; index < length; ++index)
    out[index] = Function(a[index * a_step], b[index * b_step]);
}

template <class T, class Result>
void apply(Row<T, Result> function, const Walk& walk, const T* a, const T* b, Result* out) {
  for (int64_t index = 0; index < walk.rows(); ++index) {
    const Walk::Offsets at = walk.start(index);
    function(a + at[0], walk.steps()[0], b + at[1], walk.steps()[1], out + index * walk.length(),
             walk.length());
  }
}

template <class T, class Result>
Body pairwise(Operands& operands, Row<T, Result> function) {
  if (operands.op.has_attribute("axis")) throw CannotRun{"broadcasting along an 'axis' ended with opset 7"};
  const Dims dims = operands.output_dims();
  const Walk walk(dims,
                  {broadcast_strides(operands.dims(0), dims), broadcast_strides(operands.dims(1), dims)});
  return [=, a = operands.input<T>(0), b = operands.input<T>(1), out = operands.output<Result>()](
             const Buffers& buffers) { apply(function, walk, a(buffers), b(buffers), out(buffers)); };
}

/// float32 is common enough to be computed without a conversion.
template <class Prepare>
Body by_arithmetic_type(ElementType element, const Prepare& prepare) {
  return element == ElementType::float32 ? prepare(float{}) : by_wide_type(element, prepare);
}

/// `Function` is a generic lambda.
template <auto Function>
Body binary(Operands& operands) {
  return by_arithmetic_type(operands.op.element(0),
                            [&]<class T>(T) { return pairwise(operands, row<T, Function>); });
}

template <class T, auto Function>
Body binary_in(Operands& operands) {
  return pairwise(operands, row<T, Function>);
}

template <class T>
T second(T /*first*/, T value) {
  return value;
}

template <class T>
Body fold(Operands& operands, Row<T> function) {
  const Dims dims = operands.output_dims();
  std::vector<std::pair<Slot<const T>, Walk>> inputs;
  inputs.reserve(operands.op.input_count());
  for (size_t index = 0; index < operands.op.input_count(); ++index) {
    inputs.emplace_back(operands.input<T>(index),
                        Walk(dims, {strides_of(dims), broadcast_strides(operands.dims(index), dims)}));
  }
  const bool mean = operands.op.node().is("Mean");
  return [=, out = operands.output<T>(), count = volume(dims)](const Buffers& buffers) {
    T* result = out(buffers);
    std::fill_n(result, count, 0);
    Row<T> step = row<T, second<T>>;
    for (const auto& [input, walk] : inputs) {
      apply<T, T>(step, walk, result, input(buffers), result);
      step = function;
    }
    for (int64_t index = 0; mean && index < count; ++index) result[index] /= static_cast<T>(inputs.size());
  };
}

template <auto Function>
Body variadic(Operands& operands) {
  return by_wide_type(operands.op.element(0),
                      [&]<class T>(T) { return fold<T>(operands, row<T, Function>); });
}

/// True if the divisor is -1, by which the least integer cannot be divided in hardware.
template <class T>
bool check_divisor(T divisor) {
  if (divisor == 0) throw CannotRun{"an integer is divided by 0"};
  return std::is_signed_v<T> && divisor == static_cast<T>(-1);
}

constexpr auto kDivide = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    if (check_divisor(b)) return subtract<T>(0, a);
  }
  return a / b;
};

constexpr auto kFlooredRemainder = []<class T>(T a, T b) {
  T remainder = 0;
  if constexpr (std::is_floating_point_v<T>) {
    remainder = std::fmod(a, b);
    if (remainder == 0) return std::copysign(remainder, b);
  } else if (!check_divisor(b)) {
    remainder = a % b;
  }
  return remainder != 0 && (remainder > 0) != (b > 0) ? remainder + b : remainder;
};

constexpr auto kTruncatedRemainder = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return check_divisor(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
};

Body modulo(Operands& operands) {
  return operands.op.int_attribute("fmod", 0) != 0 ? binary<kTruncatedRemainder>(operands)
                                                   : binary<kFlooredRemainder>(operands);
}

double real_power(double base, double exponent) {
  return exponent == 2 ? base * base : std::pow(base, exponent);
}

/// As in ONNX Runtime, squares and cubes are exact and other powers go through double.
int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent == 2 || exponent == 3) return multiply(multiply(base, base), exponent == 3 ? base : 1);
  return truncate_to_int64(std::pow(static_cast<double>(base), static_cast<double>(exponent)));
}

Body power(Operands& operands) {
  const bool integers = is_integer(operands.op.element(0)) && is_integer(operands.op.element(1));
  return integers ? binary_in<int64_t, integer_power>(operands) : binary_in<double, real_power>(operands);
}

uint64_t shift_left(uint64_t a, uint64_t bits) { return bits < 64 ? a << bits : 0; }
uint64_t shift_right(uint64_t a, uint64_t bits) { return bits < 64 ? a >> bits : 0; }
int64_t shift_sign_in(int64_t a, int64_t bits) { return a >> (bits >= 0 && bits < 64 ? bits : 63); }

Body bit_shift(Operands& operands) {
  if (operands.choice("direction", {"LEFT", "RIGHT"}) == 0) return binary_in<uint64_t, shift_left>(operands);
  return is_signed_integer(operands.op.element(0)) ? binary_in<int64_t, shift_sign_in>(operands)
                                                   : binary_in<uint64_t, shift_right>(operands);
}

Body where(Operands& operands) {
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

constexpr auto kAdd = [](auto a, auto b) { return add(a, b); };
constexpr auto kSubtract = [](auto a, auto b) { return subtract(a, b); };
constexpr auto kMultiply = [](auto a, auto b) { return multiply(a, b); };
constexpr auto kMaximum = [](auto a, auto b) { return maximum(a, b); };
constexpr auto kMinimum = [](auto a, auto b) { return minimum(a, b); };
constexpr auto kSloped = [](auto x, auto slope) { return x > 0 ? x : multiply(x, slope); };
constexpr auto kEqual = [](auto a, auto b) -> Flag { return a == b; };
constexpr auto kLess = [](auto a, auto b) -> Flag { return a < b; };
constexpr auto kLessOrEqual = [](auto a, auto b) -> Flag { return a <= b; };
constexpr auto kGreater = [](auto a, auto b) -> Flag { return a > b; };
constexpr auto kGreaterOrEqual = [](auto a, auto b) -> Flag { return a >= b; };
constexpr auto kAnd = [](Flag a, Flag b) -> Flag { return a != 0 && b != 0; };
constexpr auto kOr = [](Flag a, Flag b) -> Flag { return a != 0 || b != 0; };
constexpr auto kXor = [](Flag a, Flag b) -> Flag { return (a != 0) != (b != 0); };

}  // namespace

void add_binary_kernels(KernelTable& kernels) {
  kernels.add("Add", binary<kAdd>);
  kernels.add("Sub", binary<kSubtract>);
  kernels.add("Mul", binary<kMultiply>);
  kernels.add("Div", binary<kDivide>);
  kernels.add("Mod", modulo);
  kernels.add("Pow", power);
  kernels.add("PRelu", binary<kSloped>);
  kernels.add("Sum", variadic<kAdd>);
  kernels.add("Mean", variadic<kAdd>);
  kernels.add("Max", variadic<kMaximum>);
  kernels.add("Min", variadic<kMinimum>);
  kernels.add("Equal", binary<kEqual>);
  kernels.add("Less", binary<kLess>);
  kernels.add("LessOrEqual", binary<kLessOrEqual>);
  kernels.add("Greater", binary<kGreater>);
  kernels.add("GreaterOrEqual", binary<kGreaterOrEqual>);
  kernels.add("And", binary_in<Flag, kAnd>);
  kernels.add("Or", binary_in<Flag, kOr>);
  kernels.add("Xor", binary_in<Flag, kXor>);
  kernels.add("BitwiseAnd", binary_in<int64_t, std::bit_and<int64_t>{}>);
  kernels.add("BitwiseOr", binary_in<int64_t, std::bit_or<int64_t>{}>);
  kernels.add("BitwiseXor", binary_in<int64_t, std::bit_xor<int64_t>{}>);
  kernels.add("BitShift", bit_shift);
  kernels.add("Where", where, Accepts::fixed_width);
}

}  // namespace shapewright::eval

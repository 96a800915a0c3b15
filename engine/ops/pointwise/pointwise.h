// What the pointwise ops are made of: definitions from a formula, and kernels from a function of elements.
#pragma once

#include <algorithm>

#include "engine/ops/concrete/operands.h"
#include "engine/ops/symbolic/element_arithmetic.h"

namespace shapewright {

using Elements = std::span<const Element>;
using Math = const ElementArithmetic&;
/// An element of the output from those of the inputs. Null if contents are not followed through the op.
using Formula = std::function<Element(Math, Elements)>;

/// Applies `formula`, in the arithmetic of `type`, to the contents of the first `count` inputs.
void follow(OpContext& op, const Shape& shape, ElementType type, size_t count, const Formula& formula);
/// The definitions of an op of one input, and of two that broadcast.
void unary(OpContext& op, ElementType result, const Formula& formula);
void binary(OpContext& op, ElementType result, const Formula& formula);
/// The definition of an op of one input that keeps its type, and through which no contents are followed.
inline void same_type(OpContext& op) { unary(op, op.element(0), nullptr); }

namespace eval {

template <class T, class Result = T, class Function>
Body map_elements(Operands& operands, Function function) {
  const int64_t count = operands.output_count();
  return [=, in = operands.input<T>(0, count), out = operands.output<Result>()](const Buffers& buffers) {
    std::transform(in(buffers), in(buffers) + count, out(buffers), function);
  };
}

/// A function of an element and up to two attributes.
using Curve = double (*)(double x, double alpha, double beta);
Body map_curve(Operands& operands, Curve curve, double alpha = 0, double beta = 0);

template <double (*Function)(double)>
Body real(Operands& operands) {
  return map_curve(operands, [](double x, double, double) { return Function(x); });
}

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
Body binary_kernel(Operands& operands) {
  return by_arithmetic_type(operands.op.element(0),
                            [&]<class T>(T) { return pairwise(operands, row<T, Function>); });
}

template <class T, auto Function>
Body binary_in(Operands& operands) {
  return pairwise(operands, row<T, Function>);
}

}  // namespace eval
}  // namespace shapewright

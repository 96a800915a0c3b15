// How a kernel reaches its inputs, outputs and scratch.
//
// A kernel asks for each operand in the type that it computes in. Where the tensor has another type, it is
// converted through scratch before or after the run, so that no op is compiled once for every type.
#pragma once

#include <type_traits>

#include "engine/ops/concrete/kernel.h"
#include "engine/ops/concrete/walk.h"
#include "engine/ops/numbers/convert.h"
#include "engine/ops/op.h"

namespace shapewright::eval {

/// Runs the bodies one after another.
Body in_turn(std::vector<Body> bodies);

/// A bool element. Any byte but 0 is true.
using Flag = uint8_t;

template <class T>
inline constexpr ElementType kElementOf = ElementType::unknown;
template <>
inline constexpr ElementType kElementOf<Flag> = ElementType::boolean;
template <>
inline constexpr ElementType kElementOf<float> = ElementType::float32;
template <>
inline constexpr ElementType kElementOf<double> = ElementType::float64;
template <>
inline constexpr ElementType kElementOf<int64_t> = ElementType::int64;
template <>
inline constexpr ElementType kElementOf<uint64_t> = ElementType::uint64;

/// Where an operand will be in the buffers of a run.
struct Place {
  enum class Kind : uint8_t { absent, input, output, scratch };
  Kind kind = Kind::absent;
  size_t index = 0;  // of the input or output, or the offset in the scratch

  std::byte* in(const Buffers& buffers) const;
};

template <class T>
struct Slot {
  Place place;

  /// Whether the node has this operand. The pointer cannot tell: an empty tensor's may be null.
  explicit operator bool() const { return place.kind != Place::Kind::absent; }
  T* operator()(const Buffers& buffers) const { return reinterpret_cast<T*>(place.in(buffers)); }
};

class Operands {
 public:
  explicit Operands(ConcreteContext& context) : op(context) {}

  Dims dims(size_t input) const;
  int64_t count(size_t input) const { return volume(dims(input)); }
  Dims output_dims(size_t output = 0) const { return op.output_dims(output); }
  int64_t output_count(size_t output = 0) const { return volume(output_dims(output)); }
  ElementType output_element(size_t output = 0) const { return op.results().at(output).type.element; }
  /// How the node's attributes say that a result is rounded to a float of 8 bits.
  Rounding rounding() const;
  /// The data of an input that is needed while preparing. Undetermined if it was not given.
  const Tensor& parameter(size_t input) const;
  Dims integer_parameters(size_t input) const;

  template <class T>
  Slot<const T> input(size_t index) {
    return {converted_input(index, kElementOf<T>)};
  }
  /// An input that may be left out, and must otherwise have `count` elements.
  template <class T>
  Slot<const T> optional_input(size_t index, int64_t count) {
    if (!op.has_input(index)) return {};
    require_count(index, count);
    return input<T>(index);
  }
  template <class T>
  Slot<const T> input(size_t index, int64_t count) {
    require_count(index, count);
    return input<T>(index);
  }
  /// Absent if the node leaves it out.
  template <class T>
  Slot<T> output(size_t index = 0, Rounding rounding = {}) {
    return {converted_output(index, kElementOf<T>, rounding)};
  }
  template <class T>
  Slot<T> scratch(int64_t count) {
    return {reserve(count, sizeof(T))};
  }

  // For kernels that only move elements, which must all be of one type. Each then takes `width()` bytes:
  // a type narrower than a byte is unpacked.
  Slot<const std::byte> raw_input(size_t index);
  Slot<std::byte> raw_output(size_t index = 0);
  int64_t width() const;

  void require_count(size_t input, int64_t expected) const;
  /// `body` between the conversions that were asked for.
  Kernel finish(Body body);

  ConcreteContext& op;

 private:
  struct Conversion {
    Place from;
    ElementType from_type;
    Place to;
    ElementType to_type;
    int64_t count;
    Rounding rounding;
  };

  Place converted_input(size_t index, ElementType type);
  Place converted_output(size_t index, ElementType type, Rounding rounding);
  void require_moved(ElementType type);
  Place reserve(int64_t count, size_t width);

  std::vector<Conversion> before_;
  std::vector<Conversion> after_;
  size_t scratch_bytes_ = 0;
  ElementType moved_ = ElementType::unknown;
};

/// An output with one dimension that only the kernel can tell. Its elements are not converted.
class LateSlot {
 public:
  LateSlot(Operands& operands, size_t output);

  explicit operator bool() const { return !dims_.empty(); }
  /// Asks the caller for the memory, given that dimension.
  std::byte* operator()(const Buffers& buffers, int64_t extent) const;

 private:
  size_t output_;
  Dims dims_;
  Slot<int64_t> final_dims_;
};

/// Calls `prepare` with a zero of the type that holds every value of `element`: double, int64 or uint64.
template <class Prepare>
Body by_wide_type(ElementType element, const Prepare& prepare) {
  if (is_float(element)) return prepare(double{});
  return element == ElementType::uint64 ? prepare(uint64_t{}) : prepare(int64_t{});
}

/// The same with double or int64, for sums and products, which wrap alike in signed and unsigned integers.
template <class Prepare>
Body real_or_integer(Operands& operands, const Prepare& prepare) {
  return is_float(operands.op.element(0)) ? prepare(double{}) : prepare(int64_t{});
}

/// The kernel of an op whose definition states the integers that it makes.
Body stated_contents(Operands& operands);

}  // namespace shapewright::eval

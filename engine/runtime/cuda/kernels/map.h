// The element-wise kernel. It runs a chain of functions, whose inner results stay in registers.
#pragma once

#include "engine/runtime/cuda/kernels/functions.h"
#include "engine/runtime/cuda/kernels/nest.h"

namespace shapewright::exec::gpu {

/// Operands: the inputs, and then the outputs, which are dense. Each has its own type. Strides are in
/// elements.
struct Program {
  static constexpr int kMostAxes = 4;
  static constexpr int kMostInputs = 8;
  static constexpr int kMostInstructions = 8;

  struct Input {
    ElementType type;
    std::array<int64_t, kMostAxes> strides;
  };
  struct Instruction {
    Function function;
    ElementType type;
    int arity;
    /// An input's number, or kMostInputs and an earlier instruction's.
    std::array<int, 3> arguments;
    int output = -1;  // the operand that gets the result, if any does
  };

  /// Gives the index of a thread's first element.
  Nest<kMostAxes> nest;
  int64_t items = 0;
  std::array<int64_t, kMostAxes> dims{};
  int count = 0;
  std::array<Input, kMostInputs> inputs{};
  std::array<Instruction, kMostInstructions> instructions{};
};

/// A thread has `kLanes` neighbours on the last axis, which move in one access where they are aligned.
template <class T>
struct Map : Program {
  static constexpr int kLanes = std::is_same_v<T, float> ? 4 : 1;
  using Lanes = std::array<T, kLanes>;

  template <class Stored>
  struct alignas(kLanes * sizeof(Stored)) Pack {
    std::array<Stored, kLanes> lanes;
  };

  /// Calls `use(pack)` if that many elements from `offset` on are one aligned pack of floats.
  template <class Use>
  SHAPEWRIGHT_PORTABLE static bool with_pack(std::byte* data, int64_t offset, ElementType type, int live,
                                             const Use& use) {
    const auto attempt = [&](auto stored) {
      std::byte* first = data + offset * static_cast<int64_t>(sizeof(stored));
      if (reinterpret_cast<uintptr_t>(first) % (kLanes * sizeof(stored)) != 0) return false;
      use(element_at<Pack<decltype(stored)>>(first, 0));
      return true;
    };
    if (kLanes == 1 || live < kLanes) return false;
    if (type == ElementType::float32) return attempt(float{});
    return (type == ElementType::float16 || type == ElementType::bfloat16) && attempt(uint16_t{});
  }

  SHAPEWRIGHT_PORTABLE Lanes read(const Memory& memory, int number, const Nest<kMostAxes>::Offsets& index,
                                  int live) const {
    const Input& input = inputs[number];
    int64_t offset = 0;
    for (int axis = 0; axis < kMostAxes; ++axis) offset += index[axis] * input.strides[axis];
    const int64_t stride = input.strides[kMostAxes - 1];
    Lanes lanes{};
    const auto unpack = [&](const auto pack) {
      for (int lane = 0; lane < kLanes; ++lane) {
        if constexpr (sizeof(pack.lanes[0]) == 2) {
          lanes[lane] = static_cast<T>(from_half(pack.lanes[lane], input.type));
        } else {
          lanes[lane] = static_cast<T>(pack.lanes[lane]);
        }
      }
    };
    if (stride == 1 && with_pack(memory.at[number], offset, input.type, live, unpack)) return lanes;
    SHAPEWRIGHT_UNROLLED
    for (int lane = 0; lane < kLanes; ++lane) {
      const bool repeats = lane > 0 && (stride == 0 || lane >= live);
      lanes[lane] = repeats ? lanes[0] : load<T>(memory.at[number], offset + lane * stride, input.type);
    }
    return lanes;
  }

  SHAPEWRIGHT_PORTABLE static void write(std::byte* data, int64_t offset, ElementType type, int live,
                                         const Lanes& lanes) {
    const auto fill = [&](auto& target) {
      std::remove_reference_t<decltype(target)> pack;
      for (int lane = 0; lane < kLanes; ++lane) {
        if constexpr (sizeof(pack.lanes[0]) == 2) {
          pack.lanes[lane] = to_half(static_cast<float>(lanes[lane]), type);
        } else {
          pack.lanes[lane] = static_cast<float>(lanes[lane]);
        }
      }
      target = pack;
    };
    if (with_pack(data, offset, type, live, fill)) return;
    SHAPEWRIGHT_UNROLLED
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < live) store(data, offset + lane, type, lanes[lane]);
    }
  }

  // A variable index would send the results to local memory, so each is reached by a constant one.
  SHAPEWRIGHT_PORTABLE void operator()(const Memory& memory, int64_t item) const {
    const auto index = nest.at(item);
    const int64_t left = dims[3] - index[3];
    const int live = left < kLanes ? static_cast<int>(left) : kLanes;
    const int64_t flat = ((index[0] * dims[1] + index[1]) * dims[2] + index[2]) * dims[3] + index[3];
    std::array<Lanes, kMostInstructions - 1> results;
    for (int number = 0; number < count; ++number) {
      const Instruction& instruction = instructions[number];
      std::array<Lanes, 3> given{};
      SHAPEWRIGHT_UNROLLED
      for (int place = 0; place < 3; ++place) {
        if (place >= instruction.arity) break;
        const int argument = instruction.arguments[place];
        if (argument < kMostInputs) {
          given[place] = read(memory, argument, index, live);
          continue;
        }
        SHAPEWRIGHT_UNROLLED
        for (int earlier = 0; earlier < kMostInstructions - 1; ++earlier) {
          if (argument == kMostInputs + earlier) given[place] = results[earlier];
        }
      }
      Lanes made;
      SHAPEWRIGHT_UNROLLED
      for (int lane = 0; lane < kLanes; ++lane)
        made[lane] = apply(instruction.function, given[0][lane], given[1][lane], given[2][lane], memory);
      if (instruction.output >= 0) write(memory.at[instruction.output], flat, instruction.type, live, made);
      if (number + 1 == count) break;
      SHAPEWRIGHT_UNROLLED
      for (int lane = 0; lane < kLanes; ++lane) made[lane] = narrowed(made[lane], instruction.type);
      SHAPEWRIGHT_UNROLLED
      for (int slot = 0; slot < kMostInstructions - 1; ++slot) {
        if (slot == number) results[slot] = made;
      }
    }
  }
};

}  // namespace shapewright::exec::gpu

// An op as a description: its name, its traits, its definition and its plain kernel. Code that treats several
// ops alike asks for a trait, and lists no names. The versions and attributes of an op are in schema.h.
#pragma once

#include <functional>

#include "engine/ir/graph.h"

namespace shapewright {

class ConcreteContext;
class OpContext;
struct Buffers;
struct Datum;

inline constexpr std::string_view kMicrosoftDomain = "com.microsoft";

/// What holds of every node of an op. That an op lacks a trait promises nothing.
enum class Trait : uint16_t {
  none = 0,
  /// There is one output. Each of its elements is one function of the inputs' elements at the same index,
  /// after broadcasting. (Before opset 7 an attribute `axis` may say how they broadcast.)
  pointwise = 1 << 0,
  /// Each element of an output is a constant or a copy of an element of an input.
  moves_elements = 1 << 1,
  /// The output has the elements of input 0 in their order, and only its shape may differ.
  reshape = 1 << 2,
  /// It cuts a window from each axis of input 0: `Slice`, and the three slices of kOwnDomain.
  slice = 1 << 3,
  /// It folds the axes that `reduced_axes` gives.
  reduction = 1 << 4,
  /// It reads the shape of its input, and no element.
  reads_only_shape = 1 << 5,
  /// Two runs on the same inputs may differ.
  random = 1 << 6,
  /// It computes, in one pass, a result of which IEEE 754 or integer arithmetic fixes every bit.
  exact = 1 << 7,
  /// Its result lies between those for the bounds of each input.
  monotone = 1 << 8,
  /// Input 1 holds the places of input 0 that it reads or writes: a gather or a scatter.
  indexed = 1 << 9,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint16_t>(a) | static_cast<uint16_t>(b));
}

/// The element types that a plain kernel takes.
enum class Accepts : uint8_t {
  numbers,      // all that `convert` reads
  fixed_width,  // complex numbers too
  whole_bytes,  // those, but for the types narrower than a byte
};

namespace eval {
class Operands;
/// The running part of a kernel. It captures by value.
using Body = std::function<void(const Buffers&)>;
}  // namespace eval

/// States an op's requirements and outputs, for every version of it: `OpContext::opset` tells which.
using OpDefinition = void (*)(OpContext&);
/// Decodes the node's parameters, after the definition has accepted them. It is not called if every output is
/// empty, so output 0 of an op with one output has at least one element.
using PlainKernel = eval::Body (*)(eval::Operands&);
/// Makes the one output of an op that takes or makes a sequence or an optional.
using ContainerKernel = Datum (*)(ConcreteContext&, std::span<const Datum* const> inputs);

struct Op {
  /// `qualified` is "Relu", or outside ONNX's default domain "com.microsoft.Gelu".
  constexpr Op(std::string_view qualified, OpDefinition definition, PlainKernel plain = nullptr,
               Trait its_traits = Trait::none, Accepts types = Accepts::numbers,
               ContainerKernel for_containers = nullptr)
      : name(qualified.substr(qualified.rfind('.') + 1)),
        domain(name == qualified ? "" : qualified.substr(0, qualified.rfind('.'))),
        traits(its_traits),
        accepts(types),
        define(definition),
        kernel(plain),
        container_kernel(for_containers) {}
  constexpr Op(std::string_view qualified, OpDefinition definition, ContainerKernel for_containers)
      : Op(qualified, definition, nullptr, Trait::none, Accepts::fixed_width, for_containers) {}

  /// Whether it has any of these traits.
  bool has(Trait any) const { return (static_cast<uint16_t>(traits) & static_cast<uint16_t>(any)) != 0; }

  std::string_view name;
  std::string_view domain;
  Trait traits;
  Accepts accepts;
  OpDefinition define;
  PlainKernel kernel;                // may be null
  ContainerKernel container_kernel;  // likewise
};

/// `If`, `Loop`, `Scan` and `SequenceMap` are not among them: their meaning is their regions'.
const std::vector<Op>& builtin_ops();
/// Null for an op that is not built in. It costs one look-up in a hash table.
const Op* find_op(std::string_view domain, std::string_view name);
/// Null also for an opaque node.
inline const Op* op_of(const Node& node) { return node.is_opaque ? nullptr : find_op(node.domain, node.op); }

/// Whether the node's op has any of these traits. An opaque or custom node has none.
inline bool has_trait(const Node& node, Trait any) {
  const Op* op = op_of(node);
  return op && op->has(any);
}

/// Whether two runs on the same inputs may differ. An op that is not built in is judged by its name.
inline bool is_random(const Node& node) {
  const Op* op = find_op(node.domain, node.op);
  return op ? op->has(Trait::random) : node.op.starts_with("Random") || node.op.ends_with("Dropout");
}

}  // namespace shapewright

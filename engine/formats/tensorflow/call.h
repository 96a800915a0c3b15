// What the conversion of one op sees of its node, and the tables of those conversions.
#pragma once

#include <deque>
#include <functional>

#include "engine/formats/tensorflow/checks.h"
#include "engine/formats/tensorflow/source_graph.h"

namespace shapewright::convert {

/// A stored tensor becomes a value only when an op takes it as it is.
struct Operand {
  sw::Value value = {};
  std::optional<sw::Tensor> data = {};
  std::string name = {};
  /// Set if this is the real numbers that another operand stands for.
  Operand* integers = nullptr;
  Quantization quantization = {};
};

/// Asking for what is missing, or not known, throws sw::Error.
struct Call {
  bool has(size_t index) const { return index < operands.size() && operands[index]; }
  Operand& operand(size_t index) const;
  /// The same, or the integers if it is quantised.
  Operand& stored(size_t index) const;
  sw::Value value_of(Operand& given) const;
  sw::Value input(size_t index) const { return value_of(operand(index)); }
  /// Keeps an operand for as long as the graph is built.
  Operand* hold(Operand operand) const { return &store.emplace_back(std::move(operand)); }
  /// The same, and quantised as that input is.
  Operand* in_place_of(size_t index, Operand operand) const;
  /// The real numbers that an input stands for, if the file gives it a scale.
  Operand* as_reals(size_t index) const;
  sw::Value real_input(size_t index) const { return value_of(*as_reals(index)); }
  Values inputs() const;
  /// An integer input as int64.
  sw::Value indices(size_t index) const;
  /// An input with its axes in another order. It is the integers that move.
  Operand* transposed(size_t index, const Integers& order) const;
  sw::Value transposed_input(size_t index, const Integers& order) const {
    return value_of(*transposed(index, order));
  }
  /// Integers here count in the product of the scales of the two other inputs.
  sw::Value bias(size_t index, size_t data, size_t weights) const;
  /// A result as the node gives it: quantised, if its output is.
  sw::Value stored_result(const sw::Value& value, size_t index = 0) const;
  sw::ElementType element(size_t index) const;
  sw::Shape shape(size_t index) const;
  int64_t rank(size_t index) const { return std::ssize(shape(index)); }
  /// The elements of an integer input, if they are the same in every run.
  std::optional<Integers> known(size_t index) const;
  /// The same where ONNX needs them to be. `what` is "its axes".
  Integers constants(size_t index, std::string_view what) const;
  /// An axis that is an input in TensorFlow. In TFLite it may be the attribute `axis`.
  int64_t axis(size_t index) const;

  bool has_attribute(std::string_view name) const { return node.attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  float real(std::string_view name, float fallback) const;
  std::string text(std::string_view name, const char* fallback = nullptr) const;
  Integers integers(std::string_view name, std::optional<Integers> fallback = std::nullopt) const;
  sw::ElementType result_type(sw::ElementType fallback) const;
  bool has_channels_first() const { return text("data_format", "").starts_with("NC"); }

  Builder& builder;
  Checks& checks;
  std::deque<Operand>& store;
  SourceNode node = {};
  std::vector<Operand*> operands = {};  // null for one that is left out
  /// What the file says of each input and output, likewise.
  std::vector<const SourceTensor*> sources = {};
  std::vector<const SourceTensor*> results = {};
  /// From the op's entry in its table.
  std::string_view target = {};
  /// Whether an output of the graph depends on the elements of its first result.
  bool is_read = true;
  /// Builds one of the node's bodies in a subgraph, and gives its outputs.
  std::function<Values(Builder&, const SourceBody&, std::vector<Operand>)> convert_body = {};
};

/// `axis` counted from 0.
int64_t from_front(int64_t axis, int64_t rank);

enum ConversionTraits : uint8_t {
  kPlain = 0,
  kOfSizes = 1,     // on sizes and int32 constants, it may as well work in int64
  kPointwise = 2,   // it works in any layout
  kOfIntegers = 4,  // it takes quantised tensors as they are stored
  kMoves = kOfSizes | kOfIntegers,
};

struct Conversion {
  std::string_view op;
  Values (*convert)(Builder&, const Call&);
  int traits = kPlain;
  /// The ONNX op, where one function serves several.
  std::string_view target = {};
};

std::span<const Conversion> slicing_conversions();
std::span<const Conversion> shaping_conversions();
std::span<const Conversion> math_conversions();
std::span<const Conversion> reduction_conversions();
std::span<const Conversion> image_conversions();
std::span<const Conversion> checking_conversions();
std::span<const Conversion> control_conversions();
std::span<const Conversion> recurrent_conversions();
std::span<const Conversion> placing_conversions();
std::span<const Conversion> numeric_conversions();

/// For an op that only moves elements. ONNX Runtime lacks some of those for some types, so `move` may get
/// `data` in a wider one.
sw::Value moved_as(Builder& to, const sw::Value& data, std::initializer_list<sw::ElementType> lacking,
                   sw::ElementType wider, const std::function<sw::Value(const sw::Value&)>& move);
/// Applies the activation that TFLite fused into the node, if there is one.
sw::Value activated(Builder& to, const Call& call, const sw::Value& value);
/// Enlarges an image whose channels are first, by whole factors.
sw::Value repeat_pixels(Builder& to, const sw::Value& image, const sw::Value& shape);
/// TensorFlow's `Slice`, with bounds in int64.
sw::Value sized_slice(Builder& to, const sw::Value& data, sw::Value begin, sw::Value size);
sw::Value is_finite(Builder& to, const sw::Value& value);

}  // namespace shapewright::convert

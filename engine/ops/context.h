// What an op's definition sees of its node, and how it states the op's meaning.
//
// A definition is written once. Inference calls it with symbolic sizes and a prover behind the context; the
// executor calls it with constants, where every condition is simply 0 or 1.
#pragma once

#include "engine/ir/graph.h"

namespace shapewright {

/// Thrown where too little is known to go on. What the definition has set so far stands.
struct Undetermined {
  std::string reason;  // "its axes are not constant"
};

/// Thrown where the node can never run.
struct CannotRun {
  std::string reason;  // "cannot broadcast [2, 3] with [4]"
};

/// How one axis of an output walks over an input: index `i` reads `start + i * step` on `axis`.
struct AxisMap {
  int axis = -1;  // -1 for an axis that the input lacks
  Expr start = 0;
  Expr step = 1;  // 0 where it broadcasts
};

/// The index map of an op that only moves elements. Inference moves contents by it and the executor
/// plans copies by it.
struct Movement {
  size_t input = 0;
  /// One for each axis of the output. Absent for a reshape: the same elements in the same order.
  std::optional<std::vector<AxisMap>> axes = std::nullopt;
};

/// Why a size is a fresh symbol.
enum class Freshness : uint8_t {
  data,      // it depends on the values in a tensor
  rounding,  // it passes through float arithmetic that no formula is shown to match
  unknown,   // something that it depends on is not known
};

class OpContext {
 public:
  OpContext(const Node& node, int64_t opset) : node_(node), opset_(opset) {}
  OpContext(const OpContext&) = delete;
  OpContext& operator=(const OpContext&) = delete;
  virtual ~OpContext() = default;

  const Node& node() const { return node_; }
  /// The imported version of the node's domain.
  int64_t opset() const { return opset_; }

  // Attributes. One of the wrong kind, or a missing one without a fallback, is CannotRun.
  bool has_attribute(std::string_view name) const { return node_.find_attribute(name) != nullptr; }
  int64_t int_attribute(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  float float_attribute(std::string_view name, std::optional<float> fallback = std::nullopt) const;
  std::string string_attribute(std::string_view name, const char* fallback = nullptr) const;
  std::optional<std::vector<int64_t>> ints_attribute(std::string_view name) const;

  // Inputs. Asking about one that is left out is CannotRun.
  size_t input_count() const { return node_.inputs.size(); }
  bool has_input(size_t index) const { return node_.input(index) != nullptr; }
  const Type& type(size_t index) const;
  ElementType element(size_t index) const { return type(index).element; }
  bool has_shape(size_t index) const { return type(index).shape.has_value(); }
  /// Undetermined if the rank is not known.
  const Shape& shape(size_t index) const;
  /// The same, and CannotRun unless the rank is in [least, most].
  const Shape& shape(size_t index, size_t least, size_t most) const;
  /// The elements of a small input, or null. The executor gives null, so use it only to set contents.
  virtual const Contents* contents(size_t index) const = 0;
  /// The data of an input that is stored in the file. In the executor, of any input.
  virtual const Tensor* constant(size_t index) const = 0;
  /// The elements of an input that parameterises the op, such as its scales, if they are followed.
  std::optional<Contents> elements(size_t index) const;
  /// The same for integers, such as a target shape. Run-time data comes as symbols, so this is absent
  /// only if the number of elements is not a small constant.
  std::optional<std::vector<Expr>> integers(size_t index) const;
  /// The same, if all are constants.
  std::optional<std::vector<int64_t>> constant_integers(size_t index) const;

  // Outputs. Setting one that the node leaves out does nothing.
  size_t output_count() const { return node_.outputs.size(); }
  bool has_output(size_t index) const { return index < output_count() && node_.outputs[index]; }
  /// Call this first: it stands even if the shape then turns out Undetermined.
  void set_element(size_t index, ElementType element);
  /// Every dimension must be nonnegative wherever the op's requirements hold.
  void set_shape(size_t index, Shape shape);
  void set_tensor(size_t index, ElementType element, Shape shape);
  void set_type(size_t index, Type type);
  void set_contents(size_t index, Contents contents);
  void set_movement(size_t index, Movement movement);
  /// The output is this stored tensor.
  void set_constant(size_t index, std::shared_ptr<const Tensor> tensor);

  /// States that the op fails unless `condition` holds. Inference learns it as a fact, so require nothing
  /// that ONNX Runtime does not enforce. `complaint` is text, or a function that makes it on failure.
  template <class Complaint>
  void require(Expr condition, const Complaint& complaint) {
    if (condition == 1 || (condition != 0 && learn(condition))) return;
    if constexpr (std::is_invocable_v<Complaint>) {
      throw CannotRun{complaint()};
    } else {
      throw CannotRun{complaint};
    }
  }
  /// Requires `a == b`, and returns the simpler of the two. `what` is a plural: "the channels".
  Expr require_equal(Expr a, Expr b, std::string_view what);
  /// `axis` counted from 0. CannotRun unless it is in [-rank, rank).
  static size_t axis(int64_t axis, size_t rank);

  /// Whether the facts prove `condition`. False means only that they do not.
  bool proves(Expr condition) { return condition == 1 || (condition != 0 && prove(condition)); }
  /// An expression with the same value under the facts. The context does this to all outputs itself.
  virtual Expr simplify(Expr e) = 0;
  /// A size in [low, high] of which no more is known. In the executor it is kVaries: the kernel decides.
  virtual Expr fresh_size(Freshness why, Expr low = 0, std::optional<Expr> high = std::nullopt) = 0;
  /// `rank` fresh sizes.
  Shape fresh_shape(size_t rank, Freshness why);
  /// `size`, or a fresh size in [0, high] that stands for it if it is an unwieldy function of data.
  virtual Expr abbreviate(Expr size, Expr high) = 0;
  /// Invokes the contract's limit that a size which passes through a float with `bits` of precision
  /// (24 for float32) is exact there. The report lists it.
  virtual void limit_to_precision(Expr size, int bits) = 0;

  /// What the definition said of one output.
  struct Result {
    Type type;
    std::optional<Contents> contents;
    std::optional<Movement> movement;
    std::shared_ptr<const Tensor> constant;
  };
  /// One for each output of the node.
  std::vector<Result>& results() { return results_; }

 protected:
  /// Only called for an input that the node has.
  virtual const Type& input_type(size_t index) const = 0;
  /// Adds a fact that is not a constant. False if it cannot hold.
  virtual bool learn(Expr condition) = 0;
  virtual bool prove(Expr condition) = 0;

 private:
  const Node& node_;
  int64_t opset_;
  std::vector<Result> results_{node_.outputs.size()};
};

}  // namespace shapewright

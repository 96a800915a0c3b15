// What a program adds to the engine: ops of its own, and rewrite rules.
#pragma once

#include "shapewright/dim.h"
#include "shapewright/tensor.h"

namespace sw {

struct Attribute;
namespace detail {
struct Extensions;
}

/// What a shape function sees of its node. It is called with expressions during inference, and with
/// constants before a run. Asking about an input whose rank is not known ends the call by an exception,
/// which must pass.
class ShapeCall {
 public:
  virtual size_t input_count() const = 0;
  virtual size_t output_count() const = 0;
  /// False for an input that is left out.
  virtual bool has_input(size_t index) const = 0;
  virtual ElementType element(size_t index) const = 0;
  virtual Shape shape(size_t index) const = 0;
  /// The elements of a small integer input.
  virtual std::vector<Dim> integers(size_t index) const = 0;
  virtual std::vector<Attribute> attributes() const = 0;

  /// States that the op fails unless `condition` holds. Inference learns it as a fact.
  virtual void require(const Dim& condition, const std::string& complaint) = 0;
  /// A size that depends on the data. Use it as a whole dimension; the kernel gives its value.
  virtual Dim data_size(const std::optional<Dim>& at_most = std::nullopt) = 0;
  virtual void set_output(size_t index, ElementType element, const Shape& shape) = 0;

 protected:
  ~ShapeCall() = default;
};

/// What a kernel sees of its node. The memory is on the CPU, aligned, and valid during the call.
class KernelCall {
 public:
  struct Output {
    ElementType element;
    std::vector<int64_t> dims;
    std::span<std::byte> bytes;  // to be filled
  };

  /// One that is left out has the element type `unknown`.
  virtual const std::vector<Tensor>& inputs() const = 0;
  virtual size_t output_count() const = 0;
  virtual std::vector<Attribute> attributes() const = 0;
  /// The kernel must ask for each output. `dims` is needed where the shape has a `data_size`.
  virtual Output output(size_t index, const std::optional<std::vector<int64_t>>& dims = std::nullopt) = 0;

 protected:
  ~KernelCall() = default;
};

/// Both may be called from several threads at once, and must depend on nothing but what they are shown. An
/// Error from them is reported with the node's name; any other exception reaches the caller as it is.
using ShapeFunction = std::function<void(ShapeCall&)>;
using KernelFunction = std::function<void(KernelCall&)>;

/// A graph keeps the context as it was when the graph was made, and hands it on to what is made from it.
class SW_API Context {
 public:
  /// `op` is "domain.Name", and not built in. Without a kernel, it can be inferred but not run.
  void add_op(const std::string& op, ShapeFunction shape, KernelFunction kernel = nullptr);
  /// Parses and proves the rules. Throws Error, with the counterexample, if one does not hold.
  void add_rules(std::string_view text, const std::string& source = "rules");

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::Extensions> extensions_;
};

}  // namespace sw

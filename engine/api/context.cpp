// Custom ops: the caller's functions, fitted to the engine's contexts.
#include "engine/analysis/regions/control_flow.h"
#include "engine/api/state.h"

namespace sw {

using namespace detail;

namespace {

/// The engine's exceptions must get back to the engine, but cannot pass through C or Python. So the caller's
/// function sees an Error, and the first cause is thrown again once it has returned, whatever it did.
class Relay {
 public:
  template <class Work>
  auto from_engine(const Work& work) try {
    return work();
  } catch (...) {
    if (!cause_) cause_ = std::current_exception();
    rethrow_as_public();
  }

  template <class Call>
  void call(const std::function<void(Call&)>& function, Call& argument) {
    try {
      function(argument);
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      if (!cause_) throw ir::CannotRun{error.what()};
    } catch (...) {
      if (!cause_) throw;
    }
    if (cause_) std::rethrow_exception(cause_);
  }

 private:
  std::exception_ptr cause_;
};

class EngineShapeCall final : public ShapeCall {
 public:
  EngineShapeCall(State& state, ir::OpContext& op) : state_(state), op_(op) {}

  void run(const ShapeFunction& function) {
    relay_.call<ShapeCall>(function, *this);
    for (size_t index = 0; index < op_.output_count(); ++index) {
      if (op_.has_output(index) && !op_.results()[index].type.shape)
        throw ir::CannotRun{"its shape function gives no output " + std::to_string(index)};
    }
  }

  size_t input_count() const override { return op_.input_count(); }
  size_t output_count() const override { return op_.output_count(); }
  bool has_input(size_t index) const override { return op_.has_input(index); }
  std::vector<Attribute> attributes() const override { return attributes_of(state_, op_.node()); }

  ElementType element(size_t index) const override {
    return relay_.from_engine([&] { return to_public(op_.element(index)); });
  }

  Shape shape(size_t index) const override {
    return relay_.from_engine([&] { return Access::dims(&state_, op_.shape(index)); });
  }

  std::vector<Dim> integers(size_t index) const override {
    return relay_.from_engine([&] {
      const auto list = op_.integers(index);
      if (!list) throw ir::Undetermined{"the elements of input " + std::to_string(index) + " are not known"};
      return Access::dims(&state_, *list);
    });
  }

  void require(const Dim& condition, const std::string& complaint) override {
    relay_.from_engine([&] { op_.require(ir::ne(Access::expr(&state_, condition), 0), complaint); });
  }

  Dim data_size(const std::optional<Dim>& at_most) override {
    const auto high = at_most ? std::optional(Access::expr(&state_, *at_most)) : std::nullopt;
    const Expr size = relay_.from_engine([&] { return op_.fresh_size(ir::Freshness::data, 0, high); });
    has_open_size_ = has_open_size_ || size == ir::kVaries;
    return Access::dim(&state_, size);
  }

  void set_output(size_t index, ElementType element, const Shape& shape) override {
    if (index >= op_.output_count()) throw Error("the node has no output " + std::to_string(index));
    ir::Shape dims;
    for (const Dim& dim : shape) {
      dims.push_back(Access::expr(&state_, dim));
      if (!has_open_size_ || dims.back() != ir::kVaries) require(ge(dim, 0), "an output's size is negative");
    }
    op_.set_tensor(index, to_engine(element), std::move(dims));
  }

 private:
  State& state_;
  ir::OpContext& op_;
  mutable Relay relay_;
  bool has_open_size_ = false;
};

class EngineKernelCall final : public KernelCall {
 public:
  EngineKernelCall(State& state, const ir::Node& node, std::span<const ir::Tensor> inputs,
                   const ir::CustomOp::Output& output)
      : state_(state), node_(node), output_(output) {
    for (const ir::Tensor& input : inputs) inputs_.push_back(to_public(input));
  }

  void run(const KernelFunction& function) { relay_.call<KernelCall>(function, *this); }

  const std::vector<Tensor>& inputs() const override { return inputs_; }
  size_t output_count() const override { return node_.outputs.size(); }
  std::vector<Attribute> attributes() const override { return attributes_of(state_, node_); }

  Output output(size_t index, const std::optional<std::vector<int64_t>>& dims) override {
    const ir::Tensor tensor = relay_.from_engine([&] { return output_(index, dims ? &*dims : nullptr); });
    return {to_public(tensor.element),
            tensor.dims,
            {const_cast<std::byte*>(tensor.bytes.data()), tensor.bytes.size()}};
  }

 private:
  State& state_;
  const ir::Node& node_;
  const ir::CustomOp::Output& output_;
  std::vector<Tensor> inputs_;
  Relay relay_;
};

}  // namespace

void State::bind_custom_op(ir::Node& node) {
  const auto given = extensions->ops.find(qualified_op(node));
  if (given == extensions->ops.end()) return;
  const auto [entry, is_new] = custom_ops.try_emplace(given->first);
  node.custom = &entry->second;
  if (!is_new) return;
  const Extensions::Op& op = given->second;
  entry->second.define = [this, &op](ir::OpContext& context) {
    EngineShapeCall(*this, context).run(op.shape);
  };
  if (!op.kernel) return;
  entry->second.run = [this, &op](const ir::Node& own, std::span<const ir::Tensor> inputs,
                                  const ir::CustomOp::Output& output) {
    EngineKernelCall(*this, own, inputs, output).run(op.kernel);
  };
}

void Context::add_op(const std::string& op, ShapeFunction shape, KernelFunction kernel) {
  const auto [domain, type] = split_op(op);
  ir::Node sample;
  sample.domain = domain;
  sample.op = type;
  if (ir::definition_of(sample) || ir::ControlFlow::handles(sample))
    throw Error("the op '" + op + "' is built in");
  if (!shape) throw Error("the op '" + ir::printable(op) + "' needs a shape function");
  Extensions next = extensions_ ? *extensions_ : Extensions{};
  next.ops[qualified_op(sample)] = {std::move(shape), std::move(kernel)};
  extensions_ = std::make_shared<const Extensions>(std::move(next));
}

}  // namespace sw

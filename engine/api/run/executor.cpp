#include "engine/runtime/executor.h"

#include <atomic>

#include "engine/api/run/runner.h"
#include "engine/api/tensor_bridge.h"
#include "shapewright/run.h"

namespace sw {

using namespace detail;

namespace {

struct Compiled {
  Compiled(const Graph& graph, RunOptions given)
      : options(std::move(given)), model(inferred_copy(graph, options.progress)), plan(*model) {}

  RunOptions options;
  std::shared_ptr<ir::Model> model;
  ir::exec::Plan plan;
};

/// The deleter of the owner of an output on a device, which says where that is ready.
struct Queued {
  void operator()(const void* /*bytes*/) { memory.reset(); }

  std::shared_ptr<const void> memory;
  std::shared_ptr<ir::exec::gpu::Completion> completion;
  void* stream;
};

const Queued& queued_of(const Tensor& output) {
  const Queued* queued = std::get_deleter<Queued>(output.owner);
  if (!queued) throw Error("the tensor is not an executor's output on a device");
  return *queued;
}

/// CUDA has two handles for its default stream, and one that means another stream on each thread.
bool is_one_stream(void* a, void* b) {
  constexpr uintptr_t kDefault = 1;
  constexpr uintptr_t kPerThread = 2;
  const auto number = [](void* stream) {
    return stream ? reinterpret_cast<uintptr_t>(stream) : uintptr_t{kDefault};
  };
  return number(a) == number(b) && number(a) != kPerThread;
}

}  // namespace

struct Executor::Parts {
  explicit Parts(std::shared_ptr<const Compiled> shared)
      : compiled(std::move(shared)), executor(compiled->plan, engine_options(compiled->options)) {}

  /// Without `is_padded`, the outputs have no shapes.
  std::vector<PaddedTensor> run(const NamedTensors& inputs, bool is_padded);
  Tensor on_device(const ir::Tensor& made) const;

  std::shared_ptr<const Compiled> compiled;
  ir::exec::Executor executor;
  std::atomic_flag is_running;
};

Executor::Executor(const Graph& graph, const RunOptions& options) try
    : parts_(std::make_unique<Parts>(std::make_shared<const Compiled>(graph, options))) {
} catch (...) {
  rethrow_as_public();
}

Executor::Executor(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Executor::Executor(Executor&& other) noexcept = default;
Executor& Executor::operator=(Executor&& other) noexcept = default;
Executor::~Executor() = default;

Executor Executor::fork() const try {
  if (!parts_) throw Error("the executor was moved from");
  return Executor(std::make_unique<Parts>(parts_->compiled));
} catch (...) {
  rethrow_as_public();
}

Tensor Executor::Parts::on_device(const ir::Tensor& made) const {
  Tensor tensor = to_public(made);
  tensor.device = Device::cuda;
  tensor.device_index = compiled->options.device_index;
  tensor.owner = {made.bytes.data(), Queued{made.owner, executor.completion(), compiled->options.stream}};
  return tensor;
}

std::vector<PaddedTensor> Executor::Parts::run(const NamedTensors& inputs, bool is_padded) {
  if (is_running.test_and_set()) throw Error("the executor is running already; give each thread a fork");
  const std::unique_ptr<Parts, void (*)(Parts*)> running(this,
                                                         [](Parts* parts) { parts->is_running.clear(); });
  const bool pads = is_padded && compiled->options.device == Device::cuda;
  ir::exec::RunOptions how{.stream = compiled->options.stream, .outputs_on_device = pads, .is_padded = pads};
  std::vector<ir::NamedDatum> given;
  given.reserve(inputs.size());
  // The engine sees the inputs on the device as borrowed, so that no output is a part of one.
  std::vector<std::shared_ptr<const void>> owners;
  bool borrows = false;
  for (const auto& [name, tensor] : inputs) {
    ir::Datum& datum = given.emplace_back(ir::NamedDatum{name, ir::Datum::of(to_engine(tensor))}).datum;
    if (tensor.device == Device::cpu) continue;
    datum.is_on_device = how.outputs_on_device = true;
    borrows = borrows || (!tensor.owner && !tensor.bytes.empty());
    owners.push_back(std::move(datum.tensor.owner));
  }
  if (!owners.empty()) how.held = std::make_shared<decltype(owners)>(std::move(owners));
  const std::span<const ir::NamedDatum> made = executor.run(given, how);
  if (borrows) executor.completion()->wait();
  std::vector<PaddedTensor> outputs;
  outputs.reserve(made.size());
  for (const auto& [name, datum] : made) {
    if (datum.kind != ir::TypeKind::tensor)
      throw Error("output '" + ir::printable(name) + "' is not a tensor, and only tensors can be returned");
    Tensor shape;
    if (is_padded)
      shape = pads ? on_device(executor.shapes()[outputs.size()])
                   : Tensor::of_integers({std::ssize(datum.tensor.dims)}, datum.tensor.dims);
    outputs.push_back(
        {name, datum.is_on_device ? on_device(datum.tensor) : to_public(datum.tensor), std::move(shape)});
  }
  return outputs;
}

NamedTensors Executor::run(const NamedTensors& inputs) try {
  if (!parts_) throw Error("the executor was moved from");
  NamedTensors outputs;
  for (PaddedTensor& output : parts_->run(inputs, false))
    outputs.emplace_back(std::move(output.name), std::move(output.tensor));
  return outputs;
} catch (...) {
  rethrow_as_public();
}

std::vector<PaddedTensor> Executor::run_padded(const NamedTensors& inputs) try {
  if (!parts_) throw Error("the executor was moved from");
  return parts_->run(inputs, true);
} catch (...) {
  rethrow_as_public();
}

bool Executor::is_unshared(size_t output) const { return parts_ && parts_->executor.is_unshared(output); }

Tensor ready_on(const Tensor& output, void* stream) try {
  const Queued& queued = queued_of(output);
  if (is_one_stream(stream, queued.stream)) return output;
  queued.completion->order(stream);
  Tensor lent = output;
  // The executor writes to the memory again once it is let go of, and by then that stream may be gone.
  lent.owner = {output.bytes.data(),
                [owner = output.owner, completion = queued.completion](const void*) mutable {
                  completion->wait_for_device();
                  owner.reset();
                }};
  return lent;
} catch (...) {
  rethrow_as_public();
}

Tensor copy_to(const Tensor& output, Device device) try {
  const Queued& queued = queued_of(output);
  Tensor copy{.element = output.element,
              .dims = output.dims,
              .device = device,
              .device_index = device == Device::cpu ? 0 : output.device_index};
  if (output.bytes.empty()) return copy;
  const std::shared_ptr<std::byte> memory = queued.completion->copy(output.bytes, device == Device::cpu);
  copy.bytes = {memory.get(), output.bytes.size()};
  copy.owner = memory;
  return copy;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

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

Tensor output_tensor(const ir::NamedDatum& output) {
  if (output.datum.kind != ir::TypeKind::tensor)
    throw Error("output '" + ir::printable(output.name) +
                "' is not a tensor, and only tensors can be returned");
  Tensor tensor = to_public(output.datum.tensor);
  if (output.datum.is_on_device) tensor.device = Device::cuda;
  return tensor;
}

}  // namespace

struct Executor::Parts {
  explicit Parts(std::shared_ptr<const Compiled> shared)
      : compiled(std::move(shared)), executor(compiled->plan, engine_options(compiled->options)) {}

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

NamedTensors Executor::run(const NamedTensors& inputs) try {
  if (!parts_) throw Error("the executor was moved from");
  if (parts_->is_running.test_and_set())
    throw Error("the executor is running already; give each thread a fork");
  const std::unique_ptr<Parts, void (*)(Parts*)> running(parts_.get(),
                                                         [](Parts* parts) { parts->is_running.clear(); });
  std::vector<ir::NamedDatum> given;
  given.reserve(inputs.size());
  ir::exec::RunOptions how{.stream = parts_->compiled->options.stream};
  for (const auto& [name, tensor] : inputs) {
    given.push_back({name, ir::Datum::of(to_engine(tensor))});
    given.back().datum.is_on_device = tensor.device != Device::cpu;
    how.outputs_on_device = how.outputs_on_device || given.back().datum.is_on_device;
  }
  NamedTensors outputs;
  for (const ir::NamedDatum& output : parts_->executor.run(given, how))
    outputs.emplace_back(output.name, output_tensor(output));
  return outputs;
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

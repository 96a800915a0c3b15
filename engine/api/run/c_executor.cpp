#include "engine/api/c/boundary.h"

using namespace sw;
using namespace sw::c;

struct sw_executor : Tagged<Tag::executor> {
  Executor executor;
};

namespace {

void hand_over(const NamedTensors& results, std::span<DLManagedTensor*> outputs,
               std::span<DLManagedTensor*> shapes = {}) {
  if (results.size() != outputs.size() + shapes.size())
    throw Error("`output_count` must be " + std::to_string(results.size() / (shapes.empty() ? 1 : 2)) +
                ", the number of the graph's outputs");
  std::vector<OwnedTensor> owned;
  owned.reserve(results.size());
  for (const auto& [name, tensor] : results) owned.emplace_back(tensor.to_dlpack());
  for (size_t index = 0; const auto targets : {outputs, shapes}) {
    for (DLManagedTensor*& target : targets) target = owned[index++].release();
  }
}

}  // namespace

sw_status* sw_executor_create(const sw_graph* graph, const sw_run_options* options, sw_executor** executor) {
  return guarded([&] {
    sw_executor*& result = required(executor, "executor");
    result = new sw_executor{{}, Executor(required(graph, "graph").graph, run_options(options))};
  });
}

sw_status* sw_executor_fork(const sw_executor* executor, sw_executor** fork) {
  return guarded([&] {
    sw_executor*& result = required(fork, "fork");
    result = new sw_executor{{}, required(executor, "executor").executor.fork()};
  });
}

void sw_executor_free(sw_executor* executor) {
  if (executor && executor->tag == Tag::executor) delete executor;
}

sw_status* sw_executor_run(sw_executor* executor, const char* const* names,
                           const DLManagedTensor* const* inputs, size_t input_count,
                           DLManagedTensor** outputs, size_t output_count) {
  return guarded([&] {
    const auto targets = array(outputs, output_count, "outputs");
    const NamedTensors given = named_tensors(names, inputs, input_count);
    hand_over(required(executor, "executor").executor.run(given), targets);
  });
}

sw_status* sw_executor_queue(sw_executor* executor, const char* const* names, DLManagedTensor* const* inputs,
                             size_t input_count, DLManagedTensor** outputs, DLManagedTensor** shapes,
                             size_t output_count) {
  return guarded([&] {
    std::vector<std::shared_ptr<DLManagedTensor>> taken;
    for (DLManagedTensor* input : array(inputs, input_count, "inputs"))
      taken.emplace_back(input, CallDeleter{});
    Executor& engine = required(executor, "executor").executor;
    const auto targets = array(outputs, output_count, "outputs");
    NamedTensors given = named_tensors(names, inputs, input_count);
    for (size_t index = 0; auto& [name, tensor] : given) {
      if (tensor.device != Device::cpu) tensor.owner = taken[index];
      ++index;
    }
    if (!shapes) return hand_over(engine.run(given), targets);
    const std::vector<PaddedTensor> padded = engine.run_padded(given);
    NamedTensors results;
    for (const auto part : {&PaddedTensor::tensor, &PaddedTensor::shape}) {
      for (const PaddedTensor& output : padded) results.emplace_back(output.name, output.*part);
    }
    hand_over(results, targets, {shapes, output_count});
  });
}

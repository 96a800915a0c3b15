#include "engine/api/c/boundary.h"

using namespace sw;
using namespace sw::c;

struct sw_executor : Tagged<Tag::executor> {
  Executor executor;
};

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
    const NamedTensors results = required(executor, "executor").executor.run(given);
    if (results.size() != output_count)
      throw Error("`output_count` must be " + std::to_string(results.size()) +
                  ", the number of the graph's outputs");
    std::vector<OwnedTensor> owned;
    owned.reserve(output_count);
    for (const auto& [name, tensor] : results) owned.emplace_back(tensor.to_dlpack());
    for (size_t index = 0; index < output_count; ++index) targets[index] = owned[index].release();
  });
}

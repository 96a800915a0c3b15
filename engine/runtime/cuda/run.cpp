// The run of an executor that has a device. A kernel that meets bad data only says so. The run then starts
// again with that node on the CPU, so an error has the CPU's very words and the device's very values.
#include "engine/ir/error.h"
#include "engine/runtime/executor.h"

namespace shapewright::exec {

std::optional<Declined> Executor::attempt_with_device(bool outputs_on_device) try {
  try {
    run_graph(outputs_on_device);
  } catch (const Error&) {
    queue_->finish();  // an earlier node may have declined, and that comes first
    throw;
  }
  queue_->finish();
  return std::nullopt;
} catch (const Declined& declined) {
  return declined;
}

void Executor::run_with_device(std::span<const NamedDatum> inputs, const RunOptions& options) {
  Device& device = queue_->device();
  const auto end = [&] {
    if (!queue_->declined.empty()) variants_.clear();
    device.end();
  };
  device.begin(options.stream);
  try {
    queue_->start_run();
    bind(inputs);
    while (const auto declined = attempt_with_device(options.outputs_on_device)) {
      queue_->declined.push_back(declined->node_id);
      variants_.clear();
    }
  } catch (...) {
    queue_->abandon();
    end();
    throw;
  }
  end();
}

}  // namespace shapewright::exec

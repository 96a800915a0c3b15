// Runs a plan on the CPU, or with a GPU. An executor keeps the memory and the prepared segments of its runs,
// so it belongs to one thread at a time; threads that run the same model each make their own from one plan.
#pragma once

#include "engine/runtime/control_flow.h"
#include "engine/runtime/cpu/threads.h"
#include "engine/runtime/cuda/queue.h"
#include "engine/runtime/plan/repetition.h"

namespace shapewright::exec {

struct ExecutorOptions {
  /// The most threads that one run uses; 0 for one for each core.
  int threads = 0;
  bool profile = false;
  /// Is called before each segment and each trip of a loop, and cancels the run by throwing.
  std::function<void()> poll = {};
  /// Runs what it has kernels for. No other executor may use it.
  std::shared_ptr<Device> device = {};
  /// A run whose tensors would take more at once throws std::bad_alloc.
  size_t most_bytes = SIZE_MAX;
};

/// For an executor with a device.
struct RunOptions {
  /// Inputs on the device are ready on this stream, and outputs on the device will be.
  void* stream = nullptr;
  /// Whether outputs that are tensors are left on the device, or else brought to the host.
  bool outputs_on_device = false;
  /// With that: an output whose length is on the device keeps its padding, and `shapes` has the lengths.
  bool is_padded = false;
  /// Is kept until the run's work is done.
  std::shared_ptr<const void> held = {};
};

/// What the last run did.
struct Profile {
  NodeTimes times;  // empty unless asked for
  size_t steps = 0;
  size_t segments = 0;
  size_t prepared_segments = 0;
  size_t arena_bytes = 0;
  size_t device_arena_bytes = 0;
  DeviceProfile device;
};

class Executor {
 public:
  /// `plan` must outlive the executor.
  explicit Executor(const Plan& plan, ExecutorOptions options = {});

  /// The graph's outputs, in order, until the next run. A copy of one shares its bytes and keeps them for
  /// good; they may be those of an input that has an `owner`. Throws Error, after which the executor still
  /// works.
  std::span<const NamedDatum> run(std::span<const NamedDatum> inputs, const RunOptions& options = {}) {
    if (poll_) poll_();
    profile_.prepared_segments = 0;
    if (!repetition_.run(inputs)) run_in_full(inputs, options);
    return outputs_;
  }

  /// Whether that output of the last run shares its bytes with no weight, input or other output.
  bool is_unshared(size_t output) const;

  const Profile& profile() const { return profile_; }
  /// After a padded run: each output's true dimensions, on the device. All are -1 if a kernel declined.
  std::span<const Tensor> shapes() const { return shapes_; }
  /// Of the last run with a device.
  const std::shared_ptr<gpu::Completion>& completion() const { return queue_->completion(); }

 private:
  /// The segments that start at one task, oldest first.
  struct Variants {
    std::vector<Segment> segments;
    size_t last = 0;
  };

  void run_in_full(std::span<const NamedDatum> inputs, const RunOptions& options);
  void bind(std::span<const NamedDatum> inputs);
  void run_graph(bool outputs_on_device);
  // In cuda/run.cpp:
  void run_with_device(std::span<const NamedDatum> inputs, const RunOptions& options);
  std::optional<Declined> attempt_with_device(bool outputs_on_device);
  void end_segment(const Segment& segment, bool ends_run);
  void state_shapes();

  void run_region(const Region& region);
  Segment* segment_for(std::span<const Task> tasks);
  void run_alone(const Task& task);

  const Plan& plan_;
  std::function<void()> poll_;
  size_t most_bytes_;
  Threads threads_;
  Profile profile_;
  std::unique_ptr<Queue> queue_;
  Frame frame_;
  InputBinder binder_;
  ControlFlow control_flow_;
  Arenas arenas_;
  std::unordered_map<const Node*, Variants> variants_;
  std::vector<NamedDatum> outputs_;
  std::vector<Trim> padded_outputs_;
  Buffer shape_buffer_;
  std::vector<Tensor> shapes_;
  Repetition repetition_;
};

}  // namespace shapewright::exec

// Runs a plan on the CPU. An executor keeps the memory and the prepared segments of its runs, so it belongs
// to one thread at a time; threads that run the same model each make their own from one plan.
#pragma once

#include "engine/exec/control_flow.h"
#include "engine/exec/inputs.h"
#include "engine/exec/segment.h"
#include "engine/exec/threads.h"

namespace shapewright::exec {

struct ExecutorOptions {
  /// The most threads that one run uses; 0 for one for each core.
  int threads = 0;
  bool profile = false;
  /// Is called before each segment and each trip of a loop, and cancels the run by throwing.
  std::function<void()> poll = {};
};

/// What the last run did.
struct Profile {
  NodeTimes times;  // empty unless asked for
  size_t steps = 0;
  size_t segments = 0;
  size_t prepared_segments = 0;
  size_t arena_bytes = 0;
};

class Executor {
 public:
  /// `plan` must outlive the executor.
  explicit Executor(const Plan& plan, ExecutorOptions options = {});

  /// The graph's outputs, in order, until the next run. A copy of one shares its bytes and keeps them for
  /// good; they may be those of an input that has an `owner`. Throws Error, after which the executor still
  /// works.
  std::span<const NamedDatum> run(std::span<const NamedDatum> inputs);

  const Profile& profile() const { return profile_; }

 private:
  /// The segments that start at one task, oldest first.
  struct Variants {
    std::vector<Segment> segments;
    size_t last = 0;
  };

  void run_region(const Region& region);
  Segment* segment_for(std::span<const Task> tasks);
  void run_alone(const Task& task);

  const Plan& plan_;
  std::function<void()> poll_;
  Threads threads_;
  Frame frame_;
  InputBinder binder_;
  ControlFlow control_flow_;
  Buffer arena_;
  std::unordered_map<const Node*, Variants> variants_;
  std::vector<NamedDatum> outputs_;
  Profile profile_;
};

}  // namespace shapewright::exec

// Times `sw::Executor` for executor.py, and prints the result as JSON.
//
//   executor-driver MODEL THREADS SECONDS [INPUTS.onnx OUTPUTS.onnx]
//
// The two files are graphs whose outputs are the arrays. Without them, the inputs have constant shapes and
// are filled with one byte. They are given without an owner, so an output is never a view of them: a slice is
// really copied.
#include <fmt/core.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <chrono>
#include <cmath>
#include <cstring>
#include <numeric>

#include "shapewright/run.h"

namespace {

using Clock = std::chrono::steady_clock;

/// The least time of one call, over all rounds so far. Short calls are timed in batches that dwarf the cost
/// of the clock.
class Stopwatch {
 public:
  explicit Stopwatch(double batch_seconds) : batch_seconds_(batch_seconds) {}

  double least() const { return least_; }

  template <class Work>
  void run_round(double budget, const Work& work) {
    const auto timed = [&](int64_t calls) {
      const auto start = Clock::now();
      for (int64_t call = 0; call < calls; ++call) work();
      const double time = std::chrono::duration<double>(Clock::now() - start).count();
      least_ = std::min(least_, time / static_cast<double>(calls));
      return time;
    };
    timed(1);
    do {
      budget -= timed(static_cast<int64_t>(1 + batch_seconds_ / std::max(least_, 1e-8)));
    } while (budget > 0);
  }

 private:
  double batch_seconds_;
  double least_ = HUGE_VAL;
};

using Memory = std::vector<std::shared_ptr<void>>;

/// Aligned as a framework's tensors are, and filled with ones.
std::byte* allocate(Memory& memory, size_t size) {
  constexpr size_t kAlignment = 64;
  void* block = std::aligned_alloc(kAlignment, (size / kAlignment + 1) * kAlignment);
  if (!block) throw std::bad_alloc();
  memory.emplace_back(block, [](void* held) { std::free(held); });
  return static_cast<std::byte*>(std::memset(block, 1, size));
}

/// In turns, so that a change in the machine's load meets both.
template <class Work>
std::pair<double, double> time_beside_memcpy(const Work& work, size_t bytes, int threads, double budget) {
  constexpr int kRounds = 5;
  constexpr size_t kLeastShare = size_t{256} << 10;
  Memory memory;
  const std::byte* from = allocate(memory, bytes);
  std::byte* to = allocate(memory, bytes);
  tbb::task_arena arena(threads);
  const auto copy_part = [&](const tbb::blocked_range<size_t>& part) {
    std::memcpy(to + part.begin(), from + part.begin(), part.size());
    asm volatile("" ::: "memory");  // or repeated copies could be dropped
  };
  const tbb::blocked_range<size_t> all(0, bytes, kLeastShare);
  const auto copy = [&] {
    if (threads == 1 || !all.is_divisible()) return copy_part(all);
    arena.execute([&] { tbb::parallel_for(all, copy_part, tbb::static_partitioner()); });
  };
  Stopwatch ours(1e-4), theirs(1e-4);
  for (int round = 0; round < kRounds; ++round) {
    ours.run_round(budget / kRounds, work);
    theirs.run_round(budget / kRounds, copy);
  }
  return {ours.least(), theirs.least()};
}

sw::NamedTensors read_inputs(const char* path, Memory& memory) {
  sw::NamedTensors inputs;
  for (const sw::Value& value : sw::Graph::load(path).outputs()) {
    const sw::Tensor stored = value.constant().value();
    std::byte* bytes = allocate(memory, stored.bytes.size());
    std::ranges::copy(stored.bytes, bytes);
    inputs.emplace_back(value.name(), sw::Tensor{stored.element, stored.dims, {bytes, stored.bytes.size()}});
  }
  return inputs;
}

/// Only slices of float32 are too large for files.
sw::NamedTensors blank_inputs(const sw::Graph& graph, Memory& memory) {
  sw::NamedTensors inputs;
  for (const sw::Value& value : graph.inputs()) {
    std::vector<int64_t> dims;
    for (const sw::Dim& dim : value.shape()) dims.push_back(dim.constant().value());
    const size_t size = std::reduce(dims.begin(), dims.end(), int64_t{sizeof(float)}, std::multiplies());
    inputs.emplace_back(value.name(),
                        sw::Tensor{sw::ElementType::float32, dims, {allocate(memory, size), size}});
  }
  return inputs;
}

void write_outputs(const char* path, const sw::NamedTensors& outputs) {
  sw::Graph arrays;
  for (const auto& [name, tensor] : outputs) arrays.output(arrays.constant(tensor));
  arrays.save(path);
}

void measure(std::span<char*> arguments) {
  const int threads = std::stoi(arguments[2]);
  const double budget = std::stod(arguments[3]);
  const bool has_files = arguments.size() == 6;
  const sw::Graph graph = sw::Graph::load(arguments[1], {.lazy = true, .map_weights = true});
  Memory memory;
  const sw::NamedTensors inputs = has_files ? read_inputs(arguments[4], memory) : blank_inputs(graph, memory);
  sw::Executor executor(graph, {.threads = threads});
  executor.run(inputs);
  const size_t bytes = executor.run(inputs)[0].second.bytes.size();
  const auto [seconds, memcpy_seconds] =
      time_beside_memcpy([&] { executor.run(inputs); }, bytes, threads, budget);
  if (has_files) write_outputs(arguments[5], executor.run(inputs));
  fmt::print("{{\"seconds\": {}, \"memcpy_seconds\": {}}}\n", seconds, memcpy_seconds);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 6) throw sw::Error("usage: MODEL THREADS SECONDS [INPUTS.onnx OUTPUTS.onnx]");
  measure({argv, static_cast<size_t>(argc)});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

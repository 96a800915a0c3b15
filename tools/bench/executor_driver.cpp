// Times the executor for executor.py, and prints the result as JSON.
//
//   executor-driver MODEL THREADS|cuda SECONDS [INPUTS.npz OUTPUTS.npz]
//
// Without files, the inputs have constant shapes and are filled with one byte. They are given without an
// owner, so an output is never a view of them: a slice is really copied. With `cuda`, inputs and outputs stay
// on the device.
#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <fstream>

#include "engine/analysis/analysis.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/cpu/blas.h"
#include "engine/formats/model_file.h"
#include "engine/formats/numpy/numpy_file.h"

namespace shapewright {
namespace {

using Clock = std::chrono::steady_clock;

/// The least time of one call, over all rounds so far. Short calls are timed in batches that dwarf the cost
/// of the clock, and of waiting for a device.
class Stopwatch {
 public:
  explicit Stopwatch(double batch_seconds) : batch_seconds_(batch_seconds) {}

  double least() const { return least_; }

  template <class Work, class Finish>
  void run_round(double budget, const Work& work, const Finish& finish) {
    const auto timed = [&](int64_t calls) {
      const auto start = Clock::now();
      for (int64_t call = 0; call < calls; ++call) work();
      finish();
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

/// In turns, so that a change in the machine's load meets both.
template <class Work>
std::pair<double, double> time_beside_memcpy(const Work& work, size_t bytes, int thread_count,
                                             double budget) {
  constexpr int kRounds = 5;
  exec::Buffer source, target;
  const auto* from = static_cast<std::byte*>(std::memset(source.reserve(bytes), 1, bytes));
  std::byte* to = target.reserve(bytes);
  const exec::Threads threads(thread_count);
  const auto size = static_cast<int64_t>(bytes);
  const auto copy = [&] {
    threads.for_ranges(size, size, [&](int64_t begin, int64_t end, int) {
      std::memcpy(to + begin, from + begin, end - begin);
    });
    asm volatile("" ::: "memory");  // or repeated copies could be dropped
  };
  Stopwatch ours(1e-4), theirs(1e-4);
  for (int round = 0; round < kRounds; ++round) {
    ours.run_round(budget / kRounds, work, [] {});
    theirs.run_round(budget / kRounds, copy, [] {});
  }
  return {ours.least(), theirs.least()};
}

double time_on_device(exec::Executor& executor, const std::shared_ptr<exec::Device>& device,
                      std::vector<exec::NamedDatum> inputs, double budget) {
  exec::DeviceProfile ignored;
  exec::Queue queue(device, ignored);
  std::vector<Tensor> stored;
  device->begin(nullptr);
  for (auto& [name, datum] : inputs) {
    datum.tensor.bytes = stored.emplace_back(queue.store(datum.tensor.bytes)).bytes;
    datum.is_on_device = true;
  }
  device->end();
  const auto wait = [&] {
    device->begin(nullptr);
    device->wait();
    device->end();
  };
  Stopwatch watch(2e-3);
  for (int round = 0; round < 2; ++round)
    watch.run_round(
        budget / 2, [&] { executor.run(inputs, {.outputs_on_device = true}); }, wait);
  return watch.least();
}

/// Not getrusage, whose figure includes that of the parent before the exec.
int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

std::vector<NamedTensor> blank_inputs(const Model& model) {
  std::vector<NamedTensor> arrays;
  for (const Value* input : model.graph->inputs) {
    const auto dims = constants_of(input->type.shape.value()).value();
    arrays.push_back({input->name, {input->type.element, dims, {}, {}, {}, {}}});
  }
  return arrays;
}

void measure(std::span<char*> arguments) {
  const auto device = std::string_view(arguments[2]) == "cuda" ? exec::open_cuda() : nullptr;
  const int threads = device ? 1 : std::stoi(arguments[2]);
  const double budget = std::stod(arguments[3]);
  const bool has_files = arguments.size() == 6;
  const std::unique_ptr<Model> model = load_model(arguments[1]);
  const Analysis analysis(*model);
  const exec::Plan plan(*model);
  std::vector<exec::Buffer> memory;
  std::vector<exec::NamedDatum> inputs;
  for (auto& [name, tensor] : has_files ? read_npz(arguments[4]) : blank_inputs(*model)) {
    const size_t size = byte_size(tensor.element, tensor.dims);
    std::byte* bytes = memory.emplace_back().reserve(size);
    std::ranges::copy(tensor.bytes, static_cast<std::byte*>(std::memset(bytes, 1, size)));
    inputs.push_back({name, Datum::of({tensor.element, tensor.dims, {bytes, size}, {}, {}, {}})});
  }
  exec::Executor executor(plan, {.threads = threads, .device = device});
  executor.run(inputs);
  const size_t bytes = executor.run(inputs)[0].datum.tensor.bytes.size();
  const int64_t peak = peak_resident_bytes();
  const auto [seconds, memcpy_seconds] =
      device ? std::pair(time_on_device(executor, device, inputs, budget), 0.0)
             : time_beside_memcpy([&] { executor.run(inputs); }, bytes, threads, budget);
  std::vector<NamedTensor> outputs;
  for (const auto& [name, datum] : executor.run(inputs)) outputs.push_back({name, datum.tensor});
  if (has_files) write_npz(arguments[5], outputs);
  fmt::print("{{\"seconds\": {}, \"peak_bytes\": {}, \"memcpy_seconds\": {}}}\n", seconds, peak,
             memcpy_seconds);
}

}  // namespace
}  // namespace shapewright

int main(int argc, char** argv) {
  try {
    if (argc != 4 && argc != 6)
      throw shapewright::Error("usage: MODEL THREADS|cuda SECONDS [INPUTS.npz OUTPUTS.npz]");
    shapewright::exec::restart_if_blas_is_mistuned(argv);
    shapewright::measure({argv, static_cast<size_t>(argc)});
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const shapewright::CannotRun& failure) {
    std::fprintf(stderr, "%s\n", failure.reason.c_str());
  }
  return 1;
}

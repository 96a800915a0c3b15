// Times the executor for executor.py, and prints the result as JSON.
//
//   executor-driver MODEL THREADS SECONDS [INPUTS.npz OUTPUTS.npz]
//
// Without files, the inputs have constant shapes and are filled with one byte. They are given without an
// owner, so an output is never a view of them: a slice is really copied.
#include <fmt/core.h>

#include <cstring>
#include <fstream>

#include "engine/analysis/analysis.h"
#include "engine/exec/executor.h"
#include "engine/exec/kernels/blas.h"
#include "engine/io/model_file.h"
#include "engine/io/numpy_file.h"

namespace shapewright {
namespace {

using Clock = std::chrono::steady_clock;

/// The least time of one call, in seconds. Short calls are timed in batches that dwarf the clock's own cost.
double least_time(double budget, const std::function<void()>& work) {
  const auto timed = [&](int64_t calls) {
    const auto start = Clock::now();
    for (int64_t call = 0; call < calls; ++call) work();
    return std::chrono::duration<double>(Clock::now() - start).count();
  };
  work();
  double least = timed(1);
  const auto calls = static_cast<int64_t>(1 + 1e-4 / std::max(least, 1e-8));
  for (int round = 0; round < 5 || budget > 0; ++round) {
    const double time = timed(calls);
    least = std::min(least, time / static_cast<double>(calls));
    budget -= time;
  }
  return least;
}

double memcpy_time(size_t bytes, int thread_count, double budget) {
  exec::Buffer source, target;
  const auto* from = static_cast<std::byte*>(std::memset(source.reserve(bytes), 1, bytes));
  std::byte* to = target.reserve(bytes);
  const exec::Threads threads(thread_count);
  const auto size = static_cast<int64_t>(bytes);
  return least_time(budget, [&] {
    threads.for_ranges(size, size, [&](int64_t begin, int64_t end, int) {
      std::memcpy(to + begin, from + begin, end - begin);
    });
  });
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
  const int threads = std::stoi(arguments[2]);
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
  exec::Executor executor(plan, {threads});
  const double seconds = least_time(budget, [&] { executor.run(inputs); });
  const int64_t peak = peak_resident_bytes();
  std::vector<NamedTensor> outputs;
  for (const auto& [name, datum] : executor.run(inputs)) outputs.push_back({name, datum.tensor});
  if (has_files) write_npz(arguments[5], outputs);
  fmt::print("{{\"seconds\": {}, \"peak_bytes\": {}, \"memcpy_seconds\": {}}}\n", seconds, peak,
             memcpy_time(outputs.at(0).tensor.bytes.size(), threads, budget / 2));
}

}  // namespace
}  // namespace shapewright

int main(int argc, char** argv) {
  try {
    if (argc != 4 && argc != 6)
      throw shapewright::Error("usage: MODEL THREADS SECONDS [INPUTS.npz OUTPUTS.npz]");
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

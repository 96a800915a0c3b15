#include "tools/cli/run.h"

#include <fmt/core.h>

#include <map>

#include "engine/runtime/executor.h"
#include "engine/runtime/cpu/blas.h"
#include "tools/cli/command_files.h"
#include "tools/cli/run/array_files.h"
#include "tools/cli/run/random_inputs.h"
#include "tools/cli/terminal.h"

namespace shapewright {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

void print_types(std::FILE* stream, const char* role, std::span<const exec::NamedDatum> values) {
  for (const auto& [name, datum] : values)
    print_to(stream, fmt::format("{} {}: {}\n", role, printable(name), to_string(type_of(datum))));
}

void print_slowest(std::FILE* stream, const char* title, const std::map<std::string, Milliseconds>& times,
                   Milliseconds whole) {
  constexpr size_t kMostShown = 12;
  std::vector<std::pair<std::string, Milliseconds>> sorted(times.begin(), times.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second; });
  print_to(stream, fmt::format("\n{:>10} {:>6}  {}\n", "ms", "share", title));
  for (const auto& [name, time] : std::span(sorted).first(std::min(sorted.size(), kMostShown)))
    print_to(stream, fmt::format("{:10.4f} {:5.1f}%  {}\n", time.count(), 100 * time / whole, name));
}

void print_profile(std::FILE* stream, const Model& model, const exec::Profile& profile, Milliseconds first,
                   Milliseconds second) {
  print_to(stream, fmt::format("\nfirst run {:.3f} ms, with its preparation; second run {:.3f} ms\n",
                               first.count(), second.count()));
  print_to(stream, fmt::format("{} steps in {} segments; arena of {} bytes\n", profile.steps,
                               profile.segments, profile.arena_bytes));
  std::map<std::string, Milliseconds> by_op;
  std::map<std::string, Milliseconds> by_node;
  for_each_node(*model.graph, [&](const Node& node) {
    if (profile.times[node.id].count() == 0) return;
    by_op[printable(node.op)] += profile.times[node.id];
    by_node[describe(node)] += profile.times[node.id];
  });
  print_slowest(stream, "op", by_op, second);
  print_slowest(stream, "node", by_node, second);
}

void print_device_profile(std::FILE* stream, const exec::Device& device, const exec::Profile& profile) {
  const exec::DeviceProfile& counts = profile.device;
  print_to(stream,
           fmt::format("\non {}: {} launches, {} waits; arena of {} bytes\n", printable(device.name()),
                       counts.launches, counts.waits, profile.device_arena_bytes));
  print_to(stream, fmt::format("\n{:>10}  transfer\n", "bytes"));
  for (const auto& [value, node, bytes, is_upload] : counts.transfers) {
    print_to(stream, fmt::format("{:10}  {} to the {}{}\n", bytes,
                                 value ? "'" + printable(value->name) + "'" : "a temporary",
                                 is_upload ? "device" : "host", node ? ", for " + describe(*node) : ""));
  }
}

}  // namespace

void run_command(const RunFlags& flags) {
  exec::restart_if_blas_is_mistuned(flags.arguments);
  const auto device = flags.device == "cuda" ? exec::open_cuda() : nullptr;
  const OpenModel open(flags);
  CommandFiles files(*open.model);
  for (const std::string& source : flags.inputs) files.reads(file_of(source, *open.model->graph), "--inputs");
  files.writes(flags.outputs, "--outputs", array_format(flags.outputs));
  std::vector<exec::NamedDatum> inputs = read_inputs(flags.inputs, *open.model->graph);
  std::optional<exec::Plan> plan;
  in_file(flags.input, [&] {
    plan.emplace(*open.model);
    if (flags.inputs.empty()) inputs = random_inputs(*open.analysis);
  });
  std::FILE* report = report_stream(flags.outputs);
  if (flags.inputs.empty()) print_types(report, "random input", inputs);

  exec::Executor executor(plan.value(),
                          {.threads = flags.threads, .profile = flags.profile, .device = device});
  std::span<const exec::NamedDatum> outputs;
  const auto timed_run = [&]() -> Milliseconds {
    const auto start = std::chrono::steady_clock::now();
    in_file(flags.input, [&] { outputs = executor.run(inputs); });
    return std::chrono::steady_clock::now() - start;
  };
  const Milliseconds first = timed_run();
  const Milliseconds second = flags.profile ? timed_run() : first;
  if (!flags.outputs.empty()) write_outputs(flags.outputs, outputs);
  print_types(report, "output", outputs);
  if (flags.profile) print_profile(report, *open.model, executor.profile(), first, second);
  if (flags.profile && device) print_device_profile(report, *device, executor.profile());
}

}  // namespace shapewright

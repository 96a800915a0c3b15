#include "engine/api/run/runner.h"

#include <fmt/core.h>

#include <map>

#include "engine/ir/error.h"

namespace sw::detail {
namespace {

namespace exec = ir::exec;
using Milliseconds = std::chrono::duration<double, std::milli>;

std::string slowest(const char* title, const std::map<std::string, Milliseconds>& times, Milliseconds whole) {
  constexpr size_t kMostShown = 12;
  std::vector<std::pair<std::string, Milliseconds>> sorted(times.begin(), times.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const auto& entry) { return entry.second; });
  std::string text = fmt::format("\n{:>10} {:>6}  {}\n", "ms", "share", title);
  for (const auto& [name, time] : std::span(sorted).first(std::min(sorted.size(), kMostShown)))
    text += fmt::format("{:10.4f} {:5.1f}%  {}\n", time.count(), 100 * time / whole, name);
  return text;
}

std::string device_profile(const exec::Device& device, const exec::Profile& profile) {
  const exec::DeviceProfile& counts = profile.device;
  std::string text = fmt::format("\non {}: {} launches, {} waits; arena of {} bytes\n\n{:>10}  transfer\n",
                                 ir::printable(device.name()), counts.launches, counts.waits,
                                 profile.device_arena_bytes, "bytes");
  for (const auto& [value, node, bytes, is_upload] : counts.transfers) {
    text += fmt::format("{:10}  {} to the {}{}\n", bytes,
                        value ? "'" + ir::printable(value->name) + "'" : "a temporary",
                        is_upload ? "device" : "host", node ? ", for " + describe(*node) : "");
  }
  return text;
}

exec::ExecutorOptions in_mode(exec::ExecutorOptions options, Runner::Mode mode) {
  constexpr size_t kBytesOfTrial = size_t{1} << 29;
  options.profile = mode == Runner::Mode::profiled;
  if (mode == Runner::Mode::trial) options.most_bytes = kBytesOfTrial;
  return options;
}

class TimedRunner final : public Runner {
 public:
  TimedRunner(ir::Model& model, RunOptions options, Mode mode)
      : given_(std::move(options)),
        options_(in_mode(engine_options(given_), mode)),
        plan_(model, mode >= Mode::every_node ? exec::Plan::Nodes::all : exec::Plan::Nodes::needed) {}

  std::span<const ir::NamedDatum> run(std::span<const ir::NamedDatum> inputs) override {
    const auto start = std::chrono::steady_clock::now();
    const auto outputs = executor_.run(inputs, {.stream = given_.stream});
    earlier_ = std::exchange(last_, std::chrono::steady_clock::now() - start);
    return outputs;
  }

  std::string profile() const override {
    const exec::Profile& profile = executor_.profile();
    std::map<std::string, Milliseconds> by_op;
    std::map<std::string, Milliseconds> by_node;
    for_each_node(*plan_.model().graph, [&](const ir::Node& node) {
      if (profile.times[node.id].count() == 0) return;
      by_op[ir::printable(node.op)] += profile.times[node.id];
      by_node[describe(node)] += profile.times[node.id];
    });
    return fmt::format(
        "\nfirst run {:.3f} ms, with its preparation; second run {:.3f} ms\n"
        "{} steps in {} segments; arena of {} bytes\n{}{}{}",
        earlier_.count(), last_.count(), profile.steps, profile.segments, profile.arena_bytes,
        slowest("op", by_op, last_), slowest("node", by_node, last_),
        options_.device ? device_profile(*options_.device, profile) : "");
  }

 private:
  RunOptions given_;
  exec::ExecutorOptions options_;
  exec::Plan plan_;
  exec::Executor executor_{plan_, options_};
  Milliseconds earlier_{};
  Milliseconds last_{};
};

std::unique_ptr<Runner> compile(ir::Model& model, const RunOptions& options, Runner::Mode mode) {
  return std::make_unique<TimedRunner>(model, options, mode);
}

}  // namespace

const Runtime kRuntime{compile, ir::read_npy, ir::read_npz, ir::write_npy, ir::write_npz};

exec::ExecutorOptions engine_options(const RunOptions& options) {
  if (options.threads < 0) throw BadOptions("the number of threads cannot be negative");
  if (options.device != Device::cpu && options.device != Device::cuda)
    throw BadOptions("there is no such device");
  if (options.device_index < 0 || (options.device == Device::cpu && options.device_index != 0))
    throw BadOptions(fmt::format("there is no device {} of this kind", options.device_index));
  exec::ExecutorOptions chosen;
  chosen.threads = options.threads;
  if (options.device == Device::cuda) chosen.device = exec::open_cuda(options.device_index);
  if (options.progress) {
    chosen.poll = [&options] {
      if (!options.progress("run", 0, 0)) throw Cancelled();
    };
  }
  return chosen;
}

}  // namespace sw::detail

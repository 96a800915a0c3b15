// An executor's work on its device: what is in flight, when the host must wait for it, and the weights.
#pragma once

#include <map>

#include "engine/runtime/cuda/device.h"
#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/plan/copy_plan.h"

namespace shapewright::exec {

struct Transfer {
  const Value* value;
  /// The node that needs it, or null if the caller or the host's control of the run does.
  const Node* node;
  size_t bytes;
  bool is_upload;
};

/// What one run asked of the device, apart from storing constants.
struct DeviceProfile {
  size_t launches = 0;  // one by one
  size_t replays = 0;   // of recorded graphs
  size_t waits = 0;
  std::vector<Transfer> transfers;
};

/// Thrown when the host learns that a kernel met bad data. The device's results are void from there on.
struct Declined {
  uint32_t node_id;
};

class Queue {
 public:
  /// The lengths that one segment may leave to the device.
  static constexpr int kMostCells = 63;

  Queue(std::shared_ptr<Device> device, DeviceProfile& counts)
      : profile(counts), device_(std::move(device)) {}

  Device& device() const { return *device_; }
  /// Follows `Device::begin`.
  void start_run();

  /// A copy of `bytes` on the device, as a tensor of uint8.
  Tensor store(std::span<const std::byte> bytes);
  /// The same, made once, for bytes that outlive the queue.
  const Tensor& weight(std::span<const std::byte> bytes);
  /// `gpu::Memory::status`.
  const Tensor& status() const { return status_; }

  void transfer(std::byte* target, const std::byte* source, const Transfer& transfer);
  gpu::Memory memory(std::span<std::byte* const> operands, const Node* node) const;
  void copy(const CopyPlan& plan, std::byte* target, const std::byte* source);
  /// Says that queued work may decline.
  void expect_verdict() { owes_verdict_ = true; }

  /// Waits if a transfer is in flight, so that the host may touch its own memory. Throws Declined.
  void settle() {
    if (has_transfers_) wait(0);
  }
  /// The same, and also if a kernel may have declined.
  void finish() {
    if (has_transfers_ || owes_verdict_) wait(0);
  }
  /// Waits, and fetches the first `cells` lengths. Throws Declined.
  void wait(int cells);
  /// For a run that has failed already: leaves nothing in flight, and no verdict for the next run.
  void abandon();
  int64_t length(int cell) const { return fetched_.at(cell); }

  DeviceProfile& profile;
  /// The nodes that have declined in this run, which the CPU must run.
  std::vector<uint32_t> declined;

 private:
  std::shared_ptr<Device> device_;
  Tensor status_;
  std::array<int64_t, kMostCells + 1> fetched_{};
  std::map<std::pair<const std::byte*, size_t>, Tensor> weights_;
  bool has_transfers_ = false;
  bool owes_verdict_ = false;
};

}  // namespace shapewright::exec

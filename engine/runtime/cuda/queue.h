// An executor's work on its device: what is in flight, when the host must wait for it, and the weights.
#pragma once

#include <deque>
#include <map>

#include "engine/runtime/cuda/device.h"
#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/plan/copy_plan.h"
#include "engine/runtime/plan/memory.h"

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
  /// Whether the data was good, but the result longer than its `Queue::room`.
  bool lacks_room;
};

class Queue {
 public:
  /// The lengths that one segment may leave to the device.
  static constexpr int kMostCells = 63;

  Queue(std::shared_ptr<Device> device, DeviceProfile& counts)
      : profile(counts), device_(std::move(device)) {}

  /// Waits for the work that uses what it holds.
  ~Queue();

  Device& device() const { return *device_; }
  /// These two enclose `Device::begin` and `Device::end`.
  void begin_run(void* stream);
  void end_run();
  /// Of the last run.
  const std::shared_ptr<gpu::Completion>& completion() const { return completion_; }
  /// Keeps `owner` until this run's work is done, and lets go of it at the start or end of a run.
  void hold(std::shared_ptr<const void> owner) { holding_.push_back(std::move(owner)); }
  /// Whether `last_run` was a short while ago, so that what served it is worth keeping. Sets it to this run.
  bool recurs(uint64_t& last_run) const;

  /// A copy of `bytes` on the device, as a tensor of uint8.
  Tensor store(std::span<const std::byte> bytes);
  /// The same, made once, for bytes that outlive the queue.
  const Tensor& weight(std::span<const std::byte> bytes);
  /// A copy without a wait, in memory that the next call reuses unless the copy is still held.
  std::shared_ptr<std::byte> stage(const Tensor& tensor);
  /// The one graph for all sizes and addresses of the launches that start at `first`. Null the first time.
  gpu::Replay* passing_replay(const Node* first);
  /// How many entries a result of the node is laid out for, if data decides its length: `first`, or more once
  /// that was too few, but never over `bound`.
  int64_t room(const Node& node, int64_t first, int64_t bound) const;
  /// Arranges that the next attempt of the run gets past this node.
  void accommodate(const Declined& refusal);
  /// `gpu::Memory::status`.
  const Tensor& status() const { return status_; }

  void transfer(std::byte* target, const std::byte* source, const Transfer& transfer);
  gpu::Memory memory(std::span<std::byte* const> operands, const Node* node) const;
  void launch(const gpu::Kernel& kernel, const gpu::Memory& operands);
  void copy(const CopyPlan& plan, std::byte* target, const std::byte* source);
  /// Says that queued work may decline.
  void expect_verdict(bool may_decline = true) { owes_verdict_ = may_decline; }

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
  /// Whether the outputs stay padded. Such a run cannot start again, so each result gets room for its bound.
  bool is_padded_run = false;

 private:
  struct Held {
    std::shared_ptr<gpu::Completion> completion;
    std::vector<std::shared_ptr<const void>> owners;
  };

  void release_finished();

  std::shared_ptr<Device> device_;
  std::shared_ptr<gpu::Completion> completion_;
  std::vector<std::shared_ptr<const void>> holding_;
  std::deque<Held> held_;
  uint64_t run_ = 0;
  Buffer staged_;
  std::map<const Node*, std::unique_ptr<gpu::Replay>> passing_;
  std::map<uint32_t, int> enlargements_;  // by node id
  Tensor status_;
  std::array<int64_t, kMostCells + 1> fetched_{};
  std::map<std::pair<const std::byte*, size_t>, Tensor> weights_;
  bool has_transfers_ = false;
  bool owes_verdict_ = false;
};

}  // namespace shapewright::exec

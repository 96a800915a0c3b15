#include "engine/runtime/cuda/queue.h"

#include <utility>

#include "engine/ir/error.h"
#include "engine/runtime/cuda/geometry.h"

namespace shapewright::exec {

Queue::~Queue() {
  try {
    if (!held_.empty()) held_.back().completion->wait();
  } catch (const Error&) {
    return;  // a device that has failed reads nothing more
  }
}

void Queue::release_finished() {
  while (!held_.empty() && held_.front().completion->is_done()) held_.pop_front();
}

void Queue::begin_run(void* stream) {
  profile.launches = profile.replays = profile.waits = 0;
  profile.transfers.clear();
  declined.clear();
  ++run_;
  release_finished();
  device_->begin(stream);
  try {
    if (!status_.owner) status_ = store(std::as_bytes(std::span(fetched_)));
  } catch (...) {
    device_->end();
    throw;
  }
}

void Queue::end_run() {
  completion_ = device_->end();
  if (!holding_.empty()) held_.push_back({completion_, std::exchange(holding_, {})});
  release_finished();
}

bool Queue::recurs(uint64_t& last_run) const {
  // The lengths of a decoder come again only in its next text, too rarely for a graph of their own.
  constexpr uint64_t kRecentRuns = 16;
  const uint64_t before = std::exchange(last_run, run_);
  return before != 0 && run_ - before <= kRecentRuns;
}

std::shared_ptr<std::byte> Queue::stage(const Tensor& tensor) {
  if (staged_.in_use()) staged_ = {};
  device_->upload(staged_.reserve(tensor.bytes.size(), device_.get()), tensor.bytes.data(),
                  tensor.bytes.size());
  hold(tensor.owner);
  return staged_.owner();
}

gpu::Replay* Queue::passing_replay(const Node* first) {
  const auto [entry, is_new] = passing_.try_emplace(first);
  if (!is_new && !entry->second) entry->second = device_->new_replay();
  return entry->second.get();
}

int64_t Queue::room(const Node& node, int64_t first, int64_t bound) const {
  constexpr int64_t kGrowth = 8;
  if (is_padded_run) return bound;
  const auto found = enlargements_.find(node.id);
  for (int count = found == enlargements_.end() ? 0 : found->second; count > 0 && first < bound; --count)
    first *= kGrowth;
  return std::min(first, bound);
}

void Queue::accommodate(const Declined& refusal) {
  if (refusal.lacks_room) {
    ++enlargements_[refusal.node_id];
  } else {
    declined.push_back(refusal.node_id);
  }
}

Tensor Queue::store(std::span<const std::byte> bytes) {
  Buffer buffer;
  std::byte* target = buffer.reserve(bytes.size(), device_.get());
  if (!bytes.empty()) device_->upload(target, bytes.data(), bytes.size());
  device_->wait();
  return {ElementType::uint8, {std::ssize(bytes)}, {target, bytes.size()}, buffer.owner(), {}, {}};
}

const Tensor& Queue::weight(std::span<const std::byte> bytes) {
  Tensor& stored = weights_[{bytes.data(), bytes.size()}];
  if (!stored.owner) stored = store(bytes);
  return stored;
}

void Queue::transfer(std::byte* target, const std::byte* source, const Transfer& transfer) {
  if (transfer.bytes == 0) return;
  has_transfers_ = true;
  profile.transfers.push_back(transfer);
  if (transfer.is_upload) return device_->upload(target, source, transfer.bytes);
  device_->download(target, source, transfer.bytes);
}

gpu::Memory Queue::memory(std::span<std::byte* const> operands, const Node* node) const {
  gpu::Memory memory;
  std::ranges::copy(operands, memory.at.begin());
  memory.status = reinterpret_cast<int64_t*>(const_cast<std::byte*>(status_.bytes.data()));
  memory.mark = node ? int64_t{node->id} + 1 : 0;
  return memory;
}

void Queue::launch(const gpu::Kernel& kernel, const gpu::Memory& operands) {
  device_->launch(kernel, operands);
  ++profile.launches;
}

void Queue::copy(const CopyPlan& plan, std::byte* target, const std::byte* source) {
  const gpu::Memory operands = memory(std::array{target, const_cast<std::byte*>(source)}, nullptr);
  launch(gpu::copy_kernel(plan, operands), operands);
}

void Queue::wait(int cells) {
  auto* status = const_cast<std::byte*>(status_.bytes.data());
  auto* fetched = reinterpret_cast<std::byte*>(fetched_.data());
  if (owes_verdict_ || cells > 0) device_->download(fetched, status, sizeof(int64_t) * (cells + 1));
  has_transfers_ = owes_verdict_ = false;
  ++profile.waits;
  device_->wait();
  if (fetched_[0] == 0) return;
  const int64_t mark = std::exchange(fetched_[0], 0);
  device_->upload(status, fetched, sizeof(int64_t));
  device_->wait();
  throw Declined{static_cast<uint32_t>(std::abs(mark) - 1), mark < 0};
}

void Queue::abandon() try { wait(0); } catch (const Declined&) {
  return;
} catch (const Error&) {
  return;  // the first error is the one to report
}

}  // namespace shapewright::exec

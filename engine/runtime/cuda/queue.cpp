#include "engine/runtime/cuda/queue.h"

#include <utility>

#include "engine/ir/error.h"
#include "engine/runtime/cuda/geometry.h"
#include "engine/runtime/plan/memory.h"

namespace shapewright::exec {

void Queue::start_run() {
  profile.launches = profile.replays = profile.waits = 0;
  profile.transfers.clear();
  declined.clear();
  if (!status_.owner) status_ = store(std::as_bytes(std::span(fetched_)));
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

void Queue::copy(const CopyPlan& plan, std::byte* target, const std::byte* source) {
  const gpu::Memory operands = memory(std::array{target, const_cast<std::byte*>(source)}, nullptr);
  device_->launch({gpu::copy_kernel(plan, operands)}, operands);
  ++profile.launches;
}

void Queue::wait(int cells) {
  auto* status = const_cast<std::byte*>(status_.bytes.data());
  auto* fetched = reinterpret_cast<std::byte*>(fetched_.data());
  if (owes_verdict_ || cells > 0) device_->download(fetched, status, sizeof(int64_t) * (cells + 1));
  has_transfers_ = owes_verdict_ = false;
  ++profile.waits;
  device_->wait();
  if (fetched_[0] == 0) return;
  const auto node_id = static_cast<uint32_t>(std::exchange(fetched_[0], 0) - 1);
  device_->upload(status, fetched, sizeof(int64_t));
  device_->wait();
  throw Declined{node_id};
}

void Queue::abandon() try { finish(); } catch (const Declined&) {
  return;
} catch (const Error&) {
  return;  // the first error is the one to report
}

}  // namespace shapewright::exec

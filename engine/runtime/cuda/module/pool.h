// A device's memory, from a stream-ordered pool of its own, so that neither allocating nor freeing waits.
#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "engine/runtime/cuda/module/calls.h"

namespace shapewright::exec::gpu {

/// It lives as long as its device or any of its memory does.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  explicit Pool(int ordinal) : ordinal_(ordinal) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, ordinal};
    cudaMemPool_t pool = nullptr;
    check(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");
    pool_ = {pool, cudaMemPoolDestroy};
    uint64_t kept = UINT64_MAX;  // by default, each wait gives all unused memory back to the system
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept), "cudaMemPoolSetAttribute");
  }

  /// `stream` is behind all that may use the memory that has been let go of. Null if there is no room.
  std::shared_ptr<std::byte> allocate(size_t bytes, cudaStream_t stream) {
    for (std::byte* unused : take_released(false)) check(cudaFreeAsync(unused, stream), "cudaFreeAsync");
    void* memory = nullptr;
    const cudaError_t status =
        cudaMallocFromPoolAsync(&memory, std::max<size_t>(bytes, 1), pool_.get(), stream);
    if (!succeeded(status) && status == cudaErrorMemoryAllocation) return nullptr;
    check(status, "cudaMallocFromPoolAsync");
    return {static_cast<std::byte*>(memory),
            [pool = shared_from_this()](std::byte* unused) { pool->release(unused); }};
  }

  /// From now on, no stream is known to be alive, so freeing waits for the device.
  void close() { free_now(take_released(true)); }

 private:
  std::vector<std::byte*> take_released(bool closes) {
    const std::lock_guard lock(mutex_);
    is_closed_ = closes;
    return std::exchange(released_, {});
  }

  /// On any thread, and perhaps between runs: the next allocation has a stream to free it on.
  void release(std::byte* unused) {
    std::unique_lock lock(mutex_);
    if (!is_closed_) return released_.push_back(unused);
    lock.unlock();
    free_now({unused});
  }

  void free_now(const std::vector<std::byte*>& unused) {
    const CurrentDevice current(ordinal_);
    // cudaFree leaves the wait to us for the memory of a pool. Without it, a kernel may still use the memory.
    if (!synchronize_device()) return;
    for (std::byte* each : unused) succeeded(cudaFree(each));
    succeeded(cudaMemPoolTrimTo(pool_.get(), 0));
  }

  int ordinal_;
  Owned<cudaMemPool_t> pool_;
  std::mutex mutex_;
  std::vector<std::byte*> released_;
  bool is_closed_ = false;
};

}  // namespace shapewright::exec::gpu

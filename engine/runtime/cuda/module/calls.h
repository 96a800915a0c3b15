// How the module calls NVIDIA's libraries: their errors, their handles, and the current device.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "engine/ir/error.h"

namespace shapewright::exec::gpu {

/// Other code in the process may read the runtime's last error, so one that is dealt with must not stay.
inline bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

inline void check(cudaError_t status, const char* call) {
  if (!succeeded(status))
    throw Error(std::string("CUDA failed in ") + call + ": " + cudaGetErrorString(status));
}

/// CUDA refuses to wait for a whole device while any thread records a graph, and spoils that graph too. So
/// recordings share this lock, and such a wait takes it alone.
inline std::shared_mutex& recording_lock() {
  static std::shared_mutex lock;
  return lock;
}

/// Waits for all streams of the current device. False if work may still be running.
inline bool synchronize_device() {
  const std::lock_guard alone(recording_lock());
  return succeeded(cudaDeviceSynchronize());
}

/// A handle of a library's. A failure to destroy one has nobody to be reported to.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// Makes a device the thread's current one while it lives. If that fails, the next call fails too.
class CurrentDevice {
 public:
  explicit CurrentDevice(int ordinal) : ordinal_(ordinal), callers_(ordinal) {
    if (succeeded(cudaGetDevice(&callers_))) succeeded(cudaSetDevice(ordinal));
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (callers_ != ordinal_) succeeded(cudaSetDevice(callers_));
  }

 private:
  int ordinal_;
  int callers_;
};

}  // namespace shapewright::exec::gpu

// How the module calls NVIDIA's libraries: their errors, their handles, and the current device.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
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

#include <cub/device/device_radix_sort.cuh>

#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/cuda/module/launch.h"

namespace shapewright::exec::gpu {

cudaError_t launch_sort(Sort& sort, const Memory& memory, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(memory.at[4], sort.scratch_bytes, memory.as<const uint64_t>(2),
                                         memory.as<uint64_t>(0), memory.as<const int64_t>(3),
                                         memory.as<int64_t>(1), sort.count, 0, sort.bits, stream);
}

}  // namespace shapewright::exec::gpu

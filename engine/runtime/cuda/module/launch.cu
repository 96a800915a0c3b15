#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "engine/runtime/cuda/kernels/kernel.h"
#include "engine/runtime/cuda/module/launch.h"

namespace shapewright::exec::gpu {
namespace {

/// Every thread runs the code between these calls, and may read shared memory there. So each call starts and
/// ends with a barrier.
template <class Kernel>
struct Block {
  __device__ auto& shared() const {
    __shared__ typename Kernel::Shared memory;
    return memory;
  }

  template <class Work>
  __device__ void each(const Work& work) const {
    __syncthreads();
    work(static_cast<int>(threadIdx.x));
    __syncthreads();
  }

  template <class Part, class Use>
  __device__ auto scan(const Part& part, const Use& use) const {
    using T = decltype(part(0));
    using Scan = cub::BlockScan<T, Kernel::kTeam, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ typename Scan::TempStorage storage;
    T before;
    T total;
    each([&](int lane) {
      const T own = part(lane);
      Scan(storage).ExclusiveSum(own, before, total);
      use(lane, before, own);
    });
    return total;
  }

  template <class Part, class Combine>
  __device__ auto fold(const Part& part, const Combine& combine) const {
    using T = decltype(part(0));
    using Reduction = cub::BlockReduce<T, Kernel::kTeam>;
    __shared__ typename Reduction::TempStorage storage;
    __shared__ T result;
    each([&](int lane) {
      const T total = Reduction(storage).Reduce(part(lane), combine);
      if (lane == 0) result = total;  // no other thread has the total
    });
    return result;
  }
};

// __grid_constant__ lets a kernel take the address of its parameters without a copy for each thread.
template <class Parameters>
__global__ void __launch_bounds__(threads_of<Parameters>())
    run(const __grid_constant__ Parameters kernel, const __grid_constant__ Memory memory) {
  const Grid grid{static_cast<int>(gridDim.x), static_cast<int>(blockDim.x)};
  if constexpr (kIsTeamwork<Parameters>) {
    run_block(kernel, memory, grid, static_cast<int>(blockIdx.x), Block<Parameters>{});
  } else {
    run_thread(kernel, memory, grid, static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x));
  }
}

template <class Parameters>
cudaError_t start(const Parameters& kernel, const Memory& memory, cudaStream_t stream) {
  const Grid grid = grid_of(kernel);
  cudaLaunchConfig_t configuration{};
  configuration.gridDim = dim3(grid.blocks);
  configuration.blockDim = dim3(grid.threads);
  configuration.stream = stream;
  return cudaLaunchKernelEx(&configuration, run<Parameters>, kernel, memory);
}

}  // namespace

cudaError_t probe_kernels() {
  cudaFuncAttributes unused{};
  return cudaFuncGetAttributes(&unused, run<Copy>);
}

cudaError_t launch_kernel(const Kernel& kernel, const Memory& memory, cudaStream_t stream) {
  return std::visit([&](const auto& parameters) { return start(parameters, memory, stream); },
                    kernel.parameters);
}

}  // namespace shapewright::exec::gpu

#include <cub/block/block_reduce.cuh>

#include "engine/runtime/cuda/kernels/kernel.h"
#include "engine/runtime/cuda/module/launch.h"

namespace shapewright::exec::gpu {
namespace {

template <int kThreads>
struct Block {
  template <class Work>
  __device__ void each(const Work& work) const {
    work(static_cast<int>(threadIdx.x));
  }

  template <class Part, class Combine>
  __device__ auto fold(const Part& part, const Combine& combine) const {
    using T = decltype(part(0));
    using Reduction = cub::BlockReduce<T, kThreads>;
    __shared__ typename Reduction::TempStorage storage;
    __shared__ T shared;
    const T total = Reduction(storage).Reduce(part(static_cast<int>(threadIdx.x)), combine);
    if (threadIdx.x == 0) shared = total;  // no other thread has the total
    __syncthreads();
    const T result = shared;
    __syncthreads();  // before the next row writes either variable
    return result;
  }
};

// __grid_constant__ lets a kernel take the address of its parameters without a copy for each thread.
template <class Parameters>
__global__ void run(const __grid_constant__ Parameters kernel, const __grid_constant__ Memory memory) {
  const Grid grid{static_cast<int>(gridDim.x), static_cast<int>(blockDim.x)};
  if constexpr (kIsTeamwork<Parameters>) {
    run_block(kernel, memory, grid, static_cast<int>(blockIdx.x), Block<Parameters::kTeam>{});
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

cudaError_t launch_kernel(const Kernel& kernel, const Memory& memory, cudaStream_t stream) {
  return std::visit([&](const auto& parameters) { return start(parameters, memory, stream); },
                    kernel.parameters);
}

}  // namespace shapewright::exec::gpu

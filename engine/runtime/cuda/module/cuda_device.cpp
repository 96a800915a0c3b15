// The Device over the CUDA runtime and cuBLAS.
#include <cublas_v2.h>

#include <utility>

#include "engine/ir/error.h"
#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/cuda/module/launch.h"

namespace shapewright::exec::gpu {
namespace {

/// What NVIDIA recommends for Hopper. A workspace of our own keeps cuBLAS from allocating inside a graph.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

/// CUB reads the runtime's last error, so one that has been dealt with must not stay there.
bool succeeded(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

void check(cudaError_t status, const char* call) {
  if (!succeeded(status))
    throw Error(std::string("CUDA failed in ") + call + ": " + cudaGetErrorString(status));
}

void check(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS failed in ") + call + ": " + cublasGetStatusString(status));
}

/// A handle of CUDA's. A failure to destroy one has nobody to be reported to.
template <class Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

void require_device(int ordinal) {
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
  if (driver == 0) throw Error("cannot use CUDA: no NVIDIA driver is installed");
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (succeeded(status) && ordinal >= 0 && ordinal < count) return;
  if (status == cudaErrorStubLibrary)
    throw Error("cannot use CUDA: no NVIDIA driver is installed, only its stub");
  if (status == cudaErrorNoDevice) throw Error("cannot use CUDA: the NVIDIA driver finds no device");
  if (status == cudaErrorInsufficientDriver) {
    throw Error("cannot use CUDA: the NVIDIA driver is for CUDA " + version_text(driver) +
                ", and this build needs " + version_text(CUDART_VERSION));
  }
  check(status, "cudaGetDeviceCount");
  throw Error("cannot use CUDA: there is no device " + std::to_string(ordinal) + " among " +
              std::to_string(count));
}

cudaDataType data_type(ElementType element) {
  switch (element) {
    case ElementType::float16: return CUDA_R_16F;
    case ElementType::bfloat16: return CUDA_R_16BF;
    case ElementType::float64: return CUDA_R_64F;
    default: return CUDA_R_32F;
  }
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) { require_device(ordinal); }

  std::string name() const override {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal_), "cudaGetDeviceProperties");
    return properties.name;
  }

  void begin(void* stream) override {
    check(cudaGetDevice(&callers_ordinal_), "cudaGetDevice");
    check(cudaSetDevice(ordinal_), "cudaSetDevice");
    stream_ = static_cast<cudaStream_t>(stream);
    // The last run may still be using the arena on another stream, even one that had this handle.
    if (last_run_) check(cudaStreamWaitEvent(stream_, last_run_.get(), 0), "cudaStreamWaitEvent");
  }

  void end() override {
    if (!last_run_) {
      cudaEvent_t event = nullptr;
      check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
      last_run_ = {event, cudaEventDestroy};
    }
    const cudaError_t recorded = cudaEventRecord(last_run_.get(), stream_);
    if (callers_ordinal_ != ordinal_) check(cudaSetDevice(callers_ordinal_), "cudaSetDevice");
    check(recorded, "cudaEventRecord");
  }

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, std::max<size_t>(bytes, 1));
    if (!succeeded(status) && status == cudaErrorMemoryAllocation) return nullptr;
    check(status, "cudaMalloc");
    return {static_cast<std::byte*>(memory), [](std::byte* unused) { succeeded(cudaFree(unused)); }};
  }

  bool reaches(const std::byte* address) override {
    cudaPointerAttributes found{};
    check(cudaPointerGetAttributes(&found, address), "cudaPointerGetAttributes");
    return found.type == cudaMemoryTypeManaged ||
           (found.type == cudaMemoryTypeDevice && found.device == ordinal_);
  }

  void upload(std::byte* target, const std::byte* source, size_t bytes) override {
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyHostToDevice, stream_), "an upload");
  }

  void download(std::byte* target, const std::byte* source, size_t bytes) override {
    check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, stream_), "a download");
  }

  void wait() override { check(cudaStreamSynchronize(stream_), "the queued work"); }

  void launch(const Kernel& kernel, const Memory& memory) override {
    check(launch_kernel(kernel, memory, stream_), "a kernel's launch");
  }

  void multiply(const Product& product, const Memory& memory) override {
    const auto& [element, rows, columns, inner, count, alpha, beta, c, a, b] = product;
    const bool is_double = element == ElementType::float64;
    const std::array<double, 2> wide{alpha, beta};
    const auto turn = [](const Product::Matrix& matrix) {
      return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const cudaDataType type = data_type(element);
    check(
        cublasGemmStridedBatchedEx_64(
            blas(), turn(a), turn(b), rows, columns, inner,
            is_double ? static_cast<const void*>(&wide[0]) : &alpha, memory.at[1], type, a.leading,
            a.batch_stride, memory.at[2], type, b.leading, b.batch_stride,
            is_double ? static_cast<const void*>(&wide[1]) : &beta, memory.at[0], type, c.leading,
            c.batch_stride, count, is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "cublasGemmStridedBatchedEx");
  }

  void sort(const Sort& sort, const Memory& memory) override {
    Sort stated = sort;
    check(launch_sort(stated, memory, stream_), "a sort");
  }

  size_t scratch_bytes(const Sort& sort) override {
    Sort asked = sort;
    check(launch_sort(asked, {}, stream_), "a sort");
    return asked.scratch_bytes;
  }

  std::function<void()> record(const std::function<void()>& work) override {
    const Owned<cudaGraph_t> graph = capture(work);
    cudaGraphExec_t made = nullptr;
    if (!graph || !succeeded(cudaGraphInstantiateWithFlags(&made, graph.get(), 0))) return {};
    return [this, ready = Owned<cudaGraphExec_t>(made, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(ready.get(), stream_), "cudaGraphLaunch");
    };
  }

 private:
  /// On a stream of our own, because the caller's may be the default one, which cannot be captured. Null if
  /// it fails, as it does when another thread synchronises the whole device meanwhile.
  Owned<cudaGraph_t> capture(const std::function<void()>& work) {
    if (!capturing_) {
      cudaStream_t stream = nullptr;
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
      capturing_ = {stream, cudaStreamDestroy};
    }
    check(cudaStreamBeginCapture(capturing_.get(), cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
    cudaStream_t callers = std::exchange(stream_, capturing_.get());
    bool is_whole = true;
    try {
      work();
    } catch (const std::exception&) {
      is_whole = false;  // the work is then queued directly, which reports a lasting error
    }
    stream_ = callers;
    cudaGraph_t graph = nullptr;
    if (!succeeded(cudaStreamEndCapture(capturing_.get(), &graph))) return nullptr;
    Owned<cudaGraph_t> owned(graph, cudaGraphDestroy);
    return is_whole ? owned : nullptr;
  }

  /// Made on first use, which is never inside a capture: work runs once before it is recorded.
  cublasHandle_t blas() {
    if (!blas_) {
      workspace_ = allocate(kWorkspaceBytes);
      if (!workspace_) throw Error("the device has no memory for the workspace of cuBLAS");
      cublasHandle_t handle = nullptr;
      check(cublasCreate(&handle), "cublasCreate");
      blas_ = {handle, cublasDestroy};
      check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
    }
    check(cublasSetStream(blas_.get(), stream_), "cublasSetStream");  // which also resets the workspace
    check(cublasSetWorkspace(blas_.get(), workspace_.get(), kWorkspaceBytes), "cublasSetWorkspace");
    return blas_.get();
  }

  int ordinal_;
  int callers_ordinal_ = 0;
  cudaStream_t stream_ = nullptr;
  Owned<cudaStream_t> capturing_;
  Owned<cudaEvent_t> last_run_;
  std::shared_ptr<std::byte> workspace_;
  Owned<cublasHandle_t> blas_;
};

}  // namespace
}  // namespace shapewright::exec::gpu

shapewright::exec::Device* shapewright::exec::SHAPEWRIGHT_OPEN_DEVICE(int ordinal) {
  return new gpu::CudaDevice(ordinal);
}

// The Device over the CUDA runtime, cuBLAS and cuDNN.
#include <cublas_v2.h>

#include <utility>

#include "engine/runtime/cuda/kernels/memory.h"
#include "engine/runtime/cuda/module/convolution.h"
#include "engine/runtime/cuda/module/launch.h"
#include "engine/runtime/cuda/module/pool.h"

namespace shapewright::exec::gpu {
namespace {

/// What NVIDIA recommends for Hopper. A workspace of our own keeps cuBLAS from allocating inside a graph.
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

void check_blas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS failed in ") + call + ": " + cublasGetStatusString(status));
}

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

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  return properties;
}

/// For the current device.
void require_support(int ordinal) {
  const cudaDeviceProp properties = properties_of(ordinal);
  const std::string device = "cannot use CUDA: device " + std::to_string(ordinal) + ", " + properties.name;
  const cudaError_t status = probe_kernels();
  if (!succeeded(status) &&
      (status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction)) {
    throw Error(device + ", is too old: it is sm_" +
                std::to_string(10 * properties.major + properties.minor) +
                ", and this module was built for " SHAPEWRIGHT_CUDA_ARCHITECTURES);
  }
  check(status, "the loading of the kernels");
  if (properties.memoryPoolsSupported == 0) throw Error(device + ", has no stream-ordered memory pools");
}

class Event final : public Completion {
 public:
  Event(int ordinal, cudaStream_t stream) : ordinal_(ordinal) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
    event_ = {event, cudaEventDestroy};
    check(cudaEventRecord(event, stream), "cudaEventRecord");
  }

  bool is_done() override {
    const CurrentDevice current(ordinal_);
    const cudaError_t status = cudaEventQuery(event_.get());
    return succeeded(status) || status != cudaErrorNotReady;  // failed work reads nothing more
  }

  void wait() override {
    const CurrentDevice current(ordinal_);
    check(cudaEventSynchronize(event_.get()), "the queued work");
  }

  void order(void* stream) override {
    const CurrentDevice current(ordinal_);  // whose default stream a handle may mean
    check(cudaStreamWaitEvent(static_cast<cudaStream_t>(stream), event_.get(), 0), "cudaStreamWaitEvent");
  }

  void wait_for_device() noexcept override {
    const CurrentDevice current(ordinal_);
    synchronize_device();
  }

  std::shared_ptr<std::byte> copy(std::span<const std::byte> bytes, bool to_host) override {
    const CurrentDevice current(ordinal_);
    std::shared_ptr<std::byte> made;
    if (to_host) {
      made = {new std::byte[bytes.size()], std::default_delete<std::byte[]>()};
    } else {
      void* memory = nullptr;
      check(cudaMalloc(&memory, bytes.size()), "cudaMalloc");
      made = {static_cast<std::byte*>(memory), [ordinal = ordinal_](std::byte* unused) {
                const CurrentDevice freeing(ordinal);
                succeeded(cudaFree(unused));
              }};
    }
    order(cudaStreamPerThread);
    check(cudaMemcpyAsync(made.get(), bytes.data(), bytes.size(), cudaMemcpyDefault, cudaStreamPerThread),
          "a copy");
    check(cudaStreamSynchronize(cudaStreamPerThread), "a copy");
    return made;
  }

 private:
  int ordinal_;
  Owned<cudaEvent_t> event_;
};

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
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    require_device(ordinal);
    const CurrentDevice current(ordinal);
    require_support(ordinal);
    pool_ = std::make_shared<Pool>(ordinal);
  }

  ~CudaDevice() override {
    const CurrentDevice current(ordinal_);
    workspace_.reset();
    pool_->close();
    const std::lock_guard alone(recording_lock());  // each of the two waits for the device
    blas_.reset();
    cudnn_.reset();
  }

  std::string name() const override { return properties_of(ordinal_).name; }

  void begin(void* stream) override {
    auto current = std::make_unique<CurrentDevice>(ordinal_);
    stream_ = static_cast<cudaStream_t>(stream);
    // The last run may still be using the arena on another stream, even one that had this handle.
    if (last_run_) last_run_->order(stream);
    current_ = std::move(current);
  }

  std::shared_ptr<Completion> end() override {
    const std::unique_ptr<CurrentDevice> current = std::move(current_);
    return last_run_ = std::make_shared<Event>(ordinal_, stream_);
  }

  std::shared_ptr<std::byte> allocate(size_t bytes) override { return pool_->allocate(bytes, stream_); }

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

  LibraryCall prepare(const Product& product) override {
    if (!blas_) open_blas();
    return {[this, product](const Memory& memory) { multiply(product, memory); }};
  }

  LibraryCall prepare(const Convolution& convolution) override {
    if (!cudnn_) cudnn_ = open_cudnn();
    return prepare_convolution(convolution, cudnn_.get(), stream_);
  }

  std::unique_ptr<Replay> new_replay() override { return std::make_unique<Graph>(*this); }

 private:
  class Graph final : public Replay {
   public:
    explicit Graph(CudaDevice& device) : device_(device) {}

    bool record(const std::function<void()>& work) override {
      const Owned<cudaGraph_t> graph = device_.capture(work);
      if (!graph) return false;
      cudaGraphExecUpdateResultInfo unused{};
      if (ready_ && succeeded(cudaGraphExecUpdate(ready_.get(), graph.get(), &unused))) return true;
      ready_.reset();  // a launch that is in flight ends first
      cudaGraphExec_t made = nullptr;
      if (!succeeded(cudaGraphInstantiateWithFlags(&made, graph.get(), 0))) return false;
      ready_ = {made, cudaGraphExecDestroy};
      return true;
    }

    void queue() override { check(cudaGraphLaunch(ready_.get(), device_.stream_), "cudaGraphLaunch"); }

   private:
    CudaDevice& device_;
    Owned<cudaGraphExec_t> ready_;
  };

  void multiply(const Product& product, const Memory& memory) {
    check_blas(cublasSetStream(blas_.get(), stream_), "cublasSetStream");  // which also resets the workspace
    check_blas(cublasSetWorkspace(blas_.get(), workspace_.get(), kWorkspaceBytes), "cublasSetWorkspace");
    const auto& [element, rows, columns, inner, count, alpha, beta, c, a, b] = product;
    const bool is_double = element == ElementType::float64;
    const std::array<double, 2> wide{alpha, beta};
    const auto turn = [](const Product::Matrix& matrix) {
      return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const cudaDataType type = data_type(element);
    check_blas(
        cublasGemmStridedBatchedEx_64(
            blas_.get(), turn(a), turn(b), rows, columns, inner,
            is_double ? static_cast<const void*>(&wide[0]) : &alpha, memory.at[1], type, a.leading,
            a.batch_stride, memory.at[2], type, b.leading, b.batch_stride,
            is_double ? static_cast<const void*>(&wide[1]) : &beta, memory.at[0], type, c.leading,
            c.batch_stride, count, is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        "cublasGemmStridedBatchedEx");
  }

  /// On a stream of our own, because the caller's may be the default one, which cannot be captured. Null if
  /// it fails, as it does when the caller synchronises the whole device meanwhile.
  Owned<cudaGraph_t> capture(const std::function<void()>& work) {
    if (!capturing_) {
      cudaStream_t stream = nullptr;
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
      capturing_ = {stream, cudaStreamDestroy};
    }
    const std::shared_lock recording(recording_lock());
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

  void open_blas() {
    workspace_ = allocate(kWorkspaceBytes);
    if (!workspace_) throw Error("the device has no memory for the workspace of cuBLAS");
    cublasHandle_t handle = nullptr;
    check_blas(cublasCreate(&handle), "cublasCreate");
    blas_ = {handle, cublasDestroy};
    check_blas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "cublasSetMathMode");
  }

  int ordinal_;
  std::unique_ptr<CurrentDevice> current_;  // during a run
  cudaStream_t stream_ = nullptr;
  Owned<cudaStream_t> capturing_;
  std::shared_ptr<Completion> last_run_;
  std::shared_ptr<Pool> pool_;
  std::shared_ptr<std::byte> workspace_;
  Owned<cublasHandle_t> blas_;
  Owned<cudnnHandle_t> cudnn_;
};

}  // namespace
}  // namespace shapewright::exec::gpu

shapewright::exec::Device* shapewright::exec::SHAPEWRIGHT_OPEN_DEVICE(int ordinal) {
  return new gpu::CudaDevice(ordinal);
}

#include "engine/runtime/cuda/module/convolution.h"

#include <tuple>

#include "engine/runtime/cuda/kernels/memory.h"

namespace shapewright::exec::gpu {
namespace {

constexpr size_t kScratchAlignment = 256;
/// An algorithm that wants more, as those by Fourier transform may, is passed over.
constexpr size_t kMostScratchBytes = size_t{512} << 20;

void check(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw Error(std::string("cuDNN failed in ") + call + ": " + cudnnGetErrorString(status));
}

template <class Handle>
Owned<Handle> created(cudnnStatus_t (*create)(Handle*), cudnnStatus_t (*destroy)(Handle), const char* call) {
  Handle handle = nullptr;
  check(create(&handle), call);
  return {handle, destroy};
}

cudnnDataType_t data_type(ElementType element) {
  switch (element) {
    case ElementType::float16: return CUDNN_DATA_HALF;
    case ElementType::bfloat16: return CUDNN_DATA_BFLOAT16;
    case ElementType::float64: return CUDNN_DATA_DOUBLE;
    default: return CUDNN_DATA_FLOAT;
  }
}

Owned<cudnnTensorDescriptor_t> new_tensor() {
  return created(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor, "cudnnCreateTensorDescriptor");
}

struct Descriptors {
  /// False if cuDNN refuses these sizes.
  bool set(const Convolution& form) {
    const cudnnDataType_t type = data_type(form.element);
    const auto set_tensor = [&](cudnnTensorDescriptor_t tensor, const std::array<int, 5>& dims) {
      std::array<int, 5> strides{};
      for (int axis = form.rank, stride = 1; axis-- > 0; stride *= dims[axis]) strides[axis] = stride;
      return cudnnSetTensorNdDescriptor(tensor, type, form.rank, dims.data(), strides.data());
    };
    // Any other kind of math would let float32 be computed in TF32.
    const bool is_half = type == CUDNN_DATA_HALF || type == CUDNN_DATA_BFLOAT16;
    math = is_half ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH;
    for (const cudnnStatus_t status :
         {set_tensor(image.get(), form.image), set_tensor(windows.get(), form.windows),
          cudnnSetFilterNdDescriptor(filters.get(), type, CUDNN_TENSOR_NCHW, form.rank, form.filters.data()),
          cudnnSetConvolutionNdDescriptor(convolution.get(), form.rank - 2, form.pads.data(),
                                          form.strides.data(), form.dilations.data(), CUDNN_CROSS_CORRELATION,
                                          is_half ? CUDNN_DATA_FLOAT : type),
          cudnnSetConvolutionGroupCount(convolution.get(), form.groups),
          cudnnSetConvolutionMathType(convolution.get(), math)}) {
      if (status != CUDNN_STATUS_SUCCESS) return false;
    }
    return true;
  }

  Owned<cudnnTensorDescriptor_t> image = new_tensor();
  Owned<cudnnTensorDescriptor_t> windows = new_tensor();
  Owned<cudnnFilterDescriptor_t> filters =
      created(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor, "cudnnCreateFilterDescriptor");
  Owned<cudnnConvolutionDescriptor_t> convolution =
      created(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor,
              "cudnnCreateConvolutionDescriptor");
  cudnnMathType_t math = CUDNN_FMA_MATH;
};

/// The two directions have functions of one form, but take their first two operands in another order.
struct Forward {
  using Candidate = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr auto kList = cudnnGetConvolutionForwardAlgorithm_v7;
  static constexpr auto kMeasure = cudnnGetConvolutionForwardWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionForward;
  static constexpr std::array<size_t, 2> kOperands{1, 2};
  static auto tensors(const Descriptors& all) {
    return std::tuple(all.image.get(), all.filters.get(), all.windows.get());
  }
};

struct Backward {
  using Candidate = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr auto kList = cudnnGetConvolutionBackwardDataAlgorithm_v7;
  static constexpr auto kMeasure = cudnnGetConvolutionBackwardDataWorkspaceSize;
  static constexpr auto kRun = cudnnConvolutionBackwardData;
  static constexpr std::array<size_t, 2> kOperands{2, 1};
  static auto tensors(const Descriptors& all) {
    return std::tuple(all.filters.get(), all.windows.get(), all.image.get());
  }
};

template <class Direction, class Algorithm>
void run(const Descriptors& all, Algorithm algorithm, size_t bytes, bool is_double, cudnnHandle_t handle,
         const Memory& memory) {
  static constexpr std::array<double, 2> kWide{0, 1};
  static constexpr std::array<float, 2> kNarrow{0, 1};
  const auto number = [&](size_t value) {
    return is_double ? static_cast<const void*>(&kWide[value]) : &kNarrow[value];
  };
  void* scratch = memory.at[3];
  size_t room = bytes + kScratchAlignment;
  const auto [first, second, result] = Direction::tensors(all);
  check(Direction::kRun(handle, number(1), first, memory.at[Direction::kOperands[0]], second,
                        memory.at[Direction::kOperands[1]], all.convolution.get(), algorithm,
                        std::align(kScratchAlignment, bytes, scratch, room), bytes, number(0), result,
                        memory.at[0]),
        "a convolution");
}

/// Takes the first that cuDNN's heuristics list, of those that give the same bits in every run.
template <class Direction>
LibraryCall choose(const Descriptors& all, bool is_double, cudnnHandle_t handle, const cudaStream_t& stream) {
  const auto [first, second, result] = Direction::tensors(all);
  std::array<typename Direction::Candidate, 16> listed{};
  int count = 0;
  if (Direction::kList(handle, first, second, all.convolution.get(), result, listed.size(), &count,
                       listed.data()) != CUDNN_STATUS_SUCCESS)
    return {};
  for (const auto& candidate : std::span(listed).first(count)) {
    size_t bytes = 0;
    if (candidate.status != CUDNN_STATUS_SUCCESS || candidate.determinism != CUDNN_DETERMINISTIC) continue;
    if (all.math == CUDNN_TENSOR_OP_MATH)
      check(cudnnSetConvolutionMathType(all.convolution.get(), candidate.mathType), "a choice of math");
    if (Direction::kMeasure(handle, first, second, all.convolution.get(), result, candidate.algo, &bytes) !=
            CUDNN_STATUS_SUCCESS ||
        bytes > kMostScratchBytes)
      continue;
    return {[=, algorithm = candidate.algo, &stream](const Memory& memory) {
              check(cudnnSetStream(handle, stream), "cudnnSetStream");
              run<Direction>(all, algorithm, bytes, is_double, handle, memory);
            },
            bytes + kScratchAlignment};
  }
  return {};
}

}  // namespace

Owned<cudnnHandle_t> open_cudnn() { return created(cudnnCreate, cudnnDestroy, "cudnnCreate"); }

LibraryCall prepare_convolution(const Convolution& convolution, cudnnHandle_t handle,
                                const cudaStream_t& stream) {
  Descriptors all;
  if (!all.set(convolution)) return {};
  const bool is_double = convolution.element == ElementType::float64;
  return convolution.is_transposed ? choose<Backward>(all, is_double, handle, stream)
                                   : choose<Forward>(all, is_double, handle, stream);
}

}  // namespace shapewright::exec::gpu

// All that the executor asks of a GPU. The CUDA module implements it, and so does the tests' stand-in.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "engine/ir/element_type.h"

namespace shapewright::exec {
namespace gpu {

struct Kernel;
struct Memory;

/// `count` products `c = alpha * a * b + beta * c` in BLAS's terms, column-major. Operands: c, a and b.
struct Product {
  struct Matrix {
    int64_t leading;
    bool is_transposed;
    int64_t batch_stride;
  };

  ElementType element;
  int64_t rows;
  int64_t columns;
  int64_t inner;
  int64_t count;
  float alpha;
  float beta;
  Matrix c;
  Matrix a;
  Matrix b;
};

/// Operands: the result, the source, the filters and the scratch, all dense with channels first. Each spatial
/// axis has the same padding at both ends. A transposed one makes the `image` from the `windows`.
struct Convolution {
  ElementType element;
  bool is_transposed;
  int groups;
  int rank;  // 4 or 5
  std::array<int, 5> image{};
  std::array<int, 5> filters{};
  std::array<int, 5> windows{};
  std::array<int, 3> pads{};
  std::array<int, 3> strides{};
  std::array<int, 3> dilations{};
};

/// A call of a library, with all done that cannot be done while a graph is recorded.
struct LibraryCall {
  /// Empty if the library cannot do it.
  std::function<void(const Memory&)> queue;
  size_t scratch_bytes = 0;
};

/// Launches that are queued as one.
class Replay {
 public:
  virtual ~Replay() = default;
  /// Queues nothing, but takes all that `work` would, on the same addresses, in place of what it had. That is
  /// cheapest if only the parameters differ. False if it failed. `work` may only launch and call libraries.
  virtual bool record(const std::function<void()>& work) = 0;
  virtual void queue() = 0;
};

/// The end of one run's work. Any thread may use it, and it may outlive the device.
class Completion {
 public:
  virtual ~Completion() = default;
  virtual bool is_done() = 0;
  virtual void wait() = 0;
  /// Makes `stream` wait for it.
  virtual void order(void* stream) = 0;
  /// Waits for all streams of the device.
  virtual void wait_for_device() noexcept = 0;
  /// Waits, and gives a finished copy of some of the device's bytes.
  virtual std::shared_ptr<std::byte> copy(std::span<const std::byte> bytes, bool to_host) = 0;
};

}  // namespace gpu

/// For one executor. Work is queued in order and done some time later. Every call throws Error if it fails.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  /// The calls below come between these two. `stream` gets the work, behind all that was queued before.
  virtual void begin(void* stream) = 0;
  virtual std::shared_ptr<gpu::Completion> end() = 0;

  /// Null if there is no room. It may outlive the device, and be let go of while queued work still uses it.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  /// Whether kernels can reach this address.
  virtual bool reaches(const std::byte* address) = 0;

  /// The host's side of a transfer must be left alone until `wait`.
  virtual void upload(std::byte* target, const std::byte* source, size_t bytes) = 0;
  virtual void download(std::byte* target, const std::byte* source, size_t bytes) = 0;
  virtual void wait() = 0;

  virtual void launch(const gpu::Kernel& kernel, const gpu::Memory& memory) = 0;
  /// What these three give must not outlive the device.
  virtual gpu::LibraryCall prepare(const gpu::Product& product) = 0;
  virtual gpu::LibraryCall prepare(const gpu::Convolution& convolution) = 0;
  virtual std::unique_ptr<gpu::Replay> new_replay() = 0;
};

/// Changes with this file and with the kernels' parameters, so that a module of another build is refused.
#define SHAPEWRIGHT_OPEN_DEVICE shapewright_open_device_2
/// What a module exports. The caller owns the device.
extern "C" [[gnu::visibility("default")]] Device* SHAPEWRIGHT_OPEN_DEVICE(int ordinal);

/// Loads the CUDA module and opens one of its devices. Throws Error if there is no module, driver or device.
std::shared_ptr<Device> open_cuda(int ordinal = 0);

}  // namespace shapewright::exec

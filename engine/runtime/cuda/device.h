// All that the executor asks of a GPU. The CUDA module implements it, and so does the tests' stand-in.
#pragma once

#include <functional>
#include <memory>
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

/// A stable sort of int64 values by the low `bits` of their uint64 keys. Operands: the sorted keys and
/// values, the given keys and values, and the scratch.
struct Sort {
  int64_t count;
  int bits;
  size_t scratch_bytes = 0;
};

}  // namespace gpu

/// For one executor. Work is queued in order and done some time later. Every call throws Error if it fails.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;

  /// The calls below come between these two. `stream` gets the work, behind all that was queued before.
  virtual void begin(void* stream) = 0;
  virtual void end() = 0;

  /// Null if there is no room. It may outlive the device, and letting go of it waits for the queued work.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  /// Whether kernels can reach this address.
  virtual bool reaches(const std::byte* address) = 0;

  /// The host's side of a transfer must be left alone until `wait`.
  virtual void upload(std::byte* target, const std::byte* source, size_t bytes) = 0;
  virtual void download(std::byte* target, const std::byte* source, size_t bytes) = 0;
  virtual void wait() = 0;

  virtual void launch(const gpu::Kernel& kernel, const gpu::Memory& memory) = 0;
  virtual void multiply(const gpu::Product& product, const gpu::Memory& memory) = 0;
  virtual void sort(const gpu::Sort& sort, const gpu::Memory& memory) = 0;
  virtual size_t scratch_bytes(const gpu::Sort& sort) = 0;

  /// Queues nothing, but returns what queues all that `work` would, on the same addresses; or an empty
  /// function if that failed. `work` may only launch, multiply and sort.
  virtual std::function<void()> record(const std::function<void()>& work) = 0;
};

/// Changes with this file and with the kernels' parameters, so that a module of another build is refused.
#define SHAPEWRIGHT_OPEN_DEVICE shapewright_open_device_1
/// What a module exports. The caller owns the device.
extern "C" [[gnu::visibility("default")]] Device* SHAPEWRIGHT_OPEN_DEVICE(int ordinal);

/// Loads the CUDA module and opens one of its devices. Throws Error if there is no module, driver or device.
std::shared_ptr<Device> open_cuda(int ordinal = 0);

}  // namespace shapewright::exec

// The executor's memory: buffers that only grow, and the layout of one arena by liveness.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace shapewright::exec {

class Device;

/// Starts on a cache line. Tensors share it as their `owner`.
class Buffer {
 public:
  /// At least `bytes` bytes, whose contents are garbage. With no memory: bad_alloc, or on a device CannotRun.
  /// A buffer is always on the host or always on one device.
  std::byte* reserve(size_t bytes, Device* device = nullptr);
  const std::shared_ptr<std::byte>& owner() const { return memory_; }
  /// Whether some tensor still refers to it.
  bool in_use() const { return memory_.use_count() > 1; }

 private:
  std::shared_ptr<std::byte> memory_;
  size_t capacity_ = 0;
};

/// A part of the arena that is needed from step `first` to step `last`, both included.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t last = 0;
  size_t offset = 0;
};

/// Sets each `offset` so that parts that are needed at the same step do not overlap. Returns the arena's
/// size.
size_t lay_out(std::span<Lifetime*> parts);

}  // namespace shapewright::exec

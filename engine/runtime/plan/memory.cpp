#include "engine/runtime/plan/memory.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "engine/ops/context.h"
#include "engine/runtime/cuda/device.h"

namespace shapewright::exec {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

/// What has grown once will grow again, as a decoder's cache does with each token.
size_t bucket_of(size_t bytes) {
  constexpr size_t kLargestStep = size_t{64} << 20;
  return bytes < kLargestStep ? std::bit_ceil(bytes) : (bytes / kLargestStep + 1) * kLargestStep;
}

size_t end_of(const Lifetime& part) {
  return (part.offset + part.bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

}  // namespace

std::byte* Buffer::reserve(size_t bytes, Device* device) {
  if (memory_ && bytes <= capacity_) return memory_.get();
  const bool grows = memory_ != nullptr;
  memory_.reset();
  capacity_ = bytes;
  if (device) {
    if (grows && (memory_ = device->allocate(bucket_of(bytes)))) capacity_ = bucket_of(bytes);
    if (!memory_) memory_ = device->allocate(bytes);
    if (!memory_) throw CannotRun{fmt::format("the device has no memory for {} bytes", bytes)};
    return memory_.get();
  }
  if (grows) capacity_ = bytes += bytes / 4;
  const bool huge = bytes >= kHugePage;
  const std::align_val_t alignment{huge ? kHugePage : kCacheLine};
  auto* memory = static_cast<std::byte*>(operator new(bytes, alignment));
#ifdef MADV_HUGEPAGE
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);  // only advice, so failing is harmless
#endif
  memory_.reset(memory, [alignment](std::byte* unused) { operator delete(unused, alignment); });
  return memory;
}

size_t lay_out(std::span<Lifetime*> parts) {
  // Each part takes the lowest gap that fits, which is also the one most likely to be in the cache.
  std::ranges::stable_sort(parts, {}, &Lifetime::first);
  std::vector<const Lifetime*> live;  // by offset
  size_t size = 0;
  for (Lifetime* part : parts) {
    std::erase_if(live, [&](const Lifetime* other) { return other->last < part->first; });
    part->offset = 0;
    auto next = live.begin();
    for (; next != live.end() && end_of(*part) > (*next)->offset; ++next) part->offset = end_of(**next);
    live.insert(next, part);
    size = std::max(size, end_of(*part));
    if (size > SIZE_MAX / 4) throw CannotRun{"the tensors do not fit into any memory"};
  }
  return size;
}

}  // namespace shapewright::exec

// The k greatest or least elements of a float32 row, in order. Ties go to the lower index; a NaN is greatest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace hwy {
class Sorter;
}

namespace shapewright::exec {

/// For one thread at a time.
class TopK {
 public:
  /// `k` is in [1, length], and `length` below 2^31.
  TopK(int64_t length, int64_t k, bool largest);

  /// The 64-bit words of scratch that a call needs.
  int64_t scratch_words() const { return length_ + 2 * kMostLanes; }
  void operator()(const float* row, float* values, int64_t* indices, uint64_t* scratch) const;

 private:
  static constexpr int64_t kMostLanes = 64;

  int64_t length_;
  int64_t k_;
  bool largest_;
  std::shared_ptr<hwy::Sorter> sorter_;
};

}  // namespace shapewright::exec

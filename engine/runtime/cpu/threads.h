// Spreads a kernel's work over threads, where there is enough of it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace shapewright::exec {

class Threads {
 public:
  /// At most `limit` threads, or for 0 one for each core that the process may use. None starts until needed.
  explicit Threads(int limit);
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads();

  int count() const { return count_; }
  /// Whether to share work that takes as long as copying `cost` bytes within the cache.
  bool shares(int64_t cost) const { return count_ > 1 && cost >= kLeastSharedCost; }

  /// Calls `work(begin, end, worker)` on ranges that cover [0, items). Calls that overlap in time differ in
  /// `worker`, which is below `count()`.
  template <class Work>
  void for_ranges(int64_t items, int64_t cost, const Work& work) const {
    if (items > 1 && shares(cost)) {
      share(items, std::cref(work));
    } else if (items > 0) {
      work(int64_t{0}, items, 0);
    }
  }

 private:
  static constexpr int64_t kLeastSharedCost = int64_t{512} << 10;

  void share(int64_t items, const std::function<void(int64_t, int64_t, int)>& work) const;

  struct Pool;
  std::unique_ptr<Pool> pool_;
  int count_;
};

}  // namespace shapewright::exec

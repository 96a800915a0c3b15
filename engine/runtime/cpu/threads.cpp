#include "engine/runtime/cpu/threads.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <future>
#include <vector>

namespace shapewright::exec {

struct Threads::Pool {
  tbb::task_arena arena;
};

Threads::Threads(int limit) : count_(limit == 1 ? 1 : tbb::this_task_arena::max_concurrency()) {
  if (limit > 0) count_ = std::min(count_, limit);
  if (count_ > 1) pool_ = std::make_unique<Pool>(Pool{tbb::task_arena(count_)});
}

Threads::~Threads() = default;

void Threads::share(int64_t items, const std::function<void(int64_t, int64_t, int)>& work) const {
  // One range for each thread, and the same one each time, so that its part of a tensor stays in its cache.
  const int parts = static_cast<int>(std::min<int64_t>(items, count_));
  const auto run_part = [&](int part) { work(items * part / parts, items * (part + 1) / parts, part); };
#ifdef SHAPEWRIGHT_THREAD_SANITIZER
  // The sanitizer does not see how oneTBB's library orders its threads, so here the parts get plain ones.
  std::vector<std::future<void>> runs(parts);
  for (int part = 0; part < parts; ++part) runs[part] = std::async(std::launch::async, run_part, part);
  for (std::future<void>& run : runs) run.get();
#else
  pool_->arena.execute([&] { tbb::parallel_for(0, parts, run_part, tbb::static_partitioner()); });
#endif
}

}  // namespace shapewright::exec

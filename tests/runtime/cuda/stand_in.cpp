// A Device for machines without a GPU, built as a module like the CUDA one. It runs the kernels' own code
// over their own grids, and is strict where a GPU is:
//  - its addresses fault if the host follows them, and a host address in a kernel is an error;
//  - new memory holds garbage, and ends at a page that faults;
//  - nothing is done before `wait`, so a result that is read too early is wrong;
//  - a recording keeps its addresses, and allows nothing but launches;
//  - a misaligned access traps, by the flags that it is compiled with.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "engine/ir/error.h"
#include "engine/runtime/cuda/device.h"
#include "engine/runtime/cuda/kernels/kernel.h"

namespace shapewright::exec::gpu {
namespace {

using Work = std::vector<std::function<void()>>;

/// No process has memory at an address with this bit.
constexpr uintptr_t kForeign = uintptr_t{1} << 55;
constexpr size_t kPage = size_t{64} << 10;
constexpr size_t kAlignment = 256;
/// Beyond this, untouched pages stay untouched, so that a test can have offsets past 2^32.
constexpr size_t kMostGarbage = size_t{16} << 20;

void require(bool holds, const char* rule) {
  if (!holds) throw Error(std::string("the stand-in device requires ") + rule);
}

std::byte* other_side(const void* address) {
  return std::bit_cast<std::byte*>(std::bit_cast<uintptr_t>(address) ^ kForeign);
}

/// What all devices of the process share, as the contexts of one GPU do.
struct Board {
  static std::shared_ptr<Board> get() {
    static const auto kBoard = std::make_shared<Board>();
    return kBoard;
  }

  bool holds(const std::byte* address, size_t bytes) {
    const std::lock_guard lock(mutex);
    const auto next = allocations.upper_bound(address);
    return next != allocations.begin() && address + bytes <= std::prev(next)->first + std::prev(next)->second;
  }

  std::byte* real(const void* address, size_t bytes = 0) {
    require(holds(static_cast<const std::byte*>(address), bytes), "operands in its own live memory");
    return other_side(address);
  }

  Memory real(Memory memory) {
    for (std::byte*& operand : memory.at) operand = operand ? real(operand) : nullptr;
    memory.status = reinterpret_cast<int64_t*>(real(memory.status));
    return memory;
  }

  void drain() {
    const std::lock_guard lock(mutex);
    for (const auto& work : std::exchange(queued, {})) work();
  }

  std::recursive_mutex mutex;
  std::map<const std::byte*, size_t> allocations;
  Work queued;
};

template <int kThreads>
struct Team {
  template <class Each>
  void each(const Each& work) const {
    for (int lane = kThreads; lane-- > 0;) work(lane);
  }

  template <class Part, class Combine>
  auto fold(const Part& part, const Combine& combine) const {
    std::array<decltype(part(0)), kThreads> totals;
    each([&](int lane) { totals[lane] = part(lane); });
    for (int half = kThreads / 2; half > 0; half /= 2) {
      for (int lane = 0; lane < half; ++lane) totals[lane] = combine(totals[lane], totals[lane + half]);
    }
    return totals[0];
  }
};

/// Last block and thread first, since a kernel may count on no order.
template <class Parameters>
void run_grid(const Parameters& kernel, const Memory& memory) {
  const Grid grid = grid_of(kernel);
  require(kernel.items > 0 && grid.blocks > 0 && grid.blocks < 65536 && grid.threads <= 1024, "a valid grid");
  for (int block = grid.blocks; block-- > 0;) {
    if constexpr (kIsTeamwork<Parameters>) {
      run_block(kernel, memory, grid, block, Team<Parameters::kTeam>{});
    } else {
      for (int thread = grid.threads; thread-- > 0;) run_thread(kernel, memory, grid, block, thread);
    }
  }
}

/// By the definition of GEMM.
void run_product(const Product& product, const Memory& memory) {
  const auto place = [](const Product::Matrix& matrix, int64_t batch, int64_t row, int64_t column) {
    if (matrix.is_transposed) std::swap(row, column);
    return batch * matrix.batch_stride + column * matrix.leading + row;
  };
  const auto read = [&](size_t operand, int64_t index) {
    return load<double>(memory.at[operand], index, product.element);
  };
  for (int64_t batch = 0; batch < product.count; ++batch) {
    for (int64_t column = 0; column < product.columns; ++column) {
      for (int64_t row = 0; row < product.rows; ++row) {
        double sum = 0;
        for (int64_t inner = 0; inner < product.inner; ++inner)
          sum +=
              read(1, place(product.a, batch, row, inner)) * read(2, place(product.b, batch, inner, column));
        const int64_t index = place(product.c, batch, row, column);
        store(memory.at[0], index, product.element,
              product.alpha * sum + (product.beta == 0 ? 0 : product.beta * read(0, index)));
      }
    }
  }
}

void run_sort(const Sort& sort, const Memory& memory) {
  std::fill_n(memory.at[4], sort.scratch_bytes, std::byte{0xA5});
  const auto key = [&](int64_t index) { return memory.as<uint64_t>(2)[index] << (64 - sort.bits); };
  std::vector<int64_t> order(static_cast<size_t>(sort.count));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  for (int64_t place = 0; const int64_t index : order) {
    memory.as<uint64_t>(0)[place] = memory.as<uint64_t>(2)[index];
    memory.as<int64_t>(1)[place++] = memory.as<int64_t>(3)[index];
  }
}

class StandIn final : public Device {
 public:
  std::string name() const override { return "the stand-in on the host"; }

  void begin(void* /*stream*/) override { require(!std::exchange(has_begun_, true), "one run at a time"); }
  void end() override { require(std::exchange(has_begun_, false), "a run to end"); }

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    require(has_begun_ && !recording_, "allocation in a run, outside a recording");
    const size_t usable = (bytes / kPage + 1) * kPage;
    void* pages =
        mmap(nullptr, usable + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    require(mprotect(pages, usable, PROT_READ | PROT_WRITE) == 0, "memory");
    std::byte* start = static_cast<std::byte*>(pages) + (usable - bytes) / kAlignment * kAlignment;
    std::fill_n(start, std::min(bytes, kMostGarbage), std::byte{0xA5});
    const std::lock_guard lock(board_->mutex);
    board_->allocations[other_side(start)] = bytes;
    return {other_side(start), [board = board_, pages, usable](std::byte* address) {
              const std::lock_guard freeing(board->mutex);
              board->drain();
              board->allocations.erase(address);
              munmap(pages, usable + kPage);
            }};
  }

  bool reaches(const std::byte* address) override { return board_->holds(address, 0); }

  void upload(std::byte* target, const std::byte* source, size_t bytes) override {
    transfer(board_->real(target, bytes), source, bytes);
  }
  void download(std::byte* target, const std::byte* source, size_t bytes) override {
    transfer(target, board_->real(source, bytes), bytes);
  }
  void wait() override {
    require(has_begun_ && !recording_, "waiting in a run, outside a recording");
    board_->drain();
  }

  void launch(const Kernel& kernel, const Memory& memory) override {
    queue(memory, [kernel](const Memory& real) {
      std::visit([&](const auto& parameters) { run_grid(parameters, real); }, kernel.parameters);
    });
  }

  void multiply(const Product& product, const Memory& memory) override {
    const auto& [element, rows, columns, inner, count, alpha, beta, c, a, b] = product;
    require(std::min({rows, columns, inner, count}) > 0 && !c.is_transposed && c.leading >= rows &&
                a.leading >= (a.is_transposed ? inner : rows) &&
                b.leading >= (b.is_transposed ? columns : inner) &&
                std::min(a.batch_stride, b.batch_stride) >= 0 &&
                (count == 1 || c.batch_stride >= rows * columns),
            "the arguments that cuBLAS requires");
    queue(memory, [product](const Memory& real) { run_product(product, real); });
  }

  void sort(const Sort& sort, const Memory& memory) override {
    require(sort.bits > 0 && sort.bits <= 64 && sort.scratch_bytes >= scratch_bytes(sort) &&
                memory.at[0] != memory.at[2] && memory.at[1] != memory.at[3],
            "the arguments that CUB requires");
    queue(memory, [sort](const Memory& real) { run_sort(sort, real); });
  }
  size_t scratch_bytes(const Sort& sort) override { return static_cast<size_t>(sort.count) + kAlignment; }

  std::function<void()> record(const std::function<void()>& work) override {
    Work recorded;
    recording_ = &recorded;
    work();
    recording_ = nullptr;
    return [this, recorded] {
      for (const auto& each : recorded) queue(each);
    };
  }

 private:
  void queue(std::function<void()> work) {
    require(has_begun_, "work to be part of a run");
    const std::lock_guard lock(board_->mutex);
    (recording_ ? *recording_ : board_->queued).push_back(std::move(work));
  }

  void queue(const Memory& memory, const std::function<void(const Memory&)>& work) {
    board_->real(memory);
    queue([board = board_.get(), memory, work] { work(board->real(memory)); });
  }

  void transfer(std::byte* target, const std::byte* source, size_t bytes) {
    require(!recording_ && bytes > 0, "transfers of some bytes, outside a recording");
    queue([=] { std::copy_n(source, bytes, target); });
  }

  std::shared_ptr<Board> board_ = Board::get();
  Work* recording_ = nullptr;
  bool has_begun_ = false;
};

}  // namespace
}  // namespace shapewright::exec::gpu

shapewright::exec::Device* shapewright::exec::SHAPEWRIGHT_OPEN_DEVICE(int /*ordinal*/) {
  return new gpu::StandIn;
}

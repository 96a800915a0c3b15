// A Device for machines without a GPU, built as a module like the CUDA one. It runs the kernels' own code
// over their own grids, and is strict where a GPU is:
//  - its addresses fault if the host follows them, and a host address in a kernel is an error;
//  - new memory holds garbage, and ends at a page that faults;
//  - nothing is done before `wait`, so a result that is read too early is wrong;
//  - a recording keeps its addresses, and allows nothing but launches;
//  - a block's threads run in changing orders, and its shared memory starts as garbage;
//  - a misaligned access traps, by the flags that it is compiled with.
#include "tests/runtime/cuda/stand_in.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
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
    if (!queued.empty()) ++counts.waits;
    ++drains;
    for (const auto& work : std::exchange(queued, {})) work();
    counts.accessed_bytes = accessed_bytes;
  }

  /// Null if there is no room. It is freed behind the work that is queued by then.
  std::shared_ptr<std::byte> allocate(size_t bytes) {
    const size_t usable = (bytes / kPage + 1) * kPage;
    void* pages =
        mmap(nullptr, usable + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    require(mprotect(pages, usable, PROT_READ | PROT_WRITE) == 0, "memory");
    std::byte* start = static_cast<std::byte*>(pages) + (usable - bytes) / kAlignment * kAlignment;
    std::fill_n(start, std::min(bytes, kMostGarbage), std::byte{0xA5});
    const std::lock_guard lock(mutex);
    ++counts.allocations;
    allocations[other_side(start)] = bytes;
    return {other_side(start), [board = get(), pages, usable](std::byte* address) {
              const auto unmap = [=, own = board.get()] {
                own->allocations.erase(address);
                munmap(pages, usable + kPage);
              };
              const std::lock_guard freeing(board->mutex);
              board->queued.empty() ? unmap() : board->queued.push_back(unmap);
            }};
  }

  std::recursive_mutex mutex;
  std::map<const std::byte*, size_t> allocations;
  Work queued;
  int64_t drains = 0;
  StandInCounts counts{};
};

class Mark final : public Completion {
 public:
  bool is_done() override {
    const std::lock_guard lock(board_->mutex);
    return board_->drains >= drains_;
  }
  void wait() override {
    if (!is_done()) board_->drain();
  }
  void order(void* stream) override { board_->counts.ordered_stream = std::bit_cast<int64_t>(stream); }
  void wait_for_device() noexcept override { board_->drain(); }

  std::shared_ptr<std::byte> copy(std::span<const std::byte> bytes, bool to_host) override {
    wait();
    auto made =
        to_host ? std::shared_ptr<std::byte>(new std::byte[bytes.size()], std::default_delete<std::byte[]>())
                : board_->allocate(bytes.size());
    std::copy_n(board_->real(bytes.data(), bytes.size()), bytes.size(),
                to_host ? made.get() : board_->real(made.get()));
    return made;
  }

 private:
  std::shared_ptr<Board> board_ = Board::get();
  int64_t drains_ = board_->drains + (board_->queued.empty() ? 0 : 1);
};

template <class Kernel>
struct Team {
  static constexpr int kThreads = Kernel::kTeam;

  auto& shared() const {
    static typename Kernel::Shared memory;
    if (std::exchange(is_new, false)) std::memset(&memory, 0xA5, sizeof(memory));
    return memory;
  }

  template <class Each>
  void each(const Each& work) const {
    order = (order * 5 + 3) % kThreads;
    for (int lane = 0; lane < kThreads; ++lane) work(lane ^ order);
  }

  template <class Part, class Use>
  auto scan(const Part& part, const Use& use) const {
    std::array<decltype(part(0)), kThreads> own;
    std::array<decltype(part(0)), kThreads + 1> before{};
    each([&](int lane) { own[lane] = part(lane); });
    for (int lane = 0; lane < kThreads; ++lane) before[lane + 1] = before[lane] + own[lane];
    each([&](int lane) { use(lane, before[lane], own[lane]); });
    return before.back();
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

  mutable int order;
  mutable bool is_new = true;
};

/// Last block and thread first, since a kernel may count on no order.
template <class Parameters>
void run_grid(const Parameters& kernel, const Memory& memory) {
  const Grid grid = grid_of(kernel);
  require(kernel.items > 0 && grid.blocks > 0 && grid.blocks < 65536 && grid.threads <= 1024, "a valid grid");
  for (int block = grid.blocks; block-- > 0;) {
    if constexpr (kIsTeamwork<Parameters>) {
      run_block(kernel, memory, grid, block, Team<Parameters>{block});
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

/// A rank of 4 is one of 5 whose first spatial axis has length 1.
Convolution in_three_axes(Convolution form) {
  if (form.rank == 5) return form;
  for (auto* dims : {&form.image, &form.filters, &form.windows})
    *dims = {(*dims)[0], (*dims)[1], 1, (*dims)[2], (*dims)[3]};
  form.pads = {0, form.pads[0], form.pads[1]};
  for (auto* list : {&form.strides, &form.dilations}) *list = {1, (*list)[0], (*list)[1]};
  return form;
}

/// Pairs of a window's offset and a pixel's, for each tap of a filter.
std::vector<std::vector<std::pair<int64_t, int64_t>>> meetings(const Convolution& form) {
  std::vector<std::vector<std::pair<int64_t, int64_t>>> taps{{{0, 0}}};
  for (size_t axis = 0; axis < 3; ++axis) {
    for (const auto& outer : std::exchange(taps, {})) {
      for (int64_t tap = 0; tap < form.filters[axis + 2]; ++tap) {
        auto& pairs = taps.emplace_back();
        for (const auto& [window, pixel] : outer) {
          for (int64_t index = 0; index < form.windows[axis + 2]; ++index) {
            const int64_t at = index * form.strides[axis] + tap * form.dilations[axis] - form.pads[axis];
            if (at >= 0 && at < form.image[axis + 2])
              pairs.emplace_back(window * form.windows[axis + 2] + index, pixel * form.image[axis + 2] + at);
          }
        }
      }
    }
  }
  return taps;
}

/// By the definition of cross-correlation, or of its gradient.
void run_convolution(const Convolution& form, const Memory& memory) {
  const auto plane = [](const std::array<int, 5>& dims) { return int64_t{dims[2]} * dims[3] * dims[4]; };
  const auto size = [&](const std::array<int, 5>& dims) { return plane(dims) * dims[0] * dims[1]; };
  std::vector<double> given(size(form.is_transposed ? form.windows : form.image));
  std::vector<double> made(size(form.is_transposed ? form.image : form.windows));
  for (int64_t index = 0; double& value : given) value = load<double>(memory.at[1], index++, form.element);
  const auto taps = meetings(form);
  for (int64_t result = 0; result < int64_t{form.windows[0]} * form.windows[1]; ++result) {
    const int64_t filter = result % form.windows[1];
    const int64_t first =
        result / form.windows[1] * form.image[1] + filter / (form.filters[0] / form.groups) * form.filters[1];
    int64_t next_weight = filter * form.filters[1] * plane(form.filters);
    for (int64_t channel = first; channel < first + form.filters[1]; ++channel) {
      for (const auto& pairs : taps) {
        const auto weight = load<double>(memory.at[2], next_weight++, form.element);
        for (const auto& [window, pixel] : pairs) {
          const int64_t in_windows = result * plane(form.windows) + window;
          const int64_t in_image = channel * plane(form.image) + pixel;
          made[form.is_transposed ? in_image : in_windows] +=
              weight * given[form.is_transposed ? in_windows : in_image];
        }
      }
    }
  }
  for (int64_t index = 0; const double value : made) store(memory.at[0], index++, form.element, value);
}

class StandIn final : public Device {
 public:
  std::string name() const override { return "the stand-in on the host"; }

  void begin(void* /*stream*/) override { require(!std::exchange(has_begun_, true), "one run at a time"); }
  std::shared_ptr<Completion> end() override {
    require(std::exchange(has_begun_, false), "a run to end");
    const std::lock_guard lock(board_->mutex);
    return std::make_shared<Mark>();
  }

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    require(has_begun_ && !recording_, "allocation in a run, outside a recording");
    return board_->allocate(bytes);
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

  LibraryCall prepare(const Product& product) override {
    require(has_begun_ && !recording_, "preparation in a run, outside a recording");
    const auto& [element, rows, columns, inner, count, alpha, beta, c, a, b] = product;
    require(std::min({rows, columns, inner, count}) > 0 && !c.is_transposed && c.leading >= rows &&
                a.leading >= (a.is_transposed ? inner : rows) &&
                b.leading >= (b.is_transposed ? columns : inner) &&
                std::min(a.batch_stride, b.batch_stride) >= 0 &&
                (count == 1 || c.batch_stride >= rows * columns),
            "the arguments that cuBLAS requires");
    return {[this, product](const Memory& memory) {
      queue(memory, [product](const Memory& real) { run_product(product, real); });
    }};
  }

  LibraryCall prepare(const Convolution& convolution) override {
    require(has_begun_ && !recording_, "preparation in a run, outside a recording");
    const Convolution form = in_three_axes(convolution);
    bool is_valid = (convolution.rank == 4 || convolution.rank == 5) && form.image[0] == form.windows[0] &&
                    form.image[1] == form.filters[1] * form.groups && form.windows[1] == form.filters[0] &&
                    form.filters[0] % form.groups == 0;
    for (size_t axis = 0; axis < 3; ++axis) {
      const int slack = form.image[axis + 2] + 2 * form.pads[axis] -
                        (form.filters[axis + 2] - 1) * form.dilations[axis] - 1;
      is_valid = is_valid && form.pads[axis] >= 0 && slack >= 0 &&
                 form.windows[axis + 2] == slack / form.strides[axis] + 1;
    }
    require(is_valid, "the arguments that cuDNN requires");
    const auto work = [form](const Memory& real) {
      std::fill_n(real.at[3], kAlignment, std::byte{0xA5});
      run_convolution(form, real);
    };
    const auto call = [this, work](const Memory& memory) {
      for (std::byte* operand : std::span(memory.at).first(3))
        require(std::bit_cast<uintptr_t>(operand) % 16 == 0,
                "the alignment that all of cuDNN's kernels accept");
      queue(memory, work);
    };
    return {call, kAlignment};
  }

  std::unique_ptr<Replay> new_replay() override { return std::make_unique<Recording>(*this); }

 private:
  class Recording final : public Replay {
   public:
    explicit Recording(StandIn& device) : device_(device) { ++device.board_->counts.graphs; }

    bool record(const std::function<void()>& work) override {
      work_.clear();
      device_.recording_ = &work_;
      work();
      device_.recording_ = nullptr;
      return true;
    }
    void queue() override {
      ++device_.board_->counts.replays;
      for (const auto& each : work_) device_.queue(each);
    }

   private:
    StandIn& device_;
    Work work_;
  };

  void queue(std::function<void()> work) {
    require(has_begun_, "work to be part of a run");
    const std::lock_guard lock(board_->mutex);
    (recording_ ? *recording_ : board_->queued).push_back(std::move(work));
  }

  void queue(const Memory& memory, const std::function<void(const Memory&)>& work) {
    board_->real(memory);
    if (!recording_) ++board_->counts.launches;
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

const StandInCounts* shapewright_stand_in_counts() { return &shapewright::exec::gpu::Board::get()->counts; }

shapewright::exec::Device* shapewright::exec::SHAPEWRIGHT_OPEN_DEVICE(int ordinal) {
  if (ordinal > 1) throw Error("cannot use CUDA: there is no device " + std::to_string(ordinal) + " among 2");
  return new gpu::StandIn;
}

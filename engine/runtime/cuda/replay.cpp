// The run of a segment that has a device: launches are queued or replayed, and the host waits only where it
// must.
#include "engine/runtime/cuda/queue.h"
#include "engine/runtime/plan/segment.h"

namespace shapewright::exec {
namespace {

/// A caller's allocator, and the executor's own results, cycle through a few addresses.
constexpr size_t kMostRecordings = 8;
/// Fewer launches than this are not worth updating a graph for one run.
constexpr size_t kLeastPassing = 16;

bool is_launch(const Step& step) { return step.kind >= Step::Kind::launch; }
bool may_decline(const Step& step) { return step.kind == Step::Kind::launch_that_may_decline; }

}  // namespace

Segment::Recording& Segment::recording() {
  const auto address = [&](size_t base) { return bases[base].is_on_device ? base_pointers_[base] : nullptr; };
  auto found = std::ranges::find_if(recordings_, [&](const Recording& each) {
    size_t base = 0;
    return std::ranges::all_of(each.addresses, [&](const std::byte* old) { return old == address(base++); });
  });
  if (found == recordings_.end()) {
    if (recordings_.size() == kMostRecordings) recordings_.pop_back();
    found = recordings_.emplace(recordings_.end());
    for (size_t base = 0; base < bases.size(); ++base) found->addresses.push_back(address(base));
  }
  std::rotate(recordings_.begin(), found, found + 1);
  return recordings_.front();
}

void Segment::launch(std::span<const Step> launches, Stretch& stretch, Queue& queue) const {
  const auto one_by_one = [&] {
    for (const Step& step : launches) run_step(step);
  };
  if (std::ranges::any_of(launches, may_decline)) queue.expect_verdict();
  gpu::Replay* replay = stretch.replay.get();
  if (!replay && launches.size() > 1 && queue.recurs(stretch.last_run) && !stretch.has_failed) {
    stretch.replay = queue.device().new_replay();
    stretch.has_failed = !stretch.replay->record(one_by_one);
    if (stretch.has_failed) stretch.replay.reset();
    replay = stretch.replay.get();
  } else if (!replay && launches.size() >= kLeastPassing && !stretch.has_failed) {
    replay = queue.passing_replay(launches[0].node);
    if (replay && !replay->record(one_by_one)) replay = nullptr;
  }
  if (replay) {
    replay->queue();
    ++queue.profile.replays;
  } else {
    one_by_one();
    queue.profile.launches += launches.size();
  }
}

void Segment::stage_computed(Queue& queue) {
  if (computed_on_device.bytes.empty() || keeps_computed_) return;
  const std::shared_ptr<std::byte> staged = queue.stage(computed_on_device);
  bases.back().tensor.bytes = {staged.get(), computed_on_device.bytes.size()};
  bases.back().tensor.owner = (keeps_computed_ = queue.recurs(last_run_)) ? staged : nullptr;
}

void Segment::run_with_device(Queue& queue, NodeTimes* times) {
  std::vector<Stretch>& stretches = recording().stretches;
  size_t stretch = 0;
  for (auto step = steps.begin(); step != steps.end();) {
    const auto start = times ? std::chrono::steady_clock::now() : std::chrono::steady_clock::time_point{};
    // To be timed, each step runs alone.
    const auto end = is_launch(*step) && !times ? std::find_if_not(step, steps.end(), is_launch) : step + 1;
    if (is_launch(*step)) {
      if (stretch == stretches.size()) stretches.emplace_back();
      launch({step, end}, stretches[stretch++], queue);
    } else {
      if (step->kind == Step::Kind::host) queue.settle();
      run_step(*step);
    }
    if (times) {
      queue.device().wait();
      (*times)[step->node->id] += std::chrono::steady_clock::now() - start;
    }
    step = end;
  }
}

void Segment::trim_results(Frame& frame) const {
  Queue& queue = *frame.queue();
  if (trims.empty()) return;
  int cells = 0;
  for (const Trim& trim : trims) cells = std::max(cells, std::ranges::max(trim.cells));
  queue.wait(cells);
  for (const Trim& trim : trims) {
    Dims dims = frame.at(*trim.value).tensor.dims;
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (trim.cells[axis] != 0) dims[axis] = queue.length(trim.cells[axis]);
    }
    frame.trim(*trim.value, dims);
  }
}

}  // namespace shapewright::exec

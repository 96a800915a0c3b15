// The run of an executor that has a device. A kernel that meets bad data only says so. The run then starts
// again with that node on the CPU, so an error has the CPU's very words and the device's very values.
#include <utility>

#include "engine/ir/error.h"
#include "engine/runtime/cuda/kernels/kernel.h"
#include "engine/runtime/executor.h"

namespace shapewright::exec {

void Executor::end_segment(const Segment& segment, bool ends_run) {
  if (ends_run && queue_->is_padded_run) {
    padded_outputs_ = segment.trims;
    return;
  }
  segment.trim_results(frame_);
  if (!ends_run) queue_->settle();  // the last segment's uploads share the wait for the outputs
}

void Executor::state_shapes() {
  std::vector<gpu::Extent> extents;
  for (size_t index = 0; const Value* output : plan_.model().graph->outputs()) {
    const auto trim = std::ranges::find(padded_outputs_, output, &Trim::value);
    for (size_t axis = 0; const int64_t dim : outputs_[index++].datum.tensor.dims)
      extents.push_back({dim, trim == padded_outputs_.end() ? 0 : trim->cells[axis++]});
  }
  shapes_.clear();
  if (shape_buffer_.in_use()) shape_buffer_ = {};
  std::byte* const first = shape_buffer_.reserve(extents.size() * sizeof(int64_t), &queue_->device());
  for (std::byte* next = first; const NamedDatum& output : outputs_) {
    const int64_t rank = std::ssize(output.datum.tensor.dims);
    shapes_.push_back(
        {ElementType::int64, {rank}, {next, rank * sizeof(int64_t)}, shape_buffer_.owner(), {}, {}});
    next += rank * sizeof(int64_t);
  }
  for (size_t done = 0; done < extents.size();) {
    gpu::StateShapes kernel;
    std::byte* target = first + done * sizeof(int64_t);
    while (done < extents.size() && kernel.count < std::ssize(kernel.extents))
      kernel.extents[kernel.count++] = extents[done++];
    kernel.is_last = done == extents.size();
    queue_->launch({kernel}, queue_->memory(std::array{target}, nullptr));
    queue_->expect_verdict(false);  // the shapes carry it
  }
}

std::optional<Declined> Executor::attempt_with_device(bool outputs_on_device) try {
  padded_outputs_.clear();
  try {
    run_graph(outputs_on_device);
  } catch (const Error&) {
    queue_->finish();  // an earlier node may have declined, and that comes first
    throw;
  }
  if (queue_->is_padded_run) {
    queue_->settle();
    state_shapes();
  }
  queue_->finish();
  return std::nullopt;
} catch (const Declined& declined) {
  return declined;
}

void Executor::run_with_device(std::span<const NamedDatum> inputs, const RunOptions& options) {
  if (std::exchange(queue_->is_padded_run, options.is_padded) != options.is_padded) variants_.clear();
  const auto end = [&] {
    if (!queue_->declined.empty()) variants_.clear();
    queue_->end_run();
  };
  queue_->begin_run(options.stream);
  try {
    if (options.held) queue_->hold(options.held);
    bind(inputs);
    while (const auto declined = attempt_with_device(options.outputs_on_device)) {
      queue_->accommodate(*declined);
      variants_.clear();
    }
  } catch (...) {
    queue_->abandon();
    end();
    throw;
  }
  end();
}

}  // namespace shapewright::exec

#include "engine/runtime/executor.h"

#include "engine/ir/error.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/runtime/containers.h"
#include "engine/runtime/plan/prepare.h"

namespace shapewright::exec {
namespace {

// What is kept of the segments that start at one task. A loop over windows has one for each iteration.
constexpr size_t kMostVariants = 256;
constexpr size_t kMostVariantBytes = size_t{32} << 20;

void make_room(std::vector<Segment>& segments, size_t bytes) {
  size_t kept = 0;
  for (; kept < std::min(segments.size(), kMostVariants - 1); ++kept) {
    bytes += segments[segments.size() - 1 - kept].weight();
    if (bytes > kMostVariantBytes) break;
  }
  segments.erase(segments.begin(), segments.end() - kept);
}

void run_plainly(const Task& task, Frame& frame) {
  const Node& node = *task.node;
  std::vector<const Datum*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.push_back(input ? &frame.read_owned(*input) : nullptr);
  std::vector<Datum> outputs = evaluate_node(node, task.opset, inputs, &frame.sizes);
  for (size_t index = 0; index < outputs.size(); ++index) {
    Datum& output = outputs[index];
    if (output.kind == TypeKind::tensor) output.tensor = aligned(std::move(output.tensor));
    if (node.outputs[index]) frame.set(*node.outputs[index], output);
  }
}

}  // namespace

Executor::Executor(const Plan& plan, ExecutorOptions options)
    : plan_(plan),
      poll_(std::move(options.poll)),
      most_bytes_(options.most_bytes),
      threads_(options.threads),
      queue_(options.device ? std::make_unique<Queue>(std::move(options.device), profile_.device) : nullptr),
      frame_(plan, queue_.get()),
      binder_(frame_),
      control_flow_(frame_, [this](const Region& region) { run_region(region); }) {
  for (const Value* output : plan.model().graph->outputs()) outputs_.push_back({output->name, {}});
  if (options.profile) profile_.times.resize(plan.model().node_ids());
}

void Executor::run_in_full(std::span<const NamedDatum> inputs, const RunOptions& options) try {
  repetition_.forget();
  std::ranges::fill(profile_.times, std::chrono::nanoseconds{});
  profile_.steps = profile_.segments = profile_.arena_bytes = profile_.device_arena_bytes = 0;
  if (queue_) return run_with_device(inputs, options);
  bind(inputs);
  run_graph(false);
  const std::span<const Task> tasks = plan_.tasks(*plan_.model().graph);
  if (tasks.empty() || !profile_.times.empty()) return;
  auto& [segments, last] = variants_[tasks[0].node];
  if (profile_.segments == 1 && !segments.empty() && segments[last].task_count == tasks.size() &&
      inputs.data() != outputs_.data())
    repetition_.remember(segments[last], frame_, inputs, outputs_);
} catch (const CannotRun& failure) {
  throw Error(failure.reason);
}

bool Executor::is_unshared(size_t output) const {
  if (output >= outputs_.size()) return false;
  const std::shared_ptr<const void>& owner = outputs_[output].datum.tensor.owner;
  const auto has_owner = [&](const NamedDatum& other) { return other.datum.tensor.owner == owner; };
  return frame_.has_buffer(*plan_.model().graph->outputs()[output], owner) &&
         std::ranges::count_if(outputs_, has_owner) == 1;
}

void Executor::bind(std::span<const NamedDatum> inputs) {
  frame_.reset();
  binder_.bind(inputs);
  // Only now, because the inputs may be the last run's outputs.
  for (NamedDatum& output : outputs_) frame_.pool.release(output.datum);
}

void Executor::run_graph(bool outputs_on_device) {
  const Region& graph = *plan_.model().graph;
  run_region(graph);
  for (size_t index = 0; NamedDatum & output : outputs_)
    frame_.pool.assign(output.datum, frame_.bring_owned(*graph.outputs()[index++], outputs_on_device));
}

void Executor::run_region(const Region& region) {
  if (poll_ && plan_.tasks(region).empty()) poll_();
  for (std::span<const Task> tasks = plan_.tasks(region); !tasks.empty();) {
    if (poll_) poll_();
    const Node& node = *tasks[0].node;
    Segment* segment =
        is_control_flow(node) || handles_containers(node, frame_) ? nullptr : segment_for(tasks);
    if (segment) {
      segment->run(frame_, arenas_, profile_.times.empty() ? nullptr : &profile_.times);
      if (queue_)
        end_segment(*segment, &region == plan_.model().graph && segment->task_count == tasks.size());
      ++profile_.segments;
      profile_.steps += segment->steps.size();
      profile_.arena_bytes = std::max(profile_.arena_bytes, segment->arena_bytes);
      profile_.device_arena_bytes = std::max(profile_.device_arena_bytes, segment->device_arena_bytes);
    } else {
      run_alone(tasks[0]);
    }
    tasks = tasks.subspan(segment ? segment->task_count : 1);
  }
}

Segment* Executor::segment_for(std::span<const Task> tasks) {
  auto& [segments, last] = variants_[tasks[0].node];
  for (size_t tried = 0; tried < segments.size(); ++tried) {
    const size_t index = (last + tried) % segments.size();
    if (!segments[index].fits(frame_)) continue;
    last = index;
    return &segments[index];
  }
  Segment segment = prepare_segment(tasks, frame_, threads_);
  if (segment.task_count == 0) return nullptr;
  if (std::cmp_greater(segment.arena_bytes, most_bytes_)) throw std::bad_alloc();
  ++profile_.prepared_segments;
  make_room(segments, segment.weight());
  last = segments.size();
  return &segments.emplace_back(std::move(segment));
}

void Executor::run_alone(const Task& task) try {
  const Node& node = *task.node;
  if (is_control_flow(node)) return control_flow_.run(node);
  const auto start = std::chrono::steady_clock::now();
  if (!run_container_op(node, frame_)) run_plainly(task, frame_);
  ++profile_.steps;
  if (!profile_.times.empty()) profile_.times[node.id] += std::chrono::steady_clock::now() - start;
} catch (const CannotRun& failure) {
  fail(*task.node, failure);
}

}  // namespace shapewright::exec

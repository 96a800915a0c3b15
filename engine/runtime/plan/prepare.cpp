#include "engine/runtime/plan/prepare.h"

#include <deque>

#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/concrete/kernel.h"
#include "engine/ops/op.h"
#include "engine/runtime/cuda/bounded.h"

namespace shapewright::exec {
namespace {

/// A result that depends on sizes alone is computed now and kept, up to this many elements.
constexpr int64_t kLargestKept = int64_t{1} << 18;

/// Data on the device is fetched to decide a shape only up to this many elements, and never an op's
/// first input, which is its data. An op that needs more runs outside any segment.
constexpr int64_t kLargestFetched = 4096;

/// The inputs whose data an op's definition is shown.
enum class Sight : uint8_t { known, host, device };

bool has_memory_of_its_own(TypeKind kind, ElementType element) {
  return kind != TypeKind::tensor || element == ElementType::string;
}

/// The output's data, if the definition states it: a `Constant`, or a `Shape`.
std::optional<Tensor> stated_data(const OpContext::Result& result) {
  if (result.constant) return *result.constant;
  const ElementType element = result.type.element;
  if (!result.contents || !result.type.shape || !is_readable(element) || is_float(element))
    return std::nullopt;
  const auto elements = integers_of(*result.contents);
  const auto values = elements ? constants_of(*elements) : std::nullopt;
  const auto dims = constants_of(*result.type.shape);
  return values && dims ? std::optional(make_integer_tensor(element, *dims, *values)) : std::nullopt;
}

class Preparation {
 public:
  Preparation(Frame& frame, const Threads& threads)
      : frame_(frame), plan_(frame.plan()), builder_(threads, frame.queue()) {}

  /// False if the task must wait for another segment.
  bool add(const Task& task);
  /// Whether the last task leaves a size open until it has run.
  bool is_closed() const { return is_closed_; }
  Segment finish(std::span<const Task> tasks);

 private:
  Binding* find(const Value& value);
  void set_known(const Value& value, Tensor tensor);
  void note_origin(const Value& value);
  void guard_data(const Value& value);
  bool bind_symbols(const Task& task);
  void start(ConcreteContext& op, Sight sight);
  void bind_outputs(Lowering& lowering);
  bool attempt(const Task& task, Sight sight);
  bool attempt_at_bounds(const Task& task);
  bool compute_now(ConcreteContext& op);

  Frame& frame_;
  const Plan& plan_;
  SegmentBuilder builder_;
  std::unordered_map<const Value*, Binding> bindings_;
  std::deque<Tensor> computed_;
  std::vector<Guard> guards_;
  bool is_closed_ = false;
  // Of the current task:
  std::vector<Binding*> inputs_;
  Assignment symbols_;
};

/// Null for a value that a segment cannot hold.
Binding* Preparation::find(const Value& value) {
  if (const auto found = bindings_.find(&value); found != bindings_.end()) return &found->second;
  const Tensor* constant = plan_.constant(value);
  const Datum* datum = constant ? nullptr : &frame_.locate(value);
  const Tensor& tensor = constant ? *constant : datum->tensor;
  if (has_memory_of_its_own(constant ? TypeKind::tensor : datum->kind, tensor.element)) return nullptr;
  Binding& binding = bindings_[&value] = {tensor.element, tensor.dims};
  binding.value = &value;
  if (constant) {
    binding.known = constant;
  } else if (plan_.follows_from_sizes(value)) {
    binding.known = &computed_.emplace_back(make_tensor(tensor.element, tensor.dims, tensor.bytes));
  } else if (value.region == plan_.model().graph && value.producer && tensor.size() <= kLargestKept &&
             std::ranges::count(frame_.computed, tensor.bytes.data()) > 0) {
    // It changes only with the sizes, so comparing it in each run costs less than transferring it.
    binding.known = &computed_.emplace_back(make_tensor(tensor.element, tensor.dims, tensor.bytes));
    guards_.push_back({&value, tensor.element, tensor.dims, false});
    guard_data(value);
  } else {
    binding.view = builder_.input(value, *datum);
    binding.is_in_frame = true;
    guards_.push_back({&value, tensor.element, tensor.dims, datum->is_on_device});
  }
  return &binding;
}

void Preparation::set_known(const Value& value, Tensor tensor) {
  const Tensor& kept = computed_.emplace_back(std::move(tensor));
  bindings_[&value] = {kept.element, kept.dims, std::nullopt, &kept};
  note_origin(value);
}

void Preparation::note_origin(const Value& value) {
  Binding& binding = bindings_[&value];
  binding.value = &value;
  if (!frame_.queue()) binding.sources = inputs_;
}

void Preparation::guard_data(const Value& value) {
  const std::span<const std::byte> bytes = frame_.read(value).tensor.bytes;
  std::ranges::find(guards_, &value, &Guard::value)->data.emplace(bytes.begin(), bytes.end());
}

bool Preparation::bind_symbols(const Task& task) {
  symbols_ = frame_.sizes;
  for (const auto& [symbol, value, index, is_element] : task.symbols) {
    const Binding* source = find(*value);
    if (!source || (is_element && !source->known && !source->is_in_frame)) return false;
    const auto place = static_cast<int64_t>(index);
    if (!is_element) {
      if (index < source->cells.size() && source->cells[index] != 0) return false;
      if (index < source->dims.size()) symbols_.set(*symbol, source->dims[index]);
    } else if (place < element_count(source->dims)) {
      if (!source->known) guard_data(*value);
      symbols_.set(*symbol, (source->known ? *source->known : frame_.read(*value).tensor).integer(place));
    }
  }
  return true;
}

bool Preparation::add(const Task& task) {
  if (is_control_flow(*task.node) || !bind_symbols(task)) return false;
  inputs_.clear();
  for (const Value* input : task.node->inputs) {
    inputs_.push_back(input ? find(*input) : nullptr);
    if (input && !inputs_.back()) return false;
  }
  if (std::ranges::any_of(inputs_, [](const Binding* input) { return input && !input->cells.empty(); }))
    return attempt_at_bounds(task);
  // Data that the op can do without stays unseen, so that the segment serves whatever that data is.
  for (const Sight sight : {Sight::known, Sight::host, Sight::device}) {
    if (sight == Sight::device && !frame_.queue()) break;
    if (sight == Sight::device && attempt_at_bounds(task)) return true;
    try {
      return attempt(task, sight);
    } catch (const Undetermined&) {
      continue;
    } catch (const CannotRun& failure) {
      fail(*task.node, failure);
    }
  }
  return false;
}

void Preparation::start(ConcreteContext& op, Sight sight) {
  builder_.start(op.node());
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Binding* input = inputs_[index];
    if (!input) continue;
    const Value& value = *op.node().inputs[index];
    const bool is_shown = frame_.at(value).is_on_device ? sight == Sight::device && index > 0 &&
                                                              element_count(input->dims) <= kLargestFetched
                                                        : sight != Sight::known;
    if (input->known) {
      op.set_input(index, *input->known);
    } else if (input->is_in_frame && is_shown) {
      op.set_input(index, frame_.read(value).tensor);
    } else {
      op.set_input(index, input->element, input->dims);
    }
  }
}

void Preparation::bind_outputs(Lowering& lowering) {
  const bool is_padded = std::ranges::any_of(lowering.output_cells, [](int cell) { return cell != 0; });
  for (size_t index = 0; const std::optional<View>& view : lowering.outputs()) {
    const Value* output = lowering.op.node().outputs[index++];
    is_closed_ = is_closed_ || (output && !view);
    if (!output || !view) continue;
    Binding& binding = bindings_[output] = {view->element, view->dims(), view};
    note_origin(*output);
    if (is_padded) binding.cells = lowering.output_cells;
  }
}

bool Preparation::attempt_at_bounds(const Task& task) {
  ConcreteContext op(*task.node, task.opset, &symbols_);
  start(op, Sight::known);
  Lowering lowering(op, builder_, plan_, inputs_);
  if (!lower_at_bounds(lowering, frame_.sizes)) return false;
  bind_outputs(lowering);
  return true;
}

bool Preparation::attempt(const Task& task, Sight sight) {
  const Node& node = *task.node;
  ConcreteContext op(node, task.opset, &symbols_);
  start(op, sight);
  op.define();
  for (size_t index = 0; index < op.output_count(); ++index) {
    const Type& type = op.results()[index].type;
    if (op.has_output(index) && (has_memory_of_its_own(type.kind, type.element) || !type.shape)) return false;
  }
  if (!compute_now(op)) {
    Lowering lowering(op, builder_, plan_, inputs_);
    lower(lowering, frame_);
    bind_outputs(lowering);
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (op.used_data(index) && !inputs_[index]->known) guard_data(*node.inputs[index]);
  }
  return true;
}

bool Preparation::compute_now(ConcreteContext& op) {
  const Node& node = op.node();
  if (node.outputs.size() == 1) {
    if (auto data = stated_data(op.results()[0])) {
      set_known(*node.outputs[0], *std::move(data));
      return true;
    }
  }
  std::vector<const Tensor*> inputs;
  for (const Binding* input : inputs_) {
    if (input && !input->known) return false;
    inputs.push_back(input ? input->known : nullptr);
  }
  for (size_t index = 0; index < op.output_count(); ++index) {
    if (op.has_output(index) && !op.is_late(index) && element_count(op.output_dims(index)) > kLargestKept)
      return false;
  }
  if (is_random(node) || (op_of(node) && !has_kernel(node.domain, node.op))) return false;
  const auto evaluate = [&] { return evaluate_node(node, op.opset(), inputs, &symbols_); };
  const bool is_weight = op.has_output(0) && plan_.is_weight(*node.outputs[0]);
  std::vector<Tensor> outputs =
      is_weight ? plan_.kept<std::vector<Tensor>>(node.id, "outputs", evaluate) : evaluate();
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (op.has_output(index)) set_known(*node.outputs[index], std::move(outputs[index]));
  }
  return true;
}

Segment Preparation::finish(std::span<const Task> tasks) {
  for (const Task& task : tasks) {
    builder_.start(*task.node);
    for (const Value* output : task.node->outputs) {
      const auto found = bindings_.find(output);
      if (found == bindings_.end() || !plan_.is_needed_after(*output, tasks.back())) continue;
      const Binding& binding = found->second;
      builder_.deliver(*output, binding.view ? *binding.view : builder_.fixed(aligned(*binding.known)),
                       binding.cells);
    }
  }
  Segment segment;
  segment.task_count = tasks.size();
  segment.sizes = frame_.sizes;
  segment.guards = std::move(guards_);
  builder_.finish(segment);
  return segment;
}

}  // namespace

Segment prepare_segment(std::span<const Task> tasks, Frame& frame, const Threads& threads) {
  Preparation preparation(frame, threads);
  size_t count = 0;
  while (count < tasks.size() && !preparation.is_closed() && preparation.add(tasks[count])) ++count;
  return preparation.finish(tasks.first(count));
}

}  // namespace shapewright::exec

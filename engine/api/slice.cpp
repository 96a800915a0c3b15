// The static-with-axes form of a slice node. A slice without a graph gets one of a single node, so that each
// dialect has one definition.
#include <algorithm>

#include "engine/analysis/inference_context.h"
#include "engine/api/numpy_index.h"
#include "engine/api/state.h"
#include "engine/ops/movement/slice_dialects.h"
#include "solver/expr/words.h"

namespace sw {

using namespace detail;

namespace {

using Windows = std::vector<ir::AxisCut<ir::Window>>;

std::optional<Windows> windows_of(ir::InferenceContext& op, const ir::Shape& result) {
  const ir::Node& node = op.node();
  const ir::Shape& shape = op.shape(0);
  Windows windows;
  if (node.is("Slice")) {
    const auto cuts = slice_bounds(op);
    if (!cuts) return std::nullopt;
    for (const auto& [axis, bounds] : *cuts) windows.push_back({axis, clamp_bounds(shape[axis], bounds)});
  } else if (node.op == ir::kStaticSlice) {
    windows = static_slice_windows(node, shape.size());
  } else if (node.op == ir::kStridedSlice) {
    const auto cuts = strided_slice_cuts(op);
    if (!cuts) return std::nullopt;
    windows = cuts->windows;
  } else {
    const auto begins = op.integers(1);
    if (!begins) return std::nullopt;
    for (size_t axis = 0; axis < shape.size(); ++axis)
      windows.push_back({axis, {(*begins)[axis], result[axis], 1}});
  }
  std::ranges::sort(windows, {}, &ir::AxisCut<ir::Window>::axis);
  return windows;
}

bool is_slice(const ir::Node& node) {
  return node.is("Slice") ||
         (node.domain == ir::kOwnDomain &&
          (node.op == ir::kStaticSlice || node.op == ir::kStridedSlice || node.op == ir::kSizedSlice));
}

std::optional<StaticSlice> slice_of(State& state, const ir::Node& node) {
  const ir::Value* output = node.outputs.empty() ? nullptr : node.outputs[0];
  if (!is_slice(node) || !output || !output->type.shape || !node.input(0) || !node.input(0)->type.shape)
    return std::nullopt;
  ir::InferenceContext op(*state.analysis, node);
  const auto windows = windows_of(op, *output->type.shape);
  if (!windows) return std::nullopt;
  StaticSlice slice;
  const auto add = [&](std::vector<Dim>& list, Expr e) {
    const auto kind = e.is_constant()                            ? StaticSlice::constant
                      : state.analysis->symbols().only_inputs(e) ? StaticSlice::symbolic
                                                                 : StaticSlice::run_time;
    slice.kind = std::max(slice.kind, kind);
    list.push_back(Access::dim(&state, e));
  };
  for (const auto& [axis, raw] : *windows) {
    const ir::Window window{op.simplify(raw.start), op.simplify(raw.count), op.simplify(raw.step)};
    if (op.proves(same_indices(window, {0, op.shape(0)[axis], 1}))) continue;
    slice.axes.push_back(static_cast<int64_t>(axis));
    add(slice.starts, window.count == 0 ? 0 : window.start);
    add(slice.counts, window.count);
    add(slice.steps, window.step);
  }
  for (const Expr dim : *output->type.shape) slice.shape.push_back(Access::dim(&state, op.simplify(dim)));
  return slice;
}

/// The graph of one slice. It is never copied or written, so its bounds need nothing to compute them.
class LoneSlice {
 public:
  LoneSlice(const std::vector<DimSpec>& shape, const SliceFacts& facts) {
    graph_.input("sizes", ElementType::float32, {facts.sizes.begin(), facts.sizes.end()});
    data_ = graph_.input("x", ElementType::float32, shape);
    for (const std::string& fact : facts.assume) graph_.assume(fact);
  }

  StaticSlice operator()(const OnnxSlice& slice) {
    return solve("Slice", {data_, bounds(slice.starts), bounds(slice.ends),
                           slice.axes.empty() ? Value() : graph_.integers(slice.axes),
                           slice.steps.empty() ? Value() : bounds(slice.steps)});
  }

  StaticSlice operator()(const NumpySlice& slice) { return (*this)(parse_numpy_index(slice.index)); }

  StaticSlice operator()(const StridedSlice& slice) {
    return solve("shapewright.StridedSlice",
                 {data_, bounds(slice.begin), bounds(slice.end), bounds(slice.strides)},
                 {{"begin_mask", slice.begin_mask},
                  {"end_mask", slice.end_mask},
                  {"ellipsis_mask", slice.ellipsis_mask},
                  {"new_axis_mask", slice.new_axis_mask},
                  {"shrink_axis_mask", slice.shrink_axis_mask}});
  }

  StaticSlice operator()(const SizedSlice& slice) {
    return solve("shapewright.SizedSlice", {data_, bounds(slice.begin), bounds(slice.size)});
  }

 private:
  Value bounds(const std::vector<DimSpec>& list) {
    ir::Value& value = state_.model->new_value(*state_.model->graph, "bounds");
    value.type = ir::Type::tensor(ir::ElementType::int64, ir::Shape{std::ssize(list)});
    value.contents.emplace();
    for (const auto& [text] : list) {
      const auto number = ir::as_number(text);
      value.contents->push_back(ir::Element::integer(number ? *number : state_.analysis->parse(text)));
    }
    return Access::handle(state_, &value);
  }

  StaticSlice solve(const char* op, const std::vector<Value>& inputs,
                    const std::vector<Attribute>& attributes = {}) {
    const ir::Scope& scope = state_.scope(*state_.model->graph);
    const size_t declared = scope.facts().size();
    auto slice = graph_.add({op, inputs, attributes, std::vector<NodeSpec::Output>(1), "slice"}).slice();
    if (!slice) throw Error("the slice's bounds leave int64");
    for (const ir::Fact& fact : scope.facts().subspan(declared))
      slice->requirements.push_back(Access::dim(&state_, fact.condition));
    return *std::move(slice);
  }

  Graph graph_;
  State& state_ = Access::state(graph_);
  Value data_;
};

}  // namespace

std::optional<StaticSlice> Node::slice() const { return with(*this, slice_of); }

StaticSlice make_static(const std::vector<DimSpec>& shape, const DynamicSlice& slice,
                        const SliceFacts& facts) try {
  return std::visit(LoneSlice(shape, facts), slice);
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw

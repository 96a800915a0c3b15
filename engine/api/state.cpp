#include "engine/api/state.h"

#include "engine/analysis/annotate.h"
#include "engine/api/model_bridge.h"
#include "engine/ir/copy.h"
#include "engine/ir/order.h"
#include "engine/ops/opaque.h"

namespace sw::detail {

std::shared_ptr<State> State::make(std::unique_ptr<ir::Model> model, ir::AnalysisOptions options,
                                   std::shared_ptr<const Extensions> extensions) {
  auto state = std::make_shared<State>();
  state->model = std::move(model);
  state->extensions = std::move(extensions);
  state->keep_as_declared();
  state->options = std::move(options);
  if (!state->extensions) return state;
  const auto bind = [&](ir::Node& node) { state->bind_custom_op(node); };
  for_each_node(*state->model->graph, bind);
  for (const ir::Function& function : state->model->functions) for_each_node(*function.body, bind);
  return state;
}

void State::keep_as_declared() {
  options = {};
  declared_metadata = model->metadata;
  for (const ir::Value* input : model->graph->inputs) declared_inputs[input] = input->annotation;
}

std::shared_ptr<State> State::copy() {
  ir::ModelCopy twin = ir::copy_model(*model);
  twin.model->metadata = declared_metadata;
  for (ir::Value* input : twin.model->graph->inputs) {
    const auto declared = declared_inputs.find(twin.originals[input->id]);
    if (declared != declared_inputs.end()) input->annotation = declared->second;
  }
  auto state = make(std::move(twin.model), options, extensions);
  state->originals = std::move(twin.originals);
  return state;
}

void State::infer(const Progress& progress) {
  ir::AnalysisOptions reporting = options;
  reporting.progress = hook_of(progress);
  analysis = std::make_unique<ir::Analysis>(*model, reporting);
  analysis->drop_progress_hook();
}

std::shared_ptr<State> State::annotated() {
  auto state = has_grown ? copy() : shared_from_this();
  if (has_grown) state->infer(nullptr);
  ir::annotate(*state->analysis);
  return state;
}

ir::Scope& State::scope(const ir::Region& region) const {
  ir::Scope* found = analysis->scope(region);
  if (!found) throw Error("the subgraph never runs, or belongs to an op that is not known");
  return *found;
}

std::unique_lock<std::recursive_mutex> hold(State& state) {
  std::unique_lock held(state.mutex, std::try_to_lock);
  if (!held) throw Error("another thread is using this graph");
  return held;
}

ir::ProgressHook hook_of(const Progress& progress) {
  if (!progress) return nullptr;
  return [&progress](const char* stage, size_t done, size_t total) {
    if (!progress(stage, done, total)) throw Cancelled();
  };
}

State& Access::state(const Handle& handle) {
  if (!handle) throw Error("the handle is null");
  return *handle.state_;
}

Expr Access::expr(const State* state, const Dim& dim) {
  if (dim.sum_ && dim.state_.get() != state) throw Error("the size belongs to another graph");
  return {static_cast<const ir::Sum*>(dim.sum_), dim.offset_};
}

Dim Access::dim(State* state, Expr e) {
  Dim result(e.offset());
  result.sum_ = e.sum();
  if (e.sum()) result.state_ = state->shared_from_this();
  return result;
}

std::vector<Dim> Access::dims(State* state, std::span<const Expr> list) {
  std::vector<Dim> result;
  result.reserve(list.size());
  for (const Expr e : list) result.push_back(dim(state, e));
  return result;
}

std::string qualified_op(const ir::Node& node) {
  return node.domain.empty() ? node.op : node.domain + "." + node.op;
}

std::pair<std::string_view, std::string_view> split_op(std::string_view qualified) {
  if (qualified.empty() || qualified.back() == '.') throw Error("the op has no name");
  const size_t dot = qualified.rfind('.');
  if (dot == std::string_view::npos) return {"", qualified};
  const std::string_view domain = qualified.substr(0, dot);
  return {domain == "ai.onnx" ? "" : domain, qualified.substr(dot + 1)};
}

std::shared_ptr<ir::Model> inferred_copy(const Graph& graph, const Progress& progress) try {
  const auto state = with(graph, [](State& own, const ir::Region& region) {
    if (&region != own.model->graph) throw Error("a subgraph cannot run on its own");
    auto twin = own.copy();
    // What a builder left unused was never meant to run.
    const auto unused =
        own.is_built ? dead_nodes(*twin->model, *twin->model->graph) : std::vector<ir::Node*>();
    for (ir::Node* node : unused) {
      if (node->region) erase_node(*node);
    }
    return twin;
  });
  state->infer(progress);
  return {state, state->model.get()};
} catch (...) {
  rethrow_as_public();
}

}  // namespace sw::detail

namespace shapewright {

using sw::detail::Access;
using sw::detail::State;

std::unique_ptr<Model> to_model(const sw::Graph& graph) {
  return sw::detail::with(graph, [](State& state, const Region& /*region*/) {
    const bool has_facts = !state.options.assumptions.empty() || !state.options.shapes.empty();
    return has_facts ? copy_model(*state.annotated()->model).model : copy_model(*state.model).model;
  });
}

sw::Graph to_graph(std::unique_ptr<Model> model, const AnalysisOptions& options) try {
  const auto state = State::make(std::move(model), options, nullptr);
  state->options.progress = nullptr;
  state->infer(nullptr);
  return Access::handle(*state, state->model->graph);
} catch (...) {
  sw::detail::rethrow_as_public();
}

sw::Graph to_graph(std::unique_ptr<Model> model, std::unique_ptr<Analysis> analysis) {
  annotate(*analysis);
  analysis->drop_progress_hook();
  const auto state = State::make(std::move(model), {}, nullptr);
  state->analysis = std::move(analysis);
  return Access::handle(*state, state->model->graph);
}

std::string why_opaque(const sw::Node& node) {
  return sw::detail::with(node, [](const State& state, const Node& own) {
    return own.is_opaque ? why_opaque(own, state.model->opsets) : "";
  });
}

}  // namespace shapewright

const char* sw::version() { return SHAPEWRIGHT_VERSION; }

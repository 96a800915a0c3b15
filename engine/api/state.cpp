#include "engine/api/state.h"

#include "engine/api/runtime.h"
#include "engine/ir/copy.h"
#include "engine/ir/order.h"
#include "engine/ir/values.h"
#include "engine/report/summary.h"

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
  declared_annotations.clear();
  declared_metadata = model->metadata;
  for (const ir::Value* input : model->graph->inputs) declared_inputs[input] = input->annotation;
}

std::shared_ptr<State> State::copy() {
  ir::ModelCopy twin = ir::copy_model(*model);
  twin.model->metadata = declared_metadata;
  if (!declared_annotations.empty()) {
    for_each_value(*twin.model->graph, [&](ir::Value& value) {
      const size_t id = twin.originals[value.id]->id;
      if (id < declared_annotations.size()) value.annotation = declared_annotations[id];
    });
  }
  for (ir::Value* input : twin.model->graph->inputs) {
    const auto declared = declared_inputs.find(twin.originals[input->id]);
    if (declared != declared_inputs.end()) input->annotation = declared->second;
  }
  auto state = make(std::move(twin.model), options, extensions);
  state->originals = std::move(twin.originals);
  state->path = path;
  state->bytes = bytes;
  state->absence = absence;
  state->conversion_warnings = conversion_warnings;
  return state;
}

void State::take_model(State& later) {
  for (ir::Value*& value : later.originals)
    value = value && value->id < originals.size() ? originals[value->id] : nullptr;
  originals = std::move(later.originals);
  declared_inputs = std::move(later.declared_inputs);
  declared_annotations.clear();
  custom_ops = std::move(later.custom_ops);
  model = std::move(later.model);
}

void State::infer(const Progress& progress) {
  ir::AnalysisOptions reporting = options;
  reporting.progress = hook_of(progress);
  analysis = std::make_unique<ir::Analysis>(*model, reporting);
  analysis->drop_progress_hook();
}

void State::infer_if_put_off() {
  if (!put_off) return;
  if (put_off->failure) std::rethrow_exception(put_off->failure);
  // A custom op's shape function may come back here.
  const Progress progress = std::exchange(put_off, std::nullopt)->progress;
  try {
    in_file(*this, [&] { infer(progress); });
  } catch (...) {
    put_off = {nullptr, std::current_exception()};
    throw;
  }
}

std::shared_ptr<State> State::current() {
  infer_if_put_off();
  if (!has_grown) return shared_from_this();
  auto state = copy();
  state->infer(nullptr);
  return state;
}

std::shared_ptr<State> State::annotated() {
  auto state = current();
  if (state->warnings) return state;
  auto& declared = state->declared_annotations;
  declared.resize(state->model->value_ids());
  for_each_value(*state->model->graph,
                 [&](const ir::Value& value) { declared[value.id] = value.annotation; });
  state->warnings = ir::annotate_and_warn(*state->analysis);
  std::ranges::copy(conversion_warnings, std::back_inserter(*state->warnings));
  if (!absence.empty())
    state->warnings->push_back(absence + "\n  the shapes rest on the types of the absent weights alone");
  return state;
}

void State::require_weights(const char* work) const {
  in_file(*this, [&] {
    if (!absence.empty()) throw ir::Error(absence + "\n  " + work + " needs the weights");
  });
}

Whole::Whole(const Graph& graph, const char* done) : state_(Access::state(graph)), held_(hold(state_)) {
  if (&Access::target(graph) != state_.model->graph)
    throw Error(std::string("a subgraph cannot be ") + done + " on its own");
  if (state_.put_off && state_.put_off->failure) std::rethrow_exception(state_.put_off->failure);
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

std::shared_ptr<State> copy_to_run(const Graph& graph) {
  const Whole own(graph, "run");
  own->require_weights("a run");
  auto twin = own->copy();
  // What a builder left unused was never meant to run.
  for (ir::Node* node :
       own->is_built ? dead_nodes(*twin->model, *twin->model->graph) : std::vector<ir::Node*>()) {
    if (node->region) erase_node(*node);
  }
  return twin;
}

std::shared_ptr<ir::Model> inferred_copy(const Graph& graph, const Progress& progress) {
  const auto state = copy_to_run(graph);
  in_file(*state, [&] { state->infer(progress); });
  return {state, state->model.get()};
}

}  // namespace sw::detail

const char* sw::version() { return SHAPEWRIGHT_VERSION; }

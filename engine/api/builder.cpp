// Growing a graph. Each call checks all that it can before it changes anything, and undoes the rest.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "engine/api/state.h"
#include "engine/ir/limits.h"

namespace sw {

using namespace detail;

namespace {

/// The least IR version that may import this opset, and in which an initializer need not be an input.
int64_t ir_version_for(int64_t opset) {
  if (opset >= 28) return 14;
  return opset <= 18 ? 8 : opset <= 20 ? 9 : opset <= 22 ? 10 : std::min<int64_t>(opset - 12, 13);
}

ir::Annotation annotation_of(ElementType element, const std::vector<DimSpec>* shape) {
  ir::Annotation annotation;
  if (element != ElementType::unknown || shape) annotation.kind = ir::TypeKind::tensor;
  annotation.element = to_engine(element);
  if (!shape) return annotation;
  if (shape->size() > ir::kLargestRank)
    throw Error(fmt::format("a shape has at most {} axes", ir::kLargestRank));
  annotation.dims.emplace();
  for (const auto& [text] : *shape) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_number = !text.empty() && end == text.data() + text.size();
    if (is_number && (error != std::errc{} || (number != -1 && !ir::kInputSize.contains(number))))
      throw Error(fmt::format("a size must be from 0 to 2^31 - 1, not {}", text));
    const bool is_size = is_number && number >= 0;
    annotation.dims->push_back({is_size ? std::optional(number) : std::nullopt, is_number ? "" : text, {}});
  }
  return annotation;
}

/// One change to one region.
class Change {
 public:
  Change(State& state, ir::Region& region) : state_(state), model_(*state.model), region_(region) {
    if (state.is_changing) throw Error("a shape function cannot change its graph");
    if (!is_editing(state)) require_unheld();
    if (state.edits && !is_main()) {
      prepare(state, region, Need::shapes);
      state.scope(region);  // throws if it never runs
    }
    if (state.interface.empty()) {
      for (ir::Value* input : model_.graph->inputs) state.interface.emplace(input->name, input);
      for (ir::Value* output : model_.graph->outputs()) state.interface.emplace(output->name, output);
    }
    state.is_changing = state.has_grown = true;
  }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() { state_.is_changing = false; }

  Value input(const std::string& name, ir::Annotation annotation);
  Value constant(Tensor tensor, const std::string& name);
  ir::Node& add(std::string_view op, std::span<const Value> inputs, std::span<const Attribute> attributes,
                std::span<const NodeSpec::Output> outputs, const std::string& name);
  void output(const Value& handle, const std::string& name);
  void rename(ir::Value& value, const std::string& name);

 private:
  bool is_main() const { return &region_ == model_.graph; }
  void require_unheld() const {
    if (!is_main() && !state_.open_regions.contains(&region_))
      throw Error("a subgraph cannot change once a node holds it, other than through an Editor");
  }
  /// A step could not take these back.
  void require_no_step(const char* advice) const {
    if (is_main() && is_editing(state_)) throw Error(std::string("a step is open, so ") + advice);
  }
  std::string name_or_default(const std::string& name, std::string_view stem) const {
    return name.empty() ? fmt::format("{}_{}", stem, model_.value_ids()) : name;
  }
  void require_free(const std::string& name, const ir::Value* holder) const;
  void index(ir::Value& value) {
    if (!state_.names.empty()) state_.names.emplace(value.name, &value);
    note_new_value(state_, value);
  }
  ir::Value* operand(const Value& handle) const;
  ir::Attribute::Data stored(const Attribute& attribute, ir::Node& node) const;
  void withdraw(ir::Node& node);

  State& state_;
  ir::Model& model_;
  ir::Region& region_;
};

void Change::require_free(const std::string& name, const ir::Value* holder) const {
  const auto found = is_main() ? state_.interface.find(name) : state_.interface.end();
  if (found != state_.interface.end() && found->second != holder)
    throw Error(fmt::format("the graph already has an input or output named '{}'", ir::printable(name)));
}

Value Change::input(const std::string& name, ir::Annotation annotation) {
  require_unheld();
  require_no_step("the graph cannot gain an input; add it before the step");
  const std::string chosen = name_or_default(name, "input");
  require_free(chosen, nullptr);
  if (is_main() && bit_width(annotation.element) == 0 && annotation.element != ir::ElementType::string)
    throw Error(fmt::format("input '{}' has no valid element type", ir::printable(chosen)));
  ir::Value& value = model_.new_value(region_, chosen);
  value.annotation = std::move(annotation);
  is_main() ? state_.analysis->declare_input(value) : state_.analysis->declare_region_input(value);
  region_.inputs.push_back(&value);
  if (is_main()) state_.interface.emplace(chosen, &value);
  index(value);
  return Access::handle(state_, &value);
}

Value Change::constant(Tensor tensor, const std::string& name) {
  auto data = std::make_shared<const ir::Tensor>(to_stored(std::move(tensor)));
  ir::Value& value = model_.new_value(region_, name_or_default(name, "const"));
  value.initializer = data;
  ir::Analysis::adopt_constant(value, std::move(data));
  region_.initializers.push_back(&value);
  index(value);
  return Access::handle(state_, &value);
}

ir::Value* Change::operand(const Value& handle) const {
  if (!handle) return nullptr;
  if (&Access::state(handle) != &state_) throw Error("a value belongs to another graph");
  ir::Value& value = Access::target(handle);
  if (state_.edits) prepare(state_, value, Need::edges);
  require_visible(state_, value, region_);
  return &value;
}

ir::Attribute::Data Change::stored(const Attribute& attribute, ir::Node& node) const {
  if (attribute.name.empty() || node.find_attribute(attribute.name))
    throw Error(fmt::format("attribute '{}' needs a name of its own", ir::printable(attribute.name)));
  return std::visit(
      [&]<class T>(const T& data) -> ir::Attribute::Data {
        if constexpr (std::is_same_v<T, Tensor>) {
          return std::make_shared<const ir::Tensor>(to_stored(data));
        } else if constexpr (std::is_same_v<T, Graph>) {
          const auto open = &Access::state(data) == &state_ ? state_.open_regions.find(&Access::target(data))
                                                            : state_.open_regions.end();
          if (open == state_.open_regions.end() || open->second != &region_ || open->first->parent)
            throw Error("a graph in an attribute must be an unused `subgraph` of this one");
          Access::target(data).parent = &node;
          return &Access::target(data);
        } else if constexpr (std::is_same_v<T, std::vector<Dim>>) {
          std::vector<Expr> list;
          list.reserve(data.size());
          for (const Dim& dim : data) list.push_back(Access::expr(&state_, dim));
          if (auto numbers = constants_of(list)) return *std::move(numbers);
          const auto is_of_inputs = [&](Expr e) { return state_.analysis->symbols().only_inputs(e); };
          if (qualified_op(node) != "shapewright.StaticSlice" || !std::ranges::all_of(list, is_of_inputs))
            throw Error("only a StaticSlice takes expressions as attributes, and only of the inputs' sizes");
          return list;
        } else {
          return data;
        }
      },
      attribute.data);
}

void Change::withdraw(ir::Node& node) {
  for (ir::Region* inner : node.regions()) {
    inner->parent = nullptr;
    state_.analysis->open_region(*inner, region_);
  }
  node.attributes.clear();
  erase_node(node);
}

ir::Node& Change::add(std::string_view op, std::span<const Value> inputs,
                      std::span<const Attribute> attributes, std::span<const NodeSpec::Output> outputs,
                      const std::string& name) {
  const auto [domain, type] = split_op(op);
  if (outputs.empty()) throw Error("a node needs at least one output");
  ir::Node& node = model_.new_node(region_, nullptr, std::string(type), std::string(domain));
  const size_t imports = model_.opsets.size();
  try {
    node.name = name;
    if (model_.opset(domain) == 0) model_.opsets.push_back({node.domain, 1});
    node.inputs.reserve(inputs.size());
    node.use_slots.reserve(inputs.size());
    for (const Value& input : inputs) add_input(node, operand(input));
    for (const Attribute& attribute : attributes)
      node.attributes.push_back({attribute.name, stored(attribute, node)});
    for (const NodeSpec::Output& output : outputs) {
      model_.new_output(node, name_or_default(output.name, type)).annotation =
          annotation_of(output.element, output.shape ? &*output.shape : nullptr);
    }
    if (state_.extensions) state_.bind_custom_op(node);
    infer_new_node(state_, node);
  } catch (...) {
    model_.opsets.resize(imports);
    withdraw(node);
    throw;
  }
  for (const ir::Region* inner : node.regions()) state_.open_regions.erase(inner);
  for (ir::Value* output : node.outputs) index(*output);
  return node;
}

void Change::output(const Value& handle, const std::string& name) {
  require_unheld();
  require_no_step("choose the outputs with the editor's set_outputs");
  ir::Value* value = operand(handle);
  if (!value) throw Error("an output cannot be a null value");
  const std::string chosen = name.empty() ? value->name : name;
  const bool is_own = value->region == &region_ && !is_output(*value);
  require_free(chosen, is_own ? value : nullptr);
  const bool can_stay =
      is_own && (value->producer || (is_main() && !value->initializer && chosen == value->name));
  if (!can_stay) {
    // In a subgraph, the outer value's name would be hidden.
    const NodeSpec::Output copy{is_main() ? chosen : name};
    value = add("Identity", {&handle, 1}, {}, {&copy, 1}, "").outputs[0];
  } else if (chosen != value->name) {
    rename(*value, chosen);
  }
  add_input(*region_.exit, value);
  if (is_main()) state_.interface.emplace(chosen, value);
}

void Change::rename(ir::Value& value, const std::string& name) {
  if (name.empty()) throw Error("a value's name cannot be empty");
  const auto listed = state_.interface.find(value.name);
  if (listed != state_.interface.end() && listed->second == &value) {
    if (state_.declared_inputs.contains(&value) && name != value.name)
      throw Error("an input of a loaded graph cannot be renamed, as facts may speak of it");
    require_free(name, &value);
    state_.interface.erase(listed);
    state_.interface.emplace(name, &value);
  }
  set_name(state_, value, name);
  index(value);
}

template <class Work>
decltype(auto) change(const Graph& graph, const Work& work) {
  return with<Need::edges>(graph, [&](State& state, ir::Region& region) {
    Change one(state, region);
    return work(one, state);
  });
}

Graph empty_graph(const GraphOptions& options) {
  auto model = std::make_unique<ir::Model>();
  model->opsets.push_back({"", options.opset});
  for (const auto& [domain, version] : options.domains) {
    if (domain.empty() || domain == "ai.onnx") throw Error("the default domain's version is `opset`");
    model->opsets.push_back({domain, version});
  }
  for (const ir::Opset& opset : model->opsets) {
    if (opset.version < 1) throw Error(fmt::format("{} is not the version of an opset", opset.version));
  }
  model->ir_version = ir_version_for(options.opset);
  model->graph->name = options.name.empty() ? "graph" : options.name;
  const auto state = State::make(std::move(model), {}, Access::extensions(options.context));
  state->is_built = true;
  state->infer(nullptr);
  return Access::handle(*state, state->model->graph);
}

}  // namespace

Graph::Graph() : Graph(GraphOptions{}) {}
Graph::Graph(const GraphOptions& options) : Graph(empty_graph(options)) {}

Value Graph::input(const std::string& name, ElementType element, const std::vector<DimSpec>& shape) {
  return change(*this, [&](Change& one, State&) { return one.input(name, annotation_of(element, &shape)); });
}

Value Graph::input(const std::string& name, ElementType element) {
  return change(*this, [&](Change& one, State&) { return one.input(name, annotation_of(element, nullptr)); });
}

Value Graph::constant(Tensor tensor, const std::string& name) {
  return change(*this, [&](Change& one, State&) { return one.constant(std::move(tensor), name); });
}

Value Graph::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::of_integers({std::ssize(values)}, values));
}

Value Graph::op(std::string_view op, const std::vector<Value>& inputs,
                const std::vector<Attribute>& attributes) {
  return change(*this, [&](Change& one, State& state) {
    const NodeSpec::Output result;
    return Access::handle(state, one.add(op, inputs, attributes, {&result, 1}, "").outputs[0]);
  });
}

Value Graph::op(std::string_view op, const std::vector<Value>& inputs) { return this->op(op, inputs, {}); }

Node Graph::add(const NodeSpec& spec) {
  return change(*this, [&](Change& one, State& state) {
    return Access::handle(state, &one.add(spec.op, spec.inputs, spec.attributes, spec.outputs, spec.name));
  });
}

void Graph::output(const Value& value, const std::string& name) {
  change(*this, [&](Change& one, State&) { one.output(value, name); });
}

Graph Graph::subgraph() {
  return change(*this, [&](Change&, State& state) {
    ir::Region& region = state.model->new_region(nullptr);
    region.name = fmt::format("subgraph_{}", region.id);
    state.open_regions[&region] = &Access::target(*this);
    state.analysis->open_region(region, Access::target(*this));
    return Access::handle(state, &region);
  });
}

void Value::set_name(const std::string& name) const {
  with<Need::edges>(
      *this, [&](State& state, ir::Value& value) { Change(state, *state.model->graph).rename(value, name); });
}

}  // namespace sw

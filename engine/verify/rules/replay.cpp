#include "engine/verify/rules/replay.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/concrete/exact_size.h"

namespace shapewright {
namespace {

constexpr int64_t kMostElements = 1 << 18;
constexpr int64_t kMostShown = 12;

Tensor cast(const Tensor& tensor, int64_t type) {
  Value any;
  Node node;
  node.op = "Cast";
  node.inputs = node.outputs = {&any};
  node.attributes = {{"to", type}};
  return evaluate_node(node, kRuleOpset, std::array{&tensor})[0];
}

class GraphMaker {
 public:
  GraphMaker(const RuleInstance& instance, const Assignment& values, InstanceGraph& graph,
             bool spells_functions)
      : instance_(instance),
        rule_(instance.rule()),
        values_(values),
        graph_(graph),
        model_(graph.model),
        spells_functions_(spells_functions) {
    model_.ir_version = 8;
    model_.opsets = {{"", kRuleOpset}, {std::string(kOwnDomain), 1}};
    tensors_.resize(rule_.tensors.size());
    declare_inputs(instance.pattern());
  }

  Value& pattern() {
    Value* value = &make(instance_.pattern());
    for (const RuleTerm* inner = rule_.pattern.operands.data();
         rule_.pattern.is(RuleOp::reshape) && inner->is(RuleOp::reshape); inner = inner->operands.data())
      value = &reshape(*value, flat(result_size()));
    return rule_.pattern.is(RuleOp::reshape) ? reshape(*value, result_shape()) : *value;
  }

  Value& replacement() {
    if (!rule_.replacement.is(RuleOp::reshape)) return make(*instance_.replacement());
    return reshape(*tensors_[0], result_shape());
  }

 private:
  using Dims = std::vector<int64_t>;

  int64_t number(Expr e) const {
    const auto value = exact_size(e, values_);
    if (!value) throw CannotRun{"a value leaves the range of int64"};
    return *value;
  }

  Dims numbers(std::span<const Expr> list) const {
    Dims all;
    for (const Expr e : list) all.push_back(number(e));
    return all;
  }

  /// A shape of this many elements that no other tensor here has.
  Dims flat(int64_t size) const {
    Dims dims(instance_.index().size() + 1, 1);
    dims.back() = size;
    return dims;
  }

  int64_t result_size() const { return number(product(instance_.pattern().layout.extents)); }

  Dims result_shape() const {
    if (!rule_.pattern.is(RuleOp::reshape)) return numbers(instance_.pattern().layout.shape());
    if (number(instance_.same_shape()) != 0) return graph_.inputs[0].dims;
    Dims dims = flat(result_size());
    dims.push_back(1);
    return dims;
  }

  void declare_inputs(const Draft& draft) {
    for (const Draft& operand : draft.operands) declare_inputs(operand);
    const size_t index = draft.term->core().tensor;
    if (!draft.operands.empty() || tensors_[index]) return;
    const int64_t size = number(product(draft.layout.extents));
    Dims dims = numbers(draft.layout.shape());
    if (draft.term->op)
      dims = number(instance_.same_shape()) != 0 ? numbers(instance_.pattern().layout.shape()) : flat(size);
    if (std::ranges::any_of(dims, [](int64_t dim) { return dim > kMostElements; }) || size > kMostElements)
      throw CannotRun{kTooLargeToReplay};
    // Halves show a cast to an integer, and an order that is neither rising nor falling shows a TopK.
    const double fraction = rule_.pattern.count(RuleOp::cast) > 0 ? 0.5 : 0;
    std::vector<double> elements(static_cast<size_t>(size));
    for (double& element : elements) element = static_cast<double>(++last_element_) + fraction;
    if (rule_.pattern.count(RuleOp::top_k) > 0)
      std::ranges::reverse(elements.begin() + size / 3, elements.end());
    const Tensor& input = graph_.inputs.emplace_back(
        cast(make_tensor(ElementType::float64, dims, std::as_bytes(std::span(elements))),
             number(draft.layout.type)));
    Value& value = *(tensors_[index] = &model_.new_value(*model_.graph, rule_.tensors[index]));
    value.annotation = {TypeKind::tensor, input.element, std::vector<AnnotatedDim>{}, {}, ""};
    for (const int64_t dim : dims) value.annotation.dims->push_back({dim, "", ""});
    model_.graph->inputs.push_back(&value);
  }

  Value* constant(Tensor tensor) {
    Value& value = model_.new_value(*model_.graph, model_.unique_name("constant"));
    value.initializer = std::make_shared<const Tensor>(std::move(tensor));
    return model_.graph->initializers.emplace_back(&value);
  }

  Value* list(const Dims& entries) {
    return constant(make_integer_tensor(ElementType::int64, {std::ssize(entries)}, entries));
  }

  Value& reshape(Value& tensor, const Dims& dims) {
    return add({"Reshape", {list_of({dims.begin(), dims.end()})}, {{"allowzero", int64_t{1}}}}, {&tensor});
  }

  Value& add(const Recipe& recipe, std::vector<Value*> inputs) {
    for (const Recipe::List& operand : recipe.lists) inputs.push_back(list(numbers(operand.entries.value())));
    inputs.insert(inputs.end(), recipe.values.begin(), recipe.values.end());
    Node& node = model_.new_node(*model_.graph, nullptr, recipe.op, recipe.domain);
    node.attributes = recipe.attributes;
    set_inputs(node, inputs);
    for (size_t index = 0; index < recipe.outputs; ++index)
      model_.new_output(node, model_.unique_name(recipe.op));
    return *node.outputs[recipe.result];
  }

  /// The draft's own node, with numbers for its symbols.
  Recipe concrete_recipe(Draft draft) const {
    for (Parameters& parameters : draft.parameters) {
      for (Expr& parameter : parameters) parameter = number(parameter);
    }
    for (Expr& extent : draft.operands[0].layout.extents) extent = number(extent);
    if (draft.term->is(RuleOp::gather) && draft.parameters[draft.along][1].offset() > kMostElements)
      throw CannotRun{kTooLargeToReplay};
    write_recipe(draft, kRuleOpset, 0);
    return std::move(draft.recipe);
  }

  Value* scalar(int64_t value, const Draft& like) {
    return constant(cast(make_integer_tensor(ElementType::int64, {}, {&value, 1}), number(like.layout.type)));
  }

  /// No two of these commute, and none undoes itself.
  Value& function(const Draft& draft, Value& operand) {
    auto& factors = graph_.factors;
    const int64_t factor = factors.try_emplace(draft.term->fill, std::ssize(factors) + 2).first->second;
    return add({"Add"}, {&add({"Mul"}, {&operand, scalar(factor, draft)}), scalar(7, draft)});
  }

  Value& make(const Draft& draft) {
    const RuleTerm& term = *draft.term;
    if (!term.op) return *tensors_[term.tensor];
    if (term.is(RuleOp::reshape)) return reshape(*tensors_[0], numbers(draft.layout.shape()));
    if (number(product(draft.layout.extents)) > kMostElements) throw CannotRun{kTooLargeToReplay};
    std::vector<Value*> operands;
    operands.reserve(draft.operands.size());
    for (const Draft& operand : draft.operands) operands.push_back(&make(operand));
    if (term.is(RuleOp::pointwise) && spells_functions_) return function(draft, *operands[0]);
    Recipe recipe = concrete_recipe(draft);
    if (term.is(RuleOp::pad)) {
      Value*& fill = fills_[term.fill.empty() ? std::to_string(term.position) : term.fill];
      const int64_t value = -std::ssize(fills_);
      if (!fill) fill = scalar(value, draft);
      recipe.values = {fill};
    }
    return add(recipe, std::move(operands));
  }

  const RuleInstance& instance_;
  const Rule& rule_;
  const Assignment& values_;
  InstanceGraph& graph_;
  Model& model_;
  bool spells_functions_;
  std::vector<Value*> tensors_;
  std::unordered_map<std::string, Value*> fills_;
  int64_t last_element_ = 0;
};

}  // namespace

std::string show(const Tensor& tensor) {
  std::string text =
      to_string(Type::tensor(tensor.element, Shape(tensor.dims.begin(), tensor.dims.end()))) + " {";
  for (int64_t index = 0; index < std::min(tensor.size(), kMostShown); ++index)
    text += fmt::format("{}{}", index > 0 ? ", " : "", tensor.real(index));
  return text + (tensor.size() > kMostShown ? ", ...}" : "}");
}

Expr is_playable(const RuleInstance& instance) {
  Expr playable = 1;
  for (const Expr type : instance.types()) {
    const auto is = [&](ElementType element) { return eq(type, static_cast<int64_t>(element)); };
    playable = playable && (is(ElementType::float32) || is(ElementType::int32) || is(ElementType::int64));
  }
  return playable;
}

InstanceGraph::InstanceGraph(const RuleInstance& instance, const Assignment& values, Side side,
                             bool spells_functions) {
  GraphMaker maker(instance, values, *this, spells_functions);
  // The pattern is made first either way, so that each fill has the same value on both sides.
  Value* result = &maker.pattern();
  if (side == replacement) {
    while (!model.graph->nodes.empty()) erase_node(*model.graph->nodes.back());
    result = &maker.replacement();
  }
  add_input(*model.graph->exit, result);
}

std::vector<Tensor> run_graph(const Model& model, std::span<const Tensor> inputs, const Assignment* sizes) {
  std::unordered_map<const Value*, Tensor> tensors;
  for (const Value* value : model.graph->initializers) tensors[value] = *value->initializer;
  for (size_t index = 0; index < inputs.size(); ++index) tensors[model.graph->inputs[index]] = inputs[index];
  for (const Node* node : model.graph->nodes) {
    std::vector<const Tensor*> operands;
    operands.reserve(node->inputs.size());
    for (const Value* input : node->inputs) operands.push_back(input ? &tensors.at(input) : nullptr);
    std::vector<Tensor> results = evaluate_node(*node, model.opset(node->domain), operands, sizes);
    for (size_t index = 0; index < results.size(); ++index)
      tensors[node->outputs[index]] = std::move(results[index]);
  }
  std::vector<Tensor> outputs;
  for (const Value* output : model.graph->outputs()) outputs.push_back(tensors.at(output));
  return outputs;
}

bool are_identical(std::span<const Tensor> a, std::span<const Tensor> b) {
  return std::ranges::equal(a, b, [](const Tensor& left, const Tensor& right) {
    return left.element == right.element && left.dims == right.dims &&
           std::ranges::equal(left.bytes, right.bytes);
  });
}

std::optional<std::vector<std::string>> replay(const RuleInstance& instance, const Assignment& values) {
  std::vector<std::string> lines;
  std::vector<Tensor> wanted;
  try {
    const InstanceGraph before(instance, values, InstanceGraph::pattern, true);
    for (size_t index = 0; index < before.inputs.size(); ++index)
      lines.push_back(
          fmt::format("with {} = {}", before.model.graph->inputs[index]->name, show(before.inputs[index])));
    for (const auto& [name, factor] : before.factors)
      lines.push_back(fmt::format("with {}(t) = {} * t + 7", name, factor));
    wanted = run_graph(before.model, before.inputs);
    lines.push_back("the pattern gives " + show(wanted[0]));
  } catch (const CannotRun&) {
    return std::nullopt;
  }
  try {
    const InstanceGraph after(instance, values, InstanceGraph::replacement, true);
    const std::vector<Tensor> got = run_graph(after.model, after.inputs);
    if (are_identical(wanted, got)) return std::nullopt;
    lines.push_back("the replacement gives " + show(got[0]));
  } catch (const CannotRun& failure) {
    if (failure.reason == kTooLargeToReplay) return std::nullopt;
    lines.push_back("the replacement fails: " + failure.reason);
  }
  return lines;
}

}  // namespace shapewright

#include "engine/runtime/plan/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "engine/ir/error.h"
#include "engine/ir/inline.h"
#include "engine/ops/concrete/custom_kernel.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/op.h"
#include "engine/ops/opaque.h"
#include "engine/runtime/cpu/kernels.h"

namespace shapewright::exec {
namespace {

/// A weight is computed afresh from the constants, so it may take only about this many ops.
constexpr uint32_t kMostEvaluations = 16;

void inline_every_call(Model& model) {
  if (model.functions.empty()) return;
  inline_calls(model, [](const Function&) { return true; });
  for_each_node(*model.graph, [&](const Node& node) {
    if (model.callee(node)) throw Error(describe(node) + ": function calls nest too deeply to inline");
  });
}

/// The op, with its element types if those are what lacks a kernel. Empty if it can run.
std::string missing_kernel(const Task& task) {
  const Node& node = *task.node;
  if (is_control_flow(node)) return node.is("Scan") && task.opset < 9 ? "Scan before opset 9" : "";
  std::string name = printable(node.domain.empty() ? node.op : node.domain + "." + node.op);
  if (!has_kernel(node.domain, node.op))
    return has_custom_kernel(node) || find_tuned_kernel(node) ? "" : name;
  std::vector<ElementType> elements;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) {
      if (value && value->type.element != ElementType::unknown &&
          !std::ranges::count(elements, value->type.element))
        elements.push_back(value->type.element);
    }
  }
  if (has_kernel(node.domain, node.op, elements)) return "";
  for (const ElementType element : elements)
    name += (element == elements[0] ? " on " : "/") + to_string(element);
  return name;
}

}  // namespace

bool is_control_flow(const Node& node) {
  return node.is("If") || node.is("Loop") || node.is("Scan") || node.is("SequenceMap");
}

Plan::Plan(Model& model, Nodes nodes) : model_(model), nodes_(nodes) {
  inline_every_call(model);
  mark_opaque(model);
  values_.resize(model.value_ids());
  tasks_.resize(model.region_ids());
  for (const Value* input : model.graph->inputs) {
    for (const Expr dim : input->type.shape.value_or(Shape{})) {
      if (dim.is_symbol()) input_sizes_.push_back(dim.atom());
    }
  }
  classify(*model.graph);
  schedule(*model.graph);
  check_kernels();
}

const Datum& Plan::aligned_data(const Value& value) const {
  const std::lock_guard lock(mutex_);
  auto found = aligned_.find(value.id);
  if (found == aligned_.end()) {
    const Tensor& stored = constant(value) ? *constant(value) : *value.initializer;
    found = aligned_.emplace(value.id, Datum::of(aligned(stored))).first;
  }
  return found->second;
}

bool Plan::makes_weights(const Node& node) const {
  const Op* op = op_of(node);
  return op && op->kernel && !op->container_kernel && !is_random(node) && node.domain != kOwnDomain &&
         node.outputs.size() == 1 && std::ranges::all_of(node.inputs, [&](const Value* input) {
           return !input || (is_weight(*input) && values_[input->id].evaluations < kMostEvaluations);
         });
}

Tensor Plan::evaluate_weight(const Value& value) const {
  if (constant(value)) return *constant(value);
  const Node& node = *value.producer;
  std::vector<Tensor> tensors(node.inputs.size());
  std::vector<const Tensor*> inputs(node.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (node.inputs[index]) inputs[index] = &(tensors[index] = evaluate_weight(*node.inputs[index]));
  }
  try {
    return evaluate_node(node, model_.opset(node.domain), inputs)[0];
  } catch (const CannotRun& failure) {
    fail(node, failure);
  }
}

void Plan::classify(const Value& value) {
  ValueFacts& facts = values_[value.id];
  const bool is_stored = value.initializer && !std::ranges::count(value.region->inputs, &value);
  facts.constant = is_stored ? value.initializer.get() : value.constant.get();
  facts.is_weight = facts.constant || (value.producer && makes_weights(*value.producer));
  if (facts.is_weight && !facts.constant) {
    facts.evaluations = 1;
    for (const Value* input : value.producer->inputs)
      facts.evaluations += input ? values_[input->id].evaluations : 0;
  }
  if (facts.constant || !value.type.shape) return;
  // A fact about run-time data may fix its contents too, but only the nodes can check that fact.
  const Node* node = value.producer;
  facts.is_of_sizes = node && node->regions().empty() &&
                      (has_trait(*node, Trait::reads_only_shape) ||
                       std::ranges::all_of(node->inputs, [&](const Value* input) {
                         return !input || constant(*input) || values_[input->id].is_of_sizes;
                       }));
  for (const Element& element : value.contents.value_or(Contents{})) {
    for (const Atom* symbol : element.numerator.symbols())
      facts.is_of_sizes = facts.is_of_sizes && std::ranges::count(input_sizes_, symbol) > 0;
  }
  // Values come in the order of their definitions, so a symbol's first place is ahead of all its uses.
  const auto note = [&](Expr e, size_t index, bool is_element) {
    if (e.is_symbol()) sources_.try_emplace(e.atom(), SymbolSource{e.atom(), &value, index, is_element});
  };
  for (size_t axis = 0; const Expr dim : *value.type.shape) note(dim, axis++, false);
  const auto elements = value.contents ? integers_of(*value.contents) : std::nullopt;
  if (!elements || !is_readable(value.type.element) || is_float(value.type.element)) return;
  facts.follows_from_sizes =
      nodes_ == Nodes::needed && facts.is_of_sizes && constants_of(*value.type.shape).has_value();
  for (size_t index = 0; const Expr element : *elements) note(element, index++, true);
}

void Plan::classify(const Region& region) {
  for (const Value* value : region.inputs) {
    classify(*value);
    values_[value->id].follows_from_sizes = false;
  }
  for (const Value* value : region.initializers) classify(*value);
  for (const Node* node : region.nodes) {
    for (const Region* inner : node->regions()) classify(*inner);
    for (const Value* output : node->outputs) {
      if (output) classify(*output);
    }
  }
}

void Plan::need(const Value* value) {
  if (!value || constant(*value) || follows_from_sizes(*value)) return;
  values_[value->id].last_use = std::max(values_[value->id].last_use, time_);
}

/// Walks backward, so that what is needed of a node is settled when the walk reaches it.
void Plan::schedule(const Region& region) {
  for (const Value* output : region.outputs()) need(output);
  std::vector<Task>& tasks = tasks_[region.id];
  for (const Node* listed : std::vector(region.nodes.rbegin(), region.nodes.rend())) {
    const Node& node = *listed;
    const auto is_needed = [&](const Value* output) { return output && values_[output->id].last_use > 0; };
    const auto runs_anyway = [&] {
      const auto is_read = [](const Value* output) { return output && !output->uses.empty(); };
      return (nodes_ == Nodes::all || std::ranges::none_of(node.outputs, is_read)) && !node.is("Constant") &&
             missing_kernel({&node, model_.opset(node.domain), 0, {}}).empty();
    };
    if (std::ranges::none_of(node.outputs, is_needed) && !runs_anyway()) continue;
    tasks.push_back({&node, model_.opset(node.domain), --time_, symbols_of(node)});
    for (const Value* input : node.inputs) need(input);
    for (const SymbolSource& source : tasks.back().symbols) need(source.value);
    if (!is_control_flow(node)) continue;
    for (const Region* inner : node.regions()) schedule(*inner);
  }
  std::ranges::reverse(tasks);
}

std::vector<SymbolSource> Plan::symbols_of(const Node& node) const {
  std::vector<SymbolSource> symbols;
  for (const Attribute& attribute : node.attributes) {
    const auto* expressions = std::get_if<std::vector<Expr>>(&attribute.data);
    if (!expressions) continue;
    for (const Expr e : *expressions) {
      for (const Atom* symbol : e.symbols()) {
        const auto found = sources_.find(symbol);
        if (found != sources_.end() && !std::ranges::count(input_sizes_, symbol) &&
            found->second.value->producer != &node) {
          symbols.push_back(found->second);
        }
      }
    }
  }
  return symbols;
}

void Plan::check_kernels() const {
  std::map<std::string, std::vector<const Node*>> missing;
  for (const auto& tasks : tasks_) {
    for (const Task& task : tasks) {
      if (task.node->is_opaque)
        throw Error(describe(*task.node) + " cannot run: " + why_opaque(*task.node, model_.opsets));
      if (std::string name = missing_kernel(task); !name.empty()) missing[name].push_back(task.node);
    }
  }
  if (missing.empty()) return;
  std::string message = "cannot run, because these ops have no kernel:";
  for (const auto& [name, nodes] : missing) {
    message += fmt::format("\n  {}: {}", name, describe(*nodes[0]));
    if (nodes.size() > 1) message += fmt::format(" and {} more", nodes.size() - 1);
  }
  throw Error(message);
}

}  // namespace shapewright::exec

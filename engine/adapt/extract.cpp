#include "engine/adapt/extract.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/adapt/resize/size_editor.h"
#include "engine/analysis/facts/inputs.h"
#include "engine/analysis/facts/requirements.h"
#include "engine/analysis/facts/stored_origin.h"
#include "engine/ir/values.h"
#include "solver/expr/evaluate.h"
#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

std::vector<Value*> tensors_named(const Region& graph, std::span<const std::string> names, const char* flag) {
  std::unordered_map<std::string_view, Value*> tensors;
  for_each_value(graph, [&](Value& value) {
    if (value.region == &graph || !tensors.contains(value.name)) tensors[value.name] = &value;
  });
  std::vector<Value*> found;
  for (const std::string& name : names) {
    const std::string given = fmt::format("{} '{}'", flag, printable(name));
    if (!tensors.contains(name)) {
      const auto node = std::ranges::find(graph.nodes, name, &Node::name);
      const bool is_node =
          !name.empty() && node != graph.nodes.end() && !(*node)->outputs.empty() && (*node)->outputs[0];
      throw Error(given +
                  (is_node ? ": that is a node; its result is '" + printable((*node)->outputs[0]->name) + "'"
                           : ": there is no tensor of that name; `shapewright dump --brief` lists them"));
    }
    Value* tensor = tensors.at(name);
    if (tensor->region != &graph)
      throw Error(fmt::format("{}: it lies within {}, and a cut cannot go through that", given,
                              describe(*tensor->region->parent)));
    if (std::ranges::count(found, tensor) > 0) throw Error(given + " is listed twice");
    found.push_back(tensor);
  }
  return found;
}

/// ONNX wants a type and a rank for each input and output.
void annotate_end(Value& tensor) {
  if (const Tensor* data = tensor.annotation.kind == TypeKind::unknown ? tensor.initializer.get() : nullptr) {
    tensor.annotation = {TypeKind::tensor, data->element, std::vector<AnnotatedDim>(), {}, {}};
    for (const int64_t size : data->dims) tensor.annotation.dims->push_back({size, {}, {}});
  }
  const Annotation& type = tensor.annotation;
  if (type.kind == TypeKind::unknown || (type.kind == TypeKind::tensor && !type.dims)) {
    throw Error(
        fmt::format("the type or the rank of '{0}' is not known, so the model cannot be cut there\n"
                    "  `shapewright explain MODEL '{0}'` says why",
                    printable(tensor.name)));
  }
}

/// The node that made it may have other outputs, and so may stay.
Value* as_input(Model& model, Value& tensor) {
  if (!tensor.producer) {
    const bool is_default = model.ir_version >= 4 && std::ranges::count(model.graph->inputs, &tensor) > 0;
    if (is_default) return &tensor;
    std::erase(model.graph->initializers, &tensor);
    tensor.initializer.reset();
    tensor.sparse.reset();
    return &tensor;
  }
  Value& input = model.new_value(*model.graph, tensor.name);
  input.annotation = tensor.annotation;
  input.type = tensor.type;
  tensor.name = model.unique_name(tensor.name);
  replace_uses(tensor, input);
  return &input;
}

/// Sizes that were read from tensors before the cut are read from the new inputs, where those have them.
void read_sizes_from(Analysis& analysis, std::span<Value* const> inputs) {
  Region& graph = *analysis.model().graph;
  std::vector<SizeChange> unused;
  const Assignment none;
  SizeEditor editor(analysis, unused, none);
  for (Value* input : inputs) editor.builder().offer_dimensions(*input);
  std::unordered_set<const Value*> cut_off(graph.inputs.begin(), graph.inputs.end());
  for (const Value* input : inputs) cut_off.erase(input);
  for (Node* node : std::vector(graph.nodes.begin(), graph.nodes.end())) {
    if (std::ranges::none_of(node->inputs, [&](const Value* input) { return cut_off.contains(input); }))
      continue;
    const Value* result = node->outputs.size() == 1 ? node->outputs[0] : nullptr;
    const auto sizes = list_in(result);
    const bool is_list =
        sizes && result->type.element == ElementType::int64 && result->type.shape->size() <= 1;
    Value* rebuilt = is_list ? editor.builder().vector(*sizes, *node) : nullptr;
    if (!rebuilt) {
      std::ranges::copy_if(node->outputs, std::inserter(cut_off, cut_off.end()),
                           [](const Value* output) { return output; });
      continue;
    }
    become(*node, result->type.shape->empty() ? "Squeeze" : "Identity", *rebuilt);
  }
}

/// An assumption about a name is about every axis that has it, so it must be proved of each.
std::vector<std::string> facts_about(const Analysis& whole, std::span<const Requirement> requirements,
                                     const std::map<std::string, Shape>& axes) {
  Scope& scope = *whole.scope(*whole.model().graph);
  std::vector<std::string> facts;
  size_t most = 1;
  for (const auto& [name, sizes] : axes) {
    most = std::max(most, sizes.size());
    Interval hull = scope.range(sizes[0]);
    for (const Expr size : sizes)
      hull = {std::min(hull.low, scope.range(size).low), std::max(hull.high, scope.range(size).high)};
    const std::string written = is_plain_name(name) ? name : "dim(" + string_literal(name) + ")";
    const bool is_bounded =
        std::ranges::all_of(sizes, [&](Expr size) { return size.range().high > hull.high; });
    if (hull.low > 0) facts.push_back(fmt::format("{} >= {}", written, hull.low));
    if (is_bounded && hull.high < kInputSize.high)
      facts.push_back(fmt::format("{} <= {}", written, hull.high));
  }
  for (const Requirement& shown : requirements) {
    const auto is_there = [&](const Atom* symbol) { return axes.contains(symbol->name); };
    bool holds = std::ranges::all_of(shown.condition.symbols(), is_there);
    for (size_t turn = 0; holds && turn < most; ++turn) {
      holds = scope.proves(substitute(shown.condition, [&](const Atom& atom) -> std::optional<Expr> {
        if (atom.kind != AtomKind::symbol) return std::nullopt;
        return axes.at(atom.name)[turn % axes.at(atom.name).size()];
      }));
    }
    if (holds) facts.push_back(to_string(shown.condition));
  }
  return facts;
}

}  // namespace

Piece extract_piece(Analysis& whole, std::span<const std::string> inputs,
                    std::span<const std::string> outputs) {
  Model& model = whole.model();
  Region& graph = *model.graph;
  const std::vector<Requirement> requirements = shown_requirements(whole);
  const std::vector<Value*> cuts = tensors_named(graph, inputs, "--inputs");
  if (!outputs.empty()) {
    set_inputs(*graph.exit, tensors_named(graph, outputs, "--outputs"));
    std::ranges::for_each(graph.outputs(), [](Value* output) { annotate_end(*output); });
  }
  std::vector<Value*> listed;
  for (Value* tensor : cuts) {
    annotate_end(*tensor);
    listed.push_back(as_input(model, *tensor));
  }
  if (!listed.empty()) read_sizes_from(whole, listed);
  Piece piece;
  for_each_value(graph, [](Value& value) { value.is_pinned = false; });
  remove_unused(model);
  for (Value* input : std::exchange(graph.inputs, listed)) {
    if (std::ranges::count(listed, input) > 0 || input->uses.empty()) continue;
    graph.inputs.push_back(input);
    if (!inputs.empty() && !input->initializer)
      piece.warnings.push_back(
          fmt::format("the outputs need '{}' too, so it stays an input", printable(input->name)));
  }
  remove_unused(model);

  std::map<std::string, Shape> axes;
  for (const Value* input : graph.inputs) {
    if (input->uses.empty())
      piece.warnings.push_back(fmt::format("no output depends on the input '{}'", printable(input->name)));
    const auto& shape = input->type.shape;
    for (size_t axis = 0; shape && input->annotation.dims && axis < shape->size(); ++axis) {
      const AnnotatedDim& dim = input->annotation.dims->at(axis);
      if (!dim.value && !is_placeholder(dim.name)) axes[dim.name].push_back((*shape)[axis]);
    }
  }
  piece.facts = facts_about(whole, requirements, axes);
  std::erase_if(model.metadata,
                [](const auto& entry) { return entry.first == kRequiresKey || entry.first == kOriginKey; });
  return piece;
}

}  // namespace shapewright

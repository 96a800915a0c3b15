#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/formats/text/text_scanner.h"
#include "engine/report/views.h"

namespace shapewright::dump {
namespace {

void declare(Phrase& line, const std::vector<const TensorView*>& tensors) {
  add_each(line, tensors, [&](const TensorView* tensor) {
    line << spell_name(tensor->name);
    if (tensor->type.kind != TypeKind::unknown) line << ": " << phrase_of(tensor->type);
  });
}

void add_operand(Phrase& line, const TensorView* tensor, bool in_place = true) {
  if (in_place && tensor && tensor->is_constant && !tensor->value.empty()) {
    line << tensor->value;
  } else {
    line << (tensor ? spell_name(tensor->name) : "_");
  }
}

void add_region(Phrase& text, const RegionView& region, const std::string& indent);

/// Without `indent`, a region is left out.
void add_node(Phrase& line, const NodeView& node, const std::string* indent) {
  declare(line, node.outputs);
  line << " = " << spell_name(full_op(node)) << "(";
  add_each(line, node.inputs,
           [&](const TensorView* input) { add_operand(line, input, !node.is("Identity")); });
  bool is_first = node.inputs.empty();
  const auto name = [&](const std::string& word) {
    line << (std::exchange(is_first, false) ? "" : ", ") << spell_name(word) << "=";
  };
  for (const AttributeView& attribute : node.attributes) {
    name(attribute.name);
    line << attribute.text;
  }
  for (const RegionView& region : node.regions) {
    name(region.name);
    if (indent) add_region(line, region, *indent);
    if (!indent) line << "graph {...}";
  }
  line << ")" << (node.name.empty() ? "" : " as " + spell_name(node.name));
  if (const Phrase cuts = slice_notation(node); !cuts.empty()) line << "  # cuts " << cuts;
  for (const TensorView* output : node.outputs) {
    if (!output->value.empty()) line << "  # " << output->value;
  }
}

void add_region(Phrase& text, const RegionView& region, const std::string& indent) {
  text << "graph ";
  if (!region.inputs.empty()) {
    declare(text << "(", region.inputs);
    text << ") ";
  }
  text << "{\n";
  const std::string inner = indent + "  ";
  for (const NodeView* node : region.nodes) {
    add_node(text << inner, *node, &inner);
    text << "\n";
  }
  if (!region.outputs.empty()) {
    add_each(text << inner << "return ", region.outputs,
             [&](const TensorView* output) { add_operand(text, output); });
    text << "\n";
  }
  text << indent << "}";
}

std::string line_of(std::string_view prefix, const NodeView& node) {
  Phrase line;
  add_node(line << prefix, node, nullptr);
  return text_of(line << "\n");
}

/// The tensors that the nodes read, and that neither a node nor a region of `graph` defines.
std::vector<const TensorView*> outside_tensors(const RegionView& graph) {
  const std::vector<const NodeView*> nodes = all_nodes(graph);
  std::unordered_set<uint32_t> known;
  for (const NodeView* node : nodes) {
    for (const TensorView* result : results_of(*node)) known.insert(result->id);
  }
  for (const TensorView* input : graph.inputs) known.insert(input->id);
  std::vector<const TensorView*> outside;
  for (const NodeView* node : nodes) {
    for (const TensorView* operand : operands_of(*node)) {
      if ((!operand->is_constant || operand->value.empty()) && known.insert(operand->id).second)
        outside.push_back(operand);
    }
  }
  return outside;
}

std::string step_text(const StepView& view) {
  constexpr size_t kMostUnused = 4;
  std::string text = fmt::format("step {}: {} ({})\n", view.number, view.step->name, view.step->standing());
  for (const NodeView* node : view.before)
    text += line_of(std::ranges::count(view.kept, node) > 0 ? "    " : "  - ", *node);
  for (const NodeView* node : view.after) text += line_of("  + ", *node);
  std::vector<std::string> unused;
  for (const NodeView* node : std::span(view.unused).first(std::min(view.unused.size(), kMostUnused)))
    unused.push_back(spell_name(node->outputs[0]->name));
  if (view.unused.size() > kMostUnused)
    unused.push_back(fmt::format("and {} more", view.unused.size() - kMostUnused));
  if (!unused.empty()) text += fmt::format("  no longer needed: {}\n", fmt::join(unused, ", "));
  for (const Claim& claim : view.claims) {
    text += "  proved " + claim_text(claim) + "\n";
    for (const GivenFact& fact : claim.facts)
      text += fmt::format("    given {}, from {}\n", to_string(fact.condition), fact.origin);
  }
  return text;
}

std::string answer_text(const WhyNot& answer) {
  const NodeView& node = *answer.node;
  std::string text =
      fmt::format("'{}' ({}) {}\n", printable(node.name.empty() ? node.outputs[0]->name : node.name),
                  printable(node.op), answer.is_gone ? "is gone" : "stays");
  text += line_of(answer.is_gone ? "  - " : "  ", node);
  if (answer.slice) text += fmt::format("  {}: {}\n", to_string(answer.slice->kind), answer.slice->reason);
  for (const StepView* view : answer.steps) {
    const bool is_unused = std::ranges::count(view->unused, node.id, &NodeView::id) > 0;
    text += fmt::format("  {} step {}, {}\n", is_unused ? "not needed after" : "part of", view->number,
                        view->step->name);
  }
  if (!answer.is_gone && answer.near_misses.empty())
    text += "  no rule's pattern has the ops that are here\n";
  for (const NearMiss* miss : answer.near_misses) {
    text += fmt::format("{} does not fire\n  {}\n", miss->rule, miss->reason);
    if (miss->condition && !miss->condition->is_constant())
      text += "  it needs " + to_string(*miss->condition) + "\n";
    if (!miss->counterexample.empty()) text += "  which is false at " + miss->counterexample + "\n";
  }
  return text;
}

}  // namespace

std::string claim_text(const Claim& claim) {
  const bool says_more = claim.about.empty() || !claim.condition.is_constant();
  return visible(fmt::format("{}{}{}, by {}", claim.about, says_more && !claim.about.empty() ? ": " : "",
                             says_more ? to_string(claim.condition) : "", to_string(claim.rung)));
}

std::string graph_text(const RegionView& graph) {
  Phrase text;
  for (const TensorView* tensor : outside_tensors(graph)) {
    declare(text << (tensor->is_constant ? "weight " : "given "), {tensor});
    if (!tensor->value.empty()) text << "  # " << tensor->value;
    text << "\n";
  }
  add_region(text, graph, "");
  return text_of(text << "\n");
}

std::string steps_text(std::span<const StepView* const> steps) {
  std::string text;
  for (const StepView* step : steps) text += (text.empty() ? "" : "\n") + step_text(*step);
  return steps.empty() ? "no steps\n" : visible(text);
}

std::string why_not_text(std::span<const WhyNot> answers) {
  std::string text;
  for (const WhyNot& answer : answers) text += (text.empty() ? "" : "\n") + answer_text(answer);
  return visible(text);
}

}  // namespace shapewright::dump

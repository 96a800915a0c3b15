// Walks an optimized graph, and lowers one node after another.
#include <algorithm>
#include <unordered_map>

#include "engine/formats/tosa/lowering.h"
#include "engine/formats/tosa/tosa.h"
#include "engine/ir/error.h"

namespace shapewright::convert {
namespace {

std::string describe(const sw::Node& node) {
  std::string name = node.name();
  for (const sw::Value& output : node.outputs()) {
    if (name.empty() && output) name = output.name();
  }
  return "node '" + printable(name) + "' (" + printable(node.op()) + ")";
}

const Lowering* find_lowering(std::string_view op) {
  for (const auto table : {movement_lowerings, arithmetic_lowerings}) {
    const auto found = std::ranges::find(table(), op, &Lowering::op);
    if (found != table().end()) return &*found;
  }
  return nullptr;
}

/// TOSA has no empty tensors, so the function is for the sizes at which no input and no slice is empty. The
/// inputs' types say the first. Gives the conditions for the second.
std::vector<std::string> assume_no_empty_tensors(sw::Graph& graph) {
  const auto assume = [&](const sw::Dim& size) {
    if (graph.prove(ge(size, 1)).verdict != sw::Proof::refuted ||
        graph.prove(lt(size, 1)).verdict != sw::Proof::refuted)
      return false;
    graph.assume(ge(size, 1));
    return true;
  };
  for (const sw::Value& input : graph.inputs())
    std::ranges::for_each(input.has_shape() ? input.shape() : sw::Shape{}, assume);
  std::vector<std::string> conditions;
  for (const sw::Node& node : graph.nodes()) {
    const auto slice = node.slice();
    if (!slice || slice->kind != sw::StaticSlice::symbolic) continue;
    for (const sw::Dim& count : slice->counts) {
      const std::string condition = graph.simplify(ge(count, 1)).to_string();
      if (assume(count)) conditions.push_back(condition + ", or else " + describe(node) + " is empty");
    }
  }
  return conditions;
}

class GraphLowering {
 public:
  explicit GraphLowering(const sw::Graph& graph) : graph_(graph), to_(graph) {}

  std::string run() {
    for (const sw::Value& input : graph_.inputs()) {
      to_.begin("input '" + printable(input.name()) + "'");
      results_[input.id()] =
          stand_in("", input, {}, input.has_shape() ? "" : "its rank is not known; give it with --shape");
    }
    for (const sw::Node& node : graph_.nodes()) lower(node);
    Results outputs;
    for (const sw::Value& output : graph_.outputs()) {
      to_.begin("output '" + printable(output.name()) + "'");
      outputs.push_back(result_of(output));
    }
    if (outputs.empty()) throw sw::Error("the graph has no outputs");
    return to_.print(outputs);
  }

 private:
  Result stand_in(const char* name, const sw::Value& value, Results operands, std::string refusal) {
    return to_.add({name, std::move(operands), "", value.element(),
                    value.has_shape() ? value.shape() : sw::Shape{}, "", std::move(refusal)});
  }

  Result result_of(const sw::Value& value) {
    Result& result = results_[value.id()];
    if (result) return result;
    const auto data = value.constant();
    return result = data ? to_.constant(*data) : stand_in("refused", value, {}, "it has no data");
  }

  /// Throws sw::Error.
  Results lowered(Site& site) {
    if (const std::string unknown = site.node.why_opaque(); !unknown.empty()) throw sw::Error(unknown);
    const Lowering* lowering = find_lowering(site.node.op());
    const sw::Value first = site.node.outputs().empty() ? sw::Value() : site.node.outputs()[0];
    if (site.node.op() == "Shape" || site.node.op() == "Size")
      throw sw::Error("no TOSA op reads a dimension" +
                      to_.shape_advice(first.contents().value_or(sw::Shape{})));
    if (!lowering) throw sw::Error("the op has no lowering");
    for (const auto& values : {site.node.inputs(), site.node.outputs()}) {
      for (const sw::Value& value : values) {
        if (value && !value.has_shape())
          throw sw::Error("the rank of '" + printable(value.name()) + "' is not known");
      }
    }
    site.target = lowering->target;
    return lowering->lower(site);
  }

  /// A refusal counts only if an output needs the node: most nodes that compute sizes are not needed.
  void lower(const sw::Node& node) {
    const std::vector<sw::Value> outputs = node.outputs();
    if (node.op() == "Constant" && node.why_opaque().empty()) return;
    to_.begin(describe(node));
    Site site{to_, node, {}, ""};
    Results data;  // the operands other than lists of sizes, whose own refusals would add nothing
    for (const sw::Value& input : node.inputs()) {
      site.operands.push_back(input ? result_of(input) : nullptr);
      if (input && !input.contents()) data.push_back(site.operands.back());
    }
    Results results;
    std::string refusal;
    try {
      results = lowered(site);
    } catch (const sw::Error& error) {
      refusal = error.what();
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (!outputs[index]) continue;
      results_[outputs[index].id()] =
          index < results.size() ? results[index] : stand_in("refused", outputs[index], data, refusal);
    }
  }

  sw::Graph graph_;
  TosaFunction to_;
  std::unordered_map<size_t, Result> results_;  // by the id of the value
};

}  // namespace

std::optional<std::vector<int64_t>> Site::known(size_t index) const {
  const sw::Value value = node.inputs().at(index);
  if (const auto data = value.constant()) return data->integers();
  std::vector<int64_t> values;
  const auto contents = value.contents();
  for (const sw::Dim& element : contents.value_or(sw::Shape{})) {
    if (const auto number = to.facts().settled(element).constant()) values.push_back(*number);
  }
  return contents && values.size() == contents->size() ? std::optional(values) : std::nullopt;
}

std::vector<int64_t> Site::constants(size_t index, std::string_view name) const {
  if (!has(index)) return attribute(name, std::vector<int64_t>{});
  if (auto values = known(index)) return std::move(*values);
  throw sw::Error("its " + std::string(name) + " must be constant" +
                  to.shape_advice(node.inputs()[index].contents().value_or(sw::Shape{})));
}

size_t Site::axis(int64_t fallback) const {
  const int64_t stated = attribute("axis", fallback);
  const auto rank = static_cast<int64_t>(operands[0]->rank());
  if (stated < -rank || stated >= rank) throw sw::Error("its axis is out of range");
  return static_cast<size_t>(stated < 0 ? stated + rank : stated);
}

sw::Lowered lower_to_tosa(sw::Graph optimized) {
  sw::Lowered tosa;
  for (const auto& [condition, origin] : optimized.requirements())
    tosa.requirements.push_back(condition.to_string() + ", from " + origin);
  std::ranges::move(assume_no_empty_tensors(optimized), std::back_inserter(tosa.requirements));
  const auto comment = [&](const std::string& line) { tosa.text += "// " + printable(line) + "\n"; };
  for (const sw::Value& input : optimized.inputs()) comment("input " + input.name() + ": " + input.type());
  for (const sw::Value& output : optimized.outputs())
    comment("output " + output.name() + ": " + output.type());
  for (const std::string& requirement : tosa.requirements) comment("requires " + requirement);
  tosa.text += GraphLowering(optimized).run();
  return tosa;
}

}  // namespace shapewright::convert

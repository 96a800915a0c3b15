#include "engine/report/steps/story.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/verify/rules/native_passes.h"
#include "engine/verify/rules/rule_prover.h"

namespace shapewright::dump {
namespace {

SliceKind kind_as_written(const NodeView& slice, const SymbolTable& symbols) {
  SliceKind kind = SliceKind::constant;
  const auto look = [&](const std::vector<Expr>& bounds) {
    for (const Expr bound : bounds) {
      if (!bound.is_constant())
        kind = std::max(kind, symbols.only_inputs(bound) ? SliceKind::symbolic : SliceKind::run_time);
    }
  };
  for (const TensorView* operand : std::span(slice.inputs).subspan(1)) {
    if (!operand || operand->is_constant) continue;
    const auto bounds = operand->contents ? integers_of(*operand->contents) : std::nullopt;
    if (!bounds) return SliceKind::run_time;
    kind = std::max(kind, SliceKind::symbolic);  // it is computed, if only to a known number
    look(*bounds);
  }
  for (const AttributeView& attribute : slice.attributes) {
    if (const auto* bounds = std::get_if<std::vector<Expr>>(&attribute.data)) look(*bounds);
  }
  return kind;
}

WhyNot answer_for(const Story& story, const NodeView& node, bool is_gone) {
  WhyNot answer{&node, is_gone, nullptr, {}, {}};
  for (const SliceFate& fate : story.slices) {
    if ((is_gone ? fate.before : fate.after) == &node) answer.slice = &fate;
  }
  for (const TensorView* output : node.outputs)
    std::ranges::copy(story.steps_of(output->id), std::back_inserter(answer.steps));
  std::ranges::sort(answer.steps);  // they lie in one vector, in order
  answer.steps.erase(std::unique(answer.steps.begin(), answer.steps.end()), answer.steps.end());
  for (const NearMiss& miss : story.near_misses) {
    if (!is_gone && miss.node == node.id) answer.near_misses.push_back(&miss);
  }
  return answer;
}

}  // namespace

const char* to_string(SliceKind kind) {
  constexpr std::array kNames{"constant", "symbolic", "run-time", "gone"};
  return kNames[static_cast<size_t>(kind)];
}

void Story::listen(OptimizeOptions& options) {
  rules = options.rules;
  options.record = true;
  options.see_original = [this](const Analysis& analysis) {
    original = catalog.add_graph(*analysis.model().graph);
  };
}

void Story::finish(const Optimization& optimization) {
  run = &optimization;
  result = catalog.add_graph(*run->analysis->model().graph);
  catalog.return_to(original);
  steps = replay(catalog, original, result, run->history.steps);
  for (const StepView& step : steps) {
    for (const auto* nodes : {&step.before, &step.after, &step.unused}) {
      for (const NodeView* node : *nodes) {
        for (const TensorView* output : node->outputs) {
          std::vector<const StepView*>& list = steps_by_tensor_[output->id];
          if (list.empty() || list.back() != &step) list.push_back(&step);
        }
      }
    }
  }
  list_slices();
  std::set<std::tuple<uint32_t, std::string_view, std::string_view, std::string_view>> seen;
  for (const NearMiss& miss : run->history.near_misses) {
    if (seen.emplace(miss.node, miss.rule, miss.reason, miss.counterexample).second)
      near_misses.push_back(miss);
  }
}

std::vector<const StepView*> Story::steps_of(uint32_t tensor) const {
  const auto found = steps_by_tensor_.find(tensor);
  return found == steps_by_tensor_.end() ? std::vector<const StepView*>{} : found->second;
}

void Story::list_slices() {
  const SymbolTable& symbols = run->analysis->symbols();
  std::unordered_map<uint32_t, size_t> rows;  // by the id of the slice's result
  for (const NodeView* node : all_nodes(original)) {
    if (!is_slice(*node)) continue;
    rows.emplace(node->outputs[0]->id, slices.size());
    slices.push_back({node, nullptr, kind_as_written(*node, symbols), SliceKind::gone, ""});
  }
  std::unordered_map<uint32_t, const DynamicSlice*> dynamic;
  for (const DynamicSlice& slice : run->dynamic_slices) dynamic.emplace(slice.id, &slice);
  for (const NodeView* node : all_nodes(result)) {
    for (const TensorView* output : node->outputs) {
      if (is_slice(*node) && rows.emplace(output->id, slices.size()).second) slices.emplace_back();
      if (!rows.contains(output->id)) continue;
      SliceFate& fate = slices[rows.at(output->id)];
      fate.after = node;
      if (is_slice(*node)) fate.kind = SliceKind::constant;
      if (const auto found = dynamic.find(node->id); found != dynamic.end()) {
        fate.kind = found->second->run_time ? SliceKind::run_time : SliceKind::symbolic;
        fate.reason = found->second->reason;
      }
    }
  }
  for (SliceFate& fate : slices) {
    if (fate.reason.empty()) fate.reason = reason_of(fate);
  }
}

std::string Story::reason_of(const SliceFate& fate) const {
  std::vector<std::string_view> names;
  const std::vector<const StepView*> touched =
      steps_of((fate.before ? fate.before : fate.after)->outputs[0]->id);
  for (const StepView* view : touched) {
    const auto is_own = [&](const NodeView* node) { return fate.before && node->id == fate.before->id; };
    if (!fate.after && std::ranges::any_of(view->unused, is_own))
      return fmt::format("nothing needs it after {}", view->step->name);
    if (!view->after.empty() && view->step->is_proved && std::ranges::count(names, view->step->name) == 0)
      names.push_back(view->step->name);
  }
  if (!fate.before) return fmt::format("made by {}", names.empty() ? "a native pass" : names.front());
  if (fate.kind == SliceKind::constant) {
    return fate.kind_before == SliceKind::constant
               ? "its bounds were constant from the start"
               : "its computed bounds are proved to pick the same elements as these at every size";
  }
  if (fate.after) return fmt::format("its result now comes from {}", printable(fate.after->op));
  const auto last = std::find_if(touched.rbegin(), touched.rend(),
                                 [](const StepView* view) { return !view->after.empty(); });
  return last == touched.rend() ? "nothing needs it" : fmt::format("removed by {}", (*last)->step->name);
}

std::string definition_of(std::span<const Rule> rules, std::string_view name) {
  const auto rule = std::ranges::find(rules, name, &Rule::name);
  if (rule != rules.end())
    return fmt::format("# {}: proved {}\n{}", rule->place, reach_of_proof(*rule), rule->source);
  for (const NativePass& writer : {kWriteSlice, kWriteOwnOp, kPreventFusion}) {
    if (writer.name == name) return std::string(writer.summary);
  }
  const auto pass = std::ranges::find(kNativePasses, name, &NativePass::name);
  return pass == kNativePasses.end() ? "" : std::string(pass->summary);
}

std::vector<WhyNot> why_not(const Story& story, const std::string& name) {
  TensorIds tensors = find_tensors(std::array{&story.original, &story.result}, name);
  std::vector<WhyNot> answers;
  for (const RegionView* graph : {&story.result, &story.original}) {
    for (const NodeView* node : all_nodes(*graph)) {
      if (!makes_any(*node, tensors)) continue;
      answers.push_back(answer_for(story, *node, graph == &story.original));
      for (const TensorView* output : node->outputs) tensors.erase(output->id);
    }
  }
  if (answers.empty())
    throw Error("'" + printable(name) + "' is an input or a constant, so no rule can match it");
  return answers;
}

}  // namespace shapewright::dump

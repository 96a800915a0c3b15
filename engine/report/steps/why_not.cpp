#include "engine/report/steps/why_not.h"

#include <algorithm>

#include "engine/report/graph/neighbourhood.h"

namespace shapewright::dump {
namespace {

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

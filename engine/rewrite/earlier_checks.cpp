#include "engine/rewrite/earlier_checks.h"

#include <algorithm>

#include "engine/ir/copy.h"
#include "engine/rewrite/editor.h"

namespace shapewright {

std::vector<Node*> earlier_checks(const Model& model, const AnalysisOptions& options) {
  const auto declares_facts = [](const auto& entry) { return entry.first == kRequiresKey; };
  if (std::ranges::none_of(model.metadata, declares_facts)) return {};
  const ModelCopy twin = copy_model(model);
  std::erase_if(twin.model->metadata, declares_facts);
  const auto original_of = [&](const Node& node) -> Node* {
    const auto output =
        std::ranges::find_if(node.outputs, [](const Value* value) { return value != nullptr; });
    return output == node.outputs.end() ? nullptr : twin.originals[(*output)->id]->producer;
  };
  for_each_node(*twin.model->graph, [&](Node& node) {
    if (const Node* original = original_of(node)) node.custom = original->custom;
  });

  Analysis analysis(*twin.model, options);
  Journal journal;
  const Editor editor(analysis, journal, /*keep_checks=*/true);
  std::vector<Node*> checks;
  for_each_node(*twin.model->graph, [&](const Node& node) {
    if (editor.is_kept(node)) checks.push_back(original_of(node));
  });
  return checks;
}

}  // namespace shapewright

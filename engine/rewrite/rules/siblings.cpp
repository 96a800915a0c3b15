#include "engine/rewrite/rules/siblings.h"

#include <algorithm>
#include <map>

namespace shapewright {
namespace {

size_t axis_of(const Match& match) {
  return match.replacement.layout.place(match.replacement.along) - match.replacement.layout.missing;
}

const Parameters& parameters_of(const Match& match) {
  return match.replacement.parameters[match.replacement.along];
}

Value& result_of(const Match& match) { return *match.nodes.back()->outputs[0]; }

class Siblings {
 public:
  Siblings(Editor& editor, const Rule& rule) : editor_(editor), rule_(rule) {}

  void run() {
    // By the tensor or the TopK that they share, then the region and the axis. Each is in the graph's order.
    std::map<std::tuple<uint32_t, uint32_t, size_t>, std::vector<Match>> groups;
    for (Node* node : editor_.nodes()) {
      if (!may_have_siblings(*node)) continue;
      MatchListener listener{[&](Match& match) {
        if (editor_.why_match_is_protected(match.nodes) || editor_.is_kept(*node)) return false;
        const uint32_t shared = is_split() ? tensor_of(match).id : match.top_k->producer->id;
        groups[{shared, node->region->id, axis_of(match)}].push_back(std::move(match));
        return true;
      }};
      if (editor_.journal().is_recording())
        listener.on_mismatch = [&](Mismatch why) { editor_.note_miss(rule_, *node, std::move(why)); };
      match_rule(rule_, *node, editor_.analysis(), listener);
    }
    for (auto& [key, matches] : groups) {
      if (!editor_.journal().allows(rule_.name)) return;
      const char* reason = is_split() ? make_split(matches) : make_top_k(matches);
      for (size_t index = 0; reason && index < matches.size(); ++index)
        editor_.note_miss(rule_, *matches[index].nodes.back(), {reason});
    }
  }

 private:
  bool is_split() const { return rule_.replacement.is(RuleOp::split); }
  Value& tensor_of(const Match& match) const {
    return *match.tensors[rule_.replacement.operands[0].tensor][0];
  }

  bool may_have_siblings(const Node& node) const {
    const Value* tensor = node.input(0);
    if (!tensor || find_rule_op(node) != rule_.pattern.op || is_list_of_sizes(*tensor) ||
        node.outputs.size() != 1 || !is_used(node) || !ops_line_up(rule_.pattern, node))
      return false;
    const auto is_sibling = [&](Use use) {
      return use.node != &node && (editor_.journal().is_recording() || use.node->op == node.op);
    };
    return rule_.pattern.operands[0].op || std::ranges::any_of(tensor->uses, is_sibling);
  }

  /// The matches whose parts, laid end to end, are the whole axis. Empty if there are none.
  std::vector<const Match*> tiling(const std::vector<Match>& matches) const {
    const auto extent = (*tensor_of(matches[0]).type.shape)[axis_of(matches[0])].constant();
    std::multimap<int64_t, const Match*> by_start;
    for (const Match& match : matches) {
      const auto& [start, length, unused] = parameters_of(match);
      if (start.is_constant() && length.is_constant() && length.offset() > 0)
        by_start.emplace(start.offset(), &match);
    }
    std::map<int64_t, const Match*> ending_at{{0, nullptr}};
    for (const auto& [start, match] : by_start) {
      if (ending_at.contains(start)) ending_at.emplace(start + parameters_of(*match)[1].offset(), match);
    }
    std::vector<const Match*> parts;
    for (int64_t end = extent && ending_at.contains(*extent) ? *extent : 0; end > 0;
         end = parameters_of(*parts.back())[0].offset())
      parts.push_back(ending_at[end]);
    std::ranges::reverse(parts);
    return parts;
  }

  const char* make_split(const std::vector<Match>& matches) {
    const std::vector<const Match*> parts = tiling(matches);
    if (parts.size() < 2) return "it and its siblings do not tile the axis with constant parts";
    std::vector<int64_t> sizes;
    std::vector<Value*> results;
    for (const Match* part : parts) {
      sizes.push_back(parameters_of(*part)[1].offset());
      results.push_back(&result_of(*part));
    }
    Operation split = editor_.with_list("Split", tensor_of(matches[0]), "split", sizes);
    const std::vector<Attribute>& others = matches[0].replacement.recipe.attributes;
    split.attributes.insert(split.attributes.begin(), others.begin(), others.end());
    return merge(parts, *(*std::ranges::min_element(parts))->nodes.back(), std::move(split), results);
  }

  const char* make_top_k(const std::vector<Match>& matches) {
    Node& old = *matches[0].top_k->producer;
    const Recipe& recipe = matches[0].replacement.recipe;
    if (!parameters_of(matches[0])[0].is_constant()) return "its k would have to be computed";
    std::vector<const Match*> parts;
    std::vector<Value*> results;
    for (const Value* output : old.outputs) {
      results.push_back(nullptr);
      if (!output || output->uses.empty()) continue;
      const auto match = std::ranges::find(matches, output, &Match::top_k);
      if (output->uses.size() > 1 || match == matches.end() ||
          parameters_of(*match) != parameters_of(matches[0]) ||
          result_of(*match).type.element != output->type.element || editor_.is_kept(old))
        return "a result of the TopK is used in another way too";
      parts.push_back(&*match);
      results.back() = &result_of(*match);
    }
    Operation top_k = editor_.operation_of(recipe, {&tensor_of(matches[0])});
    if (const Attribute* largest = old.find_attribute("largest")) top_k.attributes.push_back(*largest);
    return merge(parts, old, std::move(top_k), results);
  }

  const char* merge(const std::vector<const Match*>& parts, Node& before, Operation operation,
                    std::span<Value* const> results) {
    if (!editor_.can_write(operation, &before)) return kCannotBeWritten;
    std::vector<Node*> nodes;
    for (const Match* part : parts) {
      for (Node* node : part->nodes) {
        if (node == part->nodes.back() || std::ranges::count(nodes, node) == 0) nodes.push_back(node);
      }
    }
    const Region& region = *before.region;
    editor_.step(rule_, nodes, [&] {
      editor_.merge(before, std::move(operation), results);
      for (const Match* part : parts) {
        for (const auto& [condition, about] : part->proofs) editor_.claim(region, condition, about);
      }
    });
    return nullptr;
  }

  Editor& editor_;
  const Rule& rule_;
};

}  // namespace

void apply_to_siblings(Editor& editor, const Rule& rule) {
  if (editor.journal().allows(rule.name)) Siblings(editor, rule).run();
}

}  // namespace shapewright

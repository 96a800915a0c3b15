#include "engine/rewrite/passes/cast_pairs.h"

#include <algorithm>

namespace shapewright {
namespace {

bool is_cast(const Node* node) {
  return node && (node->is("Cast") || node->is("CastLike")) && node->input(0) && node->outputs.size() == 1 &&
         node->outputs[0];
}

ElementType target_of(const Node& cast) { return cast.outputs[0]->type.element; }

/// Whether ONNX Runtime takes `wide` to have room for every value of `narrow`.
bool has_room(ElementType wide, ElementType narrow) {
  const auto is_plain = [](ElementType type) {
    return is_float(type) ? bit_width(type) >= 16 : is_integer(type) && bit_width(type) >= 8;
  };
  if (!is_plain(wide)) return wide == ElementType::boolean && narrow == wide;
  if (narrow == wide || narrow == ElementType::boolean) return true;
  if (!is_plain(narrow) || bit_width(wide) <= bit_width(narrow)) return false;
  return is_float(wide) || (is_integer(narrow) && (is_signed_integer(wide) || !is_signed_integer(narrow)));
}

/// Whether a cast of `middle` to `target` may need the cast that makes `middle`, beyond a float's last digit.
bool needs_first_cast(const Value& middle, ElementType target) {
  if (!is_cast(middle.producer)) return false;
  const Value& source = *middle.producer->inputs[0];
  const ElementType from = source.type.element;
  const ElementType via = middle.type.element;
  if (target == via || has_room(via, from) || !has_room(via, target)) return false;
  if (!is_integer(from)) return !is_float(target);
  const bool keeps_values = middle.contents && middle.contents == source.contents &&
                            std::ranges::all_of(*middle.contents, &Element::known);
  return target == ElementType::boolean && is_integer(via) && bit_width(via) < bit_width(from) &&
         !keeps_values;
}

/// A `CastLike` is loaded as a `Cast`, which does not read the second operand.
bool is_skipped(const Value& middle) {
  return std::ranges::all_of(middle.uses, [&](Use use) {
    return is_cast(use.node) && (use.index == 1 || (use.node->region == middle.region &&
                                                    has_room(middle.type.element, target_of(*use.node))));
  });
}

/// The casts whose results change because `first` is skipped.
std::vector<Node*> misread_after(const Node& first) {
  std::vector<Node*> casts;
  if (!is_cast(&first) || !is_skipped(*first.outputs[0])) return casts;
  for (const Use use : first.outputs[0]->uses) {
    if (use.index == 0 && needs_first_cast(*first.outputs[0], target_of(*use.node)))
      casts.push_back(use.node);
  }
  return casts;
}

/// `Abs` outlasts ONNX Runtime's graph optimisations too, but on 16-bit floats it brings casts of its own.
const char* separator_for(const Node& cast, int64_t opset) {
  const ElementType via = cast.inputs[0]->type.element;
  const bool has_abs = opset >= 6 && (is_integer(via) || bit_width(via) > 16);
  return has_abs && target_of(cast) == ElementType::boolean ? "Abs" : "Identity";
}

}  // namespace

std::unordered_set<const Node*> find_misread_casts(const Model& model) {
  std::unordered_set<const Node*> found;
  for_each_node(*model.graph, [&](const Node& node) {
    for (const Node* second : misread_after(node)) found.insert(second);
  });
  return found;
}

void separate_casts(Editor& editor, const std::unordered_set<const Node*>& original) {
  for (const Node* first : editor.nodes()) {
    std::vector<Node*> casts = misread_after(*first);
    std::erase_if(casts, [&](const Node* cast) { return original.contains(cast); });
    if (casts.empty()) continue;
    // One reader that is no cast saves the first for all of them. One to bool can have `Abs`.
    Node* node = std::ranges::min(casts, {},
                                  [](const Node* cast) { return target_of(*cast) != ElementType::boolean; });
    editor.journal().begin(*node);
    Operation separator{separator_for(*node, editor.model().opset("")), {node->inputs[0]}};
    set_input(*node, 0, &editor.insert(*node, std::move(separator), "cast_"));
    editor.journal().made(*node);
    editor.journal().finish_uncounted(kSeparateCasts.name);
  }
}

bool separates_casts(const Node& node) {
  if (!(node.is("Identity") || node.is("Abs")) || !node.input(0) || node.outputs.empty() || !node.outputs[0])
    return false;
  const std::vector<Use>& uses = node.outputs[0]->uses;
  return uses.size() == 1 && uses[0].index == 0 && is_cast(uses[0].node) &&
         needs_first_cast(*node.inputs[0], target_of(*uses[0].node));
}

}  // namespace shapewright

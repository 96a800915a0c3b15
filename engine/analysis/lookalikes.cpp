#include "engine/analysis/lookalikes.h"

#include <algorithm>
#include <map>

#include "solver/expr/syntax.h"

namespace shapewright {
namespace {

/// The tensors of one proved shape.
struct Kind {
  const Shape* shape;
  std::vector<Value*> values;
};

std::string text_of(const std::vector<AnnotatedDim>& dims) {
  std::string text;
  for (const AnnotatedDim& dim : dims) text += (dim.value ? std::to_string(*dim.value) : dim.name) + '\0';
  return text;
}

bool is_arithmetic(const std::string& name) try {
  return parse_syntax(name).kind != Syntax::Kind::number;
} catch (const SyntaxError&) {
  return false;
}

void mark(const Kind& kind, const Shape& usual, size_t number) {
  const auto axis = static_cast<size_t>(std::ranges::mismatch(*kind.shape, usual).in1 - kind.shape->begin());
  for (Value* value : kind.values) {
    AnnotatedDim& dim = (*value->annotation.dims)[axis];
    if (dim.name.empty()) continue;
    dim.name = (is_arithmetic(dim.name) ? dim.name : "dim(" + string_literal(dim.name) + ")") + " #" +
               std::to_string(number);
  }
}

}  // namespace

void mark_lookalikes(const Model& model) {
  std::map<std::pair<int, std::string>, std::vector<Kind>> alike;  // by the size of an element, too
  for_each_node(*model.graph, [&](const Node& node) {
    for (Value* value : node.outputs) {
      if (!value || !value->type.shape || !value->annotation.dims ||
          value->annotation.dims->size() != value->type.shape->size() || constants_of(*value->type.shape) ||
          std::ranges::count(value->uses, model.graph->exit, &Use::node) > 0)
        continue;
      auto& kinds = alike[{bit_width(value->type.element), text_of(*value->annotation.dims)}];
      const auto same =
          std::ranges::find(kinds, *value->type.shape, [](const Kind& kind) { return *kind.shape; });
      (same == kinds.end() ? kinds.emplace_back(Kind{&*value->type.shape, {}}) : *same)
          .values.push_back(value);
    }
  });
  for (auto& [text, kinds] : alike) {
    // Of two that are as common the later wins, which is the broadcast of the earlier.
    std::ranges::reverse(kinds);
    std::ranges::stable_sort(kinds, std::greater(), [](const Kind& kind) { return kind.values.size(); });
    for (size_t index = 1; index < kinds.size(); ++index) mark(kinds[index], *kinds[0].shape, index + 1);
  }
}

}  // namespace shapewright

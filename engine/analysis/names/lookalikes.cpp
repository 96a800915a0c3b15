#include "engine/analysis/names/lookalikes.h"

#include <algorithm>
#include <map>

#include "engine/analysis/sources.h"
#include "solver/expr/spelled.h"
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

void mark(AnnotatedDim& dim, size_t number) { add_comment(dim, std::to_string(number)); }

const Node* shape_node_behind(const Value* piece) {
  const Node* widened = made_by(piece, "Unsqueeze");
  const Node* picked = widened ? made_by(widened->input(0), "Gather") : nullptr;
  return picked ? made_by(picked->input(0), "Shape") : nullptr;
}

void mark(const Kind& kind, const Shape& usual, size_t number) {
  const auto axis = static_cast<size_t>(std::ranges::mismatch(*kind.shape, usual).in1 - kind.shape->begin());
  for (Value* value : kind.values) mark((*value->annotation.dims)[axis], number);
}

}  // namespace

void add_comment(AnnotatedDim& dim, const std::string& comment) {
  if (dim.name.empty()) return;
  const bool is_marked = dim.name.find(" #") != std::string::npos && !dim.name.ends_with(')');
  dim.name = (is_marked || is_arithmetic(dim.name) ? dim.name : "dim(" + string_literal(dim.name) + ")") +
             " ##" + comment;
}

std::vector<Namesake> namesakes_in_target(const Node& reshape) {
  std::vector<Namesake> found;
  const Value* target = reshape.is("Reshape") ? reshape.input(1) : nullptr;
  if (!made_by(target, "Concat") || !reshape.input(0) || !reshape.inputs[0]->type.shape) return found;
  const Shape& own = *reshape.inputs[0]->type.shape;
  for (const Value* piece : target->producer->inputs) {
    const Node* shape = shape_node_behind(piece);
    Value* other = shape ? shape->input(0) : nullptr;
    if (!other || !other->type.shape || !piece->contents || piece->contents->size() != 1) continue;
    for (size_t axis = 0; axis < std::min(own.size(), other->type.shape->size()); ++axis) {
      const Expr size = (*other->type.shape)[axis];
      if (size == piece->contents->front().numerator && size != own[axis] &&
          spelled(size) == spelled(own[axis]))
        found.push_back({other, axis});
    }
  }
  return found;
}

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
  size_t number = 1;
  for (const auto& [text, kinds] : alike) number = std::max(number, kinds.size());
  for_each_node(*model.graph, [&](const Node& node) {
    for (const auto& [other, axis] : namesakes_in_target(node)) {
      auto& theirs = other->annotation.dims;
      auto& own = node.inputs[0]->annotation.dims;
      const bool reads_alike = theirs && own && axis < std::min(theirs->size(), own->size()) &&
                               (*theirs)[axis].name == (*own)[axis].name;
      if (reads_alike && (other->producer || node.inputs[0]->producer))
        mark((other->producer ? *theirs : *own)[axis], ++number);
    }
  });
}

}  // namespace shapewright

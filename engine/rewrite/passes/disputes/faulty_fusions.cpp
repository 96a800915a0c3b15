#include "engine/rewrite/passes/disputes/faulty_fusions.h"

#include <algorithm>
#include <map>

#include "engine/analysis/names/lookalikes.h"
#include "engine/analysis/sources.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/rewrite/passes/disputes/misread_nodes.h"

namespace shapewright {
namespace {

constexpr int kDeepestFold = 8;

bool has_rank(const Value* value, size_t rank) {
  return value && value->type.shape && value->type.shape->size() == rank;
}

/// Whether ONNX Runtime has made a constant of it by the time that it fuses.
bool is_folded(const Value* value, int depth = 0) {
  if (!value || value->constant) return true;
  const Node* node = value->producer;
  if (!node || depth == kDeepestFold || !node->regions().empty()) return false;
  return std::ranges::all_of(node->inputs, [&](const Value* input) { return is_folded(input, depth + 1); });
}

bool holds(const Value* value, int64_t number) {
  return value && value->contents && std::ranges::count(*value->contents, Element::integer(number)) > 0;
}

/// `1 / a * b` becomes `b / a`, which truncates elsewhere and loses the rank of the 1.
bool is_reciprocal(const Node& division) {
  const Value* one = division.input(0);
  if (!holds(one, 1) || one->contents->size() != 1 || !is_folded(one) || !division.input(1)) return false;
  const auto& divisor = division.input(1)->type.shape;
  return is_integer(one->type.element) || !divisor || one->type.shape->size() > divisor->size();
}

/// Whether `piece` is the size of `tensor` on `axis`, in the form that becomes a 0 in a target.
bool is_own_size(const Value& piece, const Value& tensor, size_t axis) {
  const Node* widened = made_by(&piece, "Unsqueeze");
  const Node* picked = widened ? made_by(widened->input(0), "Gather") : nullptr;
  if (!picked) return false;
  if (const auto& shape = tensor.type.shape)
    return axis < shape->size() && piece.contents == Contents{Element::integer((*shape)[axis])};
  const Node* sizes = made_by(picked->input(0), "Shape");
  return sizes && sizes->input(0) == &tensor && holds(picked->input(1), static_cast<int64_t>(axis));
}

/// Whether we know its numbers, though it is computed. The runtime may or may not fold it.
bool is_unfolded_constant(const Value* piece) {
  const auto sizes = piece && piece->contents ? integers_of(*piece->contents) : std::nullopt;
  return sizes && constants_of(*sizes) && !is_folded(piece);
}

/// The only size of a target that is neither constant nor the tensor's own becomes -1. That fails beside a
/// size of 0, and lets a size through that does not fit.
bool has_one_computed_size(const Node& reshape, const Node& target) {
  const int64_t* allows_zero = reshape.attribute<int64_t>("allowzero");
  if (allows_zero && *allows_zero != 0) return false;
  size_t computed = 0;
  bool has_open_piece = false;
  size_t axis = 0;
  for (const Value* piece : target.inputs) {
    if (!has_rank(piece, 1) || !piece->type.shape->front().is_constant()) return false;
    const int64_t length = piece->type.shape->front().offset();
    const bool may_be_folded = is_unfolded_constant(piece);
    if (is_folded(piece) ? holds(piece, -1) : length != 1 && !may_be_folded) return false;
    has_open_piece = has_open_piece || may_be_folded;
    computed += !is_folded(piece) && !may_be_folded && !is_own_size(*piece, *reshape.inputs[0], axis);
    axis += length;
  }
  return computed == 1 || (computed == 0 && has_open_piece);
}

/// The names of two inputs are all that ONNX Runtime goes by, and no annotation of ours can part those.
bool mixes_inputs_up(const Node& reshape) {
  return !reshape.inputs[0]->producer &&
         std::ranges::any_of(namesakes_in_target(reshape),
                             [](Namesake other) { return !other.tensor->producer; });
}

/// The pads go into the op after them, which refuses an empty image.
bool may_fill_empty_image(const Analysis& analysis, const Node& pad) {
  const std::string* mode = pad.attribute<std::string>("mode");
  if ((mode && *mode != "constant") || !pad.input(0) || !is_folded(pad.input(1))) return false;
  const auto& shape = pad.input(0)->type.shape;
  if (!shape || shape->size() < 3) return !shape;
  return !analysis.scope(*pad.region)->proves_quickly(!is_empty(std::span(*shape).subspan(2)));
}

/// Two quantisations in a row become one, with a range that both cover.
bool requantizes(const Node& second, const Node& dequantize) {
  return made_by(dequantize.input(0), "QuantizeLinear") &&
         (second.input(1) != dequantize.input(1) || second.input(2) != dequantize.input(2));
}

bool may_be_separator(const Node& node) {
  const Value* target = node.input(1);
  const bool copies = (node.is("Concat") && node.inputs.size() == 1) ||
                      (node.is("Expand") && target && target->constant && target->constant->size() == 0);
  return copies && node.input(0) && node.outputs.size() == 1 && node.outputs[0];
}

/// A chain of such nodes that ends in a constant shape becomes one, which no longer reads a computed target.
bool drops_computed_target(const Node& first, const Node& second) {
  const auto reshapes = [](const Node& node) {
    return node.is("Reshape") || node.is("Squeeze") || node.is("Unsqueeze");
  };
  const auto computes = [](const Node& node) { return node.is("Reshape") && !is_folded(node.input(1)); };
  if (!reshapes(first) || !reshapes(second) || !second.outputs[0]) return false;
  const auto& shape = second.outputs[0]->type.shape;
  return shape && constants_of(*shape) && (computes(first) || computes(second));
}

/// The `Transpose` is moved or dropped, though it is what refuses a branch of another rank.
/// Where only a later node rules that branch out, we state the rank of the other.
bool checks_rank_of_branch(const Analysis& analysis, const Node& first) {
  const Value* chosen = first.is("Transpose") ? first.input(0) : nullptr;
  const Node* choice = made_by(chosen, "If");
  const auto is_ruled_out = [&](const Region* branch) { return !analysis.scope(*branch); };
  return choice && (!chosen->type.shape || std::ranges::any_of(choice->regions(), is_ruled_out));
}

/// The runtime fuses these only if it knows the shapes, so it may not have in the original.
bool is_fused_by_our_annotations(const Analysis& analysis, const Node& first, const Node& second) {
  return !may_be_separator(second) &&
         (drops_computed_target(first, second) || checks_rank_of_branch(analysis, first));
}

bool is_cast(const Node& node) {
  return (node.is("Cast") || node.is("CastLike")) && node.input(0) && node.outputs.size() == 1 &&
         node.outputs[0];
}

/// Even with optimisations off, a cast is skipped if only casts to narrower types read it. That matters where
/// it rounds on the way, or makes the integer that the next one wraps.
bool needs_skipped_cast(const Value& middle, ElementType to) {
  const ElementType from = middle.producer->inputs[0]->type.element;
  const ElementType via = middle.type.element;
  const bool cuts = is_float(from) && is_integer(to) && (is_integer(via) || bit_width(via) < bit_width(from));
  const bool rounds =
      is_integer(from) && bit_width(from) == 64 && via == ElementType::float64 && is_float(to);
  const auto is_no_help = [](Use use) { return is_cast(*use.node) || may_be_separator(*use.node); };
  return (cuts || rounds) && bit_width(to) < bit_width(via) && std::ranges::all_of(middle.uses, is_no_help);
}

/// The runtime would have folded this Transpose of a weight, had a separator not hidden the target of the
/// Reshape before it. It moves it across the Resize instead, whose cubic mode then cannot shrink.
bool is_left_before_cubic(const Node& first, const Node& resize) {
  const auto* mode = resize.attribute<std::string>("mode");
  const Node* reshape =
      mode && *mode == "cubic" && first.is("Transpose") ? made_by(first.input(0), "Reshape") : nullptr;
  const Node* target = reshape ? made_by(reshape->input(1), "Concat") : nullptr;
  return target && may_be_separator(*target) && is_folded(reshape->input(0));
}

/// Whether ONNX Runtime goes wrong if `reader` has `operand` as its input `index`.
bool is_misfused(const Analysis& analysis, const Node& reader, size_t index, const Value& operand) {
  const Node* first = operand.producer;
  if (!first || first->region != reader.region) return false;
  if ((reader.is("MatMul") || reader.is("Gemm")) && checks_rank_of_branch(analysis, *first)) return true;
  // The transposition of a matrix is lost beside a vector.
  if (reader.is("MatMul"))
    return first->is("Transpose") && index < 2 && has_rank(reader.input(1 - index), 1) &&
           !is_folded(&operand);
  if (reader.is("Resize")) return index == 0 && is_left_before_cubic(*first, reader);
  if (is_cast(reader))
    return index == 0 && is_cast(*first) && needs_skipped_cast(operand, reader.outputs[0]->type.element);
  if (index == 0 && is_fused_by_our_annotations(analysis, *first, reader)) return true;
  if (operand.uses.size() != 1) return false;
  bool is_pair = false;
  if (reader.is("Mul")) {
    is_pair = first->is("Div") && is_reciprocal(*first);
  } else if (reader.is("Gather")) {
    // It becomes a Slice, which reads negative bounds otherwise, and clamps.
    is_pair = index == 1 && first->is("Range");
  } else if (reader.is("Reshape")) {
    is_pair = index == 1 && first->is("Concat") &&
              (has_one_computed_size(reader, *first) || mixes_inputs_up(reader));
  } else if (reader.is("Clip")) {
    // The model no longer loads.
    is_pair = index == 0 && first->is("Relu") && is_integer(operand.type.element);
  } else if (reader.is("Conv") || reader.is("AveragePool")) {
    is_pair = index == 0 && first->is("Pad") && may_fill_empty_image(analysis, *first);
  } else if (reader.is("QuantizeLinear")) {
    is_pair = index == 0 && first->is("DequantizeLinear") && requantizes(reader, *first);
  }
  return is_pair && !is_folded(&operand);
}

/// Whether the pair is parted even if the original has it. These fusions lose a check that the result may
/// rest on, or happen only once the runtime knows what our annotations and constants tell it.
bool is_always_parted(const Analysis& analysis, const Node& first, const Node& second) {
  return second.is("Gather") || second.is("Reshape") || is_fused_by_our_annotations(analysis, first, second);
}

/// Only the number of its outputs says how it cuts, and ONNX Runtime merges nodes without counting those.
bool is_bare_split(const Node& node) {
  return node.is("Split") && node.input(0) && !node.input(1) && !node.attribute<int64_t>("num_outputs") &&
         !node.attribute<std::vector<int64_t>>("split");
}

/// Lets no two of them cut one tensor into different numbers of parts. Each copy is of the last, or the
/// copies would be merged too.
void part_bare_splits(Editor& editor) {
  struct Cut {
    size_t parts;
    Value* last_copy;
  };
  std::map<std::pair<const Region*, const Value*>, Cut> first;
  for (Node* node : editor.nodes()) {
    if (!is_bare_split(*node)) continue;
    Value* whole = node->inputs[0];
    Cut& cut = first.try_emplace({node->region, whole}, Cut{node->outputs.size(), whole}).first->second;
    if (cut.parts == node->outputs.size()) continue;
    read_copy(editor, *node, 0, *cut.last_copy);
    cut.last_copy = node->inputs[0];
  }
}

/// Calls `visit` on each node and index of an operand at which ONNX Runtime goes wrong.
template <class Visit>
void for_each_pair(const Editor& editor, const Visit& visit) {
  for (Node* node : editor.nodes()) {
    for (size_t index = 0; index < node->inputs.size(); ++index) {
      const Value* operand = node->inputs[index];
      if (operand && is_misfused(editor.analysis(), *node, index, *operand)) visit(*node, index);
    }
  }
}

}  // namespace

FaultyFusions::FaultyFusions(Editor& editor) : editor_(editor) {
  for_each_pair(editor, [&](const Node& node, size_t index) {
    if (!is_always_parted(editor.analysis(), *node.inputs[index]->producer, node))
      original_.emplace(&node, index);
  });
  for (Node* node : editor.nodes()) {
    const auto is_parted = [&](Use use) {
      return is_misfused(editor.analysis(), *use.node, use.index, *node->inputs[0]);
    };
    if (may_be_separator(*node) && !editor.is_kept(*node) &&
        std::ranges::any_of(node->outputs[0]->uses, is_parted))
      separators_.push_back(node);
  }
  editor.keep(separators_);
}

void FaultyFusions::part_new_pairs() {
  std::erase_if(separators_, [](const Node* node) { return is_used(*node); });
  editor_.release(separators_);
  if (!separators_.empty()) editor_.remove_dead_code();
  for_each_pair(editor_, [&](Node& node, size_t index) {
    if (!original_.contains({&node, index})) read_copy(editor_, node, index, *node.inputs[index]);
  });
  part_bare_splits(editor_);
  mend_misread_nodes(editor_);
}

}  // namespace shapewright

// Makes a tensor that has the old size, and that no input goes into, anew with another.
#include <fmt/core.h>

#include <algorithm>

#include "engine/adapt/resize/extents.h"
#include "engine/adapt/resize/ways.h"
#include "engine/ops/op.h"

namespace shapewright {
namespace {

constexpr int kDeepest = 64;
constexpr int kMostNodes = 4096;

/// `element` counts through `data` as if it were flat.
std::span<const std::byte> bytes_of(const Tensor& data, int64_t element) {
  const size_t width = data.bytes.size() / static_cast<size_t>(data.size());
  return data.bytes.subspan(static_cast<size_t>(element) * width, width);
}

bool is_tiled(const Tensor& data, size_t axis) {
  return std::ranges::equal(picked(data, axis, std::vector<int64_t>(data.dims[axis], 0)).bytes, data.bytes);
}

/// The step of integers that count upward along their one axis. Two numbers are no evidence of that.
std::optional<int64_t> step_of(const Tensor& data, size_t axis) {
  const bool is_index = data.element == ElementType::int64 || data.element == ElementType::int32;
  if (!is_index || data.size() != data.dims[axis] || data.size() < 3) return std::nullopt;
  const Expr step = Expr(data.integer(1)) - data.integer(0);
  for (int64_t index = 2; index < data.size(); ++index) {
    if (Expr(data.integer(index)) - data.integer(index - 1) != step) return std::nullopt;
  }
  return step.offset() > 0 ? step.constant() : std::nullopt;
}

/// Whether it is one square, with one value above the diagonal and one other everywhere else.
bool is_causal_mask(const Tensor& data) {
  const int64_t side = data.dims.size() < 2 ? 0 : data.dims.back();
  if (side < 3 || data.dims[data.dims.size() - 2] != side || data.size() != side * side) return false;
  for (int64_t index = 0; index < data.size(); ++index) {
    if (!std::ranges::equal(bytes_of(data, index), bytes_of(data, index % side > index / side ? 1 : 0)))
      return false;
  }
  return true;
}

class Stretcher {
 public:
  Stretcher(SizeEditor& editor, const ChangedSizes& sizes, Node& user)
      : editor_(editor), sizes_(sizes), user_(user), writer_(editor.before(user)) {}

  Value* run(Value& value, const Shape& wanted, int depth = 0) {
    if (value.type.shape == wanted) return &value;
    Value* result = nullptr;
    if (value.constant) {
      result = of_constant(value, wanted);
    } else if (value.producer && depth < kDeepest && ++nodes_ < kMostNodes) {
      result = of_result(value, wanted, depth + 1);
    }
    if (!result) refuse(value, wanted);
    result->type = Type::tensor(value.type.element, wanted);
    return result;
  }

 private:
  [[noreturn]] void refuse(const Value& value, const Shape& wanted) const {
    const std::string change = fmt::format("'{}' is {}, and would have to be {}", printable(value.name),
                                           to_string(value.type), editor_.shown(wanted));
    if (!value.producer && !value.constant)
      throw CannotResize(user_, fmt::format("input {}\n  give its shape as well: --shape '{}=...'", change,
                                            printable(value.name)));
    throw CannotResize(
        user_, "the old size is built into the weights: " + change +
                   "\n  its values at other sizes are not known, so export the model at the size you need");
  }

  void note(const char* what, const Value& value, const Shape& wanted) {
    editor_.note(user_, fmt::format("{} '{}'", what, printable(value.name)), to_string(*value.type.shape),
                 editor_.shown(wanted));
  }

  Value* of_constant(Value& value, const Shape& wanted) {
    Tensor core = *value.constant;
    if (core.size() == 0 || std::ssize(core.bytes) < core.size()) return nullptr;
    std::vector<size_t> left;
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (is_tiled(core, axis)) core = picked(core, axis, std::array<int64_t, 1>{});
      if (core.dims[axis] != 1 && wanted[axis] != core.dims[axis]) left.push_back(axis);
    }
    Value* pattern = nullptr;
    if (left.empty()) {
      note("tiled tensor", value, wanted);
      pattern = writer_.constant(std::move(core));
    } else if (const auto step = step_of(core, left[0])) {
      note("index table", value, wanted);
      pattern = editor_.progression(core.integer(0), wanted[left[0]], *step, left[0], wanted.size(), user_);
      if (core.element != ElementType::int64) pattern = writer_.cast(pattern, core.element);
    } else if (left.size() == 2 && is_causal_mask(core) && wanted[left[0]] == wanted[left[1]]) {
      note("causal mask", value, wanted);
      pattern = causal_mask(core, wanted.back());
    }
    return pattern ? writer_.add("Expand", {pattern, editor_.sizes(wanted, user_)}) : nullptr;
  }

  Value* causal_mask(const Tensor& old, Expr side) {
    Value* is_above = writer_.add(
        "Less", {editor_.progression(0, side, 1, 0, 2, user_), editor_.progression(0, side, 1, 1, 2, user_)});
    Value* values =
        writer_.constant(make_tensor(old.element, {2}, old.bytes.first(2 * bytes_of(old, 0).size())));
    return writer_.add("Gather", {values, writer_.cast(is_above, ElementType::int64)});
  }

  /// A copy of the node that makes `value`, which other nodes may still need as it is.
  Value* copy_of(const Value& value) {
    const Node& node = *value.producer;
    Value* result = writer_.add(node.op, node.inputs, node.attributes);
    result->producer->domain = node.domain;
    result->producer->name = node.name.empty() ? "" : result->name;
    return result;
  }

  /// The operands of a copy are computed after it.
  Value* in_order(Value* result) {
    move_node(*result->producer, *user_.region, &user_);
    return result;
  }

  Value* of_result(Value& value, const Shape& wanted, int depth) {
    const Node& node = *value.producer;
    const Shape& shape = *value.type.shape;
    const auto is_typed = [](const Value* input) { return !input || input->type.shape; };
    if (node.outputs.size() != 1 || !node.regions().empty() || !std::ranges::all_of(node.inputs, is_typed))
      return nullptr;
    if (has_trait(node, Trait::reshape)) return of_reshape(value, wanted, depth);
    if (const auto bounds = node.is("Range") ? std::pair(list_in(node.inputs[0]), list_in(node.inputs[2]))
                                             : std::pair<std::optional<Shape>, std::optional<Shape>>();
        bounds.first && bounds.second && value.type.element == ElementType::int64) {
      note("range", value, wanted);
      return editor_.progression(bounds.first->at(0), wanted[0], bounds.second->at(0), 0, 1, user_);
    }
    if (node.is("Tile")) return of_tile(value, wanted);
    std::vector<std::optional<Shape>> operands;
    operands.reserve(node.inputs.size());
    for (const Value* input : node.inputs) operands.push_back(input ? input->type.shape : std::nullopt);
    const std::vector<Way> ways = ways_through(editor_.analysis(), node);
    const bool sets_sizes =
        node.is("ConstantOfShape") || node.is("Expand") || (node.is("Resize") && node.input(3));
    auto cuts = node.is("Slice") ? slice_bounds(InferenceContext(editor_.analysis(), node)) : std::nullopt;
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (wanted[axis] == shape[axis] || (cuts && lengthen(*cuts, axis, wanted[axis], node))) continue;
      const auto way = std::ranges::find_if(
          ways, [&](const Way& one) { return !one.column && std::cmp_equal(one.outputs[0], axis); });
      if (way == ways.end() && !sets_sizes) return nullptr;
      for (size_t index = 0; way != ways.end() && index < operands.size(); ++index) {
        if (way->inputs[index] != Way::kWhole && (*operands[index])[way->inputs[index]] != 1)
          (*operands[index])[way->inputs[index]] = wanted[axis];
      }
    }
    Node& copy = *copy_of(value)->producer;
    for (size_t index = 0; index < copy.inputs.size(); ++index) {
      if (operands[index]) set_input(copy, index, run(*node.inputs[index], *operands[index], depth));
    }
    in_order(copy.outputs[0]);
    if (cuts) editor_.set_bounds(copy, *cuts);
    if (node.is("Resize")) erase_attribute(copy, "axes");
    if (sets_sizes) editor_.set_sizes(copy, node.is("Resize") ? 3 : node.inputs.size() - 1, "target", wanted);
    return copy.outputs[0];
  }

  Value* of_tile(const Value& value, const Shape& wanted) {
    auto repeats = list_in(value.producer->inputs[1]);
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (wanted[axis] == (*value.type.shape)[axis]) continue;
      if (!repeats || (*value.producer->inputs[0]->type.shape)[axis] != 1) return nullptr;
      (*repeats)[axis] = wanted[axis];
    }
    Value* result = copy_of(value);
    editor_.set_sizes(*result->producer, 1, "repeats", repeats.value());
    return result;
  }

  /// Takes more or less from the start of a table.
  bool lengthen(std::vector<AxisCut<Bounds>>& cuts, size_t axis, Expr extent, const Node& slice) const {
    const auto cut = std::ranges::find(cuts, axis, &AxisCut<Bounds>::axis);
    if (cut == cuts.end() || cut->cut.start != 0 || cut->cut.step != 1) return false;
    const Expr length = (*slice.inputs[0]->type.shape)[axis];
    if (length == (*slice.outputs[0]->type.shape)[axis] && !slice.inputs[0]->constant) return false;
    if (const Expr needed = SizeEditor::with(sizes_.numbers, extent); gt(needed, length) == 1) {
      throw CannotResize(slice,
                         fmt::format("the table '{}' is too short: it has {} entries, and {} are needed",
                                     printable(slice.inputs[0]->name), to_string(length), to_string(needed)));
    }
    cut->cut.end = extent;
    return true;
  }

  Value* of_reshape(Value& value, const Shape& wanted, int depth) {
    const Shape& shape = *value.type.shape;
    Value& source = *value.producer->inputs[0];
    Shape needed = *source.type.shape;
    const auto blocks = [&](const Shape& sizes, size_t axis) {
      return sizes_.at_old(product(std::span(sizes).first(axis)));
    };
    for (size_t axis = 0; axis < wanted.size(); ++axis) {
      if (wanted[axis] == shape[axis]) continue;
      size_t place = 0;
      while (place < needed.size() &&
             (needed[place] != shape[axis] || blocks(needed, place) != blocks(shape, axis)))
        ++place;
      if (place == needed.size()) return nullptr;
      needed[place] = wanted[axis];
    }
    return editor_.reshaped(run(source, needed, depth), wanted, user_);
  }

  SizeEditor& editor_;
  const ChangedSizes& sizes_;
  Node& user_;
  NodeWriter writer_;
  int nodes_ = 0;
};

}  // namespace

Value* stretch(SizeEditor& editor, const ChangedSizes& sizes, Value& value, const Shape& wanted, Node& user) {
  return Stretcher(editor, sizes, user).run(value, wanted);
}

}  // namespace shapewright

// What each version of an op changed, from opset 7 on, as a step up and a step down. A version that only
// takes more types has no row.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "engine/adapt/opset/conversion.h"
#include "engine/ir/word_list.h"
#include "engine/ops/schema.h"

namespace shapewright {
namespace {

void list_to_operand(Conversion& c, const char* name, size_t index) {
  if (const auto* list = c.node.attribute<Integers>(name)) put_input(c.node, index, c.integers(*list));
  erase_attribute(c.node, name);
}

void operand_to_list(Conversion& c, const char* name, size_t index) {
  const Integers list =
      c.has_input(index) ? c.constant_integers(index, (std::string("its ") + name).c_str()) : Integers();
  if (!list.empty()) set_attribute(c.node, name, list);
  c.keep_inputs(index);
}

void axes_up(Conversion& c) { list_to_operand(c, "axes", 1); }
void axes_down(Conversion& c) { operand_to_list(c, "axes", 1); }

void reduction_down(Conversion& c) {
  axes_down(c);
  const bool is_idle = c.int_attribute("noop_with_empty_axes", 0) != 0 && !c.node.find_attribute("axes");
  erase_attribute(c.node, "noop_with_empty_axes");
  if (!is_idle) return;
  // What the op does to each element before and after the fold is still done: it folds a new axis of one.
  set_attribute(c.node, "axes", Integers{0});
  set_attribute(c.node, "keepdims", int64_t{0});
  set_input(c.node, 0, c.unsqueeze(c.input(0), {0}));
}

int64_t from_start(const Conversion& c, int64_t axis, int64_t added = 0) {
  return axis < 0 ? axis + c.rank(0) + added : axis;
}

/// Before opset 11 no axis counts from the end.
void negative_axes_down(Conversion& c) {
  for (Attribute& attribute : c.node.attributes) {
    auto* axis = attribute.name == "axis" ? std::get_if<int64_t>(&attribute.data) : nullptr;
    auto* axes = attribute.name == "axes" ? std::get_if<Integers>(&attribute.data) : nullptr;
    if (axis) *axis = from_start(c, *axis, c.node.op == "OneHot" ? 1 : 0);
    for (int64_t& one : axes ? std::span(*axes) : std::span<int64_t>())
      one = from_start(c, one, c.node.op == "Unsqueeze" ? std::ssize(*axes) : 0);
  }
}

/// Nor does an index.
void negative_indices_down(Conversion& c) {
  const Tensor* indices = c.input(1)->constant.get();
  const auto is_negative = [&](int64_t place) { return indices->integer(place) < 0; };
  if (!indices || std::ranges::none_of(std::views::iota(int64_t{0}, indices->size()), is_negative)) return;
  Integers wraps;
  for (int64_t place = 0; place < indices->size(); ++place) wraps.push_back(is_negative(place) ? 1 : 0);
  Value* length = c.length(c.input(0), from_start(c, c.int_attribute("axis", 0)));
  Value* shifts =
      c.add("Mul", {c.constant(make_integer_tensor(ElementType::int64, indices->dims, wraps)), length});
  set_input(c.node, 1, c.add("Add", {c.cast(c.input(1), ElementType::int64), shifts}));
}

void slice_up(Conversion& c) {
  for (size_t index = 1; const char* name : {"starts", "ends", "axes"}) list_to_operand(c, name, index++);
}

void slice_axes_down(Conversion& c) {
  if (!c.has_input(3)) return;
  Integers axes = c.constant_integers(3, "its axes");
  for (int64_t& axis : axes) axis = from_start(c, axis);
  set_input(c.node, 3, c.constant(make_integer_tensor(c.element(3), {std::ssize(axes)}, axes)));
}

void slice_down(Conversion& c) {
  const Integers steps = c.has_input(4) ? c.constant_integers(4, "its steps") : Integers();
  if (std::ranges::count(steps, 1) < std::ssize(steps)) throw Inexpressible{"its steps must be 1 there"};
  for (size_t index = 3; const char* name : {"axes", "ends", "starts"}) operand_to_list(c, name, index--);
}

void split_up(Conversion& c) {
  if (!c.has_input(1)) set_attribute(c.node, "num_outputs", std::ssize(c.node.outputs));
}

/// Only from opset 18 on may the last part be shorter than the others.
void split_down(Conversion& c) {
  const int64_t parts = c.int_attribute("num_outputs", 0);
  erase_attribute(c.node, "num_outputs");
  if (parts == 0 || c.has_input(1)) return;
  const int64_t axis = from_start(c, c.int_attribute("axis", 0));
  const Expr extent = c.shape(0).at(axis);
  if (c.proves(eq(floor_mod(extent, parts), 0))) return;
  Integers sizes(parts, ceil_div(extent, parts).offset());
  sizes.back() = extent.offset() - (parts - 1) * sizes[0];
  if (extent.is_constant()) return put_input(c.node, 1, c.integers(sizes));
  Value* whole = c.length(c.input(0), axis);
  Value* part = c.add("Div", {c.add("Add", {whole, c.integer(parts - 1)}), c.integer(parts)});
  Integers times(parts, 1);
  Integers is_last(parts, 0);
  times.back() = 1 - parts;
  is_last.back() = 1;
  put_input(
      c.node, 1,
      c.add("Add", {c.add("Mul", {part, c.integers(times)}), c.add("Mul", {whole, c.integers(is_last)})}));
}

/// Before opset 13 the op takes all axes from `axis` on as one.
void softmax_up(Conversion& c) {
  const int64_t axis = c.int_attribute("axis", 1);
  set_attribute(c.node, "axis", axis);
  if (axis == -1 || (c.input(0)->type.shape && from_start(c, axis) == c.rank(0) - 1)) return;
  Value* data = c.input(0);
  set_input(c.node, 0, c.add("Flatten", {data}, {{"axis", axis}}));
  set_attribute(c.node, "axis", int64_t{1});
  c.follow_by(0, "Reshape", {c.add("Shape", {data})},
              c.to >= 14 ? std::vector<Attribute>{{"allowzero", int64_t{1}}} : std::vector<Attribute>());
}

void softmax_down(Conversion& c) {
  const int64_t axis = c.int_attribute("axis", -1);
  set_attribute(c.node, "axis", axis);
  if (axis == -1 || from_start(c, axis) == c.rank(0) - 1) return;
  Integers order(c.rank(0));
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.at(from_start(c, axis)), order.back());
  set_attribute(c.node, "axis", c.rank(0) - 1);
  set_input(c.node, 0, c.transpose(c.input(0), order));
  c.follow_by(0, "Transpose", {}, {{"perm", order}});
}

void clip_up(Conversion& c) {
  for (size_t index = 1; const char* name : {"min", "max"}) {
    if (const auto* bound = c.node.attribute<float>(name))
      put_input(c.node, index, c.number(c.element(0), *bound));
    erase_attribute(c.node, name);
    ++index;
  }
}

void clip_down(Conversion& c) {
  const auto is_fixed = [&](size_t index) {
    return !c.has_input(index) || (c.input(index)->constant && c.element(0) != ElementType::float64);
  };
  const auto bound = [&](size_t index) { return c.constant_floats(index, "its bounds").at(0); };
  if (!is_fixed(1) || !is_fixed(2) || (c.has_input(1) && c.has_input(2) && bound(1) > bound(2))) {
    if (c.to < 8) throw Inexpressible{"its bounds must be constant and in order there"};
    Value* result = c.has_input(1) ? c.add("Max", {c.input(0), c.input(1)}) : c.input(0);
    return c.replace_by(c.has_input(2) ? c.add("Min", {result, c.input(2)}) : result);
  }
  if (c.has_input(1)) set_attribute(c.node, "min", bound(1));
  if (c.has_input(2)) set_attribute(c.node, "max", bound(2));
  c.keep_inputs(1);
}

void pad_up(Conversion& c) {
  list_to_operand(c, "pads", 1);
  if (const auto* value = c.node.attribute<float>("value"))
    put_input(c.node, 2, c.number(c.element(0), *value));
  erase_attribute(c.node, "value");
}

void pad_down(Conversion& c) {
  if (c.has_input(2)) set_attribute(c.node, "value", c.constant_floats(2, "the values of its padding").at(0));
  operand_to_list(c, "pads", 1);
}

/// An operand with `groups` entries for each of `axes`, spread to all axes. The others get theirs from
/// `others`.
Value* for_all_axes(Conversion& c, Value* listed, const Integers& axes, int64_t groups, Value* others) {
  const int64_t rank = c.rank(0);
  Integers places(groups * rank);
  std::iota(places.begin(), places.end(), groups * std::ssize(axes));
  for (int64_t group = 0, next = 0; group < groups; ++group) {
    for (const int64_t axis : axes) places.at(group * rank + from_start(c, axis)) = next++;
  }
  if (listed->constant && others->constant) {
    std::vector<std::byte> both(listed->constant->bytes.begin(), listed->constant->bytes.end());
    both.insert(both.end(), others->constant->bytes.begin(), others->constant->bytes.end());
    const int64_t count = listed->constant->size() + others->constant->size();
    if (count == groups * (rank + std::ssize(axes)))
      return c.constant(picked(make_tensor(listed->type.element, {count}, both), 0, places));
  }
  return c.add("Gather", {c.concat({listed, others}, 0), c.integers(places)});
}

void pad_axes_down(Conversion& c) {
  if (c.has_input(3))
    set_input(c.node, 1,
              for_all_axes(c, c.input(1), c.constant_integers(3, "its axes"), 2,
                           c.integers(Integers(2 * c.rank(0)))));
  c.keep_inputs(3);
}

Value* floats(Conversion& c, const std::vector<float>& numbers) {
  return c.constant(
      make_tensor(ElementType::float32, {std::ssize(numbers)}, std::as_bytes(std::span(numbers))));
}

bool is_given(const Conversion& c, size_t index) {
  return c.has_input(index) && c.input(index)->type.shape != Shape{0};
}

void resize_axes_down(Conversion& c) {
  const Integers axes = c.attribute("axes", Integers());
  erase_attribute(c.node, "axes");
  if (axes.empty()) return;
  const std::vector<float> ones(c.rank(0), 1);
  std::vector<float> whole(c.rank(0), 0);
  whole.insert(whole.end(), ones.begin(), ones.end());
  if (is_given(c, 1))
    set_input(c.node, 1, for_all_axes(c, c.input(1), axes, 2, c.cast(floats(c, whole), c.element(1))));
  if (is_given(c, 2)) set_input(c.node, 2, for_all_axes(c, c.input(2), axes, 1, floats(c, ones)));
  if (is_given(c, 3))
    set_input(c.node, 3, for_all_axes(c, c.input(3), axes, 1, c.add("Shape", {c.input(0)})));
}

void resize_operands_down(Conversion& c) {
  for (const size_t index : {1, 2}) {
    if (!c.has_input(index)) put_input(c.node, index, floats(c, {}));
  }
}

/// Opset 10 takes the nearest element by rounding down where it enlarges, and up where it shrinks.
const char* old_nearest_mode(const Conversion& c, size_t scales) {
  const std::vector<float> factors = c.constant_floats(scales, "its scales");
  if (std::ranges::all_of(factors, [](float factor) { return factor >= 1; })) return "floor";
  if (std::ranges::all_of(factors, [](float factor) { return factor <= 1; })) return "ceil";
  throw Inexpressible{
      "it enlarges one axis and shrinks another, which the two opsets round in different ways"};
}

void resize_up(Conversion& c) {
  if (c.word("mode", "nearest") == "nearest")
    set_attribute(c.node, "nearest_mode",
                  std::string(c.node.op == "Upsample" ? "floor" : old_nearest_mode(c, 1)));
  c.node.op = "Resize";
  set_attribute(c.node, "coordinate_transformation_mode", std::string("asymmetric"));
  set_inputs(c.node, std::array{c.input(0), floats(c, {}), c.input(1)});
}

void resize_down(Conversion& c) {
  if (is_given(c, 3)) {
    const Integers sizes = c.constant_integers(3, "its sizes");
    std::vector<float> scales;
    for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
      if (c.extent(0, axis) == 0 || sizes[axis] % c.extent(0, axis) != 0)
        throw Inexpressible{"it takes only scales there, and these are not whole"};
      const int64_t factor = sizes[axis] / c.extent(0, axis);
      scales.push_back(static_cast<float>(factor));
    }
    set_input(c.node, 2, floats(c, scales));
  }
  const std::string mode = c.word("mode", "nearest");
  if (c.word("coordinate_transformation_mode", "") != "asymmetric" ||
      (mode == "nearest" && c.word("nearest_mode", "") != old_nearest_mode(c, 2)))
    throw Inexpressible{"its coordinates or its rounding are not the only ones that the op has there"};
  c.node.attributes = {{"mode", mode}};
  set_inputs(c.node, std::array{c.input(0), c.input(2)});
}

void upsample_scales_up(Conversion& c) {
  put_input(c.node, 1, floats(c, c.attribute("scales", std::vector<float>())));
  erase_attribute(c.node, "scales");
}

void upsample_scales_down(Conversion& c) {
  set_attribute(c.node, "scales", c.constant_floats(1, "its scales"));
  c.keep_inputs(1);
}

void upsample_down(Conversion& c) {
  if (old_nearest_mode(c, 1) != std::string_view("floor")) throw Inexpressible{"an Upsample cannot shrink"};
  c.node.op = "Upsample";
}

void top_up(Conversion& c) {
  put_input(c.node, 1, c.integers({c.int_attribute("k", 1)}));
  erase_attribute(c.node, "k");
}

void top_down(Conversion& c) {
  set_attribute(c.node, "k", c.constant_integers(1, "its count").at(0));
  c.keep_inputs(1);
}

void dropout_up(Conversion& c) { erase_attribute(c.node, "ratio"); }

void dropout_down(Conversion& c) {
  if (c.has_input(2) && c.constant_integers(2, "its training mode") != Integers{0})
    throw Inexpressible{"it trains"};
  c.node.attributes.clear();
  c.keep_inputs(1);
}

void only_first_output(Conversion& c) {
  for (size_t index = 1; index < c.node.outputs.size(); ++index) {
    if (c.has_output(index) && !c.node.outputs[index]->uses.empty())
      throw Inexpressible{fmt::format("its output {} is not the same there", index)};
  }
  c.node.outputs.resize(1);
}

/// With more outputs it trains, whether or not they are used.
void batch_normalization(Conversion& c) {
  if (c.has_output(1) || c.int_attribute("training_mode", 0) != 0)
    throw Inexpressible{"it trains, and has other outputs there"};
  only_first_output(c);
}

void gemm_down(Conversion& c) {
  if (c.has_input(2)) return;
  erase_attribute(c.node, "beta");
  put_input(c.node, 2, c.number(c.element(0), -0.0));
}

void matrices_only(Conversion& c) {
  if (c.rank(0) != 2) throw Inexpressible{"it takes only matrices there"};
}

void shape_down(Conversion& c) {
  if (c.node.attributes.empty()) return;
  c.replace_by(c.slice(c.add("Shape", {c.input(0)}), 0, c.int_attribute("start", 0),
                       c.int_attribute("end", kInt64Max)));
}

/// A 0 in the target copies an extent there, so the operand is first given a 0 wherever the target has one.
void reshape_down(Conversion& c) {
  const bool allows_zero = c.int_attribute("allowzero", 0) != 0;
  erase_attribute(c.node, "allowzero");
  if (!allows_zero) return;
  const auto target = c.input(1)->contents ? integers_of(*c.input(1)->contents) : std::nullopt;
  const Shape source = c.input(0)->type.shape.value_or(Shape{});
  bool is_same = target.has_value();
  for (size_t axis = 0; is_same && axis < target->size(); ++axis)
    is_same = c.proves(ne((*target)[axis], 0) || (axis < source.size() ? eq(source[axis], 0) : 0));
  if (is_same) return;
  if (c.to < 10) throw Inexpressible{"a size of its target may be 0"};
  const int64_t rank = c.extent(1, 0);
  Integers row(rank, 1);
  row.back() = -1;
  Value* is_filled = c.cast(c.cast(c.input(1), ElementType::boolean), ElementType::int64);
  Value* ends = c.add("Mul", {is_filled, c.add("Size", {c.input(0)})});
  set_input(c.node, 0, c.add("Slice", {c.reshape(c.input(0), row), c.integers(Integers(rank, 0)), ends}));
}

void constant_down(Conversion& c) {
  if (!c.has_output(0) || !c.node.outputs[0]->constant) throw Inexpressible{"its value is not known"};
  c.node.attributes = {{"value", c.node.outputs[0]->constant}};
}

void roi_align_up(Conversion& c) {
  set_attribute(c.node, "coordinate_transformation_mode", std::string("output_half_pixel"));
}

void roi_align_down(Conversion& c) { erase_attribute(c.node, "coordinate_transformation_mode"); }

void grid_sample_up(Conversion& c) {
  const std::string mode = c.word("mode", "bilinear");
  set_attribute(c.node, "mode", mode.starts_with("bi") ? mode.substr(2) : mode);
}

void grid_sample_down(Conversion& c) {
  if (c.rank(0) != 4) throw Inexpressible{"it takes only images there"};
  const std::string mode = c.word("mode", "linear");
  set_attribute(c.node, "mode", mode == "nearest" ? mode : "bi" + mode);
}

void dft_up(Conversion& c) {
  put_input(c.node, 2, c.integer(c.int_attribute("axis", 1)));
  erase_attribute(c.node, "axis");
}

void dft_down(Conversion& c) {
  set_attribute(c.node, "axis",
                from_start(c, c.has_input(2) ? c.constant_integers(2, "its axis").at(0) : -2));
  c.keep_inputs(2);
}

/// The scale and the bias were for each group, and are now for each channel.
void group_normalization_up(Conversion& c) {
  const int64_t groups = std::max<int64_t>(c.int_attribute("num_groups", 1), 1);
  Integers places(c.extent(0, 1));
  for (int64_t channel = 0; int64_t & place : places) place = channel++ * groups / std::ssize(places);
  for (const size_t index : {1, 2})
    set_input(c.node, index, c.add("Gather", {c.input(index), c.integers(places)}));
}

void one_scale_only(Conversion& c) {
  if (product(c.shape(1)) != 1) throw Inexpressible{"it takes only one scale there"};
  for (const size_t index : {1, 2}) {
    if (c.has_input(index) && c.rank(index) > 0) set_input(c.node, index, c.reshape(c.input(index), {}));
  }
  erase_attribute(c.node, "axis");
}

/// The type of the result is that of the zero point there.
void quantize_down(Conversion& c) {
  const auto type = static_cast<ElementType>(c.int_attribute("output_dtype", 0));
  erase_attribute(c.node, "output_dtype");
  const ElementType result = c.has_input(2) ? c.element(2) : type;
  if (result == ElementType::int16 || result == ElementType::uint16)
    throw Inexpressible{"it has no integers of 16 bits there"};
  if (type == ElementType::unknown || c.has_input(2)) return;
  if (type != ElementType::int8 && type != ElementType::uint8)
    throw Inexpressible{"it needs a zero point there"};
  put_input(c.node, 2, c.add("Expand", {c.number(type, 0), c.add("Shape", {c.input(1)})}));
}

void float32_scales(Conversion& c) {
  if (c.element(1) != ElementType::float32) throw Inexpressible{"its scales must be float32 there"};
}

/// The runtime drops a last window that starts in the padding at any opset, but onnx's checker only from 22
/// on.
void pool_down(Conversion& c) {
  if (c.int_attribute("ceil_mode", 0) != 0 && c.has_output(0)) forget_sizes(*c.node.outputs[0]);
}

void without_broadcasting(Conversion& c) {
  for (size_t index = 1; index < c.node.inputs.size(); ++index) {
    if (c.shape(index) != c.shape(0)) throw Inexpressible{"it does not broadcast there"};
  }
}

void alike_branches(Conversion& c) {
  const std::vector<Region*> branches = c.node.regions();
  const auto shape_of = [](const Value* output) { return output->type.shape; };
  if (!std::ranges::equal(branches.at(0)->outputs(), branches.at(1)->outputs(), {}, shape_of, shape_of))
    throw Inexpressible{"its branches must give the same shapes there"};
}

void mod_down(Conversion& c) {
  if (is_float(c.element(0)) && c.int_attribute("fmod", 0) == 0)
    throw Inexpressible{"on floats it only truncates there"};
}

void int64_indices(Conversion& c) {
  if (c.element(1) != ElementType::int64) set_input(c.node, 1, c.cast(c.input(1), ElementType::int64));
}

void pow_down(Conversion& c) {
  if (c.element(1) == c.element(0)) return;
  const Tensor* exponent = c.input(1)->constant.get();
  constexpr double kExactInAnyFloat = 256;
  if (!exponent || exponent->size() != 1 || std::abs(exponent->real(0)) > kExactInAnyFloat ||
      std::fmod(exponent->real(0), 0.5) != 0)
    throw Inexpressible{"its base and its exponent must be of one type there"};
  set_input(c.node, 1, c.cast(c.input(1), c.element(0)));
}

template <size_t kCount>
void at_most_inputs(Conversion& c) {
  if (c.has_input(kCount)) throw Inexpressible{fmt::format("it has no input {} there", kCount)};
  c.keep_inputs(kCount);
}

void optional_only(Conversion& c) {
  if (c.input(0)->type.kind != TypeKind::optional) throw Inexpressible{"it takes only an optional there"};
}

/// Throws if a value that goes into or out of the node's regions has such a type, or holds one.
void cannot_pass(const Conversion& c, const char* what, bool (*test)(const Type&)) {
  const auto check = [&](const Value* value) {
    for (const Type* type = value ? &value->type : nullptr; type;
         type = type->inner.empty() ? nullptr : type->inner.data()) {
      if (test(*type)) throw Inexpressible{fmt::format("it cannot take or give {} there", what)};
    }
  };
  std::ranges::for_each(c.node.inputs, check);
  std::ranges::for_each(c.node.outputs, check);
  for (const Region* region : c.node.regions()) std::ranges::for_each(region->outputs(), check);
}

void without_sequences(Conversion& c) {
  cannot_pass(c, "a sequence", [](const Type& type) { return type.kind == TypeKind::sequence; });
}

void without_optionals_or_bfloat16(Conversion& c) {
  cannot_pass(c, "an optional", [](const Type& type) { return type.kind == TypeKind::optional; });
  cannot_pass(c, "bfloat16", [](const Type& type) { return type.element == ElementType::bfloat16; });
}

void must_carry(Conversion& c) {
  if (!c.has_input(2)) throw Inexpressible{"it must carry a value from trip to trip there"};
}

void scan(Conversion& /*c*/) { throw Inexpressible{"it has a batch axis in opset 8, and none from 9 on"}; }

using Step = void (*)(Conversion&);

struct Change {
  int64_t version;
  std::string_view ops;  // each between spaces
  Step up;
  Step down;
};

constexpr Change kChanges[] = {
    {8, " Max Min Sum Mean ", nullptr, without_broadcasting},
    {8, " MaxPool ", nullptr, only_first_output},
    {9, " Scan ", scan, scan},
    {9, " Upsample ", upsample_scales_up, upsample_scales_down},
    {10, " Dropout ", only_first_output, only_first_output},
    {10, " Resize ", nullptr, upsample_down},
    {10, " Slice ", slice_up, slice_down},
    {10, " TopK ", top_up, top_down},
    {10, " Upsample ", [](Conversion& c) { c.node.op = c.to == 10 ? "Resize" : "Upsample"; }, nullptr},
    {11,
     " ArgMax ArgMin Compress Concat Flatten Gather Hardmax LogSoftmax OneHot ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare ScatterElements "
     "Softmax "
     "Split Squeeze TopK Unsqueeze ",
     nullptr, negative_axes_down},
    {11, " Clip ", clip_up, clip_down},
    {11, " Gather ScatterElements ", nullptr, negative_indices_down},
    {11, " Gemm ", nullptr, gemm_down},
    {11, " If ", nullptr, alike_branches},
    {11, " Loop ", nullptr, must_carry},
    {11, " Pad ", pad_up, pad_down},
    {11, " Resize Upsample ", resize_up, resize_down},
    {11, " Scatter ", [](Conversion& c) { c.node.op = "ScatterElements"; }, nullptr},
    {11, " Slice ", nullptr, slice_axes_down},
    {12, " Constant ", nullptr, constant_down},
    {12, " Dropout ", dropout_up, dropout_down},
    {12, " Dropout ", only_first_output, only_first_output},
    {12, " Pow ", nullptr, pow_down},
    {13, " DequantizeLinear QuantizeLinear ", nullptr, one_scale_only},
    {13, " Hardmax LogSoftmax Softmax ", softmax_up, softmax_down},
    {13, " If Loop ", nullptr, without_sequences},
    {13, " ReduceSum ", axes_up, reduction_down},
    {13, " Resize ", nullptr, resize_operands_down},
    {13, " Split ", [](Conversion& c) { list_to_operand(c, "split", 1); },
     [](Conversion& c) { operand_to_list(c, "split", 1); }},
    {13, " Squeeze Unsqueeze ", axes_up, axes_down},
    {14, " BatchNormalization ", batch_normalization, batch_normalization},
    {14, " Reshape ", nullptr, reshape_down},
    {15, " Shape ", nullptr, shape_down},
    {16, " If Loop Scan ", nullptr, without_optionals_or_bfloat16},
    {16, " RoiAlign ", roi_align_up, roi_align_down},
    {18, " OptionalGetElement OptionalHasElement ", nullptr, optional_only},
    {18, " Pad ", nullptr, pad_axes_down},
    {18,
     " ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare ",
     axes_up, reduction_down},
    {18, " Resize ", nullptr, resize_axes_down},
    {18, " Split ", split_up, split_down},
    {19, " DequantizeLinear QuantizeLinear ", nullptr, float32_scales},
    {20, " DFT ", dft_up, dft_down},
    {20, " GridSample ", grid_sample_up, grid_sample_down},
    {21, " GroupNormalization ", group_normalization_up, nullptr},
    {21, " QuantizeLinear ", nullptr, quantize_down},
    {21, " QLinearMatMul ", nullptr, float32_scales},
    {22, " AveragePool MaxPool ", nullptr, pool_down},
    {24, " Attention ", nullptr, at_most_inputs<6>},
    {28, " Mod ", nullptr, mod_down},
    {29, " GatherND ScatterND ", nullptr, int64_indices},
    {29, " Gemm ", nullptr, matrices_only},
};

bool applies(const Change& change, std::string_view op, int64_t from, int64_t to) {
  const bool is_crossed = std::min(from, to) < change.version && change.version <= std::max(from, to);
  return is_crossed && (to > from ? change.up : change.down) && lists(change.ops, op);
}

/// Whether an op that lacks the attribute does what this value asks for.
bool is_neutral(const Attribute& attribute) {
  static const std::map<std::string_view, Attribute::Data> neutral{{"alpha", 0.54F},
                                                                   {"antialias", 0},
                                                                   {"batch_dims", 0},
                                                                   {"beta", 0.46F},
                                                                   {"block_size", 0},
                                                                   {"ceil_mode", 0},
                                                                   {"dilation", 1},
                                                                   {"epsilon", 1e-9F},
                                                                   {"keep_aspect_ratio_policy", "stretch"},
                                                                   {"largest", 1},
                                                                   {"layout", 0},
                                                                   {"left_window_size", -1},
                                                                   {"mode", "DCR"},
                                                                   {"output_dtype", 0},
                                                                   {"precision", 0},
                                                                   {"reduction", "none"},
                                                                   {"right_window_size", -1},
                                                                   {"select_last_index", 0},
                                                                   {"spatial", 1},
                                                                   {"stash_type", 1},
                                                                   {"storage_order", 0},
                                                                   {"training_mode", 0},
                                                                   {"v_num_heads", 0}};
  // These bear only on types that the older op lacks, or leave open what the older op fixes.
  if (attribute.name == "saturate" || attribute.name == "round_mode" || attribute.name == "sorted")
    return true;
  if (const auto* list = attribute.name == "dilations" ? std::get_if<Integers>(&attribute.data) : nullptr)
    return std::ranges::count(*list, 1) == std::ssize(*list);
  const auto found = neutral.find(attribute.name);
  return found != neutral.end() && found->second == attribute.data;
}

}  // namespace

void follow_versions(Conversion& c) {
  const auto take = [&](const Change& change) {
    if (applies(change, c.node.op, c.from, c.to)) (c.to > c.from ? change.up : change.down)(c);
  };
  if (c.to > c.from) {
    std::ranges::for_each(kChanges, take);
  } else {
    std::ranges::for_each(kChanges | std::views::reverse, take);
  }
  if (c.node.op == "ScatterElements" && c.to < 11) c.node.op = "Scatter";
  std::erase_if(c.node.attributes, [&](const Attribute& attribute) {
    return !what_is_unknown("", c.node.op, c.to, {&attribute, 1}).empty() && is_neutral(attribute);
  });
}

bool has_changed(std::string_view op, int64_t from, int64_t to) {
  return std::ranges::any_of(kChanges, [&](const Change& change) { return applies(change, op, from, to); });
}

}  // namespace shapewright

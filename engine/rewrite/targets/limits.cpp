#include "engine/rewrite/targets/limits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/analysis/facts/progressions.h"
#include "engine/analysis/facts/static_offer.h"
#include "engine/analysis/inference_context.h"
#include "engine/analysis/sources.h"
#include "engine/ops/movement/slice.h"
#include "engine/ops/op.h"
#include "engine/rewrite/targets/regrouping.h"
#include "solver/expr/spelled.h"

namespace shapewright {
namespace {

using Sizes = std::vector<Expr>;

std::string op_name(const Node& node) { return node.domain.empty() ? node.op : node.domain + "." + node.op; }

std::vector<const Value*> tensors_of(const Node& node) {
  std::vector<const Value*> all(node.inputs.begin(), node.inputs.end());
  all.insert(all.end(), node.outputs.begin(), node.outputs.end());
  std::erase(all, nullptr);
  return all;
}

std::optional<Sizes> sizes_in(const Value* value) {
  return value && value->contents ? integers_of(*value->contents) : std::nullopt;
}

/// The dimensions of the node's tensors, and the sizes that its operands hold, as far as they vary.
Sizes varying_sizes(const Analysis& analysis, const Node& node) {
  Sizes sizes;
  for (const Value* value : tensors_of(node)) {
    if (value->type.shape) sizes.insert(sizes.end(), value->type.shape->begin(), value->type.shape->end());
    for (const Expr size : sizes_in(value).value_or(Sizes{})) {
      if (analysis.symbols().only_inputs(size)) sizes.push_back(size);
    }
  }
  std::erase_if(sizes, [](Expr size) { return size.is_constant(); });
  return sizes;
}

std::string shown(const Value& value) {
  return fmt::format("'{}' is {}", printable(value.name), to_string(value.type));
}

template <class List>
std::string one_of(const List& choices) {
  return fmt::to_string(fmt::join(choices, " or "));
}

std::vector<std::string> words_in(const Attribute* attribute) {
  if (!attribute) return {"default"};
  if (const auto* text = std::get_if<std::string>(&attribute->data)) return {printable(*text)};
  if (const auto* real = std::get_if<float>(&attribute->data)) return {fmt::to_string(*real)};
  if (const auto* number = std::get_if<int64_t>(&attribute->data)) return {std::to_string(*number)};
  const auto* list = std::get_if<std::vector<int64_t>>(&attribute->data);
  if (!list) return {"stated"};
  std::vector<std::string> words;
  for (const int64_t entry : *list) words.push_back(std::to_string(entry));
  return words;
}

bool is_cast_back(const Value& value) {
  const Node* cast = made_by(&value, "Cast");
  return cast && cast->inputs[0]->type.element != value.type.element;
}

/// Whether the -1 of a Reshape to `shape` stands for more than a quotient of plain symbols.
bool hides_arithmetic(const Sizes& target, const Shape& shape) {
  const auto is_plain = [](Expr size) {
    return spelled(size).is_constant() || spelled(size).is_symbol() || spelled(size).has_cases();
  };
  const auto open = static_cast<size_t>(std::ranges::find(target, Expr(-1)) - target.begin());
  if (open == target.size() || shape.size() != target.size()) return false;
  Shape divisors = shape;
  divisors[open] = 1;
  return !constants_of(divisors) && !std::ranges::all_of(shape, is_plain);
}

/// Where an op's result must be restated, that is needless for a Slice that clamps no size which varies, and
/// for another op if its parameters are constants.
bool loses_sizes(const Node& node) {
  const auto is_constant = [](const Value* input) { return !input || input->constant; };
  if (node.is("Reshape"))
    return hides_arithmetic(sizes_in(node.input(1)).value_or(Sizes{}),
                            node.outputs.at(0)->type.shape.value_or(Shape{}));
  if (!node.is("Slice"))
    return node.inputs.size() < 2 || !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant) ||
           node.is("Range");
  const auto& from = node.inputs.at(0)->type.shape;
  const auto& to = node.outputs.at(0)->type.shape;
  const auto is_seen = [](Expr before, Expr after) { return before == after || before.is_constant(); };
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant) && from && to &&
         !std::ranges::equal(*from, *to, is_seen);
}

bool states_all(const Node& reshape) {
  const auto target = sizes_in(reshape.input(1));
  return target && std::ranges::none_of(*target, [](Expr size) { return size == 0 || size == -1; });
}

/// A minimum counts as one term, whatever it is taken of.
bool is_behind_min(const Value* sizes, int depth = 6) {
  const Node* node = sizes && sizes->contents && depth > 0 ? sizes->producer : nullptr;
  return node && (node->is("Min") || std::ranges::any_of(node->inputs, [&](const Value* input) {
                    return is_behind_min(input, depth - 1);
                  }));
}

/// One node against one limit.
class Check {
 public:
  Check(Analysis& analysis, SymbolicSizes& symbolic, const Node& node, const Limit& limit)
      : analysis_(analysis), symbolic_(symbolic), node_(node), limit_(limit) {}

  std::vector<Breach> run() {
    try {
      dispatch();
    } catch (const Undetermined& failure) {
      add("it cannot be checked: " + failure.reason);
    } catch (const CannotRun& failure) {
      add(failure.reason);
    } catch (const ExprOverflow& failure) {
      add(failure.what());
    }
    return std::move(found_);
  }

 private:
  void dispatch() {
    switch (limit_.need) {
      case Need::op:
        return add("the back end lacks " + printable(op_name(node_)) +
                   (limit_.if_dynamic ? " for sizes that vary" : ""));
      case Need::opset: return opset();
      case Need::fixed_sizes:
      case Need::known_sizes:
      case Need::nonempty:
      case Need::max_rank:
      case Need::types:
        for (const Value* value : tensors_of(node_)) tensor(*value);
        return;
      case Need::rank: return rank();
      case Need::attribute: return attribute();
      case Need::unit_steps:
      case Need::forward_steps:
      case Need::in_bounds: return slice();
      case Need::stated_sizes: return stated_sizes();
      case Need::restated: return restated();
      case Need::tensors: return tensors();
      case Need::untraced: return untraced();
      case Need::single_terms: return single_terms();
      case Need::matched_sizes:
      case Need::same_terms: return broadcast();
      case Need::one_of: return one_of_operands();
      default:
        for (const int64_t index : limit_.numbers) operand(static_cast<size_t>(index));
    }
  }

  void add(std::string reason, Sizes sizes = {}, size_t operand = 0) {
    if (sizes.empty() && limit_.if_dynamic) sizes = varying_sizes(analysis_, node_);
    if (!limit_.because.empty()) reason += "; " + limit_.because;
    found_.push_back({limit_.need, std::move(reason), std::move(sizes), operand});
  }
  Scope& scope() const { return *analysis_.scope(*node_.region); }
  bool proves(Expr claim) const {
    return scope().proves(limit_.if_nonempty && analysis_.symbols().only_inputs(claim)
                              ? implies(symbols_are_positive(claim), claim)
                              : claim);
  }
  bool allows(const std::string& word) const { return std::ranges::count(limit_.words, word) > 0; }

  void opset() {
    const int64_t opset = analysis_.model().opset("");
    if (node_.domain.empty() && (opset < limit_.numbers[0] || opset > limit_.numbers[1]))
      add(fmt::format("it is of opset {}, and must be of {}", opset, fmt::join(limit_.numbers, " to ")));
  }

  /// Only the first tensor that breaks the limit is named.
  void tensor(const Value& value) {
    if (!found_.empty()) return;
    const Shape shape = value.type.shape.value_or(Shape{});
    const auto is_of_inputs = [&](Expr size) { return analysis_.symbols().only_inputs(size); };
    if (limit_.need == Need::types) {
      if (!value.constant) type(value, 0);
    } else if (limit_.need == Need::max_rank) {
      if (std::ssize(shape) > limit_.numbers[0])
        add(fmt::format("{}, and the rank must be at most {}", shown(value), limit_.numbers[0]));
    } else if (limit_.need == Need::nonempty) {
      if (!value.constant && std::ranges::count(shape, Expr(0)) > 0)
        add(shown(value) + ", and must not be empty");
    } else if (limit_.need == Need::fixed_sizes) {
      if (!value.type.shape || !constants_of(shape))
        add(shown(value) + ", and its sizes must be fixed", shape);
    } else if (value.producer == &node_ &&
               (lacks_rank(value.type) || !std::ranges::all_of(shape, is_of_inputs))) {
      add(shown(value) + ", and its sizes must follow from the inputs' sizes");
    }
  }

  void type(const Value& value, size_t index) {
    if (value.type.element != ElementType::unknown && !allows(to_string(value.type.element)))
      add(fmt::format("{}, and must be {}", shown(value), one_of(limit_.words)), {}, index);
  }

  void rank() {
    const Value* data = node_.input(0);
    if (data && (!data->type.shape || std::ranges::count(limit_.numbers, std::ssize(*data->type.shape)) == 0))
      add(fmt::format("{}, and its rank must be {}", shown(*data), one_of(limit_.numbers)));
  }

  void attribute() {
    const auto allowed = std::span(limit_.words).subspan(1);
    for (const std::string& word : words_in(node_.find_attribute(limit_.words[0]))) {
      if (std::ranges::count(allowed, word) == 0)
        return add(fmt::format("its {} is {}, and must be {}", limit_.words[0], word, one_of(allowed)));
    }
  }

  void operand(size_t index) {
    const Value* value = node_.input(index);
    if (!value && limit_.need == Need::present)
      add(fmt::format("operand {} must be given", index), {}, index);
    if (!value) return;
    const std::optional<Sizes> sizes = sizes_in(value);
    const auto breach = [&](const char* what, const Sizes& cure) {
      add(fmt::format("operand {}, '{}', {}", index, printable(value->name), what), cure, index);
    };
    const auto is_of_inputs = [&](Expr size) { return analysis_.symbols().only_inputs(size); };
    if (limit_.need == Need::absent) return breach("must be left out", {});
    if (limit_.need == Need::nonnegative)
      return has_negative_entry(*value) ? breach("must not be negative", {}) : void();
    if (value->constant) return;
    if (limit_.need == Need::type) return type(*value, index);
    if (limit_.need == Need::constant) return breach("must be a constant", sizes.value_or(Sizes{}));
    if (limit_.need == Need::sized && !(sizes && std::ranges::all_of(*sizes, is_of_inputs)))
      breach("must follow from the inputs' sizes", {});
    if (limit_.need == Need::run_time && is_signed_integer(value->type.element) && sizes &&
        std::ranges::all_of(*sizes, is_of_inputs) && !is_cast_back(*value) && !node_.outputs.at(0)->contents)
      breach("holds sizes, and must be cast to a tensor", *sizes);
    if (limit_.need == Need::symbolic && !symbolic_.contains(*value))
      breach("must be built from the scalars of a Shape", sizes.value_or(Sizes{}));
  }

  /// Run-time data is the caller's to keep in range.
  bool has_negative_entry(const Value& value) const {
    if (const Tensor* data = value.constant.get();
        data && is_signed_integer(data->element) && !data->bytes.empty()) {
      for (int64_t at = 0; at < data->size(); ++at) {
        if (data->integer(at) < 0) return true;
      }
    }
    return std::ranges::any_of(sizes_in(&value).value_or(Sizes{}), [&](Expr size) {
      return analysis_.symbols().only_inputs(size) && !proves(ge(size, 0));
    });
  }

  void slice() {
    if (!node_.is("Slice")) return;
    const InferenceContext op(analysis_, node_);
    const auto cuts = slice_bounds(op);
    if (!cuts) return add("its axes are not known");
    for (const auto& [axis, bounds] : *cuts) {
      const Expr extent = op.shape(0)[axis];
      const bool is_fixed = extent.is_constant() && bounds.start.is_constant() && bounds.end.is_constant();
      if (is_fixed && (limit_.if_dynamic || limit_.need == Need::in_bounds)) continue;
      if (limit_.need == Need::in_bounds) {
        if (falls(bounds.start) || !is_in_bounds(extent, bounds))
          return add(fmt::format("its bounds on axis {} are not proved to lie in the axis", axis),
                     {extent, bounds.start, bounds.end});
      } else if (limit_.need == Need::unit_steps ? bounds.step != 1 : !proves(gt(bounds.step, 0))) {
        return add(fmt::format("its step on axis {} is {}, and must be {}", axis,
                               to_string(spelled(bounds.step)),
                               limit_.need == Need::unit_steps ? "1" : "positive"));
      }
    }
  }

  /// An importer that does not clamp still knows the constants that count from the end.
  bool is_in_bounds(Expr extent, const Bounds& bounds) const {
    const auto place = [&](Expr bound) {
      return !bound.is_constant()          ? bound
             : bound.offset() >= INT32_MAX ? extent
             : bound.offset() < 0          ? extent + bound
                                           : bound;
    };
    if (!proves(gt(bounds.step, 0))) return true;
    const Expr start = place(bounds.start);
    const Expr end = place(bounds.end);
    // An importer takes two axes of one name to be one size.
    return proves(ge(start, 0) && le(start, end) && (spelled(end) == spelled(extent) ? 1 : le(end, extent)));
  }

  void stated_sizes() {
    const Value* result = node_.outputs.empty() ? nullptr : node_.outputs[0];
    if (!result || !result->type.shape || constants_of(*result->type.shape)) return;
    const Shape& shape = *result->type.shape;
    const auto stated = sizes_in(node_.input(1));
    const auto says = [&](Expr entry, Expr size) {
      return spelled(entry) == spelled(size) || scope().proves_quickly(eq(entry, size));
    };
    if (!stated || (node_.is("Reshape")
                        ? hides_arithmetic(*stated, shape) && std::ranges::count_if(shape, &Expr::sum) > 1
                        : !std::ranges::equal(*stated, shape, says)))
      add(shown(*result) + ", and its operand must state each of those sizes", shape);
  }

  void restated() {
    const Value* result = node_.outputs.empty() ? nullptr : node_.outputs[0];
    if (!result || !result->type.shape || !loses_sizes(node_) || varying_sizes(analysis_, node_).empty())
      return;
    const auto restates = [&](Use use) {
      return is_output(use) || (use.node->is("Reshape") && use.index == 0 && states_all(*use.node));
    };
    if (!std::ranges::all_of(result->uses, restates))
      add(shown(*result) + ", and a Reshape after it must state those sizes", *result->type.shape);
  }

  void single_terms() {
    const Value* result = node_.outputs.empty() ? nullptr : node_.outputs[0];
    if (!result || !result->type.shape || !node_.input(0) || !node_.inputs[0]->type.shape) return;
    const Shape& from = *node_.inputs[0]->type.shape;
    const Shape& to = *result->type.shape;
    if (node_.is("Reshape") && Regrouping(from, to).multiplies_sums() && !is_behind_min(node_.input(1)))
      add(shown(*result) + ", which takes products of sums", to);
    if (node_.is("Transpose") && std::ranges::count_if(to, &Expr::sum) == 1 && to.back() != from.back() &&
        to.back().offset() != 0 && to.back().sum() &&
        (to.back().terms()[0].coefficient != 1 || to.back().has_cases()))
      add(shown(*result) + ", whose last size is a scaled sum", to);
  }

  void broadcast() {
    for (const auto& [first, operand, axis, wanted] : unlike_sizes(node_)) {
      const Value& value = *node_.inputs[operand];
      const Expr own = value.type.shape->at(axis);
      if (proves(eq(own, wanted)) != (limit_.need == Need::same_terms)) continue;
      if (found_.empty()) {
        add(fmt::format("{} and {}, and {}", shown(*node_.inputs[first]), shown(value),
                        limit_.need == Need::same_terms ? "equal sizes must be written alike"
                                                        : "it must be known which of them broadcasts"));
      }
      found_[0].sizes.insert(found_[0].sizes.end(), {own, wanted});
      if (limit_.need == Need::matched_sizes) found_[0].facts.push_back(eq(spelled(own), spelled(wanted)));
    }
  }

  void one_of_operands() {
    const auto is_given = [&](int64_t index) { return node_.input(static_cast<size_t>(index)) != nullptr; };
    if (std::ranges::count_if(limit_.numbers, is_given) > 1)
      add(fmt::format("it may have only one of the operands {}", fmt::join(limit_.numbers, " and ")));
  }

  void untraced() {
    const auto is_traced = [&](const Value* operand) {
      return operand && !operand->contents && !operand->constant &&
             progression_of(*operand, [&](Expr claim) { return scope().proves_quickly(claim); });
    };
    if (std::ranges::count_if(node_.inputs, is_traced) > 1) add("its operands both count along an axis");
  }

  void tensors() {
    if (symbolic_.is_made_by(node_)) return;
    for (size_t index = 0; index < node_.inputs.size(); ++index) {
      const Value* value = node_.inputs[index];
      if (value && symbolic_.contains(*value))
        add(fmt::format("operand {}, '{}', holds sizes, and must be cast to a tensor", index,
                        printable(value->name)),
            sizes_in(value).value_or(Sizes{}), index);
    }
  }

  Analysis& analysis_;
  SymbolicSizes& symbolic_;
  const Node& node_;
  const Limit& limit_;
  std::vector<Breach> found_;
};

}  // namespace

std::vector<UnlikeSize> unlike_sizes(const Node& node) {
  const size_t matrix_axes = node.is("MatMul") ? 2 : 0;
  if (matrix_axes == 0 && !has_trait(node, Trait::pointwise)) return {};
  std::vector<UnlikeSize> found;
  std::vector<std::pair<size_t, Expr>> widest;  // from the last axis on
  for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
    const Shape shape = node.inputs[operand] ? node.inputs[operand]->type.shape.value_or(Shape{}) : Shape{};
    widest.resize(std::max(widest.size(), shape.size()), {0, 1});
    for (size_t back = matrix_axes; back < shape.size(); ++back) {
      const size_t axis = shape.size() - 1 - back;
      if (widest[back].second == 1) widest[back] = {operand, shape[axis]};
      const auto [first, size] = widest[back];
      if (shape[axis] != 1 && spelled(shape[axis]) != spelled(size))
        found.push_back({first, operand, axis, size});
    }
  }
  return found;
}

bool Limits::sees_sizes_of(const Node& node) const {
  const auto must_restate = [&](const Limit& limit) {
    return limit.need == Need::restated && limit.covers(node.op);
  };
  return std::ranges::none_of(target_.limits, must_restate) || !loses_sizes(node);
}

std::vector<Breach> Limits::breaches(const Node& node) {
  const std::string op = op_name(node);
  if (!target_.ops.empty() && !node.is("Constant") && !target_.ops.contains(op))
    return {{Need::op, "the back end lacks " + printable(op)}};
  std::vector<Breach> found;
  for (const Limit& limit : target_.limits) {
    if (!limit.covers(op) || (limit.is_inverted && node.is("Constant")) ||
        (limit.if_dynamic && varying_sizes(analysis_, node).empty()))
      continue;
    std::ranges::move(Check(analysis_, symbolic_, node, limit).run(), std::back_inserter(found));
  }
  return found;
}

}  // namespace shapewright

#include "engine/verify/models/proof/walk.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/analysis/facts/unknown_demands.h"
#include "engine/analysis/inference_context.h"
#include "engine/ops/nn/unrolled.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/verify/models/proof/node_terms.h"
#include "engine/verify/models/proof/sequences.h"
#include "engine/verify/models/proof/signature.h"
#include "engine/verify/models/proof/tables.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::proof {
namespace {

constexpr size_t kFarthestCandidate = 200;
constexpr size_t kMostCandidates = 16;
constexpr size_t kMostOtherCandidates = 3;
constexpr double kLargestComputed = 1 << 28;
/// The operands of a recurrent layer that are zeros if they are left out.
constexpr std::array<size_t, 3> kZerosByDefault{3, 5, 6};

std::set<std::string> uneven_ops(const Model& first, const Model& second) {
  std::map<std::string, int64_t> excess;
  for_each_node(*first.graph, [&](const Node& node) { ++excess[node.op]; });
  for_each_node(*second.graph, [&](const Node& node) { --excess[node.op]; });
  std::set<std::string> ops;
  for (const auto& [op, count] : excess) {
    if (count != 0) ops.insert(op);
  }
  return ops;
}

/// Inference reads a list of sizes whatever its rank, and ONNX Runtime does not.
bool has_misshapen_list(const Node& node) {
  const bool takes_only_vectors =
      node.is("Slice") || node.is("Reshape") || node.is("Tile") || node.is("TopK");
  const bool takes_lists = takes_only_vectors || has_trait(node, Trait::reshape | Trait::reduction) ||
                           node.is("Expand") || node.is("Split") || node.is("Pad") ||
                           node.is("ConstantOfShape") || node.is("Range");
  const size_t first = node.is("ConstantOfShape") || node.is("Range") ? 0 : 1;
  for (size_t at = first; takes_lists && at < node.inputs.size(); ++at) {
    const Value* list = node.inputs[at];
    if (!list || !list->type.shape || (node.is("Pad") && at == 2)) continue;
    if (list->type.shape->size() > 1 || (takes_only_vectors && list->type.shape->empty())) return true;
  }
  return false;
}

/// The spec gives a flag no meaning but at 0 and 1.
bool has_odd_flag(const Node& node) {
  constexpr std::array kFlags{"allowzero", "keepdims", "largest", "new_axis", "noop_with_empty_axes",
                              "transA",    "transB"};
  return !node.attributes.empty() && std::ranges::any_of(kFlags, [&](const char* name) {
    const int64_t* flag = node.attribute<int64_t>(name);
    return flag && *flag != 0 && *flag != 1;
  });
}

/// Such a node equals only its like.
bool is_ill_formed(const Node& node) { return has_misshapen_list(node) || has_odd_flag(node); }

bool can_compute(const Node& node) { return op_of(node) && op_of(node)->kernel && !is_random(node); }

std::optional<Tensor> exact_floats(const Value& value) {
  if (!value.contents ||
      (value.type.element != ElementType::float32 && value.type.element != ElementType::float64))
    return std::nullopt;
  std::vector<double> reals;
  for (const Element& element : *value.contents) {
    const auto real = real_of(element);
    if (!real || *real == 0) return std::nullopt;  // a fraction has no sign of zero
    reals.push_back(*real);
  }
  return terms::converted(make_tensor(ElementType::float64, constants_of(*value.type.shape).value(),
                                      std::as_bytes(std::span(reals))),
                          value.type.element);
}

bool reads_only_constants(const Node& node, const Side& side) {
  return std::ranges::all_of(node.inputs,
                             [&](const Value* input) { return !input || side.form(input)->is_constant(); });
}

std::vector<Form*> operands_of(const Node& node, const Side& side) {
  std::vector<Form*> operands = side.operands(node);
  for (const size_t at : kZerosByDefault) {
    if (is_recurrent(node) && node.input(at) && operands[at]->number == 0 &&
        !std::signbit(*operands[at]->number))
      operands[at] = nullptr;
  }
  for (size_t at = 1; at < operands.size() && node.is("Resize"); ++at) {
    if (operands[at] && operands[at]->shape == Shape{0}) operands[at] = nullptr;
  }
  while (!operands.empty() && !operands.back()) operands.pop_back();
  return operands;
}

}  // namespace

Walk::Walk(Analysis& first, Analysis& second, Ledger& facts, bool is_over_reals)
    : facts_(facts),
      sameness_(forms_, first.model().pool, facts, is_over_reals),
      first_(first, nullptr, facts),
      second_(second, &first, facts) {
  first_.uneven_ops = second_.uneven_ops = uneven_ops(first.model(), second.model());
}

Form& Walk::new_form(const Value& value, Side& side) {
  Form& form = forms_.add(value.type.element, side.shape_of(value));
  form.integers = side.integers_in(value);
  form.value = const_cast<Value*>(&value);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
  return form;
}

void Walk::pair_inputs(const Value& first, const Value& second) {
  // Of an input that is no longer one, as a loop's condition may be, the contents say all.
  Form* known = first_.has_own_symbols(first) ? nullptr : known_form(first, first_);
  Form& form = known ? *known : new_form(first, first_);
  first_.set(first, form);
  second_.identify(second, form);
}

void Walk::fix_input(const Value& input, bool is_of_second) {
  Side& side = is_of_second ? second_ : first_;
  side.identify(input, forms_.constant(input.initializer));
}

Form* Walk::known_form(const Value& value, Side& side) {
  if (value.constant) {
    Form& form = forms_.constant(value.constant);
    if (!form.integers) form.integers = side.integers_in(value);
    return &form;
  }
  if (!value.contents || side.has_own_symbols(value)) return nullptr;
  if (auto floats = exact_floats(value))
    return &forms_.constant(std::make_shared<const Tensor>(std::move(*floats)));
  const auto integers = side.integers_in(value);
  if (!integers) return nullptr;
  const size_t old_forms = forms_.mark().forms;
  Form& form = listed(forms_, value.type.element, *value.type.shape, *integers);
  for (const Expr entry : side.is_second() && form.id > old_forms ? *integers : Index()) {
    if (!entry.is_constant() && entry.is_condition() && std::ranges::count(new_conditions_, entry) == 0)
      new_conditions_.push_back(entry);
  }
  return &form;
}

void Walk::read_region(const Region& region, Side& side) {
  for (const Value* value : region.initializers) {
    if (std::ranges::count(region.inputs, value) > 0) continue;
    side.set(*value, value->constant ? *known_form(*value, side) : new_form(*value, side));
  }
  for (const Node* node : region.nodes) {
    facts_.node = node;
    facts_.is_of_second = side.is_second();
    read_node(*node, side);
  }
  facts_.node = region.parent;
  if (!side.is_second() && !region.parent) forms_of_first_ = forms_.mark().forms;
}

/// Inference takes it on trust that a computed 0 copies no other size of an empty tensor. That is granted to
/// the first model, and the second must need no more.
void Walk::note_copied_zeros(const Node& reshape, Side& side) {
  const int64_t* allows_zero = reshape.attribute<int64_t>("allowzero");
  const Form& source = *side.form(reshape.input(0));
  const auto target = reshape.input(1) ? side.integers_in(*reshape.inputs[1]) : std::nullopt;
  if ((allows_zero && *allows_zero == 1) || !target || !source.has_shape || reshape.inputs[1]->constant)
    return;
  const auto own = integers_of(*reshape.inputs[1]->contents).value();
  for (size_t axis = 0; axis < std::min(target->size(), source.shape.size()); ++axis) {
    if (own[axis].is_constant()) continue;
    const Expr is_harmless =
        ne((*target)[axis], 0) || eq(source.shape[axis], 0) || ne(product(source.shape), 0);
    if (side.is_second()) {
      demands_.push_back(is_harmless);
    } else {
      facts_.scope->assume(is_harmless);
    }
  }
}

void Walk::read_node(const Node& node, Side& side) {
  if (node.is("Reshape") && node.input(0)) note_copied_zeros(node, side);
  if (has_computed_axes(node) || is_ill_formed(node) || node.outputs.empty()) return read_call(node, side);
  std::vector<Form*> results;
  results.reserve(node.outputs.size());
  for (const Value* output : node.outputs) results.push_back(output ? known_form(*output, side) : nullptr);
  const bool is_known =
      op_of(node) && std::ranges::equal(results, node.outputs, [](const Form* form, const Value* output) {
        return form || !output;
      });
  if (is_known && !side.is_second() && has_trait(node, Trait::pointwise) && results[0] &&
      results[0]->integers) {
    // The second model's inference may know less of the same node.
    const auto is_float_operand = [](const Value* input) { return input && is_float(input->type.element); };
    if (std::ranges::any_of(node.inputs, is_float_operand)) {
      for (Form* form : forms_by_term(node, side, forms_, sameness_, nullptr)) {
        if (form && form->id > results[0]->id) forms_.join(*form, *results[0]);
      }
    }
  } else if (!is_known) {
    if (fold(node, side)) return;
    if ((node.is("If") && take_branch(node, side)) || (node.is("Loop") && unroll(node, side))) return;
    if (node.is("TopK") && read_top_k(node, side)) return;
    if (is_recurrent(node) && unroll_recurrence(node, side, operands_of(node, side))) return;
    if (node.is("Identity") && node.input(0) && node.outputs[0])
      return side.identify(*node.outputs[0], *side.form(node.inputs[0]));
    if (Form* form =
            node.op.find("Sequence") != std::string::npos ? form_by_members(node, side, forms_) : nullptr)
      return side.identify(*node.outputs[0], *form);
    const bool is_of_constants = reads_only_constants(node, side);
    const bool is_product =
        node.is("MatMul") || node.is("Gemm") || node.is("Einsum") || node.op.starts_with("Conv");
    const size_t old_forms = forms_.mark().forms;
    results = is_of_constants && is_product
                  ? std::vector<Form*>()
                  : forms_by_term(node, side, forms_, sameness_, opaque_part_of(node, side));
    if (results.empty()) return read_call(node, side);
    for (size_t at = 0; at < results.size(); ++at) {
      Form* form = results[at];
      if (!form || form->id <= old_forms || form->value) continue;
      form->value = node.outputs[at];
      form->is_decisive = side.is_decisive(*form->value);
      note_constants(node, side, results);
      if (!form->element || form->is_constant()) continue;
      if (side.is_second()) {
        guess_twin(*form);
      } else {
        terms_[form->anchor].first.push_back(form);
      }
    }
  }
  for (size_t at = 0; at < results.size(); ++at) {
    if (!results[at]) continue;
    Form& form = current(*results[at]);
    // Its elements may have got symbols. Those of the first model name them from now on.
    if (!is_known && !form.integers && !side.is_second()) form.integers = side.integers_in(*node.outputs[at]);
    side.identify(*node.outputs[at], form);
  }
}

/// Inference gives symbols to what it does not compute, though all of it be constant.
bool Walk::fold(const Node& node, Side& side) {
  const auto has_symbols = [&](const Value* output) { return output && side.has_own_symbols(*output); };
  if (!reads_only_constants(node, side) || std::ranges::none_of(node.outputs, has_symbols) ||
      !can_compute(node))
    return false;
  const std::vector<Form*> operands = side.operands(node);
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (!node.outputs[at]) continue;
    Form result;
    compute_by(result, node, at, side.analysis.model().opset(node.domain), operands);
    if (!data_of(result)) return false;
    Form& form = forms_.constant(result.data);
    if (const auto contents =
            is_small(form.shape) && !is_float(form.element_type()) ? contents_of(*form.data) : std::nullopt)
      form.integers = integers_of(*contents);
    side.identify(*node.outputs[at], form);
  }
  return true;
}

void Walk::note_constants(const Node& node, Side& side, std::span<Form* const> results) {
  if (!reads_only_constants(node, side) || !can_compute(node)) return;
  const std::vector<Form*> operands = side.operands(node);
  for (size_t at = 0; at < results.size(); ++at) {
    Form* form = results[at];
    const auto dims =
        form && form->has_shape && !form->is_constant() ? constants_of(form->shape) : std::nullopt;
    double count = 1;
    for (const int64_t dim : dims.value_or(std::vector<int64_t>())) count *= static_cast<double>(dim);
    if (!dims || count > kLargestComputed) continue;
    if (has_trait(node, Trait::moves_elements) || node.is("Add") || node.is("Sub")) {
      std::ranges::copy_if(operands, std::back_inserter(form->carries_errors_of), [](const Form* operand) {
        return operand && (operand->is_sum || !operand->carries_errors_of.empty());
      });
    } else {
      // A sine is as good as its argument, however near 0 it comes.
      form->is_sum = !has_trait(node, Trait::pointwise | Trait::exact) || node.is("Sin") || node.is("Cos");
    }
    compute_by(*form, node, at, side.analysis.model().opset(node.domain), operands);
    // Left for later, a long chain would be computed by as deep a recursion.
    const bool is_third =
        std::ranges::any_of(operands, [](const Form* operand) { return operand && operand->compute; });
    if (count <= kLargestContents || is_third) data_of(*form);
  }
}

std::vector<Walk::Call*> Walk::candidates(const std::string& signature, std::span<Form* const> operands,
                                          bool is_second) {
  std::vector<Call*> found;
  const auto is_open = [](const Call* call) {
    return std::ranges::all_of(call->results, [](const Form* form) { return !form || form->is_in_reach; });
  };
  if (const auto near = by_anchor_.find({signature, anchor_of(operands)}); near != by_anchor_.end()) {
    const std::span all(near->second);
    std::ranges::copy_if(is_second ? all : all.last(std::min(all.size(), kMostCandidates)),
                         std::back_inserter(found), is_open);
    std::ranges::stable_partition(found, [](const Call* call) { return !call->is_matched; });
    found.resize(std::min(found.size(), kMostCandidates));
  }
  if (!is_second) return found;
  auto& [all, next] = by_signature_[signature];
  while (next < all.size() && (all[next]->is_matched || !is_open(all[next]))) ++next;
  for (size_t at = next, added = 0;
       at < std::min(all.size(), next + kFarthestCandidate) && added < kMostOtherCandidates; ++at) {
    if (all[at]->is_matched || !is_open(all[at]) || std::ranges::count(found, all[at]) > 0) continue;
    found.push_back(all[at]);
    ++added;
  }
  return found;
}

void Walk::add_call(const std::string& signature, Call call) {
  Call& added = calls_.emplace_back(std::move(call));
  by_anchor_[{signature, anchor_of(added.operands)}].push_back(&added);
  by_signature_[signature].all.push_back(&added);
}

bool Walk::have_equal_operands(const Call& call, std::span<Form* const> operands, bool is_guess) {
  if (call.operands.size() != operands.size()) return false;
  // Weights come last, and tell most candidates apart at once.
  for (size_t at = operands.size(); at-- > 0;) {
    Form* theirs = call.operands[at];
    if (!theirs || !operands[at] ? theirs != operands[at]
                                 : !sameness_.are_equal(*theirs, *operands[at], is_guess))
      return false;
  }
  return true;
}

Walk::Call* Walk::partner_among(std::span<Call* const> others, std::span<Form* const> operands,
                                const Side& side) {
  for (Call* other : others) {
    if (!have_equal_operands(*other, operands, !side.is_second())) continue;
    other->is_matched = other->is_matched || side.is_second();
    return other;
  }
  return nullptr;
}

void Walk::read_call(const Node& node, Side& side) {
  const std::vector<Form*> operands = operands_of(node, side);
  std::string signature;
  try {
    signature = signature_of(InferenceContext(side.analysis, node));
  } catch (const CannotRun& failure) {
    throw Stuck{fmt::format("{}: {}", describe(node), failure.reason)};
  }
  const bool has_regions = !node.regions().empty();
  // The number of outputs may change what an op does.
  if (node.is("Split") || node.is("BatchNormalization") || has_regions || !op_of(node))
    signature += fmt::format(" with {}", node.outputs.size());
  // Each draw of the second model stands for one of the first, and no two of the first are the same.
  bool draws = is_random(node);
  for (const Region* inner : node.regions())
    for_each_node(*inner, [&](const Node& held) { draws = draws || is_random(held); });
  std::vector<Call*> others;
  if (!side.analysis.model().callee(node) && (side.is_second() || !(has_regions || draws)))
    others = candidates(signature, operands, side.is_second());
  std::erase_if(others, [&](const Call* call) { return draws && call->is_matched; });
  std::optional<Stuck> within;
  for (Call* other : others) {
    const auto lacks = [&](size_t at) {
      return node.outputs[at] && (at >= other->results.size() || !other->results[at]);
    };
    if (std::ranges::any_of(std::views::iota(size_t{0}, node.outputs.size()), lacks) ||
        !(have_equal_operands(*other, operands, !side.is_second()) ||
          resizes_alike(*other, node, operands, side)))
      continue;
    try {
      if (has_regions) compare_regions(*other->node, node);
    } catch (const Stuck& stuck) {
      if (!within) within = Stuck{stuck.reason};
      continue;
    }
    other->is_matched = other->is_matched || side.is_second();
    for (size_t at = 0; at < node.outputs.size(); ++at) {
      if (node.outputs[at]) side.identify(*node.outputs[at], *other->results[at]);
    }
    side.identify_sizes(node, first_, *other->node);
    return;
  }
  Call call{&node, operands, {}};
  for (const Value* output : node.outputs)
    call.results.push_back(output ? &new_form(*output, side) : nullptr);
  if (!is_ill_formed(node)) note_constants(node, side, call.results);
  const auto is_computed = [](Form* form) { return !form || data_of(*form); };
  Form* result = call.results.empty() ? nullptr : call.results[0];
  if (result && result->has_shape && !result->is_constant()) result->element = table_term(node, operands);
  // These cannot fail, and what they give is read off their operands.
  const bool needs_none = (result && result->element) ||
                          (node.is("SplitToSequence") && operands.size() == 1 && operands[0]->has_shape);
  if (side.is_second() && !needs_none &&
      (node.outputs.empty() || !std::ranges::all_of(call.results, is_computed))) {
    if (join_namesakes(node.inputs)) return read_call(node, side);
    throw within.value_or(no_partner(node, others));
  }
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    if (node.outputs[at]) side.set(*node.outputs[at], *call.results[at]);
  }
  if (!side.is_second()) add_call(signature, std::move(call));
}

std::vector<Expr> Walk::demands_of_second(const Region& region) {
  std::vector<Expr> demands;
  for (const Fact& fact : own_facts(region, second_)) {
    const FactOwner& owner = second_.analysis.owner(fact);
    const bool is_given =
        owner.kind == FactOwner::limit || (owner.kind == FactOwner::definition && owner.node);
    if (!is_given) demands.push_back(second_.renamed(fact.condition));
  }
  return demands;
}

std::vector<Expr> Walk::compare(const Region& first, const Region& second, std::span<const Pair> outputs) {
  std::vector<Expr> outer = std::exchange(demands_, {});
  try {
    if (first.parent) {
      read_entered(first, first_);
    } else {
      read_region(first, first_);
    }
    read_entered(second, second_);
  } catch (const Stuck&) {
    demands_ = std::move(outer);
    throw;
  }
  std::vector<Expr> demands = std::exchange(demands_, std::move(outer));
  for (const auto& [theirs, own] : outputs) {
    const auto is_equal = [&, theirs = theirs, own = own] {
      return sameness_.are_equal(*first_.form(theirs), *second_.form(own));
    };
    if (!is_equal() && !(join_namesakes(std::array{own}) && is_equal()))
      throw stuck_at(fmt::format("output '{}' is not proved to be the same", printable(own->name)),
                     {{theirs, own}});
  }
  // What the inputs' types say is a demand too.
  for (size_t at = 0; !second.parent && at < second.inputs.size(); ++at) {
    const Value& input = *second.inputs[at];
    const Form& form = *second_.form(&input);
    const auto shape = second_.shape_of(input);
    if (shape && (!form.has_shape || shape->size() != form.shape.size()))
      throw Stuck{fmt::format("input '{}' may have another rank in the first model", printable(input.name))};
    for (size_t axis = 0; shape && axis < shape->size(); ++axis)
      demands.push_back(eq((*shape)[axis], form.shape[axis]));
  }
  // Facts are mostly known word for word, and simplifying one may hide that.
  std::erase_if(demands, [&](Expr demand) {
    return std::ranges::count(facts_.scope->facts(), demand, &Fact::condition) > 0 ||
           facts_.proves_quickly(demand) || facts_.proves(facts_.simplify(demand));
  });
  for (Expr& demand : demands) demand = facts_.simplify(demand);
  return demands;
}

}  // namespace shapewright::proof

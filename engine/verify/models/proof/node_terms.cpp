#include "engine/verify/models/proof/node_terms.h"

#include <algorithm>

#include "engine/analysis/scalar.h"
#include "engine/ops/attributes.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/movement/slice_dialects.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_reader.h"
#include "engine/verify/models/proof/signature.h"
#include "engine/verify/tensor_rules/functions.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::proof {
namespace {

/// An op's term also reads its parameters, as tensors that it owns. They become numbers, so that all that is
/// read is a form.
ElementTerm with_forms_only(ElementTerm term) {
  if (term.kind == ElementTerm::read && term.tensor.use_count() > 0)
    return {.type = term.type, .number = term.tensor->number.value()};
  for (ElementTerm& operand : term.operands) operand = with_forms_only(std::move(operand));
  if (term.summand)
    term.summand = [summand = term.summand](const Index& index) { return with_forms_only(summand(index)); };
  return term;
}

/// What `form` is the negative of, or null.
Form* negated(const Form& form) {
  const bool is_negative =
      form.function == "Neg" ||
      (form.function == "Mul" && form.arguments[1]->number == -1 && form.arguments[0]->shape == form.shape);
  return is_negative ? &current(*form.arguments[0]) : nullptr;
}

/// ONNX Runtime computes float16 in float32, and hands the next op more than `result` holds.
bool loses_digits(const Node& node, int64_t opset, std::vector<const Tensor*> inputs, size_t output,
                  const Tensor& result) {
  if (result.element != ElementType::float16 || node.op.starts_with("Cast")) return false;
  std::deque<Tensor> wide;
  for (const Tensor*& input : inputs) {
    if (input && input->element == ElementType::float16)
      input = &wide.emplace_back(terms::converted(*input, ElementType::float32));
  }
  const Tensor full = std::move(evaluate_node(node, opset, inputs)[output]);
  return !have_same_bytes(full, terms::converted(result, full.element));
}

}  // namespace

std::vector<Form*> NodeReader::run() {
  if (has_trait(node_, Trait::slice) && node_.op == kStridedSlice) return strided();
  if (has_trait(node_, Trait::slice) || node_.is("Split") || node_.is("Transpose") || node_.is("Expand"))
    return views();
  const auto is_unused = [](const Value* output) { return !output || output->uses.empty(); };
  Form* form = std::all_of(node_.outputs.begin() + 1, node_.outputs.end(), is_unused) ? only_form() : nullptr;
  if (!form) return {};
  std::vector<Form*> all(node_.outputs.size());
  all[0] = form;
  return all;
}

Form* NodeReader::only_form() {
  if (has_trait(node_, Trait::reshape)) return &reshaped(forms_, source(), shape_);
  if (node_.is("Concat")) return &joined(forms_, operands_, shape_, concat_axis(op_, shape_.size()));
  if (node_.is("Tile")) return &tiled(forms_, source(), shape_);
  if (node_.is("Pad")) return pad();
  if (has_trait(node_, Trait::indexed)) return by_indices();
  if (node_.is("ConstantOfShape")) return filled();
  if (node_.is("Range")) return range();
  if (node_.is("Dropout")) {
    const bool is_idle = op_.opset() >= kSinceBroadcasting && (!node_.input(2) || operands_[2]->number == 0);
    const double ratio = node_.input(1) ? operands_[1]->number.value_or(-1) : 0;  // it is checked even so
    return is_idle && ratio >= 0 && ratio < 1 ? &source() : nullptr;
  }
  if (node_.is("Cast") || node_.is("CastLike")) return cast();
  if (rounds() && (node_.is("MatMul") || node_.is("Gemm"))) return matrix_product();
  if (rounds() && (node_.is("Conv") || node_.is("ConvTranspose"))) return convolution();
  if (rounds() && node_.is("Einsum") && side_.has_lost_or_gained("Einsum")) return einsum();
  if (Form* form = by_op_term()) return form;
  return has_trait(node_, Trait::pointwise) ? pointwise() : nullptr;
}

std::vector<Form*> NodeReader::views() {
  op_of(node_)->define(op_);
  std::vector<Form*> all;
  for (size_t at = 0; at < node_.outputs.size(); ++at) {
    const std::optional<Movement>& movement = op_.results()[at].movement;
    if (!node_.outputs[at] || !movement || !movement->axes) return {};
    std::vector<AxisMap> axes = *movement->axes;
    for (AxisMap& map : axes) map = {map.axis, side_.translated(map.start), side_.translated(map.step)};
    all.push_back(&viewed(forms_, source(), side_.shape_of(*node_.outputs[at]).value(), axes));
  }
  return all;
}

std::vector<Form*> NodeReader::strided() {
  const auto cuts = strided_slice_cuts(op_);
  if (!cuts) return {};
  Shape cut = source().shape;
  std::vector<AxisMap> axes(cut.size());
  for (int at = 0; AxisMap & map : axes) map.axis = at++;
  for (const auto& [axis, part] : cuts->windows) {
    cut[axis] = side_.translated(part.count);
    axes[axis] = {static_cast<int>(axis), side_.translated(part.start), side_.translated(part.step)};
  }
  return {&reshaped(forms_, viewed(forms_, source(), cut, axes), shape_)};
}

Form& NodeReader::scalar(double number) { return proof::scalar(forms_, type_, number); }

Form* NodeReader::pad() {
  const PadMode mode = pad_mode(op_);
  std::vector<PadAmounts> amounts = pad_amounts(op_);
  for (auto& [before, after] : amounts) {
    before = side_.translated(before);
    after = side_.translated(after);
    const bool is_plain = mode == PadMode::constant || side_.facts.proves(ge(before, 0) && ge(after, 0)) ||
                          side_.facts.proves(le(before, 0) && le(after, 0));
    if (!is_plain) return nullptr;
  }
  // The value to fill with is checked in any mode.
  if (!is_readable(type_) || (node_.input(2) && product(operands_[2]->shape) != 1)) return nullptr;
  Form* fill = mode != PadMode::constant ? nullptr
               : node_.input(2)          ? operands_[2]
                                         : &scalar(op_.float_attribute("value", 0));
  return &padded(forms_, source(), shape_, amounts, mode, fill);
}

Form* NodeReader::filled() {
  const auto* value = node_.attribute<std::shared_ptr<const Tensor>>("value");
  Form& fill = value ? forms_.constant(*value) : scalar(0);
  return &viewed(forms_, reshaped(forms_, fill, {}), shape_, std::vector<AxisMap>(shape_.size()));
}

Form& NodeReader::with_term(const Key& key, std::span<Form* const> operands,
                            std::function<ElementTerm(const Index&)> element) {
  if (Form* found = forms_.find(key)) return *found;
  Form& form = forms_.add(type_, shape_, operands);
  form.element = std::move(element);
  forms_.name(key, form);
  return form;
}

Form* NodeReader::range() {
  const auto first = is_integer(type_) ? scalar_of(node_.input(0)) : std::nullopt;
  const auto step = first ? scalar_of(node_.input(2)) : std::nullopt;
  if (!step) return nullptr;
  const Index line = side_.translated(Index{*first, *step});
  return &with_term(Key("range") << terms::type_number(type_) << line << shape_, operands_,
                    [line](const Index& index) { return terms::size(line[0] + index[0] * line[1]); });
}

Form& NodeReader::applied(const std::string& function, const std::vector<Form*>& operands) {
  return proof::applied(forms_, function, type_, shape_, operands);
}

Form* NodeReader::cast() {
  if (source().element_type() == type_) return is_readable(type_) ? &source() : nullptr;
  if (source().function == "Cast" && source().argument()->element_type() == type_ && is_readable(type_) &&
      is_readable(source().element_type())) {
    const std::array<terms::Item, 2> types{source().type, terms::type_number(type_)};
    if (terms::call("holds", types) == terms::Item(Expr(1))) return source().argument();
  }
  Form& form = applied(is_readable(type_) ? "Cast" : signature_of(op_), {&source()});
  if (node_.is("CastLike") && source().is_constant() && form.id > old_forms_ && is_readable(type_)) {
    form.carries_errors_of = {&source()};
    compute_by(form, node_, 0, op_.opset(), {&source(), &scalar(0)});
    if (is_small(shape_)) data_of(form);
  }
  return &form;
}

Form* NodeReader::pointwise() {
  if (operands_.size() > 1 && op_.opset() < kSinceBroadcasting && node_.domain.empty()) return nullptr;
  // It may fail, and so needs a partner even if nothing reads it.
  if ((node_.is("Div") || node_.is("Mod")) && !is_float(type_) && operands_.at(1)->number.value_or(0) == 0 &&
      !operands_[1]->data)
    return nullptr;
  while (!operands_.back()) operands_.pop_back();
  const std::string function = signature_of(op_);
  if (function == "Where" && operands_.size() == 3 && source().function == "Not")
    return &applied(function, {source().argument(), operands_[2], operands_[1]});
  if ((function == "Mul" || function == "Div") && operands_.size() == 2 && operands_[1]->number == 1 &&
      source().shape == shape_)
    return &source();
  if (function == "Mul" && is_signed_integer(type_) && operands_.size() == 2 && operands_[1]->number == -1 &&
      source().shape == shape_)
    return &applied("Neg", {&source()});
  if (function == "Max" && operands_.size() == 2 && rounds()) {
    Form* first = negated(source());
    Form* second = negated(*operands_[1]);
    if (second == &source()) return &applied("Abs", {second});
    if (first && second) return &applied("Neg", {&applied("Min", {first, second})});
  }
  const auto makes_whole = [](const std::string& op) {
    return op == "Floor" || op == "Ceil" || op == "Round";
  };
  const bool repeats = source().function == function;
  if (repeats && (function == "Neg" || function == "Not")) return source().argument();
  if ((repeats && (function == "Relu" || function == "Abs")) ||
      (makes_whole(function) && makes_whole(source().function)))
    return &source();
  return &applied(function, operands_);
}

/// By the term that rules are proved with.
Form* NodeReader::by_op_term() try {
  const std::vector<const terms::OpTerm*> ops =
      node_.domain.empty() ? terms::terms_named(node_.op) : std::vector<const terms::OpTerm*>();
  if (ops.empty() || op_.opset() < ops[0]->since) return nullptr;
  const bool is_spelled =
      rounds() &&
      (node_.is("Pow") || (ops[0]->meaning == terms::OpTerm::reals && !node_.op.ends_with("Pool")));
  if (!is_spelled && !has_trait(node_, Trait::reduction)) return nullptr;
  terms::TermTensor made{.op = ops[0], .value = node_.outputs[0]};
  const std::vector tensors(
      operands_.begin(),
      operands_.begin() + static_cast<ptrdiff_t>(terms::count_operands(node_, *ops[0], op_.opset())));
  for (Form* operand : tensors) made.operands.push_back(operand ? reference_to(*operand) : nullptr);
  terms::read_node(made, op_.opset(), {});
  const terms::Setting setting{.opset = op_.opset(), .is_over_reals = rounds()};
  terms::Conditions conditions;
  terms::TermContext(made, setting, conditions).define();
  if (!side_.facts.proves_quickly(all_of(conditions.limits))) return nullptr;
  Key key(signature_of(op_));
  for (Form* operand : operands_) key << operand;
  Form& form = with_term(key, operands_, [element = made.element](const Index& index) {
    return with_forms_only(element(index));
  });
  if (tensors.size() == 1 && has_trait(node_, Trait::pointwise) && form.id > old_forms_)
    form.arguments = tensors;
  return &form;
} catch (const CannotRun&) {
  return nullptr;
} catch (const Undetermined&) {
  return nullptr;
}

std::vector<Form*> forms_by_term(const Node& node, Side& side, Forms& forms, Sameness& sameness,
                                 const OpaquePart& opaque_part) try {
  const auto has_shape = [](const Value* value) {
    return !value || (value->type.kind == TypeKind::tensor && value->type.shape);
  };
  const auto is_fit = [&](const Value* input) {
    return !input || (has_shape(input) && side.form(input)->has_shape &&
                      side.form(input)->shape.size() == input->type.shape->size());
  };
  const auto is_derived = [&](const Value* output) {
    return has_shape(output) && !(output && side.has_own_sizes(*output));
  };
  if (!op_of(node) || !node.input(0) || node.outputs.empty() || !node.outputs[0] ||
      !std::ranges::all_of(node.inputs, is_fit) || !std::ranges::all_of(node.outputs, is_derived))
    return {};
  return NodeReader(node, side, forms, sameness, opaque_part).run();
} catch (const CannotRun&) {
  return {};
} catch (const Undetermined&) {
  return {};
} catch (const ExprOverflow&) {
  return {};
}

Form& applied(Forms& forms, const std::string& function, ElementType type, const Shape& shape,
              const std::vector<Form*>& operands) {
  Key key = Key(function) << terms::type_number(type);
  for (Form* operand : operands) key << operand;
  if (Form* found = forms.find(key)) return *found;
  Form& form = forms.add(type, shape, operands);
  form.element = [=](const Index& index) {
    std::vector<ElementTerm> elements;
    elements.reserve(operands.size());
    for (Form* operand : operands)
      elements.push_back(operand ? terms::read_broadcast(reference_to(*operand), shape, index)
                                 : terms::apply("absent", {}));
    return terms::apply(function, std::move(elements), terms::type_number(type));
  };
  form.arguments = operands;
  form.function = function;
  forms.name(key, form);
  return form;
}

Form& scalar(Forms& forms, ElementType type, double number) {
  const Tensor wide = make_tensor(ElementType::float64, {}, std::as_bytes(std::span(&number, 1)));
  return forms.constant(std::make_shared<const Tensor>(terms::converted(wide, type)));
}

Form& listed(Forms& forms, ElementType type, const Shape& shape, const Index& integers) {
  const auto numbers = is_readable(type) ? constants_of(integers) : std::nullopt;
  const Key key = Key("list") << terms::type_number(type) << shape << integers;
  Form* form = numbers ? &forms.constant(std::make_shared<const Tensor>(
                             make_integer_tensor(type, constants_of(shape).value(), *numbers)))
                       : forms.find(key);
  if (!form) {
    form = &forms.add(type, shape);
    form->anchor = 0;
    form->element = [=](const Index& index) { return listed_element(shape, integers, index); };
    forms.name(key, *form);
  }
  if (!form->integers) form->integers = integers;
  return *form;
}

void compute_by(Form& form, const Node& node, size_t output, int64_t opset,
                const std::vector<Form*>& operands) {
  form.anchor = 0;
  const bool does_arithmetic = !has_trait(node, Trait::moves_elements);
  form.compute = [=, &node, &form]() -> std::shared_ptr<const Tensor> {
    std::vector<const Tensor*> inputs;
    for (Form* operand : operands) {
      inputs.push_back(operand ? data_of(*operand) : nullptr);
      if (operand && (!inputs.back() || (does_arithmetic && operand->has_lost_digits))) return nullptr;
    }
    try {
      auto result = std::make_shared<const Tensor>(std::move(evaluate_node(node, opset, inputs)[output]));
      form.has_lost_digits = does_arithmetic && loses_digits(node, opset, inputs, output, *result);
      return result;
    } catch (const CannotRun&) {
      return nullptr;
    } catch (const Undetermined&) {
      return nullptr;
    }
  };
}

}  // namespace shapewright::proof

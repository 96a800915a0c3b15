#include "engine/verify/models/proof/node_terms.h"

#include <algorithm>

#include "engine/analysis/facts/index_bounds.h"
#include "engine/analysis/facts/index_window.h"
#include "engine/analysis/inference_context.h"
#include "engine/analysis/scalar.h"
#include "engine/ops/attributes.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/op.h"
#include "engine/ops/symbolic/contents.h"
#include "engine/ops/symbolic/integer_lists.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/signature.h"
#include "engine/verify/tensor_rules/functions.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::proof {
namespace {

/// Before it an attribute may say how the operands of a pointwise op broadcast.
constexpr int64_t kSinceBroadcasting = 7;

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

class NodeReader {
 public:
  NodeReader(const Node& node, Side& side, Forms& forms, Sameness& sameness, const LinearPart& linear_part)
      : node_(node),
        side_(side),
        forms_(forms),
        sameness_(sameness),
        linear_part_(linear_part),
        op_(side.analysis, node),
        type_(node.outputs[0]->type.element),
        shape_(side.shape_of(*node.outputs[0]).value()),
        operands_(side.operands(node)) {}

  std::vector<Form*> run() {
    if (has_trait(node_, Trait::slice) || node_.is("Split") || node_.is("Transpose") || node_.is("Expand"))
      return views();
    const auto is_unused = [](const Value* output) { return !output || output->uses.empty(); };
    Form* form =
        std::all_of(node_.outputs.begin() + 1, node_.outputs.end(), is_unused) ? only_form() : nullptr;
    if (!form) return {};
    std::vector<Form*> all(node_.outputs.size());
    all[0] = form;
    return all;
  }

 private:
  Form& source() const { return *operands_.at(0); }
  bool rounds() const { return sameness_.may_round(terms::type_number(type_)); }
  bool proves_own(Expr claim) { return side_.analysis.scope(*node_.region)->proves_quickly(claim); }

  Form* only_form() {
    if (has_trait(node_, Trait::reshape)) return &reshaped(forms_, source(), shape_);
    if (node_.is("Concat")) return &joined(forms_, operands_, shape_, concat_axis(op_, shape_.size()));
    if (node_.is("Tile")) return &tiled(forms_, source(), shape_);
    if (node_.is("Pad")) return pad();
    if (has_trait(node_, Trait::indexed)) return by_indices();
    if (node_.is("ConstantOfShape")) return filled();
    if (node_.is("Range")) return range();
    if (node_.is("Dropout")) {
      const bool is_idle =
          op_.opset() >= kSinceBroadcasting && (!node_.input(2) || operands_[2]->number == 0);
      const double ratio = node_.input(1) ? operands_[1]->number.value_or(-1) : 0;  // it is checked even so
      return is_idle && ratio >= 0 && ratio < 1 ? &source() : nullptr;
    }
    if (node_.is("Cast") || node_.is("CastLike")) return cast();
    if (rounds() && (node_.is("MatMul") || node_.is("Gemm"))) return matrix_product();
    if (rounds() && (node_.is("Conv") || node_.is("ConvTranspose"))) return convolution();
    if (Form* form = by_op_term()) return form;
    return has_trait(node_, Trait::pointwise) ? pointwise() : nullptr;
  }

  std::vector<Form*> views() {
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

  Form& scalar(double number) {
    const Tensor wide = make_tensor(ElementType::float64, {}, std::as_bytes(std::span(&number, 1)));
    return forms_.constant(std::make_shared<const Tensor>(terms::converted(wide, type_)));
  }

  Form* pad() {
    const PadMode mode = pad_mode(op_);
    std::vector<PadAmounts> amounts = pad_amounts(op_);
    for (auto& [before, after] : amounts) {
      const bool is_plain = mode == PadMode::constant || proves_own(ge(before, 0) && ge(after, 0)) ||
                            proves_own(le(before, 0) && le(after, 0));
      if (!is_plain) return nullptr;
      before = side_.translated(before);
      after = side_.translated(after);
    }
    if (!is_readable(type_)) return nullptr;
    Form* fill = mode != PadMode::constant ? nullptr
                 : node_.input(2)          ? operands_[2]
                                           : &scalar(op_.float_attribute("value", 0));
    return &padded(forms_, source(), shape_, amounts, mode, fill);
  }

  /// Of a `Gather` whose indices turn out constant, though inference has not computed them.
  std::optional<Progression> computed_places() {
    const Tensor* data = data_of(*operands_[1]);
    if (!data || data->size() == 0) return std::nullopt;
    Value stored;
    stored.type = type_of(*data);
    stored.constant = operands_[1]->data;
    const Expr extent = source().shape[gather_axis(op_)];
    auto places = progression_of(stored, [](Expr claim) { return claim == 1; });
    Expr is_inside = 1;
    for (int64_t at = 0; places && at < data->size(); ++at)
      is_inside = is_inside && lt(data->integer(at), extent) && ge(data->integer(at), -extent);
    const bool holds =
        side_.is_second() ? side_.facts.proves(is_inside) : side_.facts.scope->assume(is_inside);
    return holds ? places : std::nullopt;
  }

  /// Only where the indices are known to be in range, or the facts say when they are.
  Form* by_indices() {
    const Shape& counts = operands_.at(1)->shape;
    const ptrdiff_t tuple_axes = node_.op.ends_with("ND") && !counts.empty() ? 1 : 0;
    if (std::count(counts.begin(), counts.end() - tuple_axes, 0) > 0) {
      if (node_.op.starts_with("Scatter")) return &source();
      return &with_term(Key("empty") << terms::type_number(type_) << shape_, operands_,
                        [](const Index& /*none*/) { return terms::constant(0); });
    }
    const auto proves = [&](Expr claim) { return proves_own(claim); };
    const auto counted = index_window(node_, proves);
    const Value* given = node_.inputs[1];
    while (given->producer && given->producer->is("Concat") && given->producer->inputs.size() == 1)
      given = given->producer->inputs[0];
    const Value& indices = *given;
    if (node_.is("Gather")) {
      const bool is_checked = counted || indices.contents ||
                              (indices.constant && !indices.constant->external) || has_known_ends(&indices);
      const auto places = is_checked ? progression_of(indices, proves) : computed_places();
      if (!places) return nullptr;
      return &gathered(forms_, source(), shape_, gather_axis(op_), side_.translated(places->first),
                       side_.translated(places->steps));
    }
    if (!counted) return nullptr;
    const Index starts = side_.translated(counted->starts);
    if (node_.op.starts_with("Scatter")) {
      const bool replaces =
          op_.string_attribute("reduction", "none") == "none" && counted->extra_axes.empty();
      return replaces ? &overwritten(forms_, source(), *operands_.at(2), starts) : nullptr;
    }
    Shape part = source().shape;
    std::ranges::copy(side_.translated(counted->counts), part.begin());
    return &reshaped(forms_, window(forms_, source(), part, starts), shape_);
  }

  Form* filled() {
    const auto* value = node_.attribute<std::shared_ptr<const Tensor>>("value");
    Form& fill = value ? forms_.constant(*value) : scalar(0);
    return &viewed(forms_, reshaped(forms_, fill, {}), shape_, std::vector<AxisMap>(shape_.size()));
  }

  Form& with_term(const Key& key, std::span<Form* const> operands,
                  std::function<ElementTerm(const Index&)> element) {
    if (Form* found = forms_.find(key)) return *found;
    Form& form = forms_.add(type_, shape_, operands);
    form.element = std::move(element);
    forms_.name(key, form);
    return form;
  }

  Form* range() {
    const auto first = is_integer(type_) ? scalar_of(node_.input(0)) : std::nullopt;
    const auto step = first ? scalar_of(node_.input(2)) : std::nullopt;
    if (!step) return nullptr;
    const Index line = side_.translated(Index{*first, *step});
    return &with_term(Key("range") << terms::type_number(type_) << line << shape_, operands_,
                      [line](const Index& index) { return terms::size(line[0] + index[0] * line[1]); });
  }

  Form& applied(const std::string& function, const std::vector<Form*>& operands) {
    Key key = Key(function) << terms::type_number(type_);
    for (Form* operand : operands) key << operand;
    const auto element = [=, shape = shape_, type = terms::type_number(type_)](const Index& index) {
      std::vector<ElementTerm> elements;
      elements.reserve(operands.size());
      for (Form* operand : operands)
        elements.push_back(operand ? terms::read_broadcast(reference_to(*operand), shape, index)
                                   : terms::apply("absent", {}));
      return terms::apply(function, std::move(elements), type);
    };
    Form& form = with_term(key, operands, element);
    if (operands.size() == 1 && form.id > old_forms_) {
      form.argument = operands[0];
      form.function = function;
    }
    return form;
  }

  Form* cast() {
    if (source().element_type() == type_) return is_readable(type_) ? &source() : nullptr;
    if (source().function == "Cast" && source().argument->element_type() == type_ && is_readable(type_) &&
        is_readable(source().element_type())) {
      const std::array<terms::Item, 2> types{source().type, terms::type_number(type_)};
      if (terms::call("holds", types) == terms::Item(Expr(1))) return source().argument;
    }
    Form& form = applied(is_readable(type_) ? "Cast" : signature_of(op_), {&source()});
    if (node_.is("CastLike") && source().is_constant() && form.id > old_forms_ && is_readable(type_)) {
      form.is_inexact = source().is_inexact;
      compute_by(form, node_, 0, op_.opset(), {&source(), &scalar(0)});
      if (is_small(shape_)) data_of(form);
    }
    return &form;
  }

  Form* pointwise() {
    if (operands_.size() > 1 && op_.opset() < kSinceBroadcasting && node_.domain.empty()) return nullptr;
    // It may fail, and so needs a partner even if nothing reads it.
    if ((node_.is("Div") || node_.is("Mod")) && !is_float(type_) &&
        operands_.at(1)->number.value_or(0) == 0 && !operands_[1]->data)
      return nullptr;
    while (!operands_.back()) operands_.pop_back();
    const std::string function = signature_of(op_);
    if (function == "Where" && operands_.size() == 3 && source().function == "Not")
      return &applied(function, {source().argument, operands_[2], operands_[1]});
    if ((function == "Mul" || function == "Div") && operands_.size() == 2 && operands_[1]->number == 1 &&
        source().shape == shape_)
      return &source();
    const auto makes_whole = [](const std::string& op) {
      return op == "Floor" || op == "Ceil" || op == "Round";
    };
    const bool repeats = source().function == function;
    if (repeats && (function == "Neg" || function == "Not")) return source().argument;
    if ((repeats && (function == "Relu" || function == "Abs")) ||
        (makes_whole(function) && makes_whole(source().function)))
      return &source();
    return &applied(function, operands_);
  }

  /// By the term that rules are proved with.
  Form* by_op_term() try {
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
      form.argument = tensors[0];
    return &form;
  } catch (const CannotRun&) {
    return nullptr;
  } catch (const Undetermined&) {
    return nullptr;
  }

  Form& transposed(Form& matrix) {
    Form& form = viewed(forms_, matrix, {matrix.shape[1], matrix.shape[0]}, {{1}, {0}});
    if (!matrix.is_constant() || form.is_constant()) return form;
    form.compute = [&matrix]() -> std::shared_ptr<const Tensor> {
      Value any;
      Node node;
      node.op = "Transpose";
      node.inputs = node.outputs = {&any};
      const Tensor* data = data_of(matrix);
      return data
                 ? std::make_shared<const Tensor>(evaluate_node(node, terms::kTermOpset, std::array{data})[0])
                 : nullptr;
    };
    return form;
  }

  /// `scale * product + shift * bias`, where `bias` broadcasts.
  Form& with_bias(Form& product, double scale, Form* bias, double shift) {
    if (scale == 1 && !bias) return product;
    const std::array operands{&product, bias};
    return with_term(Key("bias") << &product << bias << &scalar(scale) << &scalar(shift), operands,
                     [=, &product, shape = shape_](const Index& index) {
                       const ElementTerm main = read(product, index) * terms::constant(scale);
                       return bias ? main + terms::read_broadcast(reference_to(*bias), shape, index) *
                                                terms::constant(shift)
                                   : main;
                     });
  }

  /// A stack of rows times a matrix is the product of two matrices, reshaped.
  Form* matrix_product() {
    Form* left = operands_[0];
    Form* right = operands_[1];
    if (node_.is("Gemm")) {
      if (op_.opset() < kSinceBroadcasting) return nullptr;
      const GemmAttributes stated(op_);
      Form& product = linear_part_("MatMul",
                                   {stated.left_transposed ? &transposed(*left) : left,
                                    stated.right_transposed ? &transposed(*right) : right},
                                   shape_);
      return &with_bias(product, stated.alpha, node_.input(2) ? operands_[2] : nullptr, stated.beta);
    }
    if (right->shape.size() != 2 || left->shape.empty())
      return &linear_part_("MatMul", {left, right}, shape_);
    const Expr rows = product(std::span(left->shape).first(left->shape.size() - 1));
    Form& flat = linear_part_("MatMul", {&reshaped(forms_, *left, {rows, left->shape.back()}), right},
                              {rows, shape_.back()});
    return &reshaped(forms_, flat, shape_);
  }

  /// The pads of a `Conv` are taken as a `Pad` before it.
  Form* convolution() {
    Form* image = &source();
    const auto pads = op_.ints_attribute("pads");
    const size_t rank = shape_.size();
    const bool pads_first = node_.is("Conv") && pads && pads->size() == 2 * (rank - 2) &&
                            op_.string_attribute("auto_pad", "NOTSET") == "NOTSET";
    if (pads_first) {
      std::vector<PadAmounts> amounts(2);
      Shape wide = image->shape;
      for (size_t axis = 2; axis < rank; ++axis) {
        amounts.push_back({(*pads)[axis - 2], (*pads)[rank + axis - 4]});
        wide[axis] += amounts[axis].before + amounts[axis].after;
      }
      image = &padded(forms_, *image, wide, amounts, PadMode::constant, &scalar(0));
    }
    Form& product =
        linear_part_(signature_of(op_, {pads_first ? "pads" : ""}), {image, operands_[1]}, shape_);
    if (!node_.input(2)) return &product;
    Form& bias = *operands_[2];
    return &with_term(
        Key("channels") << &product << &bias, std::array{&product, &bias},
        [&product, &bias](const Index& index) { return read(product, index) + read(bias, {index[1]}); });
  }

  const Node& node_;
  Side& side_;
  Forms& forms_;
  Sameness& sameness_;
  const LinearPart& linear_part_;
  InferenceContext op_;
  ElementType type_;
  Shape shape_;
  std::vector<Form*> operands_;
  size_t old_forms_ = forms_.mark().forms;  // what is noted of an older one might hold only in this region
};

}  // namespace

std::vector<Form*> forms_by_term(const Node& node, Side& side, Forms& forms, Sameness& sameness,
                                 const LinearPart& linear_part) try {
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
  return NodeReader(node, side, forms, sameness, linear_part).run();
} catch (const CannotRun&) {
  return {};
} catch (const Undetermined&) {
  return {};
} catch (const ExprOverflow&) {
  return {};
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
  form.compute = [=, &node]() -> std::shared_ptr<const Tensor> {
    std::vector<const Tensor*> inputs;
    for (Form* operand : operands) {
      inputs.push_back(operand ? data_of(*operand) : nullptr);
      if (operand && !inputs.back()) return nullptr;
    }
    try {
      return std::make_shared<const Tensor>(std::move(evaluate_node(node, opset, inputs)[output]));
    } catch (const CannotRun&) {
      return nullptr;
    } catch (const Undetermined&) {
      return nullptr;
    }
  };
}

}  // namespace shapewright::proof

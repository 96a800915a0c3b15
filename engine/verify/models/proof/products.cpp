// The forms of products and convolutions over the reals: an opaque linear part, and terms around it.
#include <algorithm>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/linear/einsum.h"
#include "engine/ops/spatial/phases.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_reader.h"
#include "engine/verify/models/proof/signature.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::proof {

Form& NodeReader::transposed(Form& matrix) {
  Form& form = permuted(forms_, matrix, {1, 0});
  if (!matrix.is_constant() || form.is_constant()) return form;
  form.compute = [&matrix]() -> std::shared_ptr<const Tensor> {
    Value any;
    Node node;
    node.op = "Transpose";
    node.inputs = node.outputs = {&any};
    const Tensor* data = data_of(matrix);
    return data ? std::make_shared<const Tensor>(evaluate_node(node, terms::kTermOpset, std::array{data})[0])
                : nullptr;
  };
  return form;
}

/// `scale * product + shift * bias`, where `bias` broadcasts.
Form& NodeReader::with_bias(Form& product, double scale, Form* bias, double shift) {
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
Form* NodeReader::matrix_product() {
  Form* left = operands_[0];
  Form* right = operands_[1];
  if (node_.is("Gemm")) {
    if (op_.opset() < kSinceBroadcasting) return nullptr;
    const GemmAttributes stated(op_);
    Form& product = opaque_part_("MatMul",
                                 {stated.left_transposed ? &transposed(*left) : left,
                                  stated.right_transposed ? &transposed(*right) : right},
                                 shape_);
    return &with_bias(product, stated.alpha, node_.input(2) ? operands_[2] : nullptr, stated.beta);
  }
  if (right->shape.size() != 2 || left->shape.empty()) return &opaque_part_("MatMul", {left, right}, shape_);
  const Expr rows = product(std::span(left->shape).first(left->shape.size() - 1));
  Form& flat = opaque_part_("MatMul", {&reshaped(forms_, *left, {rows, left->shape.back()}), right},
                            {rows, shape_.back()});
  return &reshaped(forms_, flat, shape_);
}

/// The pads of a `Conv` are taken as a `Pad` before it.
Form& NodeReader::convolved(const OpContext& conv, Form& weights, Form* bias, const Shape& shape) {
  Form* image = &source();
  const auto pads = conv.ints_attribute("pads");
  const size_t rank = shape.size();
  const bool pads_first = conv.node().is("Conv") && pads && pads->size() == 2 * (rank - 2) &&
                          conv.string_attribute("auto_pad", "NOTSET") == "NOTSET";
  if (pads_first) {
    std::vector<PadAmounts> amounts(2);
    Shape wide = image->shape;
    for (size_t axis = 2; axis < rank; ++axis) {
      amounts.push_back({(*pads)[axis - 2], (*pads)[rank + axis - 4]});
      wide[axis] += amounts[axis].before + amounts[axis].after;
    }
    image = &padded(forms_, *image, wide, amounts, PadMode::constant, &scalar(0));
  }
  Form& product = opaque_part_(signature_of(conv, {pads_first ? "pads" : ""}), {image, &weights}, shape);
  if (!bias) return product;
  return make(
      forms_, Key("channels") << &product << bias, std::array{&product, bias}, shape,
      [&product, bias](const Index& index) { return read(product, index) + read(*bias, {index[1]}); });
}

/// A `ConvTranspose` as the `Conv` that the other model may have in its place.
Form* NodeReader::by_phases() {
  const Tensor* weights = data_of(*operands_[1]);
  auto phases = weights ? phases_of(op_, *weights) : std::nullopt;
  const auto has_places = [&](Expr extent) { return side_.facts.proves(gt(extent, 0)); };
  const Tensor* bias = node_.input(2) ? data_of(*operands_[2]) : nullptr;
  if (!phases || (node_.input(2) && !bias) ||
      !std::ranges::all_of(std::span(source().shape).subspan(2), has_places))
    return nullptr;
  Node conv = node_;
  conv.op = "Conv";
  conv.attributes = {{"group", op_.int_attribute("group", 1)}, {"pads", phases->pads}};
  const size_t axes = phases->strides.size();
  Shape shape = source().shape;
  shape[1] = phases->weights.dims[0];
  for (size_t axis = 0; axis < axes; ++axis) shape[2 + axis] += phases->pads[axes + axis];
  const auto stored = [&](Tensor tensor) {
    return &forms_.constant(std::make_shared<const Tensor>(std::move(tensor)));
  };
  Form* form = &convolved(InferenceContext(side_.analysis, conv), *stored(phases->weights),
                          bias ? stored(phases->repeated(*bias)) : nullptr, shape);
  for (size_t axis = axes; axis-- > 0;) {
    if (phases->strides[axis] > 1)
      form = &permuted(forms_, reshaped(forms_, *form, phases->view(shape, axis)), {0, 2, 1, 3});
  }
  Index starts(2, 0);
  starts.insert(starts.end(), phases->starts.begin(), phases->starts.end());
  return &window(forms_, reshaped(forms_, *form, phases->interleaved(shape)), shape_, starts);
}

Form* NodeReader::convolution() {
  Form* form = node_.is("ConvTranspose") && side_.has_lost_or_gained("ConvTranspose") ? by_phases() : nullptr;
  return form ? form : &convolved(op_, *operands_[1], node_.input(2) ? operands_[2] : nullptr, shape_);
}

/// Of two operands that do not broadcast, as a stack of matrix products.
Form* NodeReader::einsum() {
  const auto form = einsum_product(op_);
  if (!form) return nullptr;
  std::vector<Form*> factors;
  for (const size_t operand : {0, 1}) {
    factors.push_back(&reshaped(forms_, permuted(forms_, *operands_[operand], form->orders.at(operand)),
                                side_.translated(form->matrices.at(operand))));
  }
  Form& flat =
      opaque_part_("MatMul", factors, {factors[0]->shape[0], factors[0]->shape[1], factors[1]->shape[2]});
  return &permuted(forms_, reshaped(forms_, flat, side_.translated(form->result)), form->result_order);
}

}  // namespace shapewright::proof

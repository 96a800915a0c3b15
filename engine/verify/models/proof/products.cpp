// The forms of products and convolutions over the reals: an opaque linear part, and terms around it.
#include <algorithm>

#include "engine/ops/attributes.h"
#include "engine/ops/concrete/evaluate_node.h"
#include "engine/ops/linear/einsum.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_reader.h"
#include "engine/verify/models/proof/signature.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::proof {
namespace {

using Labels = std::vector<size_t>;

/// Where each of `wanted` is among `labels`. It is shorter than `labels` if one is left out or repeated.
std::vector<size_t> places_of(const Labels& labels, std::initializer_list<Labels> wanted) {
  std::vector<size_t> places;
  for (const Labels& group : wanted) {
    for (const size_t label : group)
      places.push_back(static_cast<size_t>(std::ranges::find(labels, label) - labels.begin()));
  }
  return places;
}

}  // namespace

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
Form* NodeReader::convolution() {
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
  Form& product = opaque_part_(signature_of(op_, {pads_first ? "pads" : ""}), {image, operands_[1]}, shape_);
  if (!node_.input(2)) return &product;
  Form& bias = *operands_[2];
  return &with_term(
      Key("channels") << &product << &bias, std::array{&product, &bias},
      [&product, &bias](const Index& index) { return read(product, index) + read(bias, {index[1]}); });
}

/// Of two operands that do not broadcast, as a stack of matrix products.
Form* NodeReader::einsum() {
  const EinsumEquation equation = einsum_equation(op_);
  if (operands_.size() != 2) return nullptr;
  Labels stack;
  Labels rows;
  Labels columns;
  Labels summed;
  for (size_t label = 0; label < equation.sizes.size(); ++label) {
    const auto is_in = [&](const Labels& labels) { return std::ranges::count(labels, label) > 0; };
    const bool is_shared = is_in(equation.inputs[0]) && is_in(equation.inputs[1]);
    if (!is_shared && !is_in(equation.output)) return nullptr;
    (!is_in(equation.output)     ? summed
     : is_shared                 ? stack
     : is_in(equation.inputs[0]) ? rows
                                 : columns)
        .push_back(label);
  }
  const auto sizes = [&](std::initializer_list<Labels> groups) {
    Shape all;
    for (const Labels& group : groups) {
      for (const size_t label : group) all.push_back(side_.translated(equation.sizes[label]));
    }
    return all;
  };
  std::vector<Form*> factors;
  for (const auto& [down, across] : {std::pair(rows, summed), std::pair(summed, columns)}) {
    const Labels& labels = equation.inputs[factors.size()];
    Form& operand = *operands_[factors.size()];
    const auto order = places_of(labels, {stack, down, across});
    if (order.size() != labels.size() || sizes({labels}) != operand.shape) return nullptr;
    factors.push_back(&reshaped(forms_, permuted(forms_, operand, order),
                                {product(sizes({stack})), product(sizes({down})), product(sizes({across}))}));
  }
  Form& flat =
      opaque_part_("MatMul", factors, {factors[0]->shape[0], factors[0]->shape[1], factors[1]->shape[2]});
  Labels made = stack;
  for (const Labels* group : {&rows, &columns}) made.insert(made.end(), group->begin(), group->end());
  return &permuted(forms_, reshaped(forms_, flat, sizes({made})), places_of(made, {equation.output}));
}

}  // namespace shapewright::proof

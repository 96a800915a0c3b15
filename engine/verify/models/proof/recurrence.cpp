#include "engine/verify/models/proof/recurrence.h"

#include "engine/analysis/inference_context.h"
#include "engine/ops/nn/unrolled.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/tensor_rules/nodes.h"

namespace shapewright::proof {
namespace {

/// The elements of a matrix that is cut from constants, row by row. Else empty.
std::vector<double> stored_elements(Form& matrix) {
  const auto dims = matrix.anchor == 0 ? constants_of(matrix.shape) : std::nullopt;
  std::vector<double> all;
  for (int64_t at = 0; dims && at < (*dims)[0] * (*dims)[1]; ++at) {
    const auto value = terms::value_of(read(matrix, {at / (*dims)[1], at % (*dims)[1]}), {});
    if (!value) return {};
    all.push_back(*value);
  }
  return all;
}

struct FormOps {
  static const Shape& shape(const Form* form) { return form->shape; }
  Form* reshape(Form* form, const Shape& to) const { return &reshaped(forms, *form, to); }
  Form* transposed(Form* matrix) const { return &permuted(forms, *matrix, {1, 0}); }

  Form* slice(Form* form, size_t axis, Expr start, Expr count) const {
    Shape part = form->shape;
    part[axis] = count;
    Index starts(axis, 0);
    starts.push_back(start);
    return &window(forms, *form, part, starts);
  }

  Form* apply(const char* function, const std::vector<Form*>& operands) const {
    return &applied(forms, function, operands[0]->element_type(), operands[0]->shape, operands);
  }

  Form* join(const std::vector<Form*>& parts) const {
    return &joined(forms, parts, {std::ssize(parts) * parts[0]->shape[0], parts[0]->shape[1]}, 0);
  }

  /// The other model has folded the product of a stored first state.
  Form* product(Form* rows, Form* matrix) const {
    const std::vector<double> left = stored_elements(*rows);
    const std::vector<double> right = left.empty() ? left : stored_elements(*matrix);
    if (right.empty()) return &opaque_part("MatMul", {rows, matrix}, {rows->shape[0], matrix->shape[1]});
    const auto width = static_cast<size_t>(matrix->shape[1].offset());
    const size_t terms = right.size() / width;
    std::vector<double> sums(left.size() / terms * width);
    for (size_t at = 0; at < sums.size(); ++at) {
      for (size_t term = 0; term < terms; ++term)
        sums[at] += left[at / width * terms + term] * right[term * width + at % width];
    }
    const Tensor wide =
        make_tensor(ElementType::float64, {rows->shape[0].offset(), matrix->shape[1].offset()},
                    std::as_bytes(std::span(sums)));
    Form& form = forms.constant(std::make_shared<const Tensor>(terms::converted(wide, rows->element_type())));
    form.is_sum = true;
    return &form;
  }

  Forms& forms;
  const OpaquePart& opaque_part;
};

}  // namespace

std::vector<Form*> unrolled_forms(const Node& node, Side& side, std::vector<Form*> operands, Forms& forms,
                                  const OpaquePart& opaque_part) {
  FormOps ops{forms, opaque_part};
  const InferenceContext op(side.analysis, node);
  return Unrolled(ops, op, std::move(operands)).results();
}

}  // namespace shapewright::proof

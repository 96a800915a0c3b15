// The forms of the nodes whose elements can be written as terms.
#pragma once

#include "engine/verify/models/proof/sameness.h"
#include "engine/verify/models/proof/side.h"

namespace shapewright::proof {

/// Gives the form of the product or convolution `signature` of these operands, without a bias.
using LinearPart =
    std::function<Form&(const std::string& signature, std::vector<Form*> operands, const Shape& shape)>;

/// One for each output, and null for one that is left out. Empty if the node has no term.
std::vector<Form*> forms_by_term(const Node& node, Side& side, Forms& forms, Sameness& sameness,
                                 const LinearPart& linear_part);

/// A small tensor whose elements are known from sizes.
Form& listed(Forms& forms, ElementType type, const Shape& shape, const Index& integers);
/// Lets `form` be computed by the node's kernel when its data is asked for.
void compute_by(Form& form, const Node& node, size_t output, int64_t opset,
                const std::vector<Form*>& operands);

}  // namespace shapewright::proof

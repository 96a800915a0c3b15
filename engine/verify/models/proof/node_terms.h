// The forms of the nodes whose elements can be written as terms.
#pragma once

#include "engine/verify/models/proof/sameness.h"
#include "engine/verify/models/proof/side.h"

namespace shapewright::proof {

/// Gives the form of the function `signature` of these operands, such as a product without its bias.
using OpaquePart =
    std::function<Form&(const std::string& signature, std::vector<Form*> operands, const Shape& shape)>;

/// One for each output, and null for one that is left out. Empty if the node has no term.
std::vector<Form*> forms_by_term(const Node& node, Side& side, Forms& forms, Sameness& sameness,
                                 const OpaquePart& opaque_part);

Form& scalar(Forms& forms, ElementType type, double number);
/// A pointwise op that is not looked into.
Form& applied(Forms& forms, const std::string& function, ElementType type, const Shape& shape,
              const std::vector<Form*>& operands);
/// A small tensor whose elements are known from sizes.
Form& listed(Forms& forms, ElementType type, const Shape& shape, const Index& integers);
/// Lets `form` be computed by the node's kernel when its data is asked for.
void compute_by(Form& form, const Node& node, size_t output, int64_t opset,
                const std::vector<Form*>& operands);

}  // namespace shapewright::proof

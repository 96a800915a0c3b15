// Writes one node as forms. Only the files that define its functions include this.
#pragma once

#include "engine/analysis/facts/progressions.h"
#include "engine/analysis/inference_context.h"
#include "engine/verify/models/proof/node_terms.h"

namespace shapewright::proof {

/// Before it an attribute may say how the operands of a pointwise op broadcast.
inline constexpr int64_t kSinceBroadcasting = 7;

class NodeReader {
 public:
  NodeReader(const Node& node, Side& side, Forms& forms, Sameness& sameness, const OpaquePart& opaque_part)
      : node_(node),
        side_(side),
        forms_(forms),
        sameness_(sameness),
        opaque_part_(opaque_part),
        op_(side.analysis, node),
        type_(node.outputs[0]->type.element),
        shape_(side.shape_of(*node.outputs[0]).value()),
        operands_(side.operands(node)) {}

  std::vector<Form*> run();

 private:
  Form& source() const { return *operands_.at(0); }
  bool rounds() const { return sameness_.may_round(terms::type_number(type_)); }
  bool proves_own(Expr claim) { return side_.analysis.scope(*node_.region)->proves_quickly(claim); }

  // node_terms.cpp
  Form* only_form();
  std::vector<Form*> views();
  std::vector<Form*> strided();
  Form& scalar(double number);
  Form* pad();
  Form* filled();
  Form& with_term(const Key& key, std::span<Form* const> operands,
                  std::function<ElementTerm(const Index&)> element);
  Form* range();
  Form& applied(const std::string& function, const std::vector<Form*>& operands);
  Form* cast();
  Form* pointwise();
  Form* by_op_term();

  // indexed.cpp
  std::optional<Progression> computed_places();
  std::optional<Progression> places_in_range(std::optional<Progression> places, size_t axis);
  Form* by_indices();
  bool has_single_places() const;
  Form* chosen_rows();
  Form* taken();

  // products.cpp
  Form& transposed(Form& matrix);
  Form& with_bias(Form& product, double scale, Form* bias, double shift);
  Form* matrix_product();
  Form& convolved(const OpContext& conv, Form& weights, Form* bias, const Shape& shape);
  Form* by_phases();
  Form* convolution();
  Form* einsum();

  const Node& node_;
  Side& side_;
  Forms& forms_;
  Sameness& sameness_;
  const OpaquePart& opaque_part_;
  InferenceContext op_;
  ElementType type_;
  Shape shape_;
  std::vector<Form*> operands_;
  size_t old_forms_ = forms_.mark().forms;  // what is noted of an older one might hold only in this region
};

}  // namespace shapewright::proof

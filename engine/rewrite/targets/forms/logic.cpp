// Masks, for a back end that has no ops on truth values.
#include <algorithm>

#include "engine/rewrite/targets/forms/forms.h"

namespace shapewright::forms {

void where_as_gather(Proposal& proposal) {
  fit_if(proposal.node().is("Where"));
  std::vector<Value*> choices{proposal.input(2), proposal.input(1)};
  for (Value*& choice : choices) {
    fit_if(choice->constant && choice->constant->size() == 1);
    choice = proposal.reshape(choice, {1});
  }
  Value* picked =
      proposal.gather(proposal.concat(choices, 0), proposal.cast(proposal.input(0), ElementType::int32), 0);
  proposal.give({proposal.reshape(picked, proposal.result_shape())});
}

void logic_as_arithmetic(Proposal& proposal) {
  const Node& node = proposal.node();
  fit_if(node.is("And") || node.is("Or") || node.is("Not"));
  std::vector<Value*> numbers;
  if (node.is("Not")) numbers.push_back(proposal.integers({}, std::array{int64_t{1}}, ElementType::int32));
  for (Value* operand : node.inputs) numbers.push_back(proposal.cast(operand, ElementType::int32));
  Value* result = proposal.op(node.is("Not") ? "Sub" : node.is("And") ? "Mul" : "Add", numbers);
  proposal.give({proposal.cast(result, ElementType::boolean)});
}

}  // namespace shapewright::forms

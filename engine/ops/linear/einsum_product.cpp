#include <algorithm>

#include "engine/ops/linear/einsum.h"

namespace shapewright {
namespace {

using Labels = std::vector<size_t>;

Labels joined(std::initializer_list<Labels> groups) {
  Labels all;
  for (const Labels& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

/// Where each of `wanted` is among `labels`.
std::vector<size_t> places_of(const Labels& labels, Labels wanted) {
  for (size_t& label : wanted) label = static_cast<size_t>(std::ranges::find(labels, label) - labels.begin());
  return wanted;
}

}  // namespace

std::optional<EinsumProduct> einsum_product(OpContext& op) {
  const EinsumEquation equation = einsum_equation(op);
  if (equation.inputs.size() != 2) return std::nullopt;
  Labels stack;
  Labels rows;
  Labels columns;
  Labels summed;
  for (size_t label = 0; label < equation.sizes.size(); ++label) {
    const bool is_left = std::ranges::count(equation.inputs[0], label) > 0;
    const bool is_right = std::ranges::count(equation.inputs[1], label) > 0;
    const bool stays = std::ranges::count(equation.output, label) > 0;
    if (is_left && is_right) (stays ? stack : summed).push_back(label);
    if (is_left != is_right && stays) (is_left ? rows : columns).push_back(label);
  }
  const auto sizes = [&](const Labels& labels) {
    Shape all;
    for (const size_t label : labels) all.push_back(equation.sizes[label]);
    return all;
  };
  EinsumProduct form;
  for (const size_t operand : {0, 1}) {
    const Labels& labels = equation.inputs[operand];
    const Labels& down = operand == 0 ? rows : summed;
    const Labels& across = operand == 0 ? summed : columns;
    form.orders.at(operand) = places_of(labels, joined({stack, down, across}));
    if (form.orders.at(operand).size() != labels.size() || sizes(labels) != op.shape(operand))
      return std::nullopt;
    form.matrices.at(operand) = {product(sizes(stack)), product(sizes(down)), product(sizes(across))};
  }
  const Labels made = joined({stack, rows, columns});
  form.result = sizes(made);
  form.result_order = places_of(made, equation.output);
  return form;
}

}  // namespace shapewright

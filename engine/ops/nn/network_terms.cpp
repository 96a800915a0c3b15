// The terms of normalisations and of recurrent layers.
#include <fmt/core.h>

#include "engine/ops/terms/op_term.h"

namespace shapewright::terms {
namespace {

constexpr double kEpsilon = 1e-5F;

void batch_normalization(TermContext& op) {
  const TensorRef input = op.input(0, op.common_type(is_float), 2, kMostAxes);
  std::vector<TensorRef> stored;  // the scale, the bias, the mean and the variance
  for (size_t index = 1; index <= 4; ++index)
    stored.push_back(op.input(index, input->type, Shape{input->shape[1]}));
  const TensorRef epsilon = op.real("epsilon", input->type, kEpsilon);
  op.take("momentum");
  op.only_default("spatial", Expr(1));
  op.only_default("training_mode", Expr(0));
  op.set_result(input->type, input->shape, [=](const Index& index) {
    const auto at = [&](size_t which) { return read(stored[which], {index[1]}); };
    return (read(input, index) - at(2)) / apply("Sqrt", {at(3) + read(epsilon, {})}) * at(0) + at(1);
  });
}

/// What the element at `index` is among all that share its place on the axes before `first`. Without
/// `centers` their mean is taken as 0.
ElementTerm standardized(const TensorRef& input, const TensorRef& epsilon, int64_t first, bool centers,
                         const Index& index) {
  const Shape extents(input->shape.begin() + first, input->shape.end());
  const auto in_row = [=](const Index& at) {
    Index source(index.begin(), index.begin() + first);
    source.insert(source.end(), at.begin(), at.end());
    return read(input, source);
  };
  const ElementTerm count = size(product(extents));
  const ElementTerm mean = centers ? sum(extents, in_row) / count : constant(0);
  const auto square = [=](const Index& at) { return (in_row(at) - mean) * (in_row(at) - mean); };
  return (read(input, index) - mean) / apply("Sqrt", {sum(extents, square) / count + read(epsilon, {})});
}

void instance_normalization(TermContext& op) {
  const TensorRef input = op.input(0, op.common_type(is_float), 3, kMostAxes);
  for (const Expr extent : std::span(input->shape).subspan(2)) op.limit(gt(extent, 0));
  const TensorRef scale = op.input(1, input->type, Shape{input->shape[1]});
  const TensorRef bias = op.input(2, input->type, Shape{input->shape[1]});
  const TensorRef epsilon = op.real("epsilon", input->type, kEpsilon);
  op.set_result(input->type, input->shape, [=](const Index& index) {
    return standardized(input, epsilon, 2, true, index) * read(scale, {index[1]}) + read(bias, {index[1]});
  });
}

/// Their statistics are taken in float32, whatever the input is.
template <bool kCenters>
void layer_normalization(TermContext& op) {
  const Expr type = op.common_type([](ElementType element) { return element == ElementType::float32; });
  const TensorRef input = op.input(0, type, 1, kMostAxes);
  const auto first = static_cast<int64_t>(op.axis("axis", input->shape.size(), -1));
  const Shape extents(input->shape.begin() + first, input->shape.end());
  for (const Expr extent : extents) op.limit(gt(extent, 0));
  const TensorRef scale = op.input(1, type, extents);
  const TensorRef bias = op.input_or_zeros(kCenters ? 2 : SIZE_MAX, type, extents);
  const TensorRef epsilon = op.real("epsilon", type, kEpsilon);
  op.only_default("stash_type", Expr(1));
  op.set_result(type, input->shape, [=](const Index& index) {
    const Index own(index.begin() + first, index.end());
    return standardized(input, epsilon, first, kCenters, index) * read(scale, own) + read(bias, own);
  });
}

/// Some function of all the elements of its operands, of which those that are left out are zeros.
template <int64_t kGates>
void recurrent(TermContext& op) {
  const TensorRef input = op.input(0, 0, 3, 3);
  const Expr type = input->type;
  const std::string direction = op.word("direction", {"forward", "reverse", "bidirectional"});
  const bool is_batch_first = op.flag("layout", false);
  const Expr hidden = op.integer("hidden_size", std::nullopt, 1);
  const Expr ways = direction == "bidirectional" ? 2 : 1;
  const Expr steps = input->shape[is_batch_first ? 1 : 0];
  const Expr batch = input->shape[is_batch_first ? 0 : 1];
  const Shape state = is_batch_first ? Shape{batch, ways, hidden} : Shape{ways, batch, hidden};
  std::vector<TensorRef> operands{input, op.input(1, type, {ways, kGates * hidden, input->shape[2]}),
                                  op.input(2, type, {ways, kGates * hidden, hidden}),
                                  op.input_or_zeros(3, type, {ways, 2 * kGates * hidden})};
  if (op.has_input(4)) operands.push_back(op.input(4, type_number(ElementType::int32), Shape{batch}));
  operands.push_back(op.input_or_zeros(5, type, state));
  if (kGates == 4) operands.push_back(op.input_or_zeros(6, type, state));
  if (kGates == 4) operands.push_back(op.input_or_zeros(7, type, {ways, 3 * hidden}));
  const Shape shape = is_batch_first ? Shape{batch, steps, ways, hidden} : Shape{steps, ways, batch, hidden};
  const std::string function = fmt::format("{} {} {}", op.own_function(), direction, is_batch_first);
  op.set_result(type, shape, [=](const Index& index) {
    std::vector<ElementTerm> all;
    all.reserve(operands.size());
    for (const TensorRef& operand : operands)
      all.push_back(sum(
          operand->shape, [=](const Index& at) { return read(operand, at); }, "list"));
    for (const Expr position : index) all.push_back(size(position));
    return terms::apply(function, std::move(all), type);
  });
}

}  // namespace

std::span<const OpTerm> network_terms() {
  using enum OpTerm::Meaning;
  using enum OpTerm::Form;
  static constexpr OpTerm kTerms[] = {
      {"BatchNormalization", batch_normalization, reals, plain, 7},
      {"InstanceNormalization", instance_normalization, reals, plain, 6},
      {"LayerNormalization", layer_normalization<true>, reals, plain, 17},
      {"RMSNormalization", layer_normalization<false>, reals, plain, 23},
      {"RNN", recurrent<1>, any_type, all_outputs, 7},
      {"GRU", recurrent<3>, any_type, all_outputs, 7},
      {"LSTM", recurrent<4>, any_type, all_outputs, 7},
  };
  return kTerms;
}

}  // namespace shapewright::terms

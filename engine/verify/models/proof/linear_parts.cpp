// Products and convolutions over the reals, where the second model may have other weights than the first.
#include <algorithm>
#include <ranges>

#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/walk.h"
#include "engine/verify/models/proof/weights.h"

namespace shapewright::proof {
namespace {

/// Of the results of a convolution, and of a product of two matrices.
constexpr size_t kChannelAxis = 1;

Form& channels_of(Forms& forms, Form& source, const ChannelRun& run) {
  std::vector<AxisMap> axes;
  for (size_t axis = 0; axis < source.shape.size(); ++axis)
    axes.push_back({static_cast<int>(axis), axis == kChannelAxis ? run.start : 0});
  Shape shape = source.shape;
  shape[kChannelAxis] = run.count;
  return viewed(forms, source, shape, axes);
}

Form& by_channel(Forms& forms, Form& source, Form& factors) {
  Form& form = forms.add(source.element_type(), source.shape, std::array{&source});
  form.element = [&source, &factors](const Index& index) {
    return read(source, index) * read(factors, {index[kChannelAxis]});
  };
  return form;
}

Form& times(Forms& forms, Form& source, double factor) {
  Form& form = forms.add(source.element_type(), source.shape, std::array{&source});
  form.element = [&source, factor](const Index& index) {
    return read(source, index) * terms::constant(factor);
  };
  return form;
}

}  // namespace

Form* Walk::scaled_product(const Node& node, std::span<Call* const> others, std::span<Form* const> operands) {
  const Tensor& weights = *operands[1]->data;
  for (Call* other : others) {
    const Tensor* old_weights = data_of(*other->operands[1]);
    auto scales = old_weights ? channel_scales(node, *old_weights, weights) : std::nullopt;
    if (!scales) continue;
    Form& product = *other->results[0];
    Form& factors = forms_.constant(std::make_shared<const Tensor>(std::move(*scales)));
    if (!sameness_.are_equal(*other->operands[0], *operands[0])) {
      // One factor for all may have come from before the product.
      const double factor = factors.data->real(0);
      const auto is_factor = [&](int64_t at) { return are_close(factors.data->real(at), factor); };
      if (!std::ranges::all_of(std::views::iota(int64_t{0}, factors.data->size()), is_factor) ||
          !sameness_.are_equal(*other->operands[0], times(forms_, *operands[0], factor)))
        continue;
      other->is_matched = true;
      return &product;
    }
    other->is_matched = true;
    return &by_channel(forms_, product, factors);
  }
  return nullptr;
}

/// Each run of its channels is a run of the channels of one of `others`.
Form* Walk::joined_products(const Node& node, std::span<Call* const> others, std::span<Form* const> operands,
                            const Shape& shape) {
  if (shape.size() <= kChannelAxis || !shape[kChannelAxis].is_constant()) return nullptr;
  std::vector<Form*> parts;
  for (int64_t channel = 0; channel < shape[kChannelAxis].offset();) {
    ChannelRun longest;
    Call* source = nullptr;
    for (Call* other : others) {
      const Tensor* old_weights = data_of(*other->operands[1]);
      const ChannelRun run =
          old_weights ? same_channels(node, *old_weights, *operands[1]->data, channel) : ChannelRun();
      if (run.count > longest.count && sameness_.are_equal(*other->operands[0], *operands[0]))
        std::tie(longest, source) = std::pair(run, other);
    }
    if (!source) return nullptr;
    source->is_matched = true;
    parts.push_back(&channels_of(forms_, *source->results[0], longest));
    channel += longest.count;
  }
  return parts.empty() ? nullptr : &joined(forms_, parts, shape, kChannelAxis);
}

Form& Walk::linear_part(const Node& node, Side& side, const std::string& signature,
                        std::vector<Form*> operands, const Shape& shape) {
  const std::string name = "linear " + signature;
  const std::vector<Call*> others = candidates(name, operands, side.is_second());
  for (Call* other : others) {
    if (!have_equal_operands(*other, operands, !side.is_second())) continue;
    other->is_matched = other->is_matched || side.is_second();
    return *other->results[0];
  }
  if (!side.is_second()) {
    Form* form = &forms_.add(operands[0]->element_type(), shape);
    // No factor can be read off the weights of a channel that has none, so it must not matter there.
    const Tensor* weights = shape.size() > kChannelAxis ? data_of(*operands[1]) : nullptr;
    if (auto live = weights ? live_channels(node, *weights) : std::nullopt)
      form = &by_channel(forms_, *form, forms_.constant(std::make_shared<const Tensor>(std::move(*live))));
    add_call(name, {&node, std::move(operands), {form}});
    return *form;
  }
  if (data_of(*operands[1])) {
    if (Form* form = scaled_product(node, others, operands)) return *form;
    if (Form* form = joined_products(node, others, operands, shape)) return *form;
  }
  if (join_namesakes(node.inputs)) return linear_part(node, side, signature, std::move(operands), shape);
  throw no_partner(node, others);
}

}  // namespace shapewright::proof

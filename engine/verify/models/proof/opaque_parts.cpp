// Nodes that are an opaque part and more: a product or a convolution, whose weights the second model may have
// changed, and a `TopK`, which is the start of a sorted tensor.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "engine/ops/op.h"
#include "engine/verify/models/proof/movement.h"
#include "engine/verify/models/proof/node_terms.h"
#include "engine/verify/models/proof/recurrence.h"
#include "engine/verify/models/proof/resizes.h"
#include "engine/verify/models/proof/walk.h"
#include "engine/verify/models/proof/weights.h"

namespace shapewright::proof {
namespace {

/// Of the results of a convolution, and of a product of two matrices.
constexpr size_t kChannelAxis = 1;

Form& channels_of(Forms& forms, Form& source, const ChannelRun& run) {
  Shape shape = source.shape;
  shape[kChannelAxis] = run.count;
  return window(forms, source, shape, {0, run.start});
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

Form& Walk::opaque_part(const Node& node, Side& side, const std::string& signature,
                        std::vector<Form*> operands, const Shape& shape) {
  if (signature == "MatMul" && operands[0]->number == 0)
    return viewed(forms_, scalar(forms_, operands[0]->element_type(), 0), shape,
                  std::vector<AxisMap>(shape.size()));
  const std::string name = "part " + signature;
  const std::vector<Call*> others = candidates(name, operands, side.is_second());
  if (const Call* other = partner_among(others, operands, side)) return *other->results[0];
  const bool has_weights = !has_trait(node, Trait::indexed) && data_of(*operands[1]);
  if (!side.is_second()) {
    Form* form = &forms_.add(operands[0]->element_type(), shape);
    // No factor can be read off the weights of a channel that has none, so it must not matter there.
    const bool has_own_layout = !node.is("ConvTranspose") || signature.find(node.op) != std::string::npos;
    const Tensor* weights =
        has_weights && has_own_layout && shape.size() > kChannelAxis ? operands[1]->data.get() : nullptr;
    if (auto live = weights ? live_channels(node, *weights) : std::nullopt)
      form = &by_channel(forms_, *form, forms_.constant(std::make_shared<const Tensor>(std::move(*live))));
    add_call(name, {&node, std::move(operands), {form}});
    return *form;
  }
  if (has_weights) {
    if (Form* form = scaled_product(node, others, operands)) return *form;
    if (Form* form = joined_products(node, others, operands, shape)) return *form;
  }
  if (join_namesakes(node.inputs)) return opaque_part(node, side, signature, std::move(operands), shape);
  throw no_partner(node, others);
}

bool Walk::resizes_alike(const Call& call, const Node& node, std::span<Form* const> operands,
                         const Side& side) {
  const auto has_only_scales = [](std::span<Form* const> all) {
    return all.size() == 3 && all[0] && !all[1];
  };
  return node.is("Resize") && has_only_scales(operands) && has_only_scales(call.operands) &&
         copies_alike(node, side.analysis.model().opset(""), *operands[0], *operands[2], *call.operands[2]) &&
         sameness_.are_equal(*call.operands[0], *operands[0], !side.is_second());
}

bool Walk::unroll_recurrence(const Node& node, Side& side, std::vector<Form*> operands) {
  const Form* input = side.form(node.input(0));
  if (!input || !sameness_.may_round(input->type) || !side.has_lost_or_gained(node.op.c_str())) return false;
  const size_t old_forms = forms_.mark().forms;
  const std::vector<Form*> results =
      unrolled_forms(node, side, std::move(operands), forms_, opaque_part_of(node, side));
  for (size_t id = old_forms + 1; id <= forms_.mark().forms && !side.is_second(); ++id) {
    if (Form& form = forms_.at(id); form.element) terms_[form.anchor].first.push_back(&form);
  }
  for (size_t at = 0; at < std::min(results.size(), node.outputs.size()); ++at) {
    if (node.outputs[at]) side.identify(*node.outputs[at], current(*results[at]));
  }
  return !results.empty();
}

OpaquePart Walk::opaque_part_of(const Node& node, Side& side) {
  return [&](const std::string& signature, std::vector<Form*> operands, const Shape& shape) -> Form& {
    return opaque_part(node, side, signature, std::move(operands), shape);
  };
}

bool Walk::read_top_k(const Node& node, Side& side) {
  const auto attribute = [&](const char* name, int64_t fallback) {
    const int64_t* stated = node.attribute<int64_t>(name);
    return stated ? *stated : fallback;
  };
  const auto is_plain = [&](const Value* output) {
    return output && output->type.shape && !side.has_own_sizes(*output);
  };
  const std::vector operands{side.form(node.input(0))};
  if (attribute("sorted", 1) != 1 || node.outputs.size() != 2 ||
      !std::ranges::all_of(node.outputs, is_plain) || !operands[0]->has_shape || operands[0]->is_constant())
    return false;
  const Shape& whole = operands[0]->shape;
  const int64_t axis = attribute("axis", -1);
  const std::string name = fmt::format("sorted along {}, largest={}",
                                       axis < 0 ? axis + std::ssize(whole) : axis, attribute("largest", 1));
  const std::vector<Call*> others = candidates(name, operands, side.is_second());
  const Call* sorted = partner_among(others, operands, side);
  if (!sorted && side.is_second()) {
    if (join_namesakes(node.inputs)) return read_top_k(node, side);
    throw no_partner(node, others);
  }
  if (!sorted) {
    add_call(name,
             {&node,
              operands,
              {&forms_.add(operands[0]->element_type(), whole), &forms_.add(ElementType::int64, whole)}});
    sorted = &calls_.back();
  }
  for (size_t at = 0; at < node.outputs.size(); ++at) {
    const Value& output = *node.outputs[at];
    Form& form = window(forms_, *sorted->results[at], side.shape_of(output).value(), {});
    if (!form.integers && !side.is_second()) form.integers = side.integers_in(output);
    side.identify(output, form);
  }
  return true;
}

}  // namespace shapewright::proof

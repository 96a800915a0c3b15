#include "engine/runtime/plan/repetition.h"

namespace shapewright::exec {

void Repetition::remember(Segment& segment, Frame& frame, std::span<const NamedDatum> inputs,
                          std::span<const NamedDatum> outputs) {
  // The frame has its own copy of an input that is not aligned.
  const auto is_read_in_place = [](const NamedDatum& input) {
    return input.datum.kind == TypeKind::tensor && is_aligned(input.datum.tensor);
  };
  if (std::ranges::any_of(segment.guards, [](const Guard& guard) { return guard.data.has_value(); }) ||
      !std::ranges::all_of(inputs, is_read_in_place))
    return;
  inputs_.resize(inputs.size());
  for (size_t index = 0; Input & last : inputs_) {
    const NamedDatum& input = inputs[index++];
    last.name = input.name;
    last.element = input.datum.tensor.element;
    last.dims = input.datum.tensor.dims;
    last.bytes = input.datum.tensor.bytes;
    const auto found = std::ranges::find_if(segment.bases, [&](const Base& base) {
      return base.kind == Base::Kind::input && base.value->name == input.name;
    });
    last.base = found == segment.bases.end() ? 0 : static_cast<size_t>(found - segment.bases.begin());
  }
  excerpts_.clear();
  for (size_t index = 0; const Value* output : frame.plan().model().graph->outputs()) {
    if (!note_output(segment, output, outputs[index++].datum.tensor)) return;
  }
  if (std::ranges::any_of(excerpts_,
                          [&](const Excerpt& each) { return !!inputs[each.input].datum.tensor.owner; }))
    return;
  frame.reset();
  outputs_ = outputs;
  segment_ = &segment;
}

/// False unless a step writes the output in place, or it is an excerpt.
bool Repetition::note_output(const Segment& segment, const Value* value, const Tensor& output) {
  const auto alias = std::ranges::find(segment.aliases, value, &Alias::value);
  if (alias == segment.aliases.end()) {
    return std::ranges::any_of(segment.bases, [&](const Base& base) {
      return base.kind == Base::Kind::result && base.value == value;
    });
  }
  const auto input = std::ranges::find(inputs_, alias->address.base, &Input::base);
  if (input == inputs_.end() || output.bytes.empty()) return false;
  excerpts_.push_back({static_cast<size_t>(input - inputs_.begin()), alias->address.offset,
                       const_cast<std::byte*>(output.bytes.data()), output.bytes.size()});
  return true;
}

bool Repetition::move(Input& last, const Tensor& tensor) {
  if (!is_aligned(tensor)) return false;
  last.bytes = tensor.bytes;
  if (last.base != 0) segment_->rebase(last.base, tensor.bytes.data());
  return true;
}

}  // namespace shapewright::exec

#include "engine/exec/segment.h"

#include "engine/ir/error.h"

namespace shapewright::exec {

void fail(const Node& node, const CannotRun& failure) { throw Error(describe(node) + ": " + failure.reason); }

bool Segment::fits(const Frame& frame) const {
  return std::ranges::equal(sizes.entries(), frame.sizes.entries()) &&
         std::ranges::all_of(guards, [&](const Guard& guard) {
           const Datum& datum = frame.at(*guard.value);
           return datum.kind == TypeKind::tensor && datum.tensor.element == guard.element &&
                  datum.tensor.dims == guard.dims &&
                  (!guard.data || std::ranges::equal(*guard.data, datum.tensor.bytes));
         });
}

size_t Segment::weight() const {
  constexpr size_t kBytesPerStep = 400;
  size_t bytes = computed_bytes + steps.size() * kBytesPerStep;
  for (const Guard& guard : guards) bytes += guard.data ? guard.data->size() : 0;
  return bytes;
}

void Segment::resolve(Frame& frame, Buffer& arena) {
  base_pointers_.resize(bases.size());
  for (size_t index = 0; const auto& [kind, value, tensor] : bases) {
    std::byte*& pointer = base_pointers_[index++];
    switch (kind) {  // steps never write to a fixed base or an input
      case Base::Kind::arena: pointer = arena.reserve(arena_bytes); break;
      case Base::Kind::fixed: pointer = const_cast<std::byte*>(tensor.bytes.data()); break;
      case Base::Kind::input: pointer = const_cast<std::byte*>(frame.at(*value).tensor.bytes.data()); break;
      case Base::Kind::result: pointer = frame.allocate(*value, tensor.element, tensor.dims); break;
    }
  }
  operand_pointers_.resize(operands.size());
  for (size_t index = 0; const auto& [base, offset] : operands)
    operand_pointers_[index++] = base_pointers_[base] + offset;
}

void Segment::run(Frame& frame, Buffer& arena, NodeTimes* times) {
  resolve(frame, arena);
  for (const Step& step : steps) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = times ? Clock::now() : Clock::time_point{};
    try {
      step.run(operand_pointers_.data() + step.first_operand);
    } catch (const CannotRun& failure) {
      fail(*step.node, failure);
    }
    if (times) (*times)[step.node->id] += Clock::now() - start;
  }
  for (const auto& [value, element, dims, address] : aliases) {
    const Base& base = bases[address.base];
    const Tensor& whole = base.value ? frame.at(*base.value).tensor : base.tensor;
    frame.share(*value, element, dims, whole.bytes.subspan(address.offset, byte_size(element, dims)),
                whole.owner);
  }
}

}  // namespace shapewright::exec

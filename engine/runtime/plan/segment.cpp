#include "engine/runtime/plan/segment.h"

#include "engine/ir/error.h"
#include "engine/runtime/cuda/queue.h"

namespace shapewright::exec {

void fail(const Node& node, const CannotRun& failure) { throw Error(describe(node) + ": " + failure.reason); }

bool Segment::fits(Frame& frame) const {
  const auto has_type = [&](const Guard& guard) {
    const Datum& datum = frame.at(*guard.value);
    return datum.kind == TypeKind::tensor && datum.tensor.element == guard.element &&
           datum.tensor.dims == guard.dims && datum.is_on_device == guard.is_on_device;
  };
  const auto has_data = [&](const Guard& guard) {
    return !guard.data || std::ranges::equal(*guard.data, frame.read(*guard.value).tensor.bytes);
  };
  return std::ranges::equal(sizes.entries(), frame.sizes.entries()) &&
         std::ranges::all_of(guards, has_type) && std::ranges::all_of(guards, has_data);
}

size_t Segment::weight() const {
  constexpr size_t kBytesPerStep = 400;
  size_t bytes = computed_bytes + steps.size() * kBytesPerStep;
  for (const Guard& guard : guards) bytes += guard.data ? guard.data->size() : 0;
  return bytes;
}

void Segment::resolve(Frame& frame, Arenas& arenas) {
  base_pointers_.resize(bases.size());
  for (size_t index = 0; const auto& [kind, value, is_on_device, tensor] : bases) {
    std::byte*& pointer = base_pointers_[index++];
    switch (kind) {  // steps never write to a fixed base or an input
      case Base::Kind::arena:
        pointer = is_on_device ? arenas.device.reserve(device_arena_bytes, &frame.queue()->device())
                               : arenas.host.reserve(arena_bytes);
        break;
      case Base::Kind::fixed: pointer = const_cast<std::byte*>(tensor.bytes.data()); break;
      case Base::Kind::input: pointer = const_cast<std::byte*>(frame.at(*value).tensor.bytes.data()); break;
      case Base::Kind::result:
        pointer = frame.allocate(*value, tensor.element, tensor.dims, is_on_device);
        break;
    }
  }
  operand_pointers_.resize(operands.size());
  point_operands();
}

void Segment::point_operands() {
  for (size_t index = 0; const auto& [base, offset] : operands)
    operand_pointers_[index++] = base_pointers_[base] + offset;
}

void Segment::run_once() {
  Buffer arena;
  for (const Base& base : bases) {
    base_pointers_.push_back(base.kind == Base::Kind::arena
                                 ? arena.reserve(arena_bytes)
                                 : const_cast<std::byte*>(base.tensor.bytes.data()));
  }
  operand_pointers_.resize(operands.size());
  point_operands();
  rerun();
}

void Segment::rebase(size_t base, const std::byte* bytes) {
  base_pointers_[base] = const_cast<std::byte*>(bytes);
  point_operands();
}

void Segment::run(Frame& frame, Arenas& arenas, NodeTimes* times) {
  if (frame.queue()) stage_computed(*frame.queue());
  resolve(frame, arenas);
  if (frame.queue()) {
    run_with_device(*frame.queue(), times);
  } else if (times) {
    for (const Step& step : steps) {
      const auto start = std::chrono::steady_clock::now();
      run_step(step);
      (*times)[step.node->id] += std::chrono::steady_clock::now() - start;
    }
  } else {
    rerun();
  }
  for (const auto& [value, element, dims, address] : aliases) {
    const Base& base = bases[address.base];
    const Tensor& whole = base.value ? frame.at(*base.value).tensor : base.tensor;
    frame.share(*value, element, dims, whole.bytes.subspan(address.offset, byte_size(element, dims)),
                whole.owner, base.is_on_device);
    const std::byte* bytes = frame.at(*value).tensor.bytes.data();
    if (frame.queue() && base.kind == Base::Kind::fixed && std::ranges::count(frame.computed, bytes) == 0)
      frame.computed.push_back(bytes);
  }
}

}  // namespace shapewright::exec

#include "engine/runtime/containers.h"

#include <cstring>

#include "engine/runtime/plan/layout.h"

namespace shapewright::exec {
namespace {

bool is_container(TypeKind kind) { return kind == TypeKind::sequence || kind == TypeKind::optional; }

bool is_integer_list(const Datum& datum) {
  return datum.kind == TypeKind::tensor && datum.tensor.dims.size() <= 1 &&
         (datum.tensor.element == ElementType::int64 || datum.tensor.element == ElementType::int32);
}

/// The bytes of the axes from `axis` on.
int64_t row_bytes(const Tensor& tensor, size_t axis) {
  return element_count(std::span(tensor.dims).subspan(axis)) * (bit_width(tensor.element) / 8);
}

/// Whether `sizes` is one positive size, or lists sizes that add up to `extent`.
bool cuts_whole(const Datum& sizes, int64_t extent) {
  if (!is_integer_list(sizes)) return false;
  if (sizes.tensor.dims.empty()) return sizes.tensor.integer(0) > 0;
  for (int64_t index = 0; index < sizes.tensor.size(); ++index) {
    if (sizes.tensor.integer(index) < 0 || sizes.tensor.integer(index) > extent) return false;
    extent -= sizes.tensor.integer(index);
  }
  return extent == 0 && sizes.tensor.size() > 0;
}

struct ContainerOp {
  const Node& node;
  Frame& frame;
  const Value& output;

  const Datum& input(size_t index) const { return frame.read_owned(*node.inputs[index]); }
  bool takes(size_t index, TypeKind kind) const {
    return node.input(index) && frame.locate(*node.inputs[index]).kind == kind;
  }
  bool takes_member(size_t index, ElementType element) const {
    return takes(index, TypeKind::tensor) && input(index).tensor.element == element;
  }
  int64_t attribute(std::string_view name, int64_t fallback) const {
    const auto* value = node.attribute<int64_t>(name);
    return value ? *value : fallback;
  }

  /// Input `index` as a place in [0, last] of input 0. It is `last` if left out, and negative if unusable.
  int64_t position(size_t index, int64_t last) const {
    if (!node.input(index)) return last;
    const Datum& given = frame.read(*node.inputs[index]);
    if (!is_integer_list(given) || given.tensor.size() != 1) return -1;
    const int64_t place = given.tensor.integer(0);
    return place > last ? -1 : place < 0 ? place + std::ssize(input(0).inner) : place;
  }

  bool set(const Datum& datum) const {
    if (!is_aligned(datum.tensor)) return false;
    frame.set(output, datum);
    return true;
  }

  template <class T>
  bool set_scalar(ElementType element, T value) const {
    std::memcpy(frame.allocate(output, element, {}), &value, sizeof(T));
    return true;
  }

  bool set_empty(TypeKind kind) const {
    const Type* held = &output.type;
    while (!held->inner.empty()) held = &held->inner.front();
    if (held->element == ElementType::unknown) return false;
    frame.start_container(output, kind, held->element);
    return true;
  }

  bool construct() const {
    if (!takes(0, TypeKind::tensor)) return false;
    const ElementType element = input(0).tensor.element;
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (!takes_member(index, element)) return false;
    }
    Datum& sequence = frame.start_container(output, TypeKind::sequence, element);
    for (size_t index = 0; index < node.inputs.size(); ++index) frame.pool.append(sequence, input(index));
    return true;
  }

  bool insert_or_erase(bool inserts) const {
    const Datum& old = input(0);
    const int64_t length = std::ssize(old.inner);
    const int64_t place = inserts ? position(2, length) : position(1, length - 1);
    if (place < 0 || (inserts && !takes_member(1, old.tensor.element))) return false;
    Datum& sequence = frame.start_container(output, TypeKind::sequence, old.tensor.element);
    for (int64_t index = 0; index <= length; ++index) {
      if (inserts && index == place) frame.pool.append(sequence, input(1));
      if (index < length && (inserts || index != place)) frame.pool.append(sequence, old.inner[index]);
    }
    return true;
  }

  bool member_at() const {
    const int64_t place = node.input(1) ? position(1, std::ssize(input(0).inner) - 1) : -1;
    return place >= 0 && set(input(0).inner[place]);
  }

  bool wrap() const {
    if (!node.input(0)) return set_empty(TypeKind::optional);
    if (takes(0, TypeKind::optional)) return false;
    frame.pool.append(frame.start_container(output, TypeKind::optional, input(0).tensor.element), input(0));
    return true;
  }

  bool split() const {
    const Tensor& whole = frame.read(*node.inputs[0]).tensor;
    const int64_t rank = std::ssize(whole.dims);
    const int64_t stated = attribute("axis", 0);
    if (stated < -rank || stated >= rank || bit_width(whole.element) < 8) return false;
    const size_t axis = OpContext::axis(stated, whole.dims.size());
    const int64_t extent = whole.dims[axis];
    const Datum* sizes = node.input(1) ? &frame.read(*node.inputs[1]) : nullptr;
    const bool drops_axis = attribute("keepdims", 1) == 0;
    if (sizes && (drops_axis || !cuts_whole(*sizes, extent))) return false;
    const int64_t listed = sizes && !sizes->tensor.dims.empty() ? sizes->tensor.size() : 0;
    Datum& sequence = frame.start_container(output, TypeKind::sequence, whole.element);
    Buffer& buffer = frame.free_buffer(output);
    std::byte* target = buffer.reserve(whole.bytes.size());
    for (int64_t index = 0, start = 0; index < listed || start < extent; ++index) {
      Tensor& piece = frame.pool.append(sequence).tensor;
      piece.element = whole.element;
      piece.dims = whole.dims;
      piece.dims[axis] = std::min(sizes ? sizes->tensor.integer(listed > 0 ? index : 0) : 1, extent - start);
      piece.bytes = {target, static_cast<size_t>(row_bytes(piece, 0))};
      piece.owner = buffer.owner();
      const int64_t bytes = row_bytes(piece, axis);
      for (int64_t row = 0; row * bytes < std::ssize(piece.bytes); ++row, target += bytes)
        std::memcpy(target, whole.bytes.data() + (row * extent + start) * row_bytes(whole, axis + 1), bytes);
      start += piece.dims[axis];
      if (drops_axis) piece.dims.erase(piece.dims.begin() + static_cast<std::ptrdiff_t>(axis));
    }
    return true;
  }

  bool concatenate() const {
    const std::vector<Datum>& members = input(0).inner;
    if (members.empty() || bit_width(members[0].tensor.element) < 8) return false;
    const Tensor& first = members[0].tensor;
    const bool stacks = attribute("new_axis", 0) != 0;
    const int64_t rank = std::ssize(first.dims) + (stacks ? 1 : 0);
    const int64_t stated = attribute("axis", rank);
    std::array<int64_t, 65> dims{};
    if (stated < -rank || stated >= rank || rank > std::ssize(dims)) return false;
    const size_t axis = OpContext::axis(stated, static_cast<size_t>(rank));
    for (const Datum& member : members) {
      const Dims& own = member.tensor.dims;
      if (own.size() != first.dims.size() || member.tensor.element != first.element) return false;
      for (size_t other = 0; other < own.size(); ++other) {
        if (!stacks && other == axis) continue;
        if (own[other] != first.dims[other]) return false;
        dims[other + (stacks && other >= axis ? 1 : 0)] = own[other];
      }
      dims[axis] += stacks ? 1 : own[axis];
    }
    std::byte* target = frame.allocate(output, first.element, std::span(dims).first(rank));
    if (frame.at(output).tensor.bytes.empty()) return true;
    for (int64_t row = 0, rows = element_count(std::span(dims).first(axis)); row < rows; ++row) {
      for (const Datum& member : members) {
        const int64_t bytes = row_bytes(member.tensor, axis);
        target = std::copy_n(member.tensor.bytes.data() + row * bytes, bytes, target);
      }
    }
    return true;
  }

  bool run() const {
    if (node.is("SequenceEmpty")) return set_empty(TypeKind::sequence);
    if (node.is("SequenceConstruct")) return construct();
    if (node.is("SplitToSequence")) return takes(0, TypeKind::tensor) && split();
    if (node.is("Optional")) return wrap();
    if (takes(0, TypeKind::optional)) {
      const std::vector<Datum>& held = input(0).inner;
      if (node.is("OptionalHasElement")) return set_scalar(ElementType::boolean, !held.empty());
      if (node.is("OptionalGetElement")) return !held.empty() && set(held[0]);
      return node.is("Identity") && set(input(0));
    }
    if (!takes(0, TypeKind::sequence)) return false;
    if (node.is("SequenceInsert")) return insert_or_erase(true);
    if (node.is("SequenceErase")) return insert_or_erase(false);
    if (node.is("SequenceAt")) return member_at();
    if (node.is("SequenceLength")) return set_scalar(ElementType::int64, std::ssize(input(0).inner));
    if (node.is("ConcatFromSequence")) return concatenate();
    if (node.is("OptionalHasElement")) return set_scalar(ElementType::boolean, true);
    return (node.is("Identity") || node.is("OptionalGetElement")) && set(input(0));
  }
};

}  // namespace

bool handles_containers(const Node& node, const Frame& frame) {
  const auto is_made = [](const Value* output) { return output && is_container(output->type.kind); };
  const auto is_taken = [&](const Value* input) { return input && is_container(frame.at(*input).kind); };
  return std::ranges::any_of(node.outputs, is_made) || std::ranges::any_of(node.inputs, is_taken);
}

bool run_container_op(const Node& node, Frame& frame) {
  return node.outputs.size() == 1 && node.outputs[0] && ContainerOp{node, frame, *node.outputs[0]}.run();
}

}  // namespace shapewright::exec

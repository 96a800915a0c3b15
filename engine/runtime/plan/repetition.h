// The short way through a run that is like the last one. With a graph of one segment and inputs of the same
// types and sizes, all checks would pass again and all memory is in place, so only the steps are left.
#pragma once

#include <cstring>

#include "engine/runtime/inputs.h"
#include "engine/runtime/plan/segment.h"

namespace shapewright::exec {

class Repetition {
 public:
  void forget() { segment_ = nullptr; }
  /// After a run on the host alone that was all `segment`. May reset `frame`.
  void remember(Segment& segment, Frame& frame, std::span<const NamedDatum> inputs,
                std::span<const NamedDatum> outputs);

  /// False if the run must go the long way. Otherwise the last outputs now hold its results.
  bool run(std::span<const NamedDatum> inputs) {
    if (!segment_ || inputs.size() != inputs_.size()) return false;
    for (const NamedDatum& output : outputs_) {
      if (output.datum.tensor.owner.use_count() != kOwnReferences) return false;
    }
    for (size_t index = 0; Input & last : inputs_) {
      const auto& [name, datum] = inputs[index++];
      const Tensor& tensor = datum.tensor;
      if (datum.kind != TypeKind::tensor || datum.is_on_device || tensor.element != last.element ||
          tensor.bytes.size() != last.bytes.size() || !same(tensor.dims, last.dims) || !same(name, last.name))
        return false;
      if (tensor.bytes.data() != last.bytes.data() && !move(last, tensor)) return false;
    }
    for (const Excerpt& excerpt : excerpts_) {
      const Tensor& source = inputs[excerpt.input].datum.tensor;
      if (source.owner) return false;  // the output can be a view
      std::memmove(excerpt.target, source.bytes.data() + excerpt.offset, excerpt.bytes);
    }
    segment_->rerun();
    return true;
  }

 private:
  /// The frame's buffer and the output. A further one is the caller's, who keeps the last result.
  static constexpr int kOwnReferences = 2;

  struct Input {
    std::string name;
    ElementType element;
    Dims dims;
    std::span<const std::byte> bytes;
    size_t base;  // 0 if no step reads it
  };

  /// An output that is adjacent bytes of an input without an owner, and so a copy of them.
  struct Excerpt {
    size_t input;
    size_t offset;
    std::byte* target;
    size_t bytes;
  };

  /// These are too short to pay for a call of memcmp.
  template <class List>
  static bool same(const List& a, const List& b) {
    if (a.size() != b.size()) return false;
    for (size_t index = 0; index < a.size(); ++index) {
      if (a[index] != b[index]) return false;
    }
    return true;
  }

  bool note_output(const Segment& segment, const Value* value, const Tensor& output);
  bool move(Input& last, const Tensor& tensor);

  Segment* segment_ = nullptr;
  std::vector<Input> inputs_;
  std::vector<Excerpt> excerpts_;
  std::span<const NamedDatum> outputs_;
};

}  // namespace shapewright::exec

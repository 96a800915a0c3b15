// Copies sequences and optionals without allocating, by keeping the members that are no longer needed.
#pragma once

#include <array>

#include "engine/ops/concrete/datum.h"

namespace shapewright::exec {

class DatumPool {
 public:
  /// Lets go of all that `datum` refers to. It keeps its kind, element type and dimensions.
  void release(Datum& datum) {
    datum.tensor.owner.reset();
    if (!datum.inner.empty()) release_members(datum);
  }
  /// `source` is no member of `target`.
  void assign(Datum& target, const Datum& source);
  /// A new last member, of which only the kind is set.
  Datum& append(Datum& container, TypeKind kind = TypeKind::tensor);
  void append(Datum& container, const Datum& member) { assign(append(container, member.kind), member); }

 private:
  struct Spares {
    std::vector<Datum> members;
    size_t made = 0;
  };

  void release_members(Datum& container);
  /// Tensors have room for dimensions, and containers for members.
  Spares& spares(TypeKind kind) { return spares_[kind == TypeKind::tensor ? 0 : 1]; }

  std::array<Spares, 2> spares_;
};

}  // namespace shapewright::exec

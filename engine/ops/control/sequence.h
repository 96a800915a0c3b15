// The types and the values of sequences and optionals.
#pragma once

#include "engine/ops/concrete/concrete_context.h"

namespace shapewright {

/// A longer sequence has only its length and what its members share.
inline constexpr int64_t kMostListedMembers = 1024;

/// What two tensor types share: kVaries for each dimension that differs, and no shape if the ranks do.
Type shared_type(const Type& a, const Type& b);

/// The sequence of exactly these tensors. `element` is for one that has none.
Type sequence_of(ElementType element, std::vector<Type> members);
/// A sequence of `length` tensors that all fit `member`.
Type sequence_like(Type member, Expr length);

/// The type of some member of `sequence`, with a fresh size for each dimension that varies.
Type any_member(OpContext& op, const Type& sequence);

using Inputs = std::span<const Datum* const>;

/// The input, with bytes of its own if it only borrowed them.
Datum owning(const Datum& datum);
/// An empty sequence or optional of the output's type.
Datum empty_output(ConcreteContext& op);

}  // namespace shapewright

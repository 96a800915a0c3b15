// A value at run time: a tensor, a sequence of tensors, or an optional of either.
#pragma once

#include "engine/ir/tensor.h"
#include "engine/ir/type.h"

namespace shapewright {

/// Copies share the bytes of the tensors, so a tensor that goes into a sequence must have an `owner`.
struct Datum {
  TypeKind kind = TypeKind::tensor;
  /// Of a sequence or an optional, only `element` is set: that of the tensors it holds or would hold.
  Tensor tensor;
  /// The members of a sequence, or the value of an optional that has one.
  std::vector<Datum> inner;
  /// For the executor: `tensor.bytes` is the memory of its device. Never set inside a sequence or optional.
  bool is_on_device = false;

  static Datum of(Tensor tensor) { return {TypeKind::tensor, std::move(tensor), {}}; }
  /// `kind` is `sequence` or `optional`.
  static Datum holding(TypeKind kind, ElementType element, std::vector<Datum> inner);
};

/// The type with every size a constant.
Type type_of(const Tensor& tensor);
Type type_of(const Datum& datum);

/// The bytes of a packed tensor. CannotRun if a dimension is negative or the size leaves int64.
size_t byte_size(ElementType element, std::span<const int64_t> dims);

/// Gives `tensor` new, aligned memory for its `element` and `dims`, and returns it to be filled.
std::byte* allocate_bytes(Tensor& tensor);

/// Whether a kernel may read the bytes in place.
bool is_aligned(const Tensor& tensor);
/// `tensor` itself if it is aligned, and otherwise an aligned copy.
Tensor aligned(Tensor tensor);

}  // namespace shapewright
